// Arithmetic that C++ lacks or leaves undefined, with NumPy's results. Built by the host compiler and by NVRTC.
#pragma once

#include "proto/ops/numbers.hpp"

namespace gp::ops {

template <class T>
struct UnsignedOf {
  using Type = T;
};
template <class T>
  requires(!kIsFloat<T> && !kIsComplex<T>)
struct UnsignedOf<T> {
  using Type = decltype(T{} + 0U);
};
template <>
struct UnsignedOf<Int64> {
  using Type = UInt64;
};

// Integers become unsigned, so that overflow wraps; other types stay as they are.
template <class T>
auto wrapping(T value) {
  return static_cast<typename UnsignedOf<T>::Type>(value);
}

template <class T>
bool is_negative(T value) {
  if constexpr (static_cast<T>(-1) < T{}) {
    return value < 0;
  } else {
    return false;
  }
}

template <class T>
bool is_nan(T value) {
  if constexpr (kIsComplex<T>) {
    return isnan(value.re) || isnan(value.im);
  } else if constexpr (kIsFloat<T>) {
    return isnan(value);
  } else {
    return false;
  }
}

template <class T>
struct Division {
  T quotient;
  T remainder;
};

// Python's divmod. An integer divided by zero gives zeros.
template <class T>
Division<T> floor_division(T a, T b) {
  if constexpr (kIsFloat<T>) {
    const T rest = fmod(a, b);
    if (b == 0) return {a / b, rest};
    const bool adjust = rest != 0 && (rest < 0) != (b < 0);
    const T whole = floor((a - rest) / b - (adjust ? T{1} : T{0}));
    // The subtraction may have rounded down across an integer.
    const T quotient = (a - rest) / b - (adjust ? T{1} : T{0}) - whole > T{0.5} ? whole + 1 : whole;
    return {quotient == 0 ? copysign(T{0}, a / b) : quotient, rest == 0 ? copysign(T{0}, b) : adjust ? rest + b : rest};
  } else {
    if (b == 0) return {0, 0};
    if (is_negative(b) && b == static_cast<T>(-1)) return {static_cast<T>(0 - wrapping(a)), 0};
    const auto rest = static_cast<T>(a % b);
    const bool adjust = rest != 0 && is_negative(rest) != is_negative(b);
    return {static_cast<T>(a / b - (adjust ? 1 : 0)), static_cast<T>(adjust ? rest + b : rest)};
  }
}

template <class T>
T power_by_squaring(T base, UInt64 exponent, T one) {
  T result = (exponent & 1) != 0 ? base : one;
  while ((exponent >>= 1) != 0) {
    base = base * base;
    if ((exponent & 1) != 0) result = result * base;
  }
  return result;
}

template <class T>
Complex<T> operator+(Complex<T> a, Complex<T> b) {
  return {a.re + b.re, a.im + b.im};
}
template <class T>
Complex<T> operator-(Complex<T> a, Complex<T> b) {
  return {a.re - b.re, a.im - b.im};
}
template <class T>
Complex<T> operator-(Complex<T> a) {
  return {-a.re, -a.im};
}
template <class T>
Complex<T> operator*(Complex<T> a, Complex<T> b) {
  return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
}

// Smith's method, which does not overflow on the divisor's squared length.
template <class T>
Complex<T> operator/(Complex<T> a, Complex<T> b) {
  if (b.re == 0 && b.im == 0) return {a.re / fabs(b.re), a.im / fabs(b.re)};
  if (fabs(b.re) >= fabs(b.im)) {
    const T slope = b.im / b.re;
    const T divisor = b.re + b.im * slope;
    return {(a.re + a.im * slope) / divisor, (a.im - a.re * slope) / divisor};
  }
  const T slope = b.re / b.im;
  const T divisor = b.im + b.re * slope;
  return {(a.re * slope + a.im) / divisor, (a.im * slope - a.re) / divisor};
}

template <class T>
bool operator==(Complex<T> a, Complex<T> b) {
  return a.re == b.re && a.im == b.im;
}
// By real part, then imaginary part.
template <class T>
bool operator<(Complex<T> a, Complex<T> b) {
  return !is_nan(a) && !is_nan(b) && (a.re < b.re || (a.re == b.re && a.im < b.im));
}
template <class T>
bool operator<=(Complex<T> a, Complex<T> b) {
  return a < b || a == b;
}

}  // namespace gp::ops
