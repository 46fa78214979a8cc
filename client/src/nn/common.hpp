// What the C API's functions for neural networks share. Each file in this folder has one family of them.
#pragma once

#include "client/src/api.hpp"
#include "client/src/elementwise.hpp"

namespace gp::client {

inline DType checked_float(DType dtype) {
  if (kind(dtype) != Kind::kFloat) fail(Code::kInvalidType, "takes a real floating-point dtype, not ", dtype);
  return dtype;
}

// The number of elements in the axes from `first` up to `end`.
inline int64_t volume_of(const Dims& shape, size_t first, size_t end) {
  return checked_count(shape.part(first, end - first));
}

// A value for each of `axes` axes. With no `defaults`, the setting must be given.
inline ops::PerAxis per_axis(const char* name, const gpupool_per_axis& given, size_t axes,
                             const std::optional<ops::PerAxis>& defaults = std::nullopt) {
  if (given.count == 0 && defaults) return *defaults;
  if (given.count != 1 && given.count != axes) {
    fail(Code::kInvalidValue, name, " needs one value", axes != 1 ? cat(" or ", axes) : "", ", not ", given.count);
  }
  ops::PerAxis values{};
  for (size_t axis = 0; axis < axes; ++axis) values[axis] = given.values[given.count == 1 ? 0 : axis];
  return values;
}

// Submits an operation that writes `out` and reads `inputs`, unless `out` is empty.
template <class Op>
void submit_layer(const Op& op, const Array& out, std::initializer_list<Array> inputs) {
  wire::RecordBuilder record(op);
  out.add_to(record, wire::Access::kWrite);
  for (const Array& input : inputs) {
    out.check_same_session(input);
    input.add_to(record, wire::Access::kRead);
  }
  if (out.count() != 0) out.session().submit(record);
}

Array softmax(const ops::Softmax& op, const Array& input, int64_t axis);

}  // namespace gp::client
