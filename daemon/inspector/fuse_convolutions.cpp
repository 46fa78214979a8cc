// Fuses each convolution with its bias and the operators that follow it. gpupool's kernels compute the depthwise and
// the narrow convolutions themselves. Wider ones stay with the runtime, and only what follows them is fused.

#include "daemon/backend/fused_layers.hpp"
#include "daemon/inspector/chain.hpp"
#include "daemon/inspector/fusion.hpp"
#include "daemon/inspector/onnx_messages.hpp"

namespace gp::inspector {
namespace {

using Layer = onnx::FusedLayer;

// A depthwise convolution with at most this many terms in each sum is limited by memory, however large its image is.
constexpr int64_t kFewDepthwiseTerms = 9;
constexpr int64_t kMostStrideOrPad = 1024;

struct Convolution {
  bool is_pointwise() const {
    return !is_depthwise && weights[2] * weights[3] == 1 && strides == Dims{1, 1} && pads == Dims(4, 0);
  }
  bool can_follow_pointwise() const {
    return is_depthwise && weights.part(2, 2) == Dims(2, FusedConvolution::kPairedWindow) &&
           std::max(strides[0], strides[1]) <= 2;
  }

  onnx::Node* node;
  Dims weights, strides, pads;
  bool is_depthwise = false;
  bool suits_own_kernel = false;
};

// The runtime folds a batch norm, or arithmetic with a constant, into the weights, which is better than any fusion.
bool will_be_folded(const GraphEditor& graph, const onnx::Node& node) {
  const std::string& result = node.output(0);
  const auto has_constant = [&](const onnx::Node* reader) {
    return reader != nullptr && graph.constant(other_input(*reader, result)) != nullptr;
  };
  return graph.constant(node.input(1)) != nullptr &&
         (graph.sole_reader(result, "BatchNormalization") != nullptr ||
          has_constant(graph.sole_reader(result, "Add")) || has_constant(graph.sole_reader(result, "Mul")));
}

// Empty unless the node is a float32 convolution in two dimensions.
std::optional<Convolution> convolution_of(const GraphEditor& graph, onnx::Node* node) {
  if (!is_operator(node, "Conv") || !graph.is_float32(node->output(0)) || graph.rank(node->output(0)) != 4)
    return std::nullopt;
  const std::optional<Dims> weights = graph.fixed_shape(node->input(1));
  if (!weights || weights->size() != 4 || will_be_folded(graph, *node)) return std::nullopt;
  Convolution found{node, *weights, integers_of(*node, "strides", {1, 1}), integers_of(*node, "pads", Dims(4, 0))};

  const auto has_usual_values = [](const Dims& values, size_t count, int64_t least) {
    return values.size() == count &&
           std::ranges::all_of(values, [&](int64_t value) { return value >= least && value <= kMostStrideOrPad; });
  };
  const Dims window = weights->part(2, 2);
  if (!has_usual_values(found.strides, 2, 1) || !has_usual_values(found.pads, 4, 0) ||
      text_of(*node, "auto_pad", "NOTSET") != "NOTSET" || integers_of(*node, "dilations", {1, 1}) != Dims{1, 1} ||
      integers_of(*node, "kernel_shape", window) != window) {
    return found;
  }
  const int64_t groups = integer_of(*node, "group", 1);
  found.is_depthwise = groups == (*weights)[0] && (*weights)[1] == 1;
  const int64_t terms = (*weights)[1] * window[0] * window[1];
  const std::optional<Dims> result = graph.fixed_shape(node->output(0));
  const bool is_small = result && checked_count(*result) * terms <= kSmallLayerProducts;
  found.suits_own_kernel = terms <= FusedConvolution::kMostTerms &&
                           (found.is_depthwise ? is_small || terms <= kFewDepthwiseTerms : groups == 1);
  return found;
}

void add_stage(LayerNode& fused, const Convolution& convolution) {
  Layer::Convolution& layer = *fused.layer.mutable_convolution();
  const onnx::Node& node = *convolution.node;
  if (has_input(node, 2)) layer.mutable_last()->set_bias(fused.add_input(node.input(2)));
  if (!convolution.suits_own_kernel) return;
  fused.add_weights(*layer.mutable_last(), node.input(1), convolution.weights);
  layer.mutable_strides()->Assign(convolution.strides.begin(), convolution.strides.end());
  layer.mutable_pads()->Assign(convolution.pads.begin(), convolution.pads.end());
  layer.set_is_depthwise(convolution.is_depthwise);
}

// Goes on from a pointwise convolution, through its activation, to a depthwise one if there is one.
void take_depthwise(const GraphEditor& graph, Chain& chain, LayerNode& fused) {
  Layer::Convolution& layer = *fused.layer.mutable_convolution();
  chain.take_activation(*layer.mutable_last());
  const std::optional<Convolution> next = convolution_of(graph, chain.next("Conv"));
  if (!next || next->node->input(0) != chain.result() || !next->suits_own_kernel || !next->can_follow_pointwise())
    return;
  layer.mutable_pointwise()->Swap(layer.mutable_last());
  add_stage(fused, *next);
  chain.take(*next->node);
}

// Detectors' heads often end with these two. A Reshape costs a copy if its result is an output of the graph.
void take_transpose_and_reshape(const GraphEditor& graph, Chain& chain, LayerNode& fused) {
  if (onnx::Node* transpose = chain.next("Transpose");
      transpose != nullptr && permutation_of(*transpose, 4) == Dims{0, 2, 3, 1}) {
    fused.layer.mutable_convolution()->set_puts_channels_last(true);
    chain.take(*transpose);
  }
  onnx::Node* reshape = chain.next("Reshape");
  if (const auto shape = reshape != nullptr ? graph.fixed_shape(reshape->output(0)) : std::nullopt) {
    fused.layer.mutable_output_shape()->Assign(shape->begin(), shape->end());
    chain.take(*reshape);
  }
}

// The runtime would launch a kernel for each of these.
int steps_in(const Layer::Convolution& layer) {
  const Layer::Stage& last = layer.last();
  return static_cast<int>(
      std::ranges::count(std::array{layer.has_pointwise(), last.weights() != 0, last.bias() != 0, layer.residual() != 0,
                                    last.has_activation(), layer.puts_channels_last()},
                         true));
}

void fuse_convolution(GraphEditor& graph, const Convolution& first) {
  onnx::Node& node = *first.node;
  LayerNode fused;
  Layer::Convolution& layer = *fused.layer.mutable_convolution();
  fused.add_input(first.suits_own_kernel ? node.input(0) : node.output(0));
  add_stage(fused, first);
  Chain chain(graph, node);
  if (first.suits_own_kernel && first.is_pointwise()) take_depthwise(graph, chain, fused);
  if (const auto residual = !layer.last().has_activation() ? chain.take_residual() : std::nullopt) {
    layer.set_residual(fused.add_input(*residual));
  }
  chain.take_activation(*layer.mutable_last());
  take_transpose_and_reshape(graph, chain, fused);
  chain.take_activation(*layer.mutable_last());
  if (steps_in(layer) < 2) return;

  graph.replace(chain.last(), graph.node_of(fused));
  if (first.suits_own_kernel || !has_input(node, 2)) return;
  onnx::Node without_bias = node;
  without_bias.mutable_input()->RemoveLast();
  graph.replace(node, std::move(without_bias));
}

}  // namespace

void fuse_convolutions(GraphEditor& graph) {
  graph.for_each("Conv", [&](onnx::Node& node) {
    if (const auto convolution = convolution_of(graph, &node)) fuse_convolution(graph, *convolution);
  });
}

}  // namespace gp::inspector
