// Functors that compare, choose, and work on truth values and bits. Built by the host compiler and by NVRTC.
#pragma once

#include "proto/ops/arithmetic.hpp"
#include "proto/ops/functors/traits.hpp"

namespace gp::ops {

struct Maximum {
  static constexpr Traits kTraits = folding("maximum", kAll, Folds::kOnlySomething);
  static auto apply(auto a, auto b) { return is_nan(a) || b <= a ? a : b; }
};

struct Minimum {
  static constexpr Traits kTraits = folding("minimum", kAll, Folds::kOnlySomething);
  static auto apply(auto a, auto b) { return is_nan(a) || a <= b ? a : b; }
};

struct Equal {
  static constexpr Traits kTraits = predicate("equal", 2);
  static bool apply(auto a, auto b) { return a == b; }
};

struct NotEqual {
  static constexpr Traits kTraits = predicate("not_equal", 2);
  static bool apply(auto a, auto b) { return !(a == b); }
};

struct Less {
  static constexpr Traits kTraits = predicate("less", 2);
  static bool apply(auto a, auto b) { return a < b; }
};

struct LessEqual {
  static constexpr Traits kTraits = predicate("less_equal", 2);
  static bool apply(auto a, auto b) { return a <= b; }
};

struct Greater {
  static constexpr Traits kTraits = predicate("greater", 2);
  static bool apply(auto a, auto b) { return b < a; }
};

struct GreaterEqual {
  static constexpr Traits kTraits = predicate("greater_equal", 2);
  static bool apply(auto a, auto b) { return b <= a; }
};

struct Fmax {
  static constexpr Traits kTraits = folding("fmax", kAll, Folds::kOnlySomething);
  static auto apply(auto a, auto b) { return is_nan(b) || b <= a ? a : b; }
};

struct Fmin {
  static constexpr Traits kTraits = folding("fmin", kAll, Folds::kOnlySomething);
  static auto apply(auto a, auto b) { return is_nan(b) || a <= b ? a : b; }
};

struct Clip {
  static constexpr Traits kTraits{"clip", 3, kAll};
  static auto apply(auto a, auto low, auto high) { return Minimum::apply(Maximum::apply(a, low), high); }
};

// The condition has been cast to the loop's dtype like the others.
struct Where {
  static constexpr Traits kTraits{"where", 3, kAll};
  static auto apply(auto condition, auto a, auto b) { return condition == decltype(condition){} ? b : a; }
};

struct IsNan {
  static constexpr Traits kTraits = predicate("isnan", 1);
  static bool apply(auto a) { return is_nan(a); }
};

struct IsInf {
  static constexpr Traits kTraits = predicate("isinf", 1);
  template <class T>
  static bool apply(T a) {
    if constexpr (kIsComplex<T>) {
      return isinf(a.re) || isinf(a.im);
    } else if constexpr (kIsFloat<T>) {
      return isinf(a);
    } else {
      return false;
    }
  }
};

struct IsFinite {
  static constexpr Traits kTraits = predicate("isfinite", 1);
  static bool apply(auto a) { return !is_nan(a) && !IsInf::apply(a); }
};

struct SignBit {
  static constexpr Traits kTraits = predicate("signbit", 1, kFloats);
  static bool apply(auto a) { return signbit(a); }
};

struct LogicalAnd {
  static constexpr Traits kTraits = folding("logical_and", kBools, Folds::kFromOne);
  static bool apply(bool a, bool b) { return a && b; }
};

struct LogicalOr {
  static constexpr Traits kTraits = folding("logical_or", kBools, Folds::kFromZero);
  static bool apply(bool a, bool b) { return a || b; }
};

struct LogicalXor {
  static constexpr Traits kTraits = folding("logical_xor", kBools, Folds::kFromZero);
  static bool apply(bool a, bool b) { return a != b; }
};

struct LogicalNot {
  static constexpr Traits kTraits{"logical_not", 1, kBools, Otherwise::kTruth};
  static bool apply(bool a) { return !a; }
};

struct BitwiseAnd {
  static constexpr Traits kTraits = folding("bitwise_and", kBools | kIntegers, Folds::kFromAllBits);
  static auto apply(auto a, auto b) { return static_cast<decltype(a)>(wrapping(a) & wrapping(b)); }
};

struct BitwiseOr {
  static constexpr Traits kTraits = folding("bitwise_or", kBools | kIntegers, Folds::kFromZero);
  static auto apply(auto a, auto b) { return static_cast<decltype(a)>(wrapping(a) | wrapping(b)); }
};

struct BitwiseXor {
  static constexpr Traits kTraits = folding("bitwise_xor", kBools | kIntegers, Folds::kFromZero);
  static auto apply(auto a, auto b) { return static_cast<decltype(a)>(wrapping(a) ^ wrapping(b)); }
};

struct Invert {
  static constexpr Traits kTraits{"invert", 1, kBools | kIntegers};
  static bool apply(bool a) { return !a; }
  static auto apply(auto a) { return static_cast<decltype(a)>(~a); }
};

// In both shifts, a count that is negative or past the width shifts everything out.
struct LeftShift {
  static constexpr Traits kTraits{"left_shift", 2, kIntegers};
  template <class T>
  static T apply(T a, T b) {
    return wrapping(b) < 8 * sizeof(T) ? static_cast<T>(wrapping(a) << b) : T{0};
  }
};

struct RightShift {
  static constexpr Traits kTraits{"right_shift", 2, kIntegers};
  template <class T>
  static T apply(T a, T b) {
    return wrapping(b) < 8 * sizeof(T) ? static_cast<T>(a >> b) : static_cast<T>(is_negative(a) ? -1 : 0);
  }
};

}  // namespace gp::ops
