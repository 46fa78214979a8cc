#pragma once

#include "daemon/backend/cuda/layer_kernels.hpp"

namespace gp::cuda {

class CudaModelDevice final : public ModelDevice {
 public:
  CudaModelDevice(const Driver& driver, const Backend::Services& services, OwnKernels& kernels, unsigned ordinal,
                  bool has_tf32, bool arrays_outlive_worker)
      : driver_(driver),
        services_(services),
        kernels_(kernels),
        ordinal_(ordinal),
        has_tf32_(has_tf32),
        arrays_outlive_worker_(arrays_outlive_worker) {}

  std::optional<unsigned> gpu() const override { return ordinal_; }
  bool captures() const override { return true; }
  std::unique_ptr<ModelStream> create_stream() override;
  bool fuses_layers() const override { return true; }
  std::unique_ptr<const LayerKernels> load_layer_kernels() override {
    return cuda::load_layer_kernels(driver_, services_, kernels_);
  }
  bool has_tf32() const override { return has_tf32_; }
  // Each session makes a cuDNN handle. On Hopper that loads two modules, of 70 KiB together, and nothing unloads them.
  uint64_t most_ended_sessions() const override { return arrays_outlive_worker_ ? 2000 : UINT64_MAX; }

 private:
  const Driver& driver_;
  const Backend::Services& services_;
  OwnKernels& kernels_;
  const unsigned ordinal_;
  const bool has_tf32_;
  const bool arrays_outlive_worker_;
};

}  // namespace gp::cuda
