#include "daemon/inspector/fusion.hpp"

#include <algorithm>

#include "daemon/inspector/onnx_messages.hpp"
#include "daemon/onnx/session.hpp"
#include "proto/control/model_files.hpp"

namespace gp::inspector {
namespace {

// The runtime's own fusions begin at level 2.
bool allows_fusion(const pb::ModelImage& image) {
  return std::ranges::none_of(image.options(), [](const pb::Setting& option) {
    return kind_of_option(option.name()) == ModelOption::kOptimisationLevel && whole_number(option.value()) < 2U;
  });
}

// Replaces a Shape node by a constant. Otherwise the tensors inside a fused attention would still have to be made,
// because exporters read their shapes.
void fold_shape(GraphEditor& graph, onnx::Node& node) {
  const std::optional<Dims> shape = graph.fixed_shape(node.input(0));
  if (shape && node.attribute_size() == 0 && graph.producer(node.input(0)) != nullptr)
    graph.replace(node, make_constant(*shape));
}

// For a Transpose that moves only axes of length 1, the runtime makes a copy. For a Reshape it does nothing.
void simplify_transpose(GraphEditor& graph, onnx::Node& node) {
  const std::optional<Dims> from = graph.fixed_shape(node.input(0));
  const std::optional<Dims> to = graph.fixed_shape(node.output(0));
  if (!from || !to) return;
  std::vector<int64_t> long_axes;
  std::ranges::copy_if(permutation_of(node, from->size()), std::back_inserter(long_axes),
                       [&](int64_t axis) { return (*from)[axis] != 1; });
  if (std::ranges::is_sorted(long_axes))
    graph.replace(node, make_node("Reshape", {node.input(0), graph.add(make_constant(*to))}));
}

}  // namespace

void fuse_layers(const onnx::Runtime& runtime, bool has_tf32, onnx::ModelFile& model, pb::ModelImage& image) {
  const auto is_candidate = [](const onnx::Node& node) {
    return is_operator(&node, "Conv") || is_operator(&node, "MatMul") || is_operator(&node, "Gemm");
  };
  if (!allows_fusion(image) || std::ranges::none_of(model.graph().node(), is_candidate)) return;
  ValueTypes types;
  try {
    types = infer_types(runtime, model, image);
  } catch (const Error&) {
    return;  // loading the model itself gives the reason, unless it only has operators that need a GPU
  }
  GraphEditor graph(model, std::move(types));
  fuse_attention(graph);
  if (graph.fused_layers() != 0) {
    graph.for_each("Shape", [&](onnx::Node& node) { fold_shape(graph, node); });
    graph.for_each("Transpose", [&](onnx::Node& node) { simplify_transpose(graph, node); });
  }
  const bool has_channels_last = onnx::wants_channels_last(runtime, image);
  if (has_tf32 && onnx::allows_tf32(image)) fuse_linear_layers(graph, has_channels_last);
  if (!has_channels_last) fuse_convolutions(graph);
  image.set_fused_layers(graph.fused_layers());
  graph.finish();
}

}  // namespace gp::inspector
