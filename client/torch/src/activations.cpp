// Activation functions and their gradients. PyTorch decomposes the rarer ones.

#include <ATen/ops/_log_softmax_backward_data_meta.h>
#include <ATen/ops/_log_softmax_meta.h>
#include <ATen/ops/_softmax_backward_data_meta.h>
#include <ATen/ops/_softmax_meta.h>
#include <ATen/ops/leaky_relu_backward_meta.h>

#include <gpupool/nn.hpp>
#include <numbers>

#include "registration.hpp"
#include "structured.hpp"

namespace gpupool_torch {
namespace {

// The argument of tanh in GELU's approximation is kGeluScale * (x + kGeluCube * x^3).
constexpr double kGeluScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kGeluCube = 0.044715;

bool uses_tanh(std::string_view approximation) {
  TORCH_CHECK(approximation == "tanh" || approximation == "none", "approximate argument must be either none or tanh.");
  return approximation == "tanh";
}

Value gelu(const Value& x, std::string_view approximation) {
  if (!uses_tanh(approximation)) return Value::apply("gelu", {x});
  return x * 0.5 * (tanh(multiply_add(x * x * x, kGeluCube, x) * kGeluScale) + 1);
}

Value gelu_gradient(const Value& gradient, const Value& x, std::string_view approximation) {
  const Value square = x * x;
  if (!uses_tanh(approximation)) {
    const Value below = (Value::apply("erf", {x * (1 / std::numbers::sqrt2)}) + 1) * 0.5;
    return gradient * multiply_add(x, exp(square * -0.5) * (kGeluScale / 2), below);
  }
  const Value t = tanh(multiply_add(square * x, kGeluCube, x) * kGeluScale);
  const Value inner_slope = multiply_add(square, 3 * kGeluCube * kGeluScale, kGeluScale);
  return gradient * (multiply_add(x * (1 - t * t), inner_slope, t + 1) * 0.5);
}

Value logistic(at::ScalarType type, const Value& x) {
  return c10::isComplexType(type) ? 1 / (exp(-x) + 1) : sigmoid(x);
}

Value conjugate(at::ScalarType type, const Value& x) {
  return c10::isComplexType(type) ? Value::apply("conjugate", {x}) : x;
}

Value silu_gradient(const Value& gradient, const Value& x) {
  const Value s = sigmoid(x);
  return gradient * s * multiply_add(x, 1 - s, 1);
}

Value hardswish_gradient(const Value& gradient, const Value& x) {
  return where(x <= -3, 0, where(x < 3, gradient * (x / 3 + 0.5), gradient));
}

Value elu(const Value& x, const Value& alpha, const Value& scale, const Value& input_scale) {
  return where(x > 0, x, Value::apply("expm1", {x * input_scale}) * alpha) * scale;
}

Value softplus(const Value& x, const Value& beta, const Value& threshold) {
  const Value scaled = x * beta;
  return where(scaled > threshold, x, Value::apply("log1p", {exp(scaled)}) / beta);
}

Value relu(at::ScalarType type, const Value& x) {
  TORCH_CHECK(type != at::kBool && !c10::isComplexType(type), "relu does not support ", type);
  return Value::apply("maximum", {x, 0});
}

Value hardtanh(at::ScalarType type, const Value& x, const at::Scalar& low, const at::Scalar& high) {
  TORCH_CHECK(type != at::kBool && !c10::isComplexType(type), "hardtanh does not support ", type);
  TORCH_CHECK(at::isSignedType(type) || (low.toDouble() >= 0 && high.toDouble() >= 0),
              "cannot do hardtanh on an unsigned type with negative limits");
  const at::ScalarType wide = at::toOpMathType(type);
  return Value::apply("clip", {x, checked_number(low, wide), checked_number(high, wide)});
}

template <Array (*kSoftmax)(const Array&, int64_t)>
void softmax(Outputs& out, const Array& x, int64_t axis) {
  out.set(kSoftmax(as_dtype(x, out.dtype()), axis));
}

Array sum_along(const Value& x, int64_t axis) {
  const Array array = x.array();
  return gpupool::sum(
      array, {.axes = array.rank() != 0 ? Shape{axis} : Shape(), .keep_axes = true, .dtype = widened(array.dtype())});
}

void softmax_gradient(Outputs& out, const Array& gradient, const Array& y, int64_t axis) {
  (y * (Value(gradient) - sum_along(Value(gradient) * y, axis))).write_to(out.array());
}

void log_softmax_gradient(Outputs& out, const Array& gradient, const Array& y, int64_t axis) {
  (gradient - exp(Value(y)) * sum_along(gradient, axis)).write_to(out.array());
}

// PyTorch has most activations only for real floating-point dtypes.
template <class Meta, class Kernel>
void activation(const char* name, Kernel kernel) {
  elementwise<Meta>(name,
                    Formula([name, formula = formula_of(std::move(kernel))](Arguments arguments, Precision precision) {
                      TORCH_CHECK_NOT_IMPLEMENTED(c10::isFloatingType(precision.arrays), name,
                                                  " is not implemented for ", precision.arrays);
                      return formula(arguments, precision);
                    }));
}

}  // namespace

void register_activations() {
  using namespace at::meta;
  elementwise<SameDtype>("relu", relu);
  elementwise<SameDtype>(
      "threshold",
      +[](const Value& x, const Value& threshold, const Value& value) { return where(x <= threshold, value, x); },
      Numbers::kRounded);
  elementwise<PromotedDtype>(
      "threshold_backward",
      +[](const Value& gradient, const Value& x, const Value& threshold) { return where(x <= threshold, 0, gradient); },
      Numbers::kRounded);
  elementwise<SameDtype>("hardtanh", hardtanh);
  activation<PromotedDtype>(
      "hardtanh_backward", +[](const Value& gradient, const Value& x, const Value& low, const Value& high) {
        return where((x <= low) | (x >= high), 0, gradient);
      });
  activation<SameDtype>("leaky_relu", +[](const Value& x, const Value& slope) { return where(x > 0, x, x * slope); });
  activation<structured_leaky_relu_backward>(
      "leaky_relu_backward", +[](const Value& gradient, const Value& x, const Value& slope) {
        return where(x > 0, gradient, gradient * slope);
      });

  activation<PromotedDtype>(
      "_prelu_kernel", +[](const Value& x, const Value& slopes) { return where(x > 0, x, x * slopes); });

  elementwise<FloatingDtype>("sigmoid", logistic);
  elementwise<PromotedDtype>(
      "sigmoid_backward", +[](at::ScalarType type, const Value& gradient, const Value& y) {
        return gradient * conjugate(type, (1 - y) * y);
      });
  elementwise<PromotedDtype>(
      "tanh_backward", +[](at::ScalarType type, const Value& gradient, const Value& y) {
        return gradient * conjugate(type, 1 - y * y);
      });

  for (const char* name : {"hardsigmoid", "hardswish", "silu"}) activation<SameDtype>(name, function_of(name, 1));
  activation<PromotedDtype>(
      "hardsigmoid_backward",
      +[](const Value& gradient, const Value& x) { return where((x > -3) & (x < 3), gradient / 6, 0); });
  activation<PromotedDtype>("hardswish_backward", hardswish_gradient);
  activation<PromotedDtype>("silu_backward", silu_gradient);
  activation<SameDtype>("gelu", gelu);
  activation<PromotedDtype>("gelu_backward", gelu_gradient);
  activation<SameDtype>("elu", elu);
  activation<SameDtype>("softplus", softplus);
  activation<SameDtype>("mish", +[](const Value& x) { return x * tanh(Value::apply("log1p", {exp(x)})); });

  structured<structured__softmax>("_softmax", softmax<gpupool::nn::softmax>);
  structured<structured__log_softmax>("_log_softmax", softmax<gpupool::nn::log_softmax>);
  structured<structured__softmax_backward_data>("_softmax_backward_data", softmax_gradient);
  structured<structured__log_softmax_backward_data>("_log_softmax_backward_data", log_softmax_gradient);
}

}  // namespace gpupool_torch
