#pragma once

#include <span>
#include <vector>

#include "daemon/common/link.pb.h"
#include "daemon/onnx/fused_operator.hpp"

namespace gp::onnx {

// The file that the inspector's graph names for all of its external data. It is never opened: the data is in memory.
inline constexpr std::string_view kWeightsFile = "weights";

// Whether the image's options let products be rounded to TF32.
bool allows_tf32(const pb::ModelImage& image);
// Whether a session on a GPU runs the image's convolutions with their channels last.
bool wants_channels_last(const Runtime& runtime, const pb::ModelImage& image);

// One of ONNX Runtime's sessions.
class Session {
 public:
  struct Input {
    const char* name;
    const OrtValue* value;
  };
  struct Output {
    const char* name;
    const OrtValue* value;       // where the output is to go, or null to have it allocated
    const OrtMemoryInfo* where;  // if it is allocated
  };

  // `bytes` are those that `image` describes, and need not outlast the call. On a GPU, the session's work goes to
  // `stream`. To run fused layers it needs `layer_kernels`, which must outlast it.
  Session(const Runtime& runtime, const pb::ModelImage& image, const std::byte* bytes, void* stream = nullptr,
          const LayerKernels* layer_kernels = nullptr);
  // For a model of gpupool's own, which runs on the host whatever the device.
  static Session on_host(const Runtime& runtime, std::string_view graph);

  // The inputs, outputs and metadata. The inputs include the initializers that a run may replace.
  pb::ModelInfo describe() const;

  // An output that the model only passes on may come back in its own memory, and not where it was to go.
  std::vector<Value> run(std::span<const Input> inputs, std::span<const Output> outputs,
                         const OrtRunOptions* options) const;

 private:
  Session(const Runtime& runtime, Owned<OrtSession> session) : runtime_(runtime), session_(std::move(session)) {}

  const Runtime& runtime_;
  std::unique_ptr<const FusedOperator> fused_operator_;  // null if the model has no fused layers
  Owned<OrtSession> session_;
};

}  // namespace gp::onnx
