#include "daemon/inspector/shape_inference.hpp"

#include <set>

#include "daemon/inspector/onnx_messages.hpp"
#include "daemon/onnx/session.hpp"
#include "proto/base/units.hpp"

namespace gp::inspector {
namespace {

// A larger initializer is no shape, so its values do not matter.
constexpr size_t kMostKeptBytes = kKiB;

// Returns a copy that has every value as an output, and the large initializers as inputs.
onnx::ModelFile outline_of(const onnx::ModelFile& model) {
  onnx::ModelFile outline;
  outline.set_ir_version(model.ir_version());
  *outline.mutable_opset_import() = model.opset_import();
  onnx::Graph& graph = *outline.mutable_graph();
  graph.set_name("outline");
  *graph.mutable_node() = model.graph().node();
  *graph.mutable_input() = model.graph().input();
  // The runtime takes any shape for an input that is declared as a scalar.
  for (onnx::ValueInfo& input : *graph.mutable_input()) {
    if (input.type().tensor_type().shape().dim().empty()) input.mutable_type()->mutable_tensor_type()->clear_shape();
  }
  std::set<std::string_view> inputs;
  for (const onnx::ValueInfo& input : model.graph().input()) inputs.insert(input.name());
  for (const onnx::Tensor& tensor : model.graph().initializer()) {
    if (tensor.external_data().empty() && tensor.ByteSizeLong() <= kMostKeptBytes) {
      *graph.add_initializer() = tensor;
    } else if (!inputs.contains(tensor.name())) {
      add_input(graph, tensor.name(), tensor.data_type(), tensor.dims());
    }
  }
  for (const onnx::Node& node : model.graph().node()) {
    for (const std::string& output : node.output()) {
      if (!output.empty()) graph.add_output()->set_name(output);
    }
  }
  return outline;
}

}  // namespace

ValueTypes infer_types(const onnx::Runtime& runtime, const onnx::ModelFile& model, const pb::ModelImage& image) {
  const std::string graph = outline_of(model).SerializeAsString();
  pb::ModelImage outline;
  outline.set_graph_bytes(graph.size());
  *outline.mutable_options() = image.options();
  pb::Setting& level = *outline.add_options();  // enough to fold the arithmetic on shapes
  level.set_name("graph_optimization_level");
  level.set_value("1");
  const pb::ModelInfo info = onnx::Session(runtime, outline, std::as_bytes(std::span(graph)).data()).describe();

  ValueTypes types;
  for (const onnx::Tensor& tensor : model.graph().initializer()) {
    pb::ModelInfo::Port& port = types[tensor.name()];
    if (const auto dtype = type_of(tensor).dtype) port.set_dtype(static_cast<uint32_t>(*dtype));
    for (const int64_t length : tensor.dims()) port.add_axes()->set_length(length);
  }
  // An input that can replace an initializer may allow more shapes than the initializer's.
  for (const auto* ports : {&info.inputs(), &info.outputs()}) {
    for (const pb::ModelInfo::Port& port : *ports) types[port.name()] = port;
  }
  return types;
}

}  // namespace gp::inspector
