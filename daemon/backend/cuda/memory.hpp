#pragma once

#include "daemon/backend/backend.hpp"
#include "daemon/backend/cuda/driver.hpp"

namespace gp::cuda {

// Makes slabs and pins. Thread-safe.
class Memory {
 public:
  Memory(const Driver& driver, CUdevice device);

  NewSlab create_slab(uint64_t bytes) const;
  std::unique_ptr<Slab> open_slab(const os::Descriptor& descriptor, uint64_t bytes) const;
  std::unique_ptr<Pin> pin(const os::Mapping& mapping) const;

 private:
  class DeviceSlab;

  const Driver& driver_;
  CUmemLocation location_{};
  CUstream clearing_ = nullptr;
};

}  // namespace gp::cuda
