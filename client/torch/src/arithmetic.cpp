// Elementwise arithmetic.

#include <ATen/ScalarOps.h>
#include <ATen/ops/add_meta.h>
#include <ATen/ops/addcdiv_meta.h>
#include <ATen/ops/addcmul_meta.h>
#include <ATen/ops/div_meta.h>
#include <ATen/ops/lerp_meta.h>
#include <ATen/ops/neg_meta.h>
#include <ATen/ops/pow.h>
#include <ATen/ops/pow_meta.h>
#include <ATen/ops/sub_meta.h>

#include "registration.hpp"
#include "structured.hpp"

namespace gpupool_torch {
namespace {

Value add(const Value& a, const Value& b, const Value& alpha) {
  return alpha.is_number(1) ? a + b : multiply_add(b, alpha, a);
}

Value subtract(const Value& a, const Value& b, const Value& alpha) { return a - (alpha.is_number(1) ? b : b * alpha); }

Value divide(at::ScalarType type, const Value& a, const Value& b, std::optional<std::string_view> rounding) {
  if (!rounding) return a / b;
  TORCH_CHECK_NOT_IMPLEMENTED(type != at::kBool, "division with rounding is not implemented for bools");
  if (rounding == "floor") return Value::apply("floor_divide", {a, b});
  if (!is_integral(type)) return Value::apply("trunc", {a / b});
  return Value::apply("floor_divide", {a - Value::apply("fmod", {a, b}), b});
}

// gpupool would wait to refuse a negative exponent, for which PyTorch gives the true power, truncated.
Value integer_power(at::ScalarType type, const Value& base, const Value& exponent) {
  Value wrapped = Value::apply("power", {base.to(GPUPOOL_UINT64), exponent.to(GPUPOOL_UINT64)}).to(dtype_of(type));
  if (!at::isSignedType(type)) return wrapped;
  return where((exponent >= 0) | (base == 1) | (base == -1), wrapped, 0);
}

Value power(at::ScalarType type, const Value& base, const Value& exponent) {
  if (exponent.is_number(1)) return base;
  if (exponent.is_number(2)) return base * base;
  if (exponent.is_number(3)) return base * base * base;
  if (is_integral(type)) return integer_power(type, base, exponent);
  if (exponent.is_number(0.5)) return Value::apply("sqrt", {base});
  if (exponent.is_number(-0.5)) return rsqrt(base);
  return Value::apply("power", {base, exponent});
}

// Measuring from the nearer end gives each end exactly.
Value interpolate(const Value& start, const Value& end, const Value& weight) {
  const Value span = end - start;
  return where(Value::apply("absolute", {weight}) < 0.5, multiply_add(weight, span, start),
               multiply_add(weight - 1, span, end));
}

Value interpolate_by_number(at::ScalarType type, const Value& start, const Value& end, const at::Scalar& weight) {
  const at::ScalarType wide = at::toOpMathType(type);
  const c10::complex<double> exact = weight.toComplexDouble();
  if (std::abs(exact) < 0.5) return multiply_add(Value::number(exact, wide), end - start, start);
  return multiply_add(Value::number(exact - 1.0, wide), end - start, end);
}

struct RealDtype : at::TensorIteratorBase {
  void meta(const Tensor& a) {
    TORCH_CHECK(!a.is_complex() || !a.is_same(maybe_get_output()),
                "In-place abs is not supported for complex tensors.");
    at::TensorIteratorConfig config;
    config.add_output(maybe_get_output()).add_const_input(a);
    if (a.is_complex()) config.check_all_same_dtype(false).declare_static_dtype(c10::toRealValueType(a.scalar_type()));
    build(config);
    common_dtype_ = a.scalar_type();
  }
};

}  // namespace

void register_arithmetic() {
  using namespace at::meta;
  elementwise<structured_add_Tensor>("add.Tensor", add);
  elementwise<structured_sub_Tensor>("sub.Tensor", subtract);
  elementwise<PromotedDtype>("mul.Tensor", function_of("multiply", 2));
  elementwise<structured_div_Tensor>("div.Tensor", function_of("divide", 2));
  elementwise<structured_div_Tensor_mode>("div.Tensor_mode", divide);
  elementwise<PromotedDtype>("floor_divide", function_of("floor_divide", 2));
  elementwise<PromotedDtype>("remainder.Tensor", function_of("remainder", 2), Numbers::kRounded);
  elementwise<PromotedDtype>("fmod.Tensor", function_of("fmod", 2), Numbers::kRounded);
  elementwise<PromotedDtype>("gcd", function_of("gcd", 2));
  elementwise<PromotedDtype>("lcm", function_of("lcm", 2));
  elementwise<structured_neg>("neg", function_of("negative", 1));
  elementwise<RealDtype>("abs", function_of("absolute", 1));
  elementwise<SameDtype>("_conj_physical", function_of("conjugate", 1));
  elementwise<FloatingDtype>("reciprocal", function_of("reciprocal", 1));
  elementwise<structured_pow_Tensor_Tensor>("pow.Tensor_Tensor", power);
  elementwise<structured_pow_Tensor_Scalar>("pow.Tensor_Scalar", power);
  implement(
      "pow.Scalar", +[](const at::Scalar& base, const Tensor& exponent) {
        return at::pow(at::native::wrapped_scalar_tensor(base), exponent);
      });
  elementwise<structured_addcmul>(
      "addcmul", +[](const Value& a, const Value& b, const Value& c, const Value& factor) {
        return multiply_add(factor.is_number(1) ? b : b * factor, c, a);
      });
  elementwise<structured_addcdiv>(
      "addcdiv", +[](const Value& a, const Value& b, const Value& c, const Value& factor) {
        return multiply_add(b / c, factor, a);
      });
  elementwise<structured_lerp_Scalar>("lerp.Scalar", interpolate_by_number);
  elementwise<structured_lerp_Tensor>("lerp.Tensor", interpolate);
}

}  // namespace gpupool_torch
