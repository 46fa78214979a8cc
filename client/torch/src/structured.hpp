// Kernels for PyTorch's structured operators.
//
// Such an operator has a meta class, which is the part that all devices share: it checks the arguments, and declares
// the outputs' sizes and dtypes. So the errors and the promotion here are PyTorch's own. One kernel serves the plain,
// the in-place and the `out=` variant.
#pragma once

#include <ATen/OpMathType.h>
#include <ATen/TensorIterator.h>

#include "kernel.hpp"

namespace gpupool_torch {

// The outputs of one call.
class Outputs {
 public:
  enum class Variant : uint8_t { kPlain, kInPlace, kOut };

  Outputs(Variant variant, size_t count, Arguments arguments);

  // For the meta class. A new output gets memory now only if `allocates`, and is otherwise row-major.
  void declare(size_t index, at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options, bool allocates);
  const Tensor& tensor(size_t index = 0) const { return tensors_[index]; }
  DType dtype(size_t index = 0) const { return dtype_of(tensors_[index].scalar_type()); }

  // The two ways in which a kernel gives an output: by writing to this array, or by handing over a new array with as
  // many elements. A new output takes over that array's memory.
  Array array(size_t index = 0);
  void set(const Array& result, size_t index = 0);

  Results results() const;

 private:
  bool lacks_memory(size_t index) const;

  Variant variant_;
  c10::SmallVector<Tensor, 2> tensors_;
};

void register_structured(const char* name, const std::function<void(Arguments, Outputs&)>& kernel);

// Runs a meta class on the arguments of one call.
template <class Meta>
class Checked final : public Meta {
 public:
  Checked(Arguments arguments, Outputs& outputs) : outputs_(outputs) { check(arguments, &Meta::meta); }

  // For an elementwise operator. One that promotes nothing has no common dtype.
  at::ScalarType dtype_to_compute_in() const {
    return this->common_dtype_ != at::ScalarType::Undefined ? this->common_dtype_ : this->dtype();
  }

  const Tensor& maybe_get_output(int64_t index) override { return outputs_.tensor(index); }

#if __has_include(<ATen/core/Dimname.h>)  // named tensors, which newer versions of PyTorch lack
  void set_output_strided(int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options,
                          at::DimnameList names) override {
    set_output_raw_strided(index, sizes, strides, options, names);
  }
  void set_output_raw_strided(int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides, at::TensorOptions options,
                              at::DimnameList names) override {
    outputs_.declare(index, sizes, strides, options, kIsElementwise);
    if constexpr (kIsElementwise) Meta::set_output_raw_strided(index, sizes, strides, options, names);
  }
#else
  void set_output_strided(int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                          at::TensorOptions options) override {
    set_output_raw_strided(index, sizes, strides, options);
  }
  void set_output_raw_strided(int64_t index, at::IntArrayRef sizes, at::IntArrayRef strides,
                              at::TensorOptions options) override {
    outputs_.declare(index, sizes, strides, options, kIsElementwise);
    if constexpr (kIsElementwise) Meta::set_output_raw_strided(index, sizes, strides, options);
  }
#endif

 private:
  static constexpr bool kIsElementwise = std::is_base_of_v<at::TensorIteratorBase, Meta>;

  template <class Result, class Base, class... Parameters>
  void check(Arguments arguments, Result (Base::*meta)(Parameters...)) {
    // The iterator of an elementwise operator goes on referring to the tensors, which the stack holds.
    call_unboxed<Parameters...>(arguments, {}, [&](auto&&... each) { (this->*meta)(each...); });
  }

  Outputs& outputs_;
};

template <class Meta, class... Parameters>
void structured(const char* name, void (*kernel)(Outputs&, Parameters...)) {
  register_structured(name, [kernel](Arguments arguments, Outputs& outputs) {
    const Checked<Meta> checked(arguments, outputs);
    call_unboxed<Parameters...>(arguments, {}, [&](auto&&... each) { kernel(outputs, each...); });
  });
}

// ---- Elementwise operators. A kernel is a formula of the arguments, which come as Values of their common dtype.

// With tensors in half precision, most operators keep their numbers in float32. Those that compare must not.
enum class Numbers : uint8_t { kWidened, kRounded };

using Formula = std::function<Value(Arguments, Precision)>;
// Runs the meta class, and returns the common dtype.
using ElementwiseCheck = at::ScalarType (*)(Arguments, Outputs&);

void register_elementwise(const char* name, ElementwiseCheck check, Formula formula, Numbers numbers);
// The formula that is one of gpupool's functions, of the first `inputs` arguments.
Formula function_of(const char* function, size_t inputs);

// A formula may take the common dtype as its first parameter.
template <class... Parameters>
Formula formula_of(Value (*kernel)(at::ScalarType, Parameters...)) {
  return [kernel](Arguments arguments, Precision precision) {
    return call_unboxed<Parameters...>(arguments, precision,
                                       [&](auto&&... each) { return kernel(precision.arrays, each...); });
  };
}
template <class... Parameters>
Formula formula_of(Value (*kernel)(Parameters...)) {
  return [kernel](Arguments arguments, Precision precision) {
    return call_unboxed<Parameters...>(arguments, precision, kernel);
  };
}
inline Formula formula_of(Formula formula) { return formula; }

template <class Meta>
at::ScalarType common_dtype_by(Arguments arguments, Outputs& outputs) {
  return Checked<Meta>(arguments, outputs).dtype_to_compute_in();
}

template <class Meta, class Kernel>
void elementwise(const char* name, Kernel kernel, Numbers numbers = Numbers::kWidened) {
  register_elementwise(name, common_dtype_by<Meta>, formula_of(std::move(kernel)), numbers);
}

// ---- Meta classes for elementwise operators that are not structured, or that need no checks of their own.

struct SameDtype : at::TensorIteratorBase {
  void meta(const Tensor& a) { build_borrowing_unary_op(maybe_get_output(), a); }
};
// Integers give the default floating-point dtype.
struct FloatingDtype : at::TensorIteratorBase {
  void meta(const Tensor& a) { build_borrowing_unary_float_op(maybe_get_output(), a); }
};
struct PromotedDtype : at::TensorIteratorBase {
  void meta(const Tensor& a, const Tensor& b) { build_borrowing_binary_op(maybe_get_output(), a, b); }
};

inline bool is_integral(at::ScalarType type) { return c10::isIntegralType(type, true); }

}  // namespace gpupool_torch
