// Functors that neural networks use often, and that NumPy lacks. They have PyTorch's names and definitions. Built by
// the host compiler and by NVRTC.
#pragma once

#include "proto/ops/functors/algebra.hpp"
#include "proto/ops/functors/logic.hpp"

namespace gp::ops {

struct Rsqrt {
  static constexpr Traits kTraits{"rsqrt", 1, kInexact};
  static auto apply(auto a) { return Reciprocal::apply(sqrt(a)); }
};

// a * b + c
struct MultiplyAdd {
  static constexpr Traits kTraits{"multiply_add", 3, kAll};
  static auto apply(auto a, auto b, auto c) { return Add::apply(Multiply::apply(a, b), c); }
};

struct Sigmoid {
  static constexpr Traits kTraits{"sigmoid", 1, kFloats};
  static auto apply(auto a) { return 1 / (1 + exp(-a)); }
};

struct Silu {
  static constexpr Traits kTraits{"silu", 1, kFloats};
  static auto apply(auto a) { return a / (1 + exp(-a)); }
};

struct Gelu {
  static constexpr Traits kTraits{"gelu", 1, kFloats};
  template <class T>
  static T apply(T a) {
    constexpr auto kRootOfHalf = static_cast<T>(0.707106781186547524);
    return a / 2 * (1 + erf(a * kRootOfHalf));
  }
};

struct HardSigmoid {
  static constexpr Traits kTraits{"hardsigmoid", 1, kFloats};
  template <class T>
  static T apply(T a) {
    return Clip::apply(a + 3, T{0}, T{6}) / 6;
  }
};

struct HardSwish {
  static constexpr Traits kTraits{"hardswish", 1, kFloats};
  template <class T>
  static T apply(T a) {
    return a * Clip::apply(a + 3, T{0}, T{6}) / 6;
  }
};

}  // namespace gp::ops
