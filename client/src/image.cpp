// The daemon works in float32 or float64, and also resamples uint8. Other dtypes are cast here.

#include "client/src/image.hpp"

#include <cmath>

#include "client/src/elementwise.hpp"
#include "proto/ops/image_rules.hpp"

namespace gp::client {
namespace {

// Returns float32 if that holds both dtypes, and otherwise float64. It is always float64 if a cast will truncate the
// result, since the last bits then matter.
DType working_dtype(DType input, DType output, bool truncates) {
  const DType dtype = promote(promote(input, output), DType::kFloat32);
  if (is_complex(dtype)) fail(Code::kInvalidType, "takes real arrays, not ", dtype);
  return truncates ? DType::kFloat64 : dtype;
}

template <class Op>
Array run(const Op& op, const Array& input, const Array& table, const Dims& shape) {
  input.check_same_session(table);
  Array out = input.empty_beside(input.dtype, shape);
  if (out.count() == 0) return out;
  wire::RecordBuilder record(op);
  out.add_to(record, wire::Access::kWrite);
  input.add_to(record, wire::Access::kRead);
  table.add_to(record, wire::Access::kRead);
  out.session().submit(record);
  return out;
}

}  // namespace

IntegerRange integer_range(DType dtype) {
  const bool is_signed = kind(dtype) == Kind::kSigned;
  const double past = std::ldexp(1, static_cast<int>(8 * itemsize(dtype)) - (is_signed ? 1 : 0));
  return {is_signed ? -past : 0, past};
}

DType filter_dtype(ops::Filter::Kind kind, DType input, DType output) {
  return working_dtype(input, output, kind == ops::Filter::Kind::kCorrelate && !is_inexact(output));
}

Array filter(const Array& input, const Array& weights, const ops::Filter& settings, DType dtype) {
  ops::check_filter(settings, input.shape, weights.shape);
  if (is_complex(weights.dtype)) fail(Code::kInvalidType, "takes real weights, not ", weights.dtype);
  const DType working = filter_dtype(settings.kind, input.dtype, dtype);
  return as_dtype(run(ops::ImageFilter{settings}, packed(input, working), packed(weights, working), input.shape),
                  dtype);
}

Array resample(const Array& input, const Array& map, ops::Sampling settings, DType dtype, const Dims& shape) {
  ops::check_sampling(settings, shape, input.shape, map.shape);
  if (is_complex(map.dtype)) fail(Code::kInvalidType, "takes a real map, not ", map.dtype);
  const auto [least, past] = is_integer(dtype) ? integer_range(dtype) : IntegerRange{};
  settings.least = least;
  settings.greatest = std::floor(std::nextafter(past, 0));
  const bool in_bytes = input.dtype == DType::kUInt8 && dtype == DType::kUInt8;
  const DType working = in_bytes ? dtype : working_dtype(input.dtype, dtype, false);
  return as_dtype(
      run(ops::Resample{settings}, packed(input, working), packed(map, promote(map.dtype, DType::kFloat32)), shape),
      dtype);
}

}  // namespace gp::client
