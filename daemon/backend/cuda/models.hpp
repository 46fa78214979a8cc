#pragma once

#include "daemon/backend/cuda/driver.hpp"
#include "daemon/backend/model_device.hpp"

namespace gp::cuda {

class CudaModelDevice final : public ModelDevice {
 public:
  CudaModelDevice(const Driver& driver, unsigned ordinal, bool arrays_outlive_worker)
      : driver_(driver), ordinal_(ordinal), arrays_outlive_worker_(arrays_outlive_worker) {}

  std::optional<unsigned> gpu() const override { return ordinal_; }
  bool captures() const override { return true; }
  std::unique_ptr<ModelStream> create_stream() override;
  // Each session makes a cuDNN handle. On Hopper that loads two modules, of 70 KiB together, and nothing unloads them.
  uint64_t most_ended_sessions() const override { return arrays_outlive_worker_ ? 2000 : UINT64_MAX; }

 private:
  const Driver& driver_;
  const unsigned ordinal_;
  const bool arrays_outlive_worker_;
};

}  // namespace gp::cuda
