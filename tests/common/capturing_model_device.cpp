// Takes the place of the CPU backend's ModelDevice, in a worker for the tests. It claims to capture runs, as a GPU
// does, so that the worker shares weights, pools sessions and makes instances. A replay simply runs the model again.
// It also fuses layers, and runs the GPU's kernels for them on the host.

#include <algorithm>

#include "daemon/backend/cpu/operations.hpp"
#include "proto/base/text.hpp"
#include "proto/os/system.hpp"
#include "tests/common/cuda_on_host.hpp"

// These come last, since they need tests/common/cuda_on_host.hpp.
#include "daemon/backend/cuda/kernels/fused_attention.cuh"
#include "daemon/backend/cuda/kernels/fused_convolution.cuh"
#include "daemon/backend/cuda/kernels/fused_linear.cuh"

namespace gp::cpu {
namespace {

class RepeatedRun final : public CapturedRun {
 public:
  explicit RepeatedRun(std::function<void()> run) : run_(std::move(run)) {}
  void launch(void* /*stream*/) override { run_(); }

 private:
  std::function<void()> run_;
};

class CapturingStream final : public ModelStream {
 public:
  void* handle() const override { return const_cast<CapturingStream*>(this); }
  void copy(std::byte* to, const std::byte* from, uint64_t bytes) override { std::copy_n(from, bytes, to); }
  void wait() override {}

  std::unique_ptr<CapturedRun> capture(std::function<void()> run, const Keep& /*keep*/) override {
    run();
    return std::make_unique<RepeatedRun>(std::move(run));
  }
};

class HostLayerKernels final : public LayerKernels {
 public:
  void launch(const FusedConvolution& layer, void* /*stream*/) const override { launch_any(cuda::launch_of(layer)); }
  void launch(const FusedLinear& layer, void* /*stream*/) const override {
    launch_any(cuda::launch_of(layer, ++linear_launches_ % 2 == 0));
  }
  void launch(const FusedAttention& layer, void* /*stream*/) const override { launch_any(cuda::launch_of(layer)); }

 private:
  template <class Launch>
  static void launch_any(const Launch& launch) {
    using namespace cuda;
    const auto& args = launch.arguments;
#define GP_ROW(name, Arguments, ...)                                                                             \
  if constexpr (std::is_same_v<decltype(launch.arguments), Arguments>) {                                         \
    if (launch.kernel == LayerKernel::name) launch_on_host(launch.blocks, launch.threads, [&] { __VA_ARGS__; }); \
  }
    GP_LAYER_KERNELS(GP_ROW)
#undef GP_ROW
  }

  mutable std::atomic<unsigned> linear_launches_ = 0;  // every second one is made as if other clients shared the GPU
};

class CapturingDevice final : public ModelDevice {
 public:
  std::optional<unsigned> gpu() const override { return std::nullopt; }
  bool captures() const override { return true; }
  std::unique_ptr<ModelStream> create_stream() override { return std::make_unique<CapturingStream>(); }
  bool fuses_layers() const override { return true; }
  std::unique_ptr<const LayerKernels> load_layer_kernels() override { return std::make_unique<HostLayerKernels>(); }
  bool has_tf32() const override { return true; }
  uint64_t most_ended_sessions() const override {
    return whole_number(os::environment("MOST_ENDED_SESSIONS")).value_or(UINT64_MAX);
  }
};

}  // namespace

std::unique_ptr<ModelDevice> create_model_device() { return std::make_unique<CapturingDevice>(); }

}  // namespace gp::cpu
