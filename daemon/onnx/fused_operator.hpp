#pragma once

#include "daemon/backend/model_device.hpp"
#include "daemon/onnx/runtime.hpp"

namespace gp::onnx {

// The names in a fused layer's node. The attribute holds a serialised FusedLayer.
inline constexpr const char* kFusedDomain = "gpupool";
inline constexpr const char* kFusedOperator = "FusedLayer";
inline constexpr const char* kFusedAttribute = "layer";

// The custom operator that runs one session's fused layers. It must outlast the session.
class FusedOperator : OrtCustomOp {
 public:
  // Without `kernels`, the session can be made, but must not be run.
  FusedOperator(const Runtime& runtime, const LayerKernels* kernels, void* stream);
  FusedOperator(const FusedOperator&) = delete;
  FusedOperator& operator=(const FusedOperator&) = delete;
  ~FusedOperator() = default;

  void add_to(Options* options) const;

 private:
  struct Kernel;

  const Runtime& runtime_;
  const LayerKernels* const kernels_;
  void* const stream_;
  const Owned<OrtCustomOpDomain> domain_;
};

}  // namespace gp::onnx
