// The elementwise functions. Built by the host compiler and by NVRTC.
//
// To add one, write its functor and append its name to GP_FUNCTORS. Both backends and every client take it from
// there. `apply` gets widened values (see widen) of one type, the loop's.
#pragma once

#include "proto/ops/arithmetic.hpp"

// The order is the wire's: append only.
// clang-format off
#define GP_FUNCTORS(ROW) \
  ROW(Copy) ROW(Add) ROW(Subtract) ROW(Multiply) ROW(Divide) ROW(FloorDivide) ROW(Remainder) ROW(Power) \
  ROW(Negative) ROW(Absolute) ROW(Conjugate) ROW(Sqrt) ROW(Exp) ROW(Log) ROW(Maximum) ROW(Minimum) ROW(Equal) \
  ROW(NotEqual) ROW(Less) ROW(LessEqual) ROW(Greater) ROW(GreaterEqual)
// clang-format on

namespace gp::ops {

// The kinds of dtype that a functor has loops for.
inline constexpr unsigned kBools = 1;
inline constexpr unsigned kIntegers = 2;
inline constexpr unsigned kFloats = 4;
inline constexpr unsigned kComplexes = 8;
inline constexpr unsigned kInexact = kFloats | kComplexes;
inline constexpr unsigned kNumbers = kIntegers | kInexact;
inline constexpr unsigned kAll = kBools | kNumbers;

// What happens to bool or integer operands that have no loop.
enum class Otherwise : UInt8 { kRefuse, kSmallestThatHolds, kFloat64 };

// The result's dtype, given the loop's.
enum class Gives : UInt8 { kSame, kReal, kBool };

struct Traits {
  const char* name;  // NumPy's
  unsigned arity;
  unsigned kinds;
  Otherwise otherwise = Otherwise::kSmallestThatHolds;
  Gives gives = Gives::kSame;
};

constexpr Traits comparison(const char* name) { return {name, 2, kAll, Otherwise::kRefuse, Gives::kBool}; }

struct Copy {
  static constexpr Traits kTraits{"copy", 1, kAll};
  static auto apply(auto a) { return a; }
};

struct Add {
  static constexpr Traits kTraits{"add", 2, kAll};
  static auto apply(auto a, auto b) { return static_cast<decltype(a)>(wrapping(a) + wrapping(b)); }
};

struct Subtract {
  static constexpr Traits kTraits{"subtract", 2, kNumbers, Otherwise::kRefuse};
  static auto apply(auto a, auto b) { return static_cast<decltype(a)>(wrapping(a) - wrapping(b)); }
};

struct Multiply {
  static constexpr Traits kTraits{"multiply", 2, kAll};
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
      return complex_power(a, b);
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

struct Sqrt {
  static constexpr Traits kTraits{"sqrt", 1, kInexact};
  static auto apply(auto a) { return sqrt(a); }
  template <class T>
  static Complex<T> apply(Complex<T> a) {
    return complex_sqrt(a);
  }
};

struct Exp {
  static constexpr Traits kTraits{"exp", 1, kInexact};
  static auto apply(auto a) { return exp(a); }
  template <class T>
  static Complex<T> apply(Complex<T> a) {
    return complex_exp(a);
  }
};

struct Log {
  static constexpr Traits kTraits{"log", 1, kInexact};
  static auto apply(auto a) { return log(a); }
  template <class T>
  static Complex<T> apply(Complex<T> a) {
    return complex_log(a);
  }
};

struct Maximum {
  static constexpr Traits kTraits{"maximum", 2, kAll};
  static auto apply(auto a, auto b) { return is_nan(a) || b <= a ? a : b; }
};

struct Minimum {
  static constexpr Traits kTraits{"minimum", 2, kAll};
  static auto apply(auto a, auto b) { return is_nan(a) || a <= b ? a : b; }
};

struct Equal {
  static constexpr Traits kTraits = comparison("equal");
  static bool apply(auto a, auto b) { return a == b; }
};

struct NotEqual {
  static constexpr Traits kTraits = comparison("not_equal");
  static bool apply(auto a, auto b) { return !(a == b); }
};

struct Less {
  static constexpr Traits kTraits = comparison("less");
  static bool apply(auto a, auto b) { return a < b; }
};

struct LessEqual {
  static constexpr Traits kTraits = comparison("less_equal");
  static bool apply(auto a, auto b) { return a <= b; }
};

struct Greater {
  static constexpr Traits kTraits = comparison("greater");
  static bool apply(auto a, auto b) { return b < a; }
};

struct GreaterEqual {
  static constexpr Traits kTraits = comparison("greater_equal");
  static bool apply(auto a, auto b) { return b <= a; }
};

// One step on stored values, rounded to the dtype that NumPy gives it.
template <class Functor, class Loop, class... More>
auto evaluate(Loop first, More... more) {
  const auto value = Functor::apply(widen(first), widen(more)...);
  if constexpr (Functor::kTraits.gives == Gives::kBool) {
    return Bool{value};
  } else if constexpr (Functor::kTraits.gives == Gives::kReal && kIsComplex<Loop>) {
    return value;
  } else {
    return convert<Loop>(value);
  }
}

}  // namespace gp::ops
