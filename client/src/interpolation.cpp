#include "client/src/interpolation.hpp"

#include "client/src/elementwise.hpp"
#include "proto/ops/interpolation.hpp"

namespace gp::client {

Array interpolate(const Array& places, const Array& xs, const Array& ys, const Array* left, const Array* right) {
  if (xs.rank() != 1 || xs.shape != ys.shape || xs.count() == 0) {
    fail(Code::kInvalidValue, "xp and fp must be vectors of one length, not empty, but have shapes ", xs.shape, " and ",
         ys.shape);
  }
  const auto as_vector = [&](const Array& array, DType dtype = DType::kFloat64) {
    places.check_same_session(array);
    if (is_complex(array.dtype)) fail(Code::kInvalidType, "takes real numbers, not ", array.dtype);
    return reshape(packed(array, dtype), {array.count()});
  };
  const Array values = as_vector(ys);
  const auto beyond = [&](const Array* given, int64_t nearest) {
    if (given == nullptr) return values.slice(0, nearest, 1);
    if (given->count() != 1) fail(Code::kInvalidValue, "left and right must be single values, not ", given->shape);
    return as_vector(*given);
  };
  const std::array inputs{as_vector(places, is_inexact(places.dtype) ? places.dtype : DType::kFloat64), as_vector(xs),
                          values, beyond(left, 0), beyond(right, ys.count() - 1)};
  Array out = places.empty_beside(DType::kFloat64, places.shape);
  if (out.count() == 0) return out;
  wire::RecordBuilder record(ops::Interpolation{});
  reshape(out, {out.count()}).add_to(record, wire::Access::kWrite);
  for (const Array& input : inputs) input.add_to(record, wire::Access::kRead);
  out.session().submit(record);
  return out;
}

}  // namespace gp::client
