// Registers C++ functions as the device's kernels for PyTorch's operators.
//
// A kernel's parameters match the operator's leading arguments in number and order, and are converted from PyTorch's
// boxed values. So no kernel repeats an exact C++ signature, which may change between PyTorch's versions.
#pragma once

#include <ATen/core/IListRef.h>
#include <ATen/core/ivalue.h>

#include "value.hpp"

namespace gpupool_torch {

using Arguments = c10::ArrayRef<c10::IValue>;
using Results = c10::SmallVector<c10::IValue, 3>;
using OptionalGenerator = const std::optional<at::Generator>&;

// The dtypes that arguments get when they become a Value.
struct Precision {
  at::ScalarType arrays = at::ScalarType::Undefined;
  at::ScalarType numbers = at::ScalarType::Undefined;
};

// One boxed argument. What as() returns may refer to this object.
class Argument {
 public:
  Argument(const c10::IValue& boxed, Precision precision);
  Argument(const Argument&) = delete;
  Argument& operator=(const Argument&) = delete;
  ~Argument();

  // An absent tensor becomes an undefined Tensor, or an Array that holds nothing.
  template <class Parameter>
  decltype(auto) as() {
    using T = std::remove_cvref_t<Parameter>;
    if constexpr (std::is_same_v<T, Tensor>) {
      return tensor();
    } else if constexpr (std::is_same_v<T, Array>) {
      return read(tensor());
    } else if constexpr (std::is_same_v<T, Value>) {
      return value();
    } else if constexpr (std::is_same_v<T, std::optional<Value>>) {
      return is_absent() ? T() : T(value());
    } else if constexpr (std::is_same_v<T, at::IntArrayRef>) {
      return integers();
    } else if constexpr (std::is_same_v<T, at::OptionalIntArrayRef>) {
      return is_absent() ? T() : T(integers());
    } else if constexpr (std::is_same_v<T, at::OptionalTensorRef>) {
      return is_absent() ? T() : T(tensor());
    } else if constexpr (std::is_same_v<T, at::OptionalScalarRef>) {
      return is_absent() ? T() : T(scalar_ = boxed_.toScalar());
    } else if constexpr (std::is_same_v<T, at::TensorList> || std::is_same_v<T, at::ITensorListRef>) {
      return T(tensors());
    } else {
      return boxed_.to<T>();
    }
  }

 private:
  bool is_absent() const;
  const Tensor& tensor() const;
  Value value() const;
  at::IntArrayRef integers();
  at::TensorList tensors();

  const c10::IValue& boxed_;
  Precision precision_;
  at::DimVector integers_;
  at::Scalar scalar_;
  std::vector<Tensor> tensors_;
};

template <class... Parameters, class Function>
decltype(auto) call_unboxed(Arguments arguments, Precision precision, const Function& function) {
  TORCH_INTERNAL_ASSERT(sizeof...(Parameters) <= arguments.size());
  return [&]<size_t... kIndex>(std::index_sequence<kIndex...>) -> decltype(auto) {
    return function(Argument(arguments[kIndex], precision).template as<Parameters>()...);
  }(std::index_sequence_for<Parameters...>());
}

// Registers a kernel for an operator of ATen, such as "add.Tensor". It runs with its tensors' device current.
void register_boxed(const std::string& name, std::function<Results(Arguments)> kernel);

// Registers a faster way to compute an operator that PyTorch composes of others. It is tried only where no gradient is
// needed, and may decline by returning an undefined tensor.
void register_boxed_without_gradient(const std::string& name, std::function<Tensor(Arguments)> kernel);

inline Results results_of(const Array& array) { return {array.handle() != nullptr ? tensor_of(array) : Tensor()}; }
inline Results results_of(c10::IValue boxed) { return {std::move(boxed)}; }
template <size_t kCount>
Results results_of(const std::array<Array, kCount>& arrays) {
  Results results;
  for (const Array& each : arrays) results.append(results_of(each));
  return results;
}

// The kernel returns a tensor, a number, a new array or several. If it returns nothing, the operator returns its first
// argument, as those that work in place do.
template <class Result, class... Parameters>
void implement(const char* name, Result (*kernel)(Parameters...)) {
  register_boxed(name, [kernel](Arguments arguments) {
    if constexpr (std::is_void_v<Result>) {
      call_unboxed<Parameters...>(arguments, {}, kernel);
      return results_of(arguments.front());
    } else {
      return results_of(call_unboxed<Parameters...>(arguments, {}, kernel));
    }
  });
}

template <class... Parameters>
void implement_without_gradient(const char* name, Tensor (*kernel)(Parameters...)) {
  register_boxed_without_gradient(
      name, [kernel](Arguments arguments) { return call_unboxed<Parameters...>(arguments, {}, kernel); });
}

}  // namespace gpupool_torch
