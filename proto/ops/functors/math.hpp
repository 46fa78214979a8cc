// Functors of the mathematical library. Built by the host compiler and by NVRTC.
#pragma once

#include "proto/ops/complex.hpp"
#include "proto/ops/functors/traits.hpp"

namespace gp::ops {

// A functor that is one call, to the C library or to complex.hpp.
#define GP_CALL(Functor, name, kinds, call)          \
  struct Functor {                                   \
    static constexpr Traits kTraits{name, 1, kinds}; \
    static auto apply(auto a) { return call(a); }    \
  };
GP_CALL(Sqrt, "sqrt", kInexact, sqrt)
GP_CALL(Cbrt, "cbrt", kFloats, cbrt)
GP_CALL(Fabs, "fabs", kFloats, fabs)
GP_CALL(Rint, "rint", kInexact, rint)
GP_CALL(Exp, "exp", kInexact, exp)
GP_CALL(Exp2, "exp2", kInexact, exp2)
GP_CALL(Expm1, "expm1", kInexact, expm1)
GP_CALL(Log, "log", kInexact, log)
GP_CALL(Log2, "log2", kInexact, log2)
GP_CALL(Log10, "log10", kInexact, log10)
GP_CALL(Log1p, "log1p", kInexact, log1p)
GP_CALL(Sin, "sin", kInexact, sin)
GP_CALL(Cos, "cos", kInexact, cos)
GP_CALL(Tan, "tan", kInexact, tan)
GP_CALL(Arcsin, "arcsin", kInexact, asin)
GP_CALL(Arccos, "arccos", kInexact, acos)
GP_CALL(Arctan, "arctan", kInexact, atan)
GP_CALL(Sinh, "sinh", kInexact, sinh)
GP_CALL(Cosh, "cosh", kInexact, cosh)
GP_CALL(Tanh, "tanh", kInexact, tanh)
GP_CALL(Arcsinh, "arcsinh", kInexact, asinh)
GP_CALL(Arccosh, "arccosh", kInexact, acosh)
GP_CALL(Arctanh, "arctanh", kInexact, atanh)
GP_CALL(Erf, "erf", kFloats, erf)
GP_CALL(Erfc, "erfc", kFloats, erfc)
GP_CALL(LogGamma, "lgamma", kFloats, lgamma)
#undef GP_CALL

// The rounding functors, which leave integers unchanged.
#define GP_ROUNDING(Functor, call)                                           \
  struct Functor {                                                           \
    static constexpr Traits kTraits{#call, 1, kBools | kIntegers | kFloats}; \
    static auto apply(auto a) { return a; }                                  \
    static float apply(float a) { return call(a); }                          \
    static double apply(double a) { return call(a); }                        \
  };
GP_ROUNDING(Floor, floor)
GP_ROUNDING(Ceil, ceil)
GP_ROUNDING(Trunc, trunc)
#undef GP_ROUNDING

struct Arctan2 {
  static constexpr Traits kTraits{"arctan2", 2, kFloats};
  static auto apply(auto a, auto b) { return atan2(a, b); }
};

struct Hypot {
  static constexpr Traits kTraits{"hypot", 2, kFloats};
  static auto apply(auto a, auto b) { return hypot(a, b); }
};

struct CopySign {
  static constexpr Traits kTraits{"copysign", 2, kFloats};
  static auto apply(auto a, auto b) { return copysign(a, b); }
};

struct NextAfter {
  static constexpr Traits kTraits{"nextafter", 2, kFloats};
  static auto apply(auto a, auto b) { return nextafter(a, b); }
  // float16 and bfloat16 need their own version: a step of one float32 would be rounded away.
  template <class T>
    requires kIsHalf<T>
  static T apply_to_halves(T a, T b) {
    const float from = widen(a);
    const float to = widen(b);
    if (isnan(from) || isnan(to)) return convert<T>(from + to);
    if (from == to) return b;
    if (from == 0) return {static_cast<UInt16>((b.bits & 0x8000U) | 1U)};
    return {static_cast<UInt16>((from < to) == (from > 0) ? a.bits + 1 : a.bits - 1)};
  }
};

// The exponent has been cast to the loop's dtype like the other input.
struct Ldexp {
  static constexpr Traits kTraits{"ldexp", 2, kFloats};
  template <class T>
  static T apply(T a, T exponent) {
    constexpr T kMost = 32768;  // a larger exponent gives zero or infinity too, but might not fit an int
    return ldexp(a, convert<Int32>(fabs(exponent) > kMost ? copysign(kMost, exponent) : exponent));
  }
};

struct LogAddExp {
  static constexpr Traits kTraits = folding("logaddexp", kFloats, Folds::kFromMinusInfinity);
  template <class T>
  static T apply(T a, T b) {
    return a == b ? a + kLn2<T> : (a > b ? a : b) + log1p(exp(-fabs(a - b)));
  }
};

struct LogAddExp2 {
  static constexpr Traits kTraits{"logaddexp2", 2, kFloats};
  template <class T>
  static T apply(T a, T b) {
    return a == b ? a + 1 : (a > b ? a : b) + log1p(exp2(-fabs(a - b))) / kLn2<T>;
  }
};

struct Heaviside {
  static constexpr Traits kTraits{"heaviside", 2, kFloats};
  template <class T>
  static T apply(T a, T at_zero) {
    return isnan(a) ? a : a == 0 ? at_zero : a > 0 ? T{1} : T{0};
  }
};

struct Deg2Rad {
  static constexpr Traits kTraits{"deg2rad", 1, kFloats};
  static auto apply(auto a) { return a * (kPi<decltype(a)> / 180); }
};

struct Rad2Deg {
  static constexpr Traits kTraits{"rad2deg", 1, kFloats};
  static auto apply(auto a) { return a * (180 / kPi<decltype(a)>); }
};

}  // namespace gp::ops
