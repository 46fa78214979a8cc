// Elementwise comparisons and choices, and operations on truth values and bits.

#include <ATen/native/TypeProperties.h>
#include <ATen/ops/clamp_max_meta.h>
#include <ATen/ops/clamp_meta.h>
#include <ATen/ops/clamp_min_meta.h>
#include <ATen/ops/eq_meta.h>
#include <ATen/ops/isposinf_meta.h>
#include <ATen/ops/maximum_meta.h>
#include <ATen/ops/signbit_meta.h>

#include "registration.hpp"
#include "structured.hpp"

namespace gpupool_torch {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// The output is bool, unless one is given.
struct Predicate : at::TensorIteratorBase {
  void meta(const Tensor& a) {
    at::TensorIteratorConfig config;
    config.add_output(maybe_get_output()).add_const_input(a).check_all_same_dtype(false);
    if (!maybe_get_output().defined()) config.declare_static_dtype(at::kBool);
    build(config);
    common_dtype_ = a.scalar_type();
  }
};

// The output has the dtype `type`, whatever the inputs have.
struct GivenDtype : at::TensorIteratorBase {
  void build_for(std::initializer_list<const Tensor*> inputs, at::ScalarType type) {
    const Tensor& out = maybe_get_output();
    TORCH_CHECK(!out.defined() || out.scalar_type() == type, "Expected out type to be ", type, " but got ",
                out.scalar_type());
    at::TensorIteratorConfig config;
    config.add_output(out).check_all_same_dtype(false).check_all_same_device(false);
    for (const Tensor* input : inputs) {
      config.add_const_input(*input);
      if (is_on_device(*input)) config.declare_static_dtype_and_device(type, input->device());
    }
    build(config);
    common_dtype_ = type;
  }
};

struct Where : GivenDtype {
  void meta(const Tensor& condition, const Tensor& a, const Tensor& b) {
    TORCH_CHECK(condition.scalar_type() == at::kBool || condition.scalar_type() == at::kByte,
                "where expected condition to be a boolean tensor, but got a tensor with dtype ",
                condition.scalar_type());
    build_for({&condition, &a, &b}, at::native::result_type(at::TensorList{a, b}));
  }
};

struct MaskedFill : GivenDtype {
  void meta(const Tensor& a, const Tensor& mask) {
    TORCH_CHECK(mask.scalar_type() == at::kBool, "masked_fill only supports boolean masks, but got dtype ",
                mask.dtype());
    build_for({&a, &mask}, a.scalar_type());
  }
};

Value masked_fill(at::ScalarType type, const Value& a, const Tensor& mask, const at::Scalar& number) {
  return where(Value::of(mask, at::kBool), checked_number(number, type), a);
}

Value masked_fill_from_tensor(at::ScalarType type, const Value& a, const Tensor& mask, const Tensor& value) {
  TORCH_CHECK(value.dim() == 0, "masked_fill only supports a 0-dimensional value tensor, but got tensor with ",
              value.dim(), " dimension(s).");
  return where(Value::of(mask, at::kBool), Value::of(value, type), a);
}

Value clamp(const Value& a, const std::optional<Value>& low, const std::optional<Value>& high) {
  if (low && high) return Value::apply("clip", {a, *low, *high});
  return low ? Value::apply("maximum", {a, *low}) : high ? Value::apply("minimum", {a, *high}) : a;
}

// PyTorch refuses a bound that an integer dtype cannot hold. It must not wrap around.
Value clamp_by_numbers(at::ScalarType type, const Value& a, const std::optional<at::Scalar>& low,
                       const std::optional<at::Scalar>& high) {
  const auto bound = [type](const std::optional<at::Scalar>& number) {
    return number ? std::optional(checked_number(*number, at::toOpMathType(type))) : std::nullopt;
  };
  return clamp(a, bound(low), bound(high));
}

// NumPy orders complex numbers, and PyTorch does not.
Formula ordering(const char* function) {
  return [formula = function_of(function, 2)](Arguments arguments, Precision precision) {
    TORCH_CHECK_NOT_IMPLEMENTED(!c10::isComplexType(precision.arrays), "complex numbers have no order");
    return formula(arguments, precision);
  };
}

}  // namespace

void register_logic() {
  using namespace at::meta;
  for (const auto& [name, formula] : {std::pair<std::string, Formula>{"eq", function_of("equal", 2)},
                                      {"ne", function_of("not_equal", 2)},
                                      {"lt", ordering("less")},
                                      {"le", ordering("less_equal")},
                                      {"gt", ordering("greater")},
                                      {"ge", ordering("greater_equal")}}) {
    elementwise<structured_eq_Tensor>((name + ".Tensor").c_str(), formula, Numbers::kRounded);
    elementwise<structured_eq_Scalar>((name + ".Scalar").c_str(), formula, Numbers::kRounded);
  }
  for (const char* name : {"logical_and", "logical_or", "logical_xor"}) {
    elementwise<structured_eq_Tensor>(name, function_of(name, 2));
  }
  elementwise<Predicate>("logical_not", function_of("logical_not", 1));
  elementwise<Predicate>("isnan", function_of("isnan", 1));
  elementwise<structured_isposinf>("isposinf", +[](const Value& a) { return a == kInfinity; });
  elementwise<structured_isposinf>("isneginf", +[](const Value& a) { return a == -kInfinity; });
  elementwise<structured_signbit>("signbit", function_of("signbit", 1));

  elementwise<PromotedDtype>("bitwise_and.Tensor", function_of("bitwise_and", 2));
  elementwise<PromotedDtype>("bitwise_or.Tensor", function_of("bitwise_or", 2));
  elementwise<PromotedDtype>("bitwise_xor.Tensor", function_of("bitwise_xor", 2));
  elementwise<PromotedDtype>("bitwise_left_shift.Tensor", function_of("left_shift", 2));
  elementwise<PromotedDtype>("bitwise_right_shift.Tensor", function_of("right_shift", 2));
  elementwise<SameDtype>("bitwise_not", function_of("invert", 1));

  for (const char* name : {"maximum", "minimum", "fmax", "fmin"}) {
    elementwise<structured_maximum>(name, function_of(name, 2));
  }
  elementwise<structured_clamp>("clamp", clamp_by_numbers);
  elementwise<structured_clamp_min>(
      "clamp_min",
      +[](at::ScalarType type, const Value& a, const at::Scalar& low) { return clamp_by_numbers(type, a, low, {}); });
  elementwise<structured_clamp_max>(
      "clamp_max",
      +[](at::ScalarType type, const Value& a, const at::Scalar& high) { return clamp_by_numbers(type, a, {}, high); });
  elementwise<structured_clamp_Tensor>("clamp.Tensor", clamp);
  elementwise<structured_clamp_min_Tensor>("clamp_min.Tensor", function_of("maximum", 2));
  elementwise<structured_clamp_max_Tensor>("clamp_max.Tensor", function_of("minimum", 2));

  elementwise<Where>(
      "where.self",
      +[](const Tensor& condition, const Value& a, const Value& b) {
        return where(Value::of(condition, at::kBool), a, b);
      },
      Numbers::kRounded);
  elementwise<MaskedFill>("masked_fill.Scalar", masked_fill);
  elementwise<MaskedFill>("masked_fill.Tensor", masked_fill_from_tensor);
}

}  // namespace gpupool_torch
