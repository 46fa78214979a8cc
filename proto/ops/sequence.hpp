// Arrays in which each element is a function of its position. Built by the host compiler and by NVRTC, so that a seed
// gives the same numbers on both backends.
#pragma once

#include "proto/ops/complex.hpp"

namespace gp::ops {

struct Sequence {
  // Append only.
  enum class Kind : UInt64 {  // NOLINT(performance-enum-size): it is on the wire, and leaves no padding
    kIntegerRange,            // first + position * step, wrapping
    kRealRange,               // real_first + position * real_step
    kUniform,                 // in [0, 1)
    kNormal,
    kIntegers,  // from `first` to first + step inclusive, wrapping
    kClock,     // the device's clock, in nanoseconds, when the job runs
  };

  Kind kind;
  UInt64 first;
  UInt64 step;
  double real_first;
  double real_step;
  UInt64 seed;
  UInt64 stream;  // one seed has 2^64 independent streams
};

struct Wide {
  UInt64 high;
  UInt64 low;
};

inline Wide multiply_wide(UInt64 a, UInt64 b) {
#ifdef __CUDACC_RTC__
  return {__umul64hi(a, b), a * b};
#else
  return {static_cast<UInt64>(static_cast<__uint128_t>(a) * b >> 64), a * b};
#endif
}

// Philox4x32-10, of Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
inline Wide philox(UInt64 key, Wide counter) {
  auto a = static_cast<UInt32>(counter.low);
  auto b = static_cast<UInt32>(counter.low >> 32);
  auto c = static_cast<UInt32>(counter.high);
  auto d = static_cast<UInt32>(counter.high >> 32);
  for (UInt32 round = 0; round < 10; ++round) {
    const UInt64 left = UInt64{0xD2511F53} * a;
    const UInt64 right = UInt64{0xCD9E8D57} * c;
    a = static_cast<UInt32>(right >> 32) ^ b ^ (static_cast<UInt32>(key) + round * 0x9E3779B9U);
    b = static_cast<UInt32>(right);
    c = static_cast<UInt32>(left >> 32) ^ d ^ (static_cast<UInt32>(key >> 32) + round * 0xBB67AE85U);
    d = static_cast<UInt32>(left);
  }
  return {UInt64{d} << 32 | c, UInt64{b} << 32 | a};
}

// A multiple of T's precision in [0, 1), in the type that T's arithmetic is done in.
template <class T>
auto unit_interval(UInt64 bits) {
  using Real = If<kSame<T, double>, double, float>;
  constexpr int kDigits = kSame<T, double> ? 53 : kSame<T, Half> ? 11 : kSame<T, BFloat16> ? 8 : 24;
  return static_cast<Real>(bits >> (64 - kDigits)) * (1 / static_cast<Real>(UInt64{1} << kDigits));
}

// One element of a sequence. `kind` must not be kClock.
template <class T>
T element_of(const Sequence& sequence, Sequence::Kind kind, UInt64 position) {
  using Kind = Sequence::Kind;
  if (kind == Kind::kIntegerRange) return convert<T>(static_cast<Int64>(sequence.first + position * sequence.step));
  if (kind == Kind::kRealRange) {
    return convert<T>(sequence.real_first + static_cast<double>(position) * sequence.real_step);
  }
  const Wide bits = philox(sequence.seed, {sequence.stream, position});
  if (kind == Kind::kUniform) return convert<T>(unit_interval<T>(bits.low));
  if (kind == Kind::kNormal) {  // Box and Muller's method
    using Real = If<kSame<T, double>, double, float>;
    const Real radius = sqrt(-2 * log(static_cast<Real>(bits.high | 1) * Real{0x1p-64}));
    return convert<T>(radius * cos(2 * kPi<Real> * unit_interval<Real>(bits.low)));
  }
  if (sequence.step + 1 == 0) return convert<T>(bits.low);
  // The whole part of a 128-bit fraction times the count of values. No value is likelier by more than 2^-64.
  const Wide product = multiply_wide(bits.high, sequence.step + 1);
  const bool carry = product.low + multiply_wide(bits.low, sequence.step + 1).high < product.low;
  return convert<T>(sequence.first + product.high + (carry ? 1 : 0));
}

}  // namespace gp::ops
