#include "tensors.hpp"

#include <ATen/EmptyTensor.h>
#include <c10/core/DeviceGuard.h>

namespace gpupool_torch {
namespace {

constexpr c10::DispatchKeySet kKeys(c10::DispatchKey::PrivateUse1);

// In the order of gpupool_dtype.
constexpr std::array kScalarTypes{at::kBool,  at::kChar,   at::kShort,        at::kInt,           at::kLong,
                                  at::kByte,  at::kUInt16, at::kUInt32,       at::kUInt64,        at::kHalf,
                                  at::kFloat, at::kDouble, at::kComplexFloat, at::kComplexDouble, at::kBFloat16};
static_assert(kScalarTypes.size() == GPUPOOL_BFLOAT16 + 1);

Array view_of(const Tensor& tensor, DType dtype, bool for_writing) {
  TORCH_CHECK(is_on_device(tensor), "Expected all tensors to be on the same device, but found at least two devices, ",
              kDeviceType, " and ", tensor.device(), "!");
  if (tensor.numel() == 0) return Array::empty(dtype, tensor.sizes().vec());
  // Asking for mutable data ends any sharing that PyTorch's own copy-on-write has set up.
  const Location start = locate(for_writing ? tensor.storage().mutable_data() : tensor.storage().data());
  const auto item = static_cast<int64_t>(tensor.itemsize());
  at::DimVector strides(tensor.strides());
  for (size_t axis = 0; axis < strides.size(); ++axis) strides[axis] *= tensor.sizes()[axis] != 1 ? item : 0;
  const gpupool_layout layout{dtype, strides.size(), tensor.sizes().data(), strides.data(),
                              start.offset_bytes + tensor.storage_offset() * item};
  return Array(std::in_place, gpupool_view, start.buffer.handle(), &layout);
}

Tensor tensor_with(c10::DataPtr address, size_t bytes, at::ScalarType type) {
  c10::Storage storage(c10::Storage::use_byte_size_t(), bytes, std::move(address), device_allocator(), true);
  return at::detail::make_tensor<c10::TensorImpl>(std::move(storage), kKeys, c10::scalarTypeToTypeMeta(type));
}

}  // namespace

DType dtype_of(at::ScalarType type) {
  const auto index = std::ranges::find(kScalarTypes, type) - kScalarTypes.begin();
  TORCH_CHECK_NOT_IMPLEMENTED(std::cmp_less(index, kScalarTypes.size()), "gpupool cannot compute with ", type);
  return static_cast<DType>(index);
}

at::ScalarType scalar_type_of(DType dtype) { return kScalarTypes.at(dtype); }

Array read(const Tensor& tensor) {
  if (!tensor.defined()) return {};
  Array array = read_as(tensor, dtype_of(tensor.scalar_type()));
  if (tensor.is_conj()) array = gpupool::conj(array);
  return tensor.is_neg() ? -array : array;
}

Array write(const Tensor& tensor) {
  TORCH_CHECK_NOT_IMPLEMENTED(!tensor.is_conj() && !tensor.is_neg(),
                              "gpupool cannot write this result to a conjugated or negated view");
  return write_as(tensor, dtype_of(tensor.scalar_type()));
}

Array read_as(const Tensor& tensor, DType dtype) { return view_of(tensor, dtype, false); }
Array write_as(const Tensor& tensor, DType dtype) { return view_of(tensor, dtype, true); }

Tensor tensor_of(const Array& array) {
  const gpupool_layout layout = gpupool_array_layout(array.handle());
  const at::IntArrayRef sizes(layout.shape, layout.rank);
  const at::ScalarType type = scalar_type_of(layout.dtype);
  if (array.size() == 0) {
    return tensor_without_memory(sizes, type, {kDeviceType, static_cast<c10::DeviceIndex>(array.device())});
  }
  const auto item = static_cast<int64_t>(c10::elementSize(type));
  at::DimVector strides = c10::contiguous_strides(sizes);
  bool fits = layout.offset_bytes % item == 0;
  for (size_t axis = 0; axis < layout.rank; ++axis) {
    if (sizes[axis] == 1) continue;
    fits = fits && layout.strides_bytes[axis] >= 0 && layout.strides_bytes[axis] % item == 0;
    strides[axis] = layout.strides_bytes[axis] / item;
  }
  TORCH_CHECK_VALUE(fits, "a tensor cannot have strides of ", at::IntArrayRef(layout.strides_bytes, layout.rank),
                    " bytes from byte ", layout.offset_bytes, "; convert a copy of the array");
  const int64_t offset = layout.offset_bytes / item;
  const size_t bytes = at::detail::computeStorageNbytes(sizes, strides, item, offset);
  Tensor tensor = tensor_with(address_for(array, bytes), bytes, type);
  tensor.unsafeGetTensorImpl()->set_sizes_and_strides(sizes, strides, offset);
  return tensor;
}

Tensor tensor_without_memory(at::IntArrayRef sizes, at::ScalarType type, c10::Device device) {
  at::detail::check_size_nonnegative(sizes);
  const size_t bytes = at::detail::computeStorageNbytesContiguous(sizes, c10::elementSize(type));
  Tensor tensor = tensor_with({nullptr, device}, bytes, type);
  tensor.unsafeGetTensorImpl()->set_sizes_contiguous(sizes);
  return tensor;
}

void give_memory(const Tensor& tensor, const Array& array) {
  if (tensor.numel() != 0) tensor.storage().set_data_ptr_noswap(address_for(array, tensor.nbytes()));
}

Tensor empty_tensor(at::IntArrayRef sizes, at::ScalarType type, std::optional<at::MemoryFormat> format) {
  return at::detail::empty_generic(sizes, device_allocator(), kKeys, type, format);
}

Tensor empty_strided_tensor(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type) {
  return at::detail::empty_strided_generic(sizes, strides, device_allocator(), kKeys, type);
}

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::DeviceGuard guard(storage.device());
  c10::DataPtr resized = device_allocator()->allocate(bytes);
  device_allocator()->copy_data(resized.get(), storage.data(), std::min(bytes, storage.nbytes()));
  storage.set_data_ptr_noswap(std::move(resized));
  storage.set_nbytes(bytes);
}

}  // namespace gpupool_torch
