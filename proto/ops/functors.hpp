// The elementwise functions. Built by the host compiler and by NVRTC.
//
// To add one, write its functor under functors/ and append its name to GP_FUNCTORS. Both backends and every client
// take it from there. `apply` gets widened values (see widen) of one type, the loop's.
#pragma once

#include "proto/ops/functors/algebra.hpp"
#include "proto/ops/functors/logic.hpp"
#include "proto/ops/functors/math.hpp"
#include "proto/ops/functors/neural.hpp"

// A functor's position in this list is its number on the wire, so only append.
// clang-format off
#define GP_FUNCTORS(ROW) \
  ROW(Copy) ROW(Add) ROW(Subtract) ROW(Multiply) ROW(Divide) ROW(FloorDivide) ROW(Remainder) ROW(Power) \
  ROW(Negative) ROW(Absolute) ROW(Conjugate) ROW(Sqrt) ROW(Exp) ROW(Log) ROW(Maximum) ROW(Minimum) ROW(Equal) \
  ROW(NotEqual) ROW(Less) ROW(LessEqual) ROW(Greater) ROW(GreaterEqual) ROW(Positive) ROW(Square) \
  ROW(SquaredDistance) ROW(Reciprocal) ROW(Sign) ROW(Fmod) ROW(Gcd) ROW(Lcm) ROW(Fmax) ROW(Fmin) ROW(Clip) ROW(Where) \
  ROW(IsNan) ROW(IsInf) ROW(IsFinite) ROW(SignBit) ROW(LogicalAnd) ROW(LogicalOr) ROW(LogicalXor) ROW(LogicalNot) \
  ROW(BitwiseAnd) ROW(BitwiseOr) ROW(BitwiseXor) ROW(Invert) ROW(LeftShift) ROW(RightShift) ROW(Cbrt) ROW(Fabs) \
  ROW(Rint) ROW(Exp2) ROW(Expm1) ROW(Log2) ROW(Log10) ROW(Log1p) ROW(Sin) ROW(Cos) ROW(Tan) ROW(Arcsin) ROW(Arccos) \
  ROW(Arctan) ROW(Sinh) ROW(Cosh) ROW(Tanh) ROW(Arcsinh) ROW(Arccosh) ROW(Arctanh) ROW(Floor) ROW(Ceil) ROW(Trunc) \
  ROW(Arctan2) ROW(Hypot) ROW(CopySign) ROW(NextAfter) ROW(LogAddExp) ROW(LogAddExp2) ROW(Heaviside) ROW(Deg2Rad) \
  ROW(Rad2Deg) ROW(Erf) ROW(Erfc) ROW(LogGamma) ROW(Rsqrt) ROW(MultiplyAdd) ROW(Sigmoid) ROW(Silu) ROW(Gelu) \
  ROW(HardSigmoid) ROW(HardSwish) ROW(Ldexp)
// clang-format on

namespace gp::ops {

// Applies a functor to stored values, and rounds the result to the dtype that NumPy gives it.
template <class Functor, class Loop, class... More>
auto evaluate(Loop first, More... more) {
  if constexpr (requires { Functor::apply_to_halves(first, more...); }) {
    return Functor::apply_to_halves(first, more...);
  } else if constexpr (Functor::kTraits.gives == Gives::kBool) {
    return Bool{Functor::apply(widen(first), widen(more)...)};
  } else if constexpr (Functor::kTraits.gives == Gives::kReal && kIsComplex<Loop>) {
    return Functor::apply(first, more...);
  } else {
    return convert<Loop>(Functor::apply(widen(first), widen(more)...));
  }
}

}  // namespace gp::ops
