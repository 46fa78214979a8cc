#include "client/src/range_rules.hpp"

#include <algorithm>
#include <cstring>

namespace gp::client {
namespace {

using ops::Function;

constexpr Range kAny{INT64_MIN, INT64_MAX};
// A sum or product of two of these fits int64.
constexpr Range kSmall{INT32_MIN, INT32_MAX};
constexpr size_t kMostUploadedValues = 4096;

Range range_of_dtype(DType dtype) {
  if (dtype == DType::kBool) return {0, 1};
  if (!is_integer(dtype) || itemsize(dtype) == sizeof(int64_t)) return kAny;
  const int64_t count = int64_t{1} << 8 * itemsize(dtype);
  return kind(dtype) == Kind::kSigned ? Range{-count / 2, count / 2 - 1} : Range{0, count - 1};
}

// The range after a cast to the dtype, in which values that do not fit wrap around.
Range after_cast(Range range, DType dtype) {
  return range_of_dtype(dtype).contains(range) ? range : range_of_dtype(dtype);
}

std::optional<Range> if_narrower(Range range, DType dtype) {
  range = after_cast(range, dtype);
  return range != range_of_dtype(dtype) ? std::optional(range) : std::nullopt;
}

template <class T>
Range extremes_of(std::span<const std::byte> values) {
  Range range{INT64_MAX, INT64_MIN};
  for (size_t offset = 0; offset < values.size(); offset += sizeof(T)) {
    T value;
    std::memcpy(&value, &values[offset], sizeof value);
    range = {std::min<int64_t>(range.least, value), std::max<int64_t>(range.greatest, value)};
  }
  return range;
}

Range extremes_of(std::span<const std::byte> values, DType dtype) {
  return dtype == DType::kInt32 ? extremes_of<int32_t>(values) : extremes_of<int64_t>(values);
}

// The range of a function whose extremes lie where each argument is least or greatest.
template <class Apply>
Range over_corners(Range a, Range b, const Apply& apply) {
  const auto [least, greatest] = std::minmax<int64_t>(
      {apply(a.least, b.least), apply(a.least, b.greatest), apply(a.greatest, b.least), apply(a.greatest, b.greatest)});
  return {least, greatest};
}

template <class Apply>
Range of_arithmetic(Range a, Range b, const Apply& apply) {
  return kSmall.contains(a) && kSmall.contains(b) ? over_corners(a, b, apply) : kAny;
}

Range of_maximum(Range a, Range b) { return {std::max(a.least, b.least), std::max(a.greatest, b.greatest)}; }
Range of_minimum(Range a, Range b) { return {std::min(a.least, b.least), std::min(a.greatest, b.greatest)}; }
Range of_either(Range a, Range b) { return {std::min(a.least, b.least), std::max(a.greatest, b.greatest)}; }

Range of_floor_division(Range a, Range b) {
  return b.least > 0 ? over_corners(a, b, [](int64_t x, int64_t y) { return ops::FloorDivide::apply(x, y); }) : kAny;
}

Range of_remainder(Range divisor) { return divisor.least > 0 ? Range{0, divisor.greatest - 1} : kAny; }

}  // namespace

Range range_of(const Array& array) {
  const auto known = is_integer(array.dtype) ? array.session().known_range(array.buffer->handle, array) : std::nullopt;
  return known.value_or(range_of_dtype(array.dtype));
}

std::optional<Range> range_of_results(const ops::Elementwise& op, std::span<const Input> inputs, DType result) {
  if (!is_index_dtype(op.loop) || !is_index_dtype(result)) return std::nullopt;
  const auto input = [&](size_t i) {
    if (!op.is_scalar(i)) return after_cast(range_of(*inputs[i].array), op.loop);
    return extremes_of(std::as_bytes(std::span(op.scalars[i].bytes)).first(itemsize(op.loop)), op.loop);
  };
  const auto range = [&] {
    switch (op.function) {
      case Function::kCopy: return input(0);
      case Function::kAdd: return of_arithmetic(input(0), input(1), std::plus());
      case Function::kSubtract: return of_arithmetic(input(0), input(1), std::minus());
      case Function::kMultiply: return of_arithmetic(input(0), input(1), std::multiplies());
      case Function::kFloorDivide: return of_floor_division(input(0), input(1));
      case Function::kRemainder: return of_remainder(input(1));
      case Function::kMaximum: return of_maximum(input(0), input(1));
      case Function::kMinimum: return of_minimum(input(0), input(1));
      case Function::kClip: return of_minimum(of_maximum(input(0), input(1)), input(2));
      case Function::kWhere: return of_either(input(1), input(2));
      default: return kAny;
    }
  }();
  return if_narrower(after_cast(range, op.loop), result);
}

std::optional<Range> range_of_results(const ops::Sequence& sequence, int64_t count, DType result) {
  using SequenceKind = ops::Sequence::Kind;
  const bool is_random = sequence.kind == SequenceKind::kIntegers;
  if (!is_index_dtype(result) || (!is_random && sequence.kind != SequenceKind::kIntegerRange)) return std::nullopt;
  const auto first = static_cast<int64_t>(sequence.first);
  const auto step = static_cast<int64_t>(sequence.step);
  const Range offsets = of_arithmetic({step, step}, {0, is_random ? 1 : count - 1}, std::multiplies());
  return if_narrower(of_arithmetic({first, first}, offsets, std::plus()), result);
}

std::optional<Range> range_of_upload(std::span<const std::byte> values, DType dtype) {
  if (!is_index_dtype(dtype) || values.size() > kMostUploadedValues * itemsize(dtype)) return std::nullopt;
  return if_narrower(extremes_of(values, dtype), dtype);
}

}  // namespace gp::client
