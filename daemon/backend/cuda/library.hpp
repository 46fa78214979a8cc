// What the code that calls NVIDIA's libraries has in common.
#pragma once

#include <library_types.h>

#include <memory>
#include <span>
#include <utility>

#include "daemon/backend/backend.hpp"
#include "daemon/backend/cuda/driver.hpp"
#include "daemon/common/cuda_libraries.hpp"

namespace gp::cuda {

// Cuts a job's scratch into areas. A job takes all that it needs, and goes on only if nothing is missing.
class Workspace {
 public:
  explicit Workspace(std::span<std::byte> scratch) : scratch_(scratch) {}

  template <class T = std::byte>
  T* take(uint64_t count) {
    const uint64_t offset = std::exchange(used_, used_ + round_up(count * sizeof(T), 256));
    return too_small() ? nullptr : reinterpret_cast<T*>(scratch_.data() + offset);
  }

  bool too_small() const { return used_ > scratch_.size(); }
  // What BlockingRunner::run returns.
  uint64_t wanted_bytes() const { return too_small() ? used_ : 0; }

 private:
  std::span<std::byte> scratch_;
  uint64_t used_ = 0;
};

cudaDataType data_type_of(DType dtype);

}  // namespace gp::cuda
