// Fuses each small matmul of fixed shapes with its bias, a residual and an activation. With its channels last, a
// pointwise convolution is such a matmul too.

#include "daemon/backend/fused_layers.hpp"
#include "daemon/inspector/chain.hpp"
#include "daemon/inspector/fusion.hpp"
#include "daemon/inspector/onnx_messages.hpp"

namespace gp::inspector {
namespace {

// Beyond these limits cuBLAS is quicker. It reads less memory for a large matmul, and it can split a long sum among
// several blocks.
constexpr int64_t kMostProducts = int64_t{1} << 27;
constexpr int64_t kMostTerms = 3072;
constexpr int64_t kLeastRows = 16;

// Whether the kernel can compute this node's result, from weights of this shape.
bool suits_kernel(const GraphEditor& graph, const onnx::Node& node, const Dims& weights, bool is_transposed) {
  const std::optional<Dims> result = graph.fixed_shape(node.output(0));
  if (!result || !graph.is_float32(node.output(0))) return false;
  const int64_t terms = weights[is_transposed ? 1 : 0];
  const int64_t columns = weights[is_transposed ? 0 : 1];
  const int64_t count = checked_count(*result);
  return terms % FusedLinear::kTermStep == 0 && (is_transposed || columns % FusedLinear::kColumnStep == 0) &&
         terms <= kMostTerms && count / columns >= kLeastRows && count * terms <= kMostProducts;
}

LayerNode linear_layer(const std::string& input, const std::string& weights, const Dims& weights_shape,
                       bool is_transposed, const Dims& shape) {
  LayerNode fused;
  fused.add_input(input);
  fused.add_weights(*fused.layer.mutable_linear()->mutable_stage(), weights, weights_shape);
  fused.layer.mutable_linear()->set_is_transposed(is_transposed);
  fused.layer.mutable_output_shape()->Assign(shape.begin(), shape.end());
  return fused;
}

// For a MatMul or a Gemm.
void fuse_matmul(GraphEditor& graph, onnx::Node& node) {
  const std::optional<Dims> weights = graph.fixed_shape(node.input(1));
  const bool is_transposed = integer_of(node, "transB", 0) != 0;
  if (!weights || weights->size() != 2 || !suits_kernel(graph, node, *weights, is_transposed) ||
      integer_of(node, "transA", 0) != 0 || float_of(node, "alpha", 1) != 1 || float_of(node, "beta", 1) != 1) {
    return;
  }
  const Dims shape = graph.fixed_shape(node.output(0)).value_or(Dims());
  if (has_input(node, 2) && graph.fixed_shape(node.input(2)) != Dims{shape.back()}) return;
  LayerNode fused = linear_layer(node.input(0), node.input(1), *weights, is_transposed, shape);
  onnx::FusedLayer::Linear& layer = *fused.layer.mutable_linear();
  Chain chain(graph, node);
  const auto bias = has_input(node, 2) ? std::optional(node.input(2)) : chain.take_addend(Dims{shape.back()});
  if (bias) layer.mutable_stage()->set_bias(fused.add_input(*bias));
  // The runtime has one kernel for an Add and a layer norm.
  const onnx::Node* add = chain.next("Add");
  if (add != nullptr && graph.sole_reader(add->output(0), "LayerNormalization") == nullptr) {
    if (const auto residual = chain.take_residual()) layer.set_residual(fused.add_input(*residual));
  }
  chain.take_activation(*layer.mutable_stage());
  if (bias || &chain.last() != &node) graph.replace(chain.last(), graph.node_of(fused));
}

// The layer stands between Transposes, which the runtime cancels against those that it puts around other convolutions.
void fuse_pointwise_convolution(GraphEditor& graph, onnx::Node& node) {
  const std::optional<Dims> weights = graph.fixed_shape(node.input(1));
  if (!weights || weights->size() != 4 || weights->part(2, 2) != Dims{1, 1} ||
      integers_of(node, "strides", {1, 1}) != Dims{1, 1} || integers_of(node, "pads", Dims(4, 0)) != Dims(4, 0) ||
      integer_of(node, "group", 1) != 1 || !suits_kernel(graph, node, *weights, true)) {
    return;
  }
  Chain chain(graph, node);
  const std::optional<std::string> residual = chain.take_residual();
  onnx::FusedLayer::Stage stage;
  chain.take_activation(stage);
  if (&chain.last() == &node) return;  // with channels last, the runtime fuses the bias itself

  const auto channels_last = [&](const std::string& value) { return graph.add(make_transpose(value, {0, 2, 3, 1})); };
  const Dims result = graph.fixed_shape(node.output(0)).value_or(Dims());
  const Dims shape{result[0], result[2], result[3], result[1]};
  LayerNode fused = linear_layer(channels_last(node.input(0)), node.input(1), *weights, true, shape);
  onnx::FusedLayer::Linear& layer = *fused.layer.mutable_linear();
  if (has_input(node, 2)) stage.set_bias(fused.add_input(node.input(2)));
  layer.mutable_stage()->MergeFrom(stage);
  if (residual) layer.set_residual(fused.add_input(channels_last(*residual)));
  graph.replace(chain.last(), make_transpose(graph.add(graph.node_of(fused), shape), {0, 3, 1, 2}));
}

}  // namespace

void fuse_linear_layers(GraphEditor& graph, bool has_channels_last) {
  for (const char* op_type : {"MatMul", "Gemm"}) {
    graph.for_each(op_type, [&](onnx::Node& node) { fuse_matmul(graph, node); });
  }
  if (has_channels_last) graph.for_each("Conv", [&](onnx::Node& node) { fuse_pointwise_convolution(graph, node); });
}

}  // namespace gp::inspector
