#pragma once

#include <atomic>

#include "daemon/backend/backend.hpp"
#include "daemon/backend/cuda/driver.hpp"

namespace gp::cuda {

// Makes slabs and pins. Thread-safe.
class Memory {
 public:
  // Without `exports`, or if the driver gives no handles, a new slab has no descriptor and ends with this process.
  Memory(const Driver& driver, CUdevice device, bool exports);

  // How much of the device's memory the default budget leaves for the context and any desktop.
  uint64_t spared_bytes(uint64_t total_bytes) const;

  bool exports() const { return exports_; }

  NewSlab create_slab(uint64_t bytes) const;
  std::unique_ptr<Slab> open_slab(const os::Descriptor& descriptor, uint64_t bytes) const;
  std::unique_ptr<Pin> pin(const os::Mapping& mapping) const;
  void copy(std::byte* to, const std::byte* from, uint64_t bytes) const;

 private:
  class DeviceSlab;
  class PlainSlab;

  NewSlab create_plain_slab(uint64_t bytes) const;
  NewSlab create_exported_slab(uint64_t bytes) const;
  uint64_t headroom_bytes() const;
  void check_room(uint64_t bytes) const;
  void check_allocation(CUresult result) const;
  void zero(CUdeviceptr start, uint64_t bytes) const;

  const Driver& driver_;
  CUmemLocation location_{};
  CUstream clearing_ = nullptr;
  const bool has_desktop_;
  mutable std::atomic<bool> exports_;
  mutable std::atomic<bool> has_exported_ = false;
};

}  // namespace gp::cuda
