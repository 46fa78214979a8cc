#include "client/src/generate.hpp"

#include <cstring>

#include "client/src/range_rules.hpp"

namespace gp::client {
namespace {

using SequenceKind = ops::Sequence::Kind;

double real_value(const Scalar& scalar) {
  if (is_complex(dtype_of(scalar))) fail(Code::kInvalidType, "a range cannot have complex bounds or steps");
  double value = 0;
  std::memcpy(&value, encode(scalar, DType::kFloat64).bytes.data(), sizeof value);
  return value;
}

}  // namespace

Array generate(const std::shared_ptr<Session>& session, DType dtype, const Dims& shape, const ops::Sequence& sequence) {
  Array out = Array::empty(session, dtype, shape);
  if (out.count() == 0) return out;
  wire::RecordBuilder record(ops::Generate{sequence},
                             sequence.kind == SequenceKind::kClock ? wire::RecordHeader::kFlush : 0);
  out.add_to(record, wire::Access::kWrite);
  out.remember_range(range_of_results(sequence, out.count(), dtype), session->submit(record));
  return out;
}

ops::Sequence range(const Scalar& first, const Scalar& step) {
  if (is_inexact(dtype_of(first)) || is_inexact(dtype_of(step))) {
    return {SequenceKind::kRealRange, 0, 0, real_value(first), real_value(step), 0, 0};
  }
  return {SequenceKind::kIntegerRange, first.value.unsigned_integer, step.value.unsigned_integer, 0, 0, 0, 0};
}

ops::Sequence random_reals(SequenceKind kind, DType dtype, uint64_t seed, uint64_t stream) {
  if (!is_inexact(dtype) || is_complex(dtype))
    fail(Code::kInvalidType, "takes float16, float32 or float64, not ", dtype);
  return {kind, 0, 0, 0, 0, seed, stream};
}

ops::Sequence random_integers(DType dtype, const Scalar& least, const Scalar& greatest, uint64_t seed,
                              uint64_t stream) {
  if (is_inexact(dtype) || is_inexact(dtype_of(least)) || is_inexact(dtype_of(greatest))) {
    fail(Code::kInvalidType, "the dtype and the bounds must be integers");
  }
  const uint64_t low = least.value.unsigned_integer;
  const uint64_t high = greatest.value.unsigned_integer;
  if (!fits(least, dtype) || !fits(greatest, dtype) || (dtype == DType::kBool && (low | high) > 1)) {
    fail(Code::kInvalidValue, "a bound is out of range for ", dtype);
  }
  if (kind(dtype) == Kind::kSigned ? greatest.value.integer < least.value.integer : high < low) {
    fail(Code::kInvalidValue, "there is no integer between the bounds");
  }
  return {SequenceKind::kIntegers, low, high - low, 0, 0, seed, stream};
}

Array count_from(const Array& beside, int64_t first, int64_t count) {
  return generate(beside.buffer->session, DType::kInt64, {count}, range(integer(first), integer(1)));
}

}  // namespace gp::client
