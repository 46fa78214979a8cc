#include "client/src/compose.hpp"

#include <algorithm>

#include "client/src/elementwise.hpp"
#include "client/src/generate.hpp"

namespace gp::client {

std::vector<const Array*> pointers_to(std::span<const Array> arrays) {
  std::vector<const Array*> pointers;
  pointers.reserve(arrays.size());
  for (const Array& array : arrays) pointers.push_back(&array);
  return pointers;
}

Array concatenate(std::span<const Array* const> arrays, int64_t axis, std::optional<DType> dtype) {
  if (arrays.empty()) fail(Code::kInvalidValue, "need at least one array to concatenate");
  const Array& first = *arrays[0];
  if (first.rank() == 0) fail(Code::kInvalidValue, "zero-dimensional arrays cannot be concatenated");
  const size_t which = checked_axis(axis, first.rank());
  Dims shape = first.shape;
  Promotion common;
  common.add(first.dtype);
  for (size_t i = 1; i < arrays.size(); ++i) {
    Dims other = arrays[i]->shape;
    if (other.size() == shape.size()) other[which] = shape[which];
    if (other != shape) {
      fail(Code::kInvalidValue, "the shapes may differ only along axis ", which, ", but array 0 has ", first.shape,
           " and array ", i, " has ", arrays[i]->shape);
    }
    shape[which] = std::min(shape[which] + arrays[i]->shape[which], kMaxBytes + 1);
    common.add(arrays[i]->dtype);
  }
  Array out = first.empty_beside(dtype.value_or(common.result()), shape);
  int64_t start = 0;
  for (const Array* array : arrays) {
    assign(out.slice(which, start, array->shape[which]), *array);
    start += array->shape[which];
  }
  return out;
}

Array stack(std::span<const Array* const> arrays, int64_t axis, std::optional<DType> dtype) {
  if (arrays.empty()) fail(Code::kInvalidValue, "need at least one array to stack");
  const Dims& shape = arrays[0]->shape;
  for (size_t i = 1; i < arrays.size(); ++i) {
    if (arrays[i]->shape == shape) continue;
    fail(Code::kInvalidValue, "all input arrays must have the same shape, but array 0 has ", shape, " and array ", i,
         " has ", arrays[i]->shape);
  }
  const Dims layer_shape = with_axis(shape, checked_axis(axis, shape.size() + 1), 1);
  std::vector<Array> layers;
  layers.reserve(arrays.size());
  for (const Array* array : arrays) layers.push_back(reshape(*array, layer_shape));
  return concatenate(pointers_to(layers), axis, dtype);
}

Array triangle(const Array& matrices, bool upper, int64_t diagonal) {
  if (matrices.rank() == 0) fail(Code::kInvalidValue, "the array has no dimensions");
  const int64_t columns = matrices.shape.back();
  const int64_t rows = matrices.shape[matrices.rank() == 1 ? 0 : matrices.rank() - 2];
  // Whether an element is kept depends only on its diagonal. So the mask is a view of a vector, with one bool for each.
  const Array diagonals = count_from(matrices, -rows, rows + columns);
  const Array is_kept =
      apply(upper ? ops::Function::kGreaterEqual : ops::Function::kLessEqual, diagonals, integer(diagonal));
  const Array kept = is_kept.view({DType::kBool, rows, {rows, columns}, {-1, 1}});
  return apply(ops::Function::kWhere, kept, matrices, Scalar{GPUPOOL_BOOL, 1, {}});
}

}  // namespace gp::client
