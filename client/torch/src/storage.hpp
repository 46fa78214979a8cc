// PyTorch's storages on the device. One gpupool buffer backs each.
//
// PyTorch wants an address for every storage, and a client has none. So each buffer gets a stand-in address, in a range
// that no processor or GPU can map. PyTorch adds offsets to it and compares it, as it does with a real one.
#pragma once

#include <c10/core/Allocator.h>

#include <gpupool/core.hpp>

namespace gpupool_torch {

inline constexpr c10::DeviceType kDeviceType = c10::DeviceType::PrivateUse1;

c10::Allocator* device_allocator();

// Returns the address of the start of the array's buffer. It keeps the buffer alive.
c10::DataPtr address_for(gpupool::Array array, size_t bytes);

struct Location {
  gpupool::Array buffer;  // some view of it
  int64_t offset_bytes;
  size_t storage_bytes;
};

bool is_stand_in(const void* address);
// Throws unless the address lies in a live buffer.
Location locate(const void* address);
// The bytes from an address on, as an array of uint8.
gpupool::Array bytes_at(const void* address, size_t bytes);

}  // namespace gpupool_torch
