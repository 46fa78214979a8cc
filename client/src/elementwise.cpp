#include "client/src/elementwise.hpp"

#include <algorithm>

namespace gp::client {
namespace {

using ops::Function;

DType loop_for(Function function, std::span<const Input> inputs) {
  const ops::Traits& traits = ops::traits(function);
  const auto is_weak = [](const Input& input) { return input.array == nullptr && input.scalar.weak != 0; };
  DType common = DType::kBool;
  for (const Input& input : inputs) {
    if (!is_weak(input)) common = promote(common, input.array != nullptr ? input.array->dtype : dtype_of(input.scalar));
  }
  for (const Input& input : inputs) {
    if (is_weak(input)) common = promote_weak(common, dtype_of(input.scalar));
  }
  DType loop = ops::loop_dtype(function, common);
  for (const Input& input : inputs) {
    if (!is_weak(input)) continue;
    // An integer out of range is still greater or less than every element.
    if (traits.gives == ops::Gives::kBool && !fits(input.scalar, loop)) loop = DType::kFloat64;
    check_fits(input.scalar, loop);
  }
  if (function == Function::kPower && is_integer(loop) && inputs[1].array == nullptr &&
      !fits(inputs[1].scalar, DType::kUInt64)) {
    fail(Code::kInvalidValue, "integers to negative integer powers are not allowed");
  }
  return loop;
}

// Whether writing `out` could change an element of `input` that has yet to be read.
bool is_hazard(const Array& input, const Array& out) {
  if (!input.overlaps(out)) return false;
  const Array read = input.broadcast(out.shape);
  for (size_t axis = 0; axis < out.rank(); ++axis) {
    if (out.shape[axis] != 1 && read.strides[axis] != out.strides[axis]) return true;
  }
  return read.offset_bytes != out.offset_bytes || itemsize(read.dtype) != itemsize(out.dtype);
}

void submit(Function function, DType loop, std::span<const Input> inputs, const Array& out) {
  wire::Elementwise params{static_cast<uint8_t>(function), static_cast<uint8_t>(loop), 0, {}};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].array == nullptr) params.scalar_mask |= 1U << i;
  }
  wire::RecordBuilder record(wire::Opcode::kElementwise);
  record.param(params);
  for (const Input& input : inputs) {
    if (input.array == nullptr) record.param(encode(input.scalar, loop));
  }
  out.add_to(record, wire::Access::kWrite);
  std::vector<Array> snapshots;
  for (const Input& input : inputs) {
    if (input.array == nullptr) continue;
    out.check_same_session(*input.array);
    const Array& source = is_hazard(*input.array, out) ? snapshots.emplace_back(copy(*input.array)) : *input.array;
    if (source.shape == out.shape) {
      source.add_to(record, wire::Access::kRead);
    } else {
      source.broadcast(out.shape).add_to(record, wire::Access::kRead);
    }
  }
  if (out.count() != 0) out.session().submit(record);
}

}  // namespace

Array compute(Function function, std::span<const Input> inputs) {
  const DType loop = loop_for(function, inputs);
  const Array* first = nullptr;
  Dims shape;
  for (const Input& input : inputs) {
    if (input.array == nullptr) continue;
    if (first == nullptr) first = input.array;
    if (shape != input.array->shape) shape = broadcast_shapes(shape, input.array->shape);
  }
  if (first == nullptr) fail(Code::kInvalidType, "at least one input must be an array");
  Array out = first->empty_beside(ops::result_dtype(function, loop), shape);
  submit(function, loop, inputs, out);
  return out;
}

void compute_into(Function function, std::span<const Input> inputs, const Array& out) {
  const DType loop = loop_for(function, inputs);
  const DType result = ops::result_dtype(function, loop);
  if (kind(out.dtype) < kind(result)) {
    fail(Code::kInvalidType, "cannot cast the result from ", result, " to ", out.dtype,
         " with casting rule 'same_kind'");
  }
  out.check_writable();
  submit(function, loop, inputs, out);
}

void assign(const Array& to, const Input& from) {
  to.check_writable();
  if (from.array == nullptr && from.scalar.weak != 0) {
    if (is_complex(dtype_of(from.scalar)) && !is_complex(to.dtype) && to.dtype != DType::kBool) {
      fail(Code::kInvalidType, "cannot store a complex number in an array of ", to.dtype);
    }
    check_fits(from.scalar, to.dtype);
  }
  // `a[key] += b` ends by assigning a view to itself.
  if (from.array != nullptr && from.array->is_same_view(to)) return to.session().check_open();
  if (from.array == nullptr || from.array->rank() <= to.rank()) {
    submit(Function::kCopy, to.dtype, {&from, 1}, to);
    return;
  }
  Array trimmed = *from.array;  // NumPy lets the source have extra leading axes of length 1
  while (trimmed.rank() > to.rank() && trimmed.shape[0] == 1) {
    trimmed.strides = trimmed.strides.part(1, trimmed.rank() - 1);
    trimmed.shape = trimmed.shape.part(1, trimmed.rank() - 1);
  }
  submit(Function::kCopy, to.dtype, std::array{Input(trimmed)}, to);
}

Array cast(const Array& array, DType dtype) {
  Array result = array.empty_beside(dtype, array.shape);
  submit(Function::kCopy, dtype, std::array{Input(array)}, result);
  return result;
}

Array reshape(const Array& array, Dims shape) {
  const Dims asked = shape;
  auto* const unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  const int64_t known = checked_bytes(shape, DType::kUInt8);
  if (unknown != shape.end() && known != 0) *unknown = array.count() / known;
  if (checked_bytes(shape, DType::kUInt8) != array.count() || (unknown != shape.end() && known == 0)) {
    fail(Code::kInvalidValue, "cannot reshape array of size ", array.count(), " into shape ", asked);
  }
  if (auto view = array.try_reshape(shape)) return std::move(*view);
  return copy(array).view(Layout::contiguous(array.dtype, shape));
}

}  // namespace gp::client
