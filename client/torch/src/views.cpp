// Making tensors, resizing them and viewing them. None of this computes.

#include <ATen/native/Resize.h>
#include <ATen/ops/_efficientzerotensor_native.h>
#include <ATen/ops/_reshape_alias_native.h>
#include <ATen/ops/as_strided_native.h>
#include <ATen/ops/is_set_to_native.h>
#include <ATen/ops/set_native.h>
#include <ATen/ops/unfold_native.h>
#include <ATen/ops/view_as_complex_native.h>
#include <ATen/ops/view_as_real_native.h>
#include <ATen/ops/view_native.h>
#include <c10/core/DeviceGuard.h>
#include <torch/library.h>

#include "kernel.hpp"
#include "registration.hpp"

namespace gpupool_torch {
namespace {

// These two kernels are called with C++ arguments, which is quicker than boxing them.
Tensor empty(at::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout> /*layout*/,
             std::optional<at::Device> device, std::optional<bool> pinned, std::optional<at::MemoryFormat> format) {
  TORCH_CHECK(!pinned.value_or(false), "Only dense CPU tensors can be pinned");
  const c10::OptionalDeviceGuard guard(device);
  return empty_tensor(sizes, c10::dtype_or_default(type), format);
}

Tensor empty_with_strides(at::IntArrayRef sizes, at::IntArrayRef strides, std::optional<at::ScalarType> type,
                          std::optional<at::Layout> /*layout*/, std::optional<at::Device> device,
                          std::optional<bool> pinned) {
  TORCH_CHECK(!pinned.value_or(false), "Only dense CPU tensors can be pinned");
  const c10::OptionalDeviceGuard guard(device);
  return empty_strided_tensor(sizes, strides, c10::dtype_or_default(type));
}

// A tensor of zeros that needs no memory. Some gradients are such tensors.
Tensor zero_tensor(at::IntArrayRef sizes, std::optional<at::ScalarType> type, std::optional<at::Layout> layout,
                   std::optional<at::Device> device) {
  return at::native::_efficientzerotensor(sizes, type, layout, device);
}

// Grows the storage before it changes the tensor, so that a lack of memory leaves the tensor as it was.
void lay_out(const Tensor& tensor, at::IntArrayRef sizes, at::IntArrayRef strides, int64_t offset) {
  at::detail::check_size_nonnegative(sizes);
  TORCH_CHECK(std::ranges::all_of(strides, [](int64_t stride) { return stride >= 0; }),
              "Negative strides are not supported at the moment, got strides: ", strides);
  const size_t bytes = at::detail::computeStorageNbytes(sizes, strides, tensor.itemsize(), offset);
  if (bytes > tensor.storage().nbytes()) resize_storage(tensor.storage(), bytes);
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, offset);
}

void resize(const Tensor& tensor, at::IntArrayRef sizes, std::optional<at::MemoryFormat> format) {
  if (tensor.sizes() != sizes) lay_out(tensor, sizes, c10::contiguous_strides(sizes), tensor.storage_offset());
  if (!format) return;
  TORCH_CHECK(format != at::MemoryFormat::Preserve, "Unsupported memory format ", *format);
  tensor.unsafeGetTensorImpl()->empty_tensor_restride(*format);
}

void set_storage(Tensor tensor, const at::Storage& storage, int64_t offset, at::IntArrayRef sizes,
                 at::IntArrayRef strides) {
  const at::DimVector chosen = strides.empty() ? c10::contiguous_strides(sizes) : at::DimVector(strides);
  at::native::checkSetStorage<int64_t>(tensor, storage, offset, sizes, chosen);
  lay_out(tensor, sizes, chosen, offset);
}

void set_to_nothing(const Tensor& tensor) {
  set_storage(tensor, empty_tensor({0}, tensor.scalar_type()).storage(), 0, {0}, {});
}

// Lets `parameter.data = ...` move a parameter between the CPU and the device. Without that, Module.to() makes new
// parameters, which unties shared weights and leaves an optimiser with the old ones.
bool can_take_data_of(const Tensor& tensor, const Tensor& from) {
  const auto is_dense = [](const Tensor& each) {
    return each.key_set().has(c10::DispatchKey::Dense) && (each.is_cpu() || is_on_device(each));
  };
  return is_dense(tensor) && is_dense(from);
}

}  // namespace

void register_views() {
  static auto* const library =
      new torch::Library(torch::Library::IMPL, "aten", c10::DispatchKey::PrivateUse1, __FILE__, __LINE__);
  library->impl("empty.memory_format", TORCH_FN(empty));
  library->impl("empty_strided", TORCH_FN(empty_with_strides));
  library->impl("as_strided", TORCH_FN(at::native::as_strided_tensorimpl));
  library->impl("view", TORCH_FN(at::native::view));
  library->impl("_reshape_alias", TORCH_FN(at::native::_reshape_alias));
  library->impl("unfold", TORCH_FN(at::native::unfold));
  library->impl("view_as_real", TORCH_FN(at::native::view_as_real));
  library->impl("view_as_complex", TORCH_FN(at::native::view_as_complex));
  library->impl("is_set_to", TORCH_FN(at::native::is_set_to));
  library->impl("set_.source_Tensor", TORCH_FN(at::native::set_tensor_));
  library->impl("set_.source_Storage", static_cast<Tensor& (*)(Tensor&, at::Storage)>(at::native::set_));
  implement("set_.source_Storage_storage_offset", set_storage);
  implement("set_", set_to_nothing);
  implement("resize_", resize);
  implement("_efficientzerotensor", zero_tensor);
  implement("_has_compatible_shallow_copy_type", can_take_data_of);
  implement("record_stream", +[] {});
}

}  // namespace gpupool_torch
