#include "daemon/backend/cuda/layer_kernels.hpp"

#include <thread>

#include "daemon/backend/cuda/layer_blocks.hpp"

namespace gp::cuda {
namespace {

struct LayerFields {
  static ModuleSource source() {
    constexpr const char* kBounds = "kBlockThreads, 2";  // a multiprocessor must have registers for two blocks
#define GP_ROW(name, Arguments, ...) {#Arguments, #__VA_ARGS__, kBounds},
    return {{kernel_header("fused_convolution"), kernel_header("fused_linear"), kernel_header("fused_attention")},
            {GP_LAYER_KERNELS(GP_ROW)}};
#undef GP_ROW
  }

  uint8_t unused = 0;  // an empty struct cannot be a key
};

class CudaLayerKernels final : public LayerKernels {
 public:
  CudaLayerKernels(const Driver& driver, const Backend::Services& services, std::shared_ptr<const Resource> resource)
      : driver_(driver), services_(services), resource_(std::move(resource)), module_(resource_->value<Module>()) {}

  void launch(const FusedConvolution& layer, void* stream) const override { launch_any(launch_of(layer), stream); }
  void launch(const FusedLinear& layer, void* stream) const override {
    launch_any(launch_of(layer, services_.has_several_clients()), stream);
  }
  void launch(const FusedAttention& layer, void* stream) const override { launch_any(launch_of(layer), stream); }

 private:
  template <class Arguments>
  void launch_any(LayerLaunch<Arguments> launch, void* stream) const {
    auto& [kernel, blocks, threads, arguments] = launch;
    if (blocks > INT32_MAX) fail(Code::kUnsupported, "a layer's output has too many elements");
    std::array<void*, 1> addresses{&arguments};
    driver_.check(
        driver_.cuLaunchKernel(module_.function(static_cast<size_t>(kernel)), static_cast<unsigned>(blocks), 1, 1,
                               threads, 1, 1, 0, static_cast<CUstream>(stream), addresses.data(), nullptr),
        "launch a fused layer");
  }

  const Driver& driver_;
  const Backend::Services& services_;
  const std::shared_ptr<const Resource> resource_;
  const Module& module_;
};

}  // namespace

Variant variant_of_layers() { return Variant(LayerFields{}); }

std::unique_ptr<const LayerKernels> load_layer_kernels(const Driver& driver, const Backend::Services& services,
                                                       OwnKernels& kernels) {
  std::shared_ptr<const Resource> resource = kernels.builtin(variant_of_layers());
  while (!resource->ready()) std::this_thread::sleep_for(1ms);
  return std::make_unique<CudaLayerKernels>(driver, services, std::move(resource));
}

}  // namespace gp::cuda
