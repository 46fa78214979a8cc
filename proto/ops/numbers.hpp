// The element types and the casts between them. The host compiler and NVRTC both build this file, so that both
// backends compute alike. NVRTC has no standard headers, and takes every function here as a device function.
#pragma once

#ifndef __CUDACC_RTC__
#include <bit>
#include <cmath>
#endif

namespace gp::ops {

#ifndef __CUDACC_RTC__
using std::acos, std::acosh, std::asin, std::asinh, std::atan, std::atan2, std::atanh, std::cbrt, std::ceil,
    std::copysign, std::cos, std::cosh, std::erf, std::erfc, std::exp, std::exp2, std::expm1, std::fabs, std::floor,
    std::fmax, std::fmod, std::hypot, std::ilogb, std::isfinite, std::isinf, std::isnan, std::ldexp, std::lgamma,
    std::log, std::log10, std::log1p, std::log2, std::nextafter, std::pow, std::rint, std::signbit, std::sin, std::sinh,
    std::sqrt, std::tan, std::tanh, std::trunc;
#endif

using Int8 = signed char;
using Int16 = short;
using Int32 = int;
using Int64 = long long;
using UInt8 = unsigned char;
using UInt16 = unsigned short;
using UInt32 = unsigned;
using UInt64 = unsigned long long;
using Float32 = float;
using Float64 = double;

// Not `bool`, because a buffer may hold any byte.
struct Bool {
  UInt8 byte;
};

struct Half {
  UInt16 bits;
};

// The upper half of a float32.
struct BFloat16 {
  UInt16 bits;
};

template <class T>
struct alignas(2 * sizeof(T)) Complex {
  T re;
  T im;
};
using Complex64 = Complex<float>;
using Complex128 = Complex<double>;

template <class A, class B>
inline constexpr bool kSame = false;
template <class A>
inline constexpr bool kSame<A, A> = true;
template <class T>
inline constexpr bool kIsComplex = kSame<T, Complex64> || kSame<T, Complex128>;
template <class T>
inline constexpr bool kIsFloat = kSame<T, float> || kSame<T, double>;
template <class T>
inline constexpr bool kIsHalf = kSame<T, Half> || kSame<T, BFloat16>;

template <bool kCondition, class Then, class Else>
struct Choose {
  using Type = Then;
};
template <class Then, class Else>
struct Choose<false, Then, Else> {
  using Type = Else;
};
template <bool kCondition, class Then, class Else>
using If = typename Choose<kCondition, Then, Else>::Type;

#ifdef __CUDACC_RTC__
inline UInt32 bits_of(float value) { return __float_as_uint(value); }
inline float float_of(UInt32 bits) { return __uint_as_float(bits); }
inline float from_half(Half value) {
  float result;
  asm("cvt.f32.f16 %0, %1;" : "=f"(result) : "h"(value.bits));
  return result;
}
inline Half to_half(float value) {
  Half result;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(result.bits) : "f"(value));
  return result;
}
inline Half to_half(double value) {
  Half result;
  asm("cvt.rn.f16.f64 %0, %1;" : "=h"(result.bits) : "d"(value));
  return result;
}
#else
inline UInt32 bits_of(float value) { return std::bit_cast<UInt32>(value); }
inline float float_of(UInt32 bits) { return std::bit_cast<float>(bits); }
inline float from_half(Half value) {
  const UInt32 magnitude = value.bits & 0x7fffU;
  // Scaling moves the exponent's bias from 15 to 127, and normalises subnormals.
  const float result = magnitude >= 0x7c00 ? std::bit_cast<float>(0x7f800000U | magnitude << 13)
                                           : std::bit_cast<float>(magnitude << 13) * 0x1p112F;
  return (value.bits & 0x8000U) != 0 ? -result : result;
}
inline Half to_half(double value) {
  const double magnitude = fabs(value);
  int bits = isnan(value) ? 0x7e00 : 0x7c00;
  if (magnitude < 65520) {
    // Counted in units of the last place, a significand that rounds up carries into the exponent by itself.
    const int exponent = magnitude < 0x1p-14 ? -14 : std::ilogb(magnitude);
    bits = ((exponent + 14) << 10) + static_cast<int>(std::nearbyint(std::ldexp(magnitude, 10 - exponent)));
  }
  return {static_cast<UInt16>(std::signbit(value) ? bits | 0x8000 : bits)};
}
#endif

// Rounds to the nearest, and a tie to the even one. Cards before Ampere have no instruction for this.
inline BFloat16 to_bfloat16(float value) {
  const UInt32 bits = bits_of(value);
  return {static_cast<UInt16>(isnan(value) ? 0x7fc0 : (bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
}

// Converts a stored element to the type in which its arithmetic is done.
inline bool widen(Bool value) { return value.byte != 0; }
inline float widen(Half value) { return from_half(value); }
inline float widen(BFloat16 value) { return float_of(UInt32{value.bits} << 16); }
template <class T>
T widen(T value) {
  return value;
}

// NumPy's astype. Where C leaves a cast from floating point undefined, it saturates at 64 bits and then wraps, and
// NaN becomes 0.
template <class To, class From>
To convert(From stored) {
  const auto value = widen(stored);
  using Value = decltype(widen(stored));
  if constexpr (kSame<To, From>) {
    return stored;
  } else if constexpr (kIsComplex<Value> && kIsComplex<To>) {
    return {static_cast<decltype(To::re)>(value.re), static_cast<decltype(To::re)>(value.im)};
  } else if constexpr (kIsComplex<Value> && kSame<To, Bool>) {
    return {value.re != 0 || value.im != 0};
  } else if constexpr (kIsComplex<Value>) {
    return convert<To>(value.re);
  } else if constexpr (kIsComplex<To>) {
    return {static_cast<decltype(To::re)>(value), 0};
  } else if constexpr (kSame<To, Bool>) {
    return {value != Value{}};
  } else if constexpr (kSame<To, Half> && kSame<Value, double>) {
    return to_half(value);
  } else if constexpr (kSame<To, Half>) {
    return to_half(static_cast<float>(value));
  } else if constexpr (kSame<To, BFloat16>) {
    return to_bfloat16(static_cast<float>(value));
  } else if constexpr (kIsFloat<Value> && !kIsFloat<To>) {
    if (isnan(value)) return 0;
    if (value < 0)
      return static_cast<To>(value > Value{-0x1p63} ? static_cast<Int64>(value) : -0x7fffffffffffffffLL - 1);
    return static_cast<To>(value < Value{0x1p64} ? static_cast<UInt64>(value) : ~0ULL);
  } else {
    return static_cast<To>(value);
  }
}

}  // namespace gp::ops
