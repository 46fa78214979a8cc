// Functors of arithmetic. Built by the host compiler and by NVRTC.
#pragma once

#include "proto/ops/complex.hpp"
#include "proto/ops/functors/traits.hpp"

namespace gp::ops {

struct Copy {
  static constexpr Traits kTraits{"copy", 1, kAll};
  static auto apply(auto a) { return a; }
};

struct Add {
  static constexpr Traits kTraits = folding("add", kAll, Folds::kFromZero);
  static auto apply(auto a, auto b) { return static_cast<decltype(a)>(wrapping(a) + wrapping(b)); }
};

struct Subtract {
  static constexpr Traits kTraits{"subtract", 2, kNumbers, Otherwise::kRefuse};
  static auto apply(auto a, auto b) { return static_cast<decltype(a)>(wrapping(a) - wrapping(b)); }
};

struct Multiply {
  static constexpr Traits kTraits = folding("multiply", kAll, Folds::kFromOne);
  static bool apply(bool a, bool b) { return a && b; }
  static auto apply(auto a, auto b) { return static_cast<decltype(a)>(wrapping(a) * wrapping(b)); }
};

struct Divide {
  static constexpr Traits kTraits{"divide", 2, kInexact, Otherwise::kFloat64};
  static auto apply(auto a, auto b) { return a / b; }
};

struct FloorDivide {
  static constexpr Traits kTraits{"floor_divide", 2, kIntegers | kFloats};
  static auto apply(auto a, auto b) { return floor_division(a, b).quotient; }
};

struct Remainder {
  static constexpr Traits kTraits{"remainder", 2, kIntegers | kFloats};
  static auto apply(auto a, auto b) { return floor_division(a, b).remainder; }
};

struct Power {
  static constexpr Traits kTraits{"power", 2, kNumbers};
  template <class T>
  static T apply(T a, T b) {
    if constexpr (kIsComplex<T>) {
      return pow(a, b);
    } else if constexpr (kIsFloat<T>) {
      return b == 2 ? a * a : pow(a, b);
    } else {
      // A job cannot raise for one element, so a negative exponent gives the true value, truncated.
      if (is_negative(b) && a != 1 && a != static_cast<T>(-1)) return 0;
      return static_cast<T>(power_by_squaring(wrapping(a), wrapping(b), wrapping(T{1})));
    }
  }
};

struct Negative {
  static constexpr Traits kTraits{"negative", 1, kNumbers, Otherwise::kRefuse};
  static auto apply(auto a) { return static_cast<decltype(a)>(-wrapping(a)); }
};

struct Absolute {
  static constexpr Traits kTraits{"absolute", 1, kAll, Otherwise::kRefuse, Gives::kReal};
  template <class T>
  static auto apply(T a) {
    if constexpr (kIsComplex<T>) {
      return hypot(a.re, a.im);
    } else if constexpr (kIsFloat<T>) {
      return fabs(a);
    } else {
      return is_negative(a) ? Negative::apply(a) : a;
    }
  }
};

struct Conjugate {
  static constexpr Traits kTraits{"conjugate", 1, kNumbers};
  static auto apply(auto a) { return a; }
  template <class T>
  static Complex<T> apply(Complex<T> a) {
    return {a.re, -a.im};
  }
};

struct Positive {
  static constexpr Traits kTraits{"positive", 1, kNumbers, Otherwise::kRefuse};
  static auto apply(auto a) { return a; }
};

struct Square {
  static constexpr Traits kTraits{"square", 1, kNumbers};
  static auto apply(auto a) { return Multiply::apply(a, a); }
};

// |a - b|^2, for variances and norms. NumPy has no such function.
struct SquaredDistance {
  static constexpr Traits kTraits{"squared_distance", 2, kInexact, Otherwise::kFloat64, Gives::kReal};
  static auto apply(auto a, auto b) { return (a - b) * (a - b); }
  template <class T>
  static T apply(Complex<T> a, Complex<T> b) {
    return apply(a.re, b.re) + apply(a.im, b.im);
  }
};

struct Reciprocal {
  static constexpr Traits kTraits{"reciprocal", 1, kNumbers};
  template <class T>
  static T apply(T a) {
    if constexpr (kIsFloat<T>) {
      return 1 / a;
    } else {
      return Absolute::apply(a) == 1 ? a : T{0};
    }
  }
  template <class T>
  static Complex<T> apply(Complex<T> a) {
    return Complex<T>{1, 0} / a;
  }
};

struct Sign {
  static constexpr Traits kTraits{"sign", 1, kNumbers, Otherwise::kRefuse};
  template <class T>
  static T apply(T a) {
    return is_nan(a) ? a : static_cast<T>(a > 0 ? 1 : is_negative(a) ? -1 : 0);
  }
  template <class T>
  static Complex<T> apply(Complex<T> a) {
    const T length = hypot(a.re, a.im);
    if (length == 0) return {0, 0};
    if (isinf(a.re) != isinf(a.im)) return {isinf(a.re) ? apply(a.re) : 0, isinf(a.im) ? apply(a.im) : 0};
    return {a.re / length, a.im / length};
  }
};

struct Fmod {
  static constexpr Traits kTraits{"fmod", 2, kIntegers | kFloats};
  template <class T>
  static T apply(T a, T b) {
    if constexpr (kIsFloat<T>) {
      return fmod(a, b);
    } else {
      return b == 0 || Absolute::apply(b) == 1 ? T{0} : static_cast<T>(a % b);
    }
  }
};

struct Gcd {
  static constexpr Traits kTraits{"gcd", 2, kIntegers, Otherwise::kRefuse};
  template <class T>
  static T apply(T a, T b) {
    auto x = magnitude(a);
    for (auto y = magnitude(b); y != 0;) {
      const auto rest = x % y;
      x = y;
      y = rest;
    }
    return static_cast<T>(x);
  }
  static auto magnitude(auto a) {
    return is_negative(a) ? 0 - wrapping(static_cast<Int64>(a)) : static_cast<UInt64>(a);
  }
};

struct Lcm {
  static constexpr Traits kTraits{"lcm", 2, kIntegers, Otherwise::kRefuse};
  template <class T>
  static T apply(T a, T b) {
    const UInt64 divisor = Gcd::apply(Gcd::magnitude(a), Gcd::magnitude(b));
    return static_cast<T>(divisor == 0 ? 0 : Gcd::magnitude(a) / divisor * Gcd::magnitude(b));
  }
};

}  // namespace gp::ops
