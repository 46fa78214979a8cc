// Tensors as gpupool's arrays, and arrays as tensors. PyTorch owns a tensor's sizes and strides, so an array is made
// for each use.
#pragma once

#include <ATen/core/Tensor.h>

#include <gpupool/functions.hpp>

#include "storage.hpp"

namespace gpupool_torch {

using at::Tensor;
using gpupool::Array;
using gpupool::DType;
using gpupool::Shape;

// Throws, by name, for a dtype that gpupool lacks.
DType dtype_of(at::ScalarType type);
at::ScalarType scalar_type_of(DType dtype);
inline bool is_half(DType dtype) { return dtype == GPUPOOL_FLOAT16 || dtype == GPUPOOL_BFLOAT16; }
// The dtype in which to compute: float32 in place of half precision.
inline DType widened(DType dtype) { return is_half(dtype) ? GPUPOOL_FLOAT32 : dtype; }
inline Array as_dtype(const Array& array, DType dtype) { return array.dtype() == dtype ? array : array.astype(dtype); }
// PyTorch gives a tensor of no dimensions the axes 0 and -1, as if it were a vector of one element.
inline Array with_an_axis(const Array& array) { return array.rank() != 0 ? array : array.reshape({1}); }

inline bool is_on_device(const Tensor& tensor) { return tensor.defined() && tensor.device().type() == kDeviceType; }

// A tensor's values, or an Array that holds nothing if the tensor is undefined. Throws if it is on another device.
Array read(const Tensor& tensor);
// A view for writing a tensor's elements.
Array write(const Tensor& tensor);
// Views of a tensor's memory as another dtype of the same size. They ignore a pending conjugation or negation.
Array read_as(const Tensor& tensor, DType dtype);
Array write_as(const Tensor& tensor, DType dtype);

// A tensor in the array's memory. Throws if a stride is negative, which PyTorch does not allow.
Tensor tensor_of(const Array& array);
// A row-major tensor whose storage has no memory yet.
Tensor tensor_without_memory(at::IntArrayRef sizes, at::ScalarType type, c10::Device device);
// Gives such a tensor the memory of a new row-major array of its size and dtype.
void give_memory(const Tensor& tensor, const Array& array);

Tensor empty_tensor(at::IntArrayRef sizes, at::ScalarType type, std::optional<at::MemoryFormat> format = {});
Tensor empty_strided_tensor(at::IntArrayRef sizes, at::IntArrayRef strides, at::ScalarType type);
// Keeps as many of the old bytes as fit.
void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace gpupool_torch
