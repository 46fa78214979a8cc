// Autocast, with the lists of operators that PyTorch has for CUDA.

#include <ATen/autocast_mode.h>
#include <ATen/core/dispatch/Dispatcher.h>
#include <torch/library.h>

#include "registration.hpp"
#include "storage.hpp"

namespace gpupool_torch {
namespace {

constexpr auto kAutocastKey = c10::DispatchKey::AutocastPrivateUse1;

using Boxes = std::span<c10::IValue>;
using Policy = void (*)(const c10::FunctionSchema&, Boxes);

void cast_all(Boxes arguments, at::ScalarType type) {
  for (c10::IValue& each : arguments) {
    if (each.isTensor()) each = at::autocast::cached_cast(type, each.toTensor(), kDeviceType);
    if (each.isTensorList()) each = at::autocast::cached_cast(type, at::TensorList(each.toTensorVector()), kDeviceType);
  }
}

void in_lower_precision(const c10::FunctionSchema& /*schema*/, Boxes arguments) {
  cast_all(arguments, at::autocast::get_autocast_dtype(kDeviceType));
}

void in_float32(const c10::FunctionSchema& /*schema*/, Boxes arguments) { cast_all(arguments, at::kFloat); }

// These operators have a `dtype` argument, which is set unless the caller has set it.
void giving_float32(const c10::FunctionSchema& schema, Boxes arguments) {
  const std::optional<int> index = schema.argumentIndexWithName("dtype");
  if (index && arguments[*index].isNone() && at::autocast::is_eligible(arguments.front().toTensor(), kDeviceType)) {
    arguments[*index] = at::kFloat;
  }
}

void in_widest_dtype(const c10::FunctionSchema& /*schema*/, Boxes arguments) {
  at::ScalarType widest = at::autocast::get_autocast_dtype(kDeviceType);
  for (const c10::IValue& each : arguments) {
    if (each.isTensor()) widest = at::autocast::prioritize(widest, each.toTensor(), kDeviceType);
  }
  cast_all(arguments, widest);
}

void set_policy(Policy policy, const std::string& name, const std::string& overload = "") {
  register_on_stack(kAutocastKey, overload.empty() ? name : name + "." + overload,
                    [policy](const c10::OperatorHandle& op, torch::jit::Stack& stack) {
                      const c10::impl::ExcludeDispatchKeyGuard guard(kAutocastKey);
                      policy(op.schema(), Boxes(stack).last(op.schema().arguments().size()));
                      op.callBoxed(stack);
                    });
}

}  // namespace

void register_autocast() {
  static auto* const others = new torch::Library(torch::Library::IMPL, "_", kAutocastKey, __FILE__, __LINE__);
  others->fallback(torch::CppFunction::makeFallthrough());

  Policy policy = nullptr;
#define GP_SET_POLICY(name, ...) set_policy(policy, #name, #__VA_ARGS__);
  policy = in_lower_precision;
  AT_FORALL_LOWER_PRECISION_FP(GP_SET_POLICY)
  policy = in_float32;
  AT_FORALL_FP32(GP_SET_POLICY)
  GP_SET_POLICY(norm, Scalar)
  GP_SET_POLICY(norm, ScalarOpt_dim)
  GP_SET_POLICY(binary_cross_entropy)
  policy = giving_float32;
  AT_FORALL_FP32_SET_OPT_DTYPE(GP_SET_POLICY)
  policy = in_widest_dtype;
  AT_FORALL_PROMOTE(GP_SET_POLICY)
#undef GP_SET_POLICY
}

}  // namespace gpupool_torch
