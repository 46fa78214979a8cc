#include "kernel.hpp"

#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <c10/core/DeviceGuard.h>
#include <c10/core/GradMode.h>

#include "errors.hpp"
#include "registration.hpp"

namespace gpupool_torch {
namespace {

// The device of the first tensor that is on one of gpupool's, or else the one that a factory is asked for.
std::optional<c10::Device> device_of(Arguments arguments) {
  for (const c10::IValue& each : arguments) {
    if (each.isTensor() && is_on_device(each.toTensor())) return each.toTensor().device();
    if (each.isDevice() && each.toDevice().type() == kDeviceType) return each.toDevice();
    if (!each.isTensorList()) continue;
    if (const auto device = device_of(each.toListRef())) return device;
  }
  return std::nullopt;
}

template <class Kernel>
auto run(const c10::OperatorHandle& op, const Kernel& kernel, Arguments arguments) {
  const c10::OptionalDeviceGuard guard(device_of(arguments));
  return translating_errors(op.operator_name().name, [&] { return kernel(arguments); });
}

Arguments arguments_of(const c10::OperatorHandle& op, const torch::jit::Stack& stack) {
  return torch::jit::last(stack, op.schema().arguments().size());
}

bool is_plain_tensor_without_gradient(const c10::IValue& argument) {
  if (!argument.isTensor() || !argument.toTensor().defined()) return true;
  const Tensor& tensor = argument.toTensor();
  const bool needs_gradient = (c10::GradMode::is_enabled() && tensor.requires_grad()) || tensor._fw_grad(0).defined();
  return !needs_gradient && is_on_device(tensor) && !at::isTensorSubclassLike(tensor);
}

}  // namespace

Argument::Argument(const c10::IValue& boxed, Precision precision) : boxed_(boxed), precision_(precision) {}
Argument::~Argument() = default;

bool Argument::is_absent() const { return boxed_.isNone() || (boxed_.isTensor() && !boxed_.toTensor().defined()); }

const Tensor& Argument::tensor() const {
  static const Tensor undefined;
  return boxed_.isNone() ? undefined : boxed_.toTensor();
}

Value Argument::value() const {
  if (!boxed_.isTensor()) return Value::number(boxed_.toScalar(), precision_.numbers);
  return Value::of(tensor(), tensor().is_cpu() ? precision_.numbers : precision_.arrays);
}

at::IntArrayRef Argument::integers() { return integers_ = boxed_.toDimVector(); }

at::TensorList Argument::tensors() {
  for (const c10::IValue& each : boxed_.toListRef()) tensors_.push_back(each.isNone() ? Tensor() : each.toTensor());
  return tensors_;
}

void register_boxed(const std::string& name, std::function<Results(Arguments)> kernel) {
  register_on_stack(c10::DispatchKey::PrivateUse1, name,
                    [kernel = std::move(kernel)](const c10::OperatorHandle& op, torch::jit::Stack& stack) {
                      const Arguments arguments = arguments_of(op, stack);
                      Results results = run(op, kernel, arguments);
                      torch::jit::drop(stack, arguments.size());
                      std::move(results.begin(), results.begin() + op.schema().returns().size(),
                                std::back_inserter(stack));
                    });
}

void register_boxed_without_gradient(const std::string& name, std::function<Tensor(Arguments)> kernel) {
  const StackKernel either = [kernel = std::move(kernel)](const c10::OperatorHandle& op, torch::jit::Stack& stack) {
    const Arguments arguments = arguments_of(op, stack);
    Tensor result;
    if (std::ranges::all_of(arguments, is_plain_tensor_without_gradient)) result = run(op, kernel, arguments);
    if (!result.defined()) return op.callBoxedForDispatchKey(c10::DispatchKey::CompositeImplicitAutograd, stack);
    torch::jit::drop(stack, arguments.size());
    stack.emplace_back(std::move(result));
  };
  // Inference mode skips the key of autograd.
  for (const auto key : {c10::DispatchKey::AutogradPrivateUse1, c10::DispatchKey::PrivateUse1}) {
    register_on_stack(key, name, either);
  }
}

}  // namespace gpupool_torch
