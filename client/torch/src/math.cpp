// Elementwise functions of the mathematical library, and rounding.

#include <ATen/ops/atan2_meta.h>
#include <ATen/ops/ceil_meta.h>
#include <ATen/ops/round_meta.h>
#include <ATen/ops/sign_meta.h>

#include "registration.hpp"
#include "structured.hpp"

namespace gpupool_torch {
namespace {

// NumPy's sign of NaN is NaN, and PyTorch's is 0.
Value sign(at::ScalarType type, const Value& a) {
  if (type == at::kBool) return a;
  const Value numpys = Value::apply("sign", {a});
  return c10::isFloatingType(type) ? where(a == a, numpys, 0) : numpys;  // NOLINT(misc-redundant-expression)
}

Value round_to_decimals(at::ScalarType type, const Value& a, int64_t decimals) {
  if (is_integral(type)) {
    TORCH_CHECK_NOT_IMPLEMENTED(decimals == 0, "rounding to decimals is not implemented for ", type);
    return a;
  }
  const Value scale = Value::number(std::pow(10.0, std::abs(decimals)), at::toOpMathType(type));
  return decimals >= 0 ? Value::apply("rint", {a * scale}) / scale : Value::apply("rint", {a / scale}) * scale;
}

Value x_log_y(const Value& x, const Value& y) {
  return where((x == 0) & (y == y), 0, x * Value::apply("log", {y}));  // NOLINT(misc-redundant-expression)
}

}  // namespace

void register_math() {
  using namespace at::meta;
  for (const char* name : {"cos", "cosh", "erf", "erfc", "exp", "exp2", "expm1", "lgamma", "log", "log10", "log1p",
                           "log2", "rsqrt", "sin", "sinh", "sqrt", "tan", "tanh"}) {
    elementwise<FloatingDtype>(name, function_of(name, 1));
  }
  for (const auto& [name, function] : {std::pair{"acos", "arccos"},
                                       {"acosh", "arccosh"},
                                       {"asin", "arcsin"},
                                       {"asinh", "arcsinh"},
                                       {"atan", "arctan"},
                                       {"atanh", "arctanh"}}) {
    elementwise<FloatingDtype>(name, function_of(function, 1));
  }
  elementwise<structured_atan2>("atan2", function_of("arctan2", 2));
  elementwise<structured_atan2>("copysign.Tensor", function_of("copysign", 2));
  elementwise<structured_atan2>("xlogy.Tensor", x_log_y);
  for (const char* name : {"hypot", "logaddexp", "logaddexp2", "nextafter"}) {
    elementwise<PromotedDtype>(name, function_of(name, 2), Numbers::kRounded);
  }

  for (const char* name : {"ceil", "floor", "trunc"}) elementwise<structured_ceil>(name, function_of(name, 1));
  elementwise<structured_ceil>("frac", +[](const Value& a) { return a - Value::apply("trunc", {a}); });
  elementwise<structured_ceil>(
      "round", +[](at::ScalarType type, const Value& a) { return is_integral(type) ? a : Value::apply("rint", {a}); });
  elementwise<structured_round_decimals>("round.decimals", round_to_decimals);
  elementwise<structured_sign>("sign", sign);
  elementwise<SameDtype>("sgn", sign);
}

}  // namespace gpupool_torch
