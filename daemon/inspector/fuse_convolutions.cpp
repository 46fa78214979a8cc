// Fuses each convolution with its bias and the operators that follow it. gpupool's kernels compute the depthwise and
// the narrow convolutions themselves. Wider ones stay with the runtime, and only what follows them is fused.

#include <cfloat>
#include <cmath>

#include "daemon/backend/fused_layers.hpp"
#include "daemon/inspector/fusion.hpp"
#include "daemon/inspector/onnx_messages.hpp"

namespace gp::inspector {
namespace {

using Layer = onnx::FusedLayer;
using Kind = Activation::Kind;

// With no more terms in each sum than these, a convolution's time is that of reading and writing memory, at any size.
constexpr int64_t kFewDenseTerms = 64;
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
  if (!is_operator(node, "Conv") || !graph.is_float32(node->output(0))) return std::nullopt;
  const std::optional<Dims> weights = graph.fixed_shape(node->input(1));
  if (!weights || weights->size() != 4 || will_be_folded(graph, *node)) return std::nullopt;
  Convolution found{node, *weights, integers_of(*node, "strides", {1, 1}), integers_of(*node, "pads", Dims(4, 0))};

  const auto has_usual_values = [](const Dims& values, size_t count, int64_t least) {
    return values.size() == count &&
           std::ranges::all_of(values, [&](int64_t value) { return value >= least && value <= kMostStrideOrPad; });
  };
  const onnx::Attribute* auto_pad = find_attribute(*node, "auto_pad");
  const Dims window = weights->part(2, 2);
  if (!has_usual_values(found.strides, 2, 1) || !has_usual_values(found.pads, 4, 0) ||
      (auto_pad != nullptr && auto_pad->s() != "NOTSET") || integers_of(*node, "dilations", {1, 1}) != Dims{1, 1} ||
      integers_of(*node, "kernel_shape", window) != window) {
    return found;
  }
  const int64_t groups = integer_of(*node, "group", 1);
  found.is_depthwise = groups == (*weights)[0] && (*weights)[1] == 1;
  const int64_t terms = (*weights)[1] * window[0] * window[1];
  const std::optional<Dims> result = graph.fixed_shape(node->output(0));
  const bool is_small = result && checked_bytes(*result, DType::kUInt8) * terms <= kSmallLayerProducts &&
                        terms <= FusedConvolution::kMostTerms;
  found.suits_own_kernel = (found.is_depthwise || groups == 1) &&
                           (is_small || terms <= (found.is_depthwise ? kFewDepthwiseTerms : kFewDenseTerms));
  return found;
}

Layer::Activation activation(Kind kind, float first = 0, float second = 0, bool is_gate = false) {
  Layer::Activation made;
  made.set_kind(static_cast<uint32_t>(kind));
  made.set_first(first);
  made.set_second(second);
  made.set_is_gate(is_gate);
  return made;
}

std::optional<Layer::Activation> activation_of(const GraphEditor& graph, const onnx::Node* node) {
  if (is_operator(node, "Relu")) return activation(Kind::kClip, 0, INFINITY);
  if (is_operator(node, "LeakyRelu")) return activation(Kind::kLeaky, float_of(*node, "alpha", 0.01F));
  if (is_operator(node, "Sigmoid")) return activation(Kind::kSigmoid);
  if (is_operator(node, "HardSwish")) return activation(Kind::kHardSigmoid, 1.F / 6, 0.5F, true);
  if (is_operator(node, "HardSigmoid")) {
    return activation(Kind::kHardSigmoid, float_of(*node, "alpha", 0.2F), float_of(*node, "beta", 0.5F));
  }
  if (!is_operator(node, "Clip")) return std::nullopt;
  // The bounds were attributes until version 11.
  const auto low = has_input(*node, 1) ? graph.number(node->input(1)) : float_of(*node, "min", -FLT_MAX);
  const auto high = has_input(*node, 2) ? graph.number(node->input(2)) : float_of(*node, "max", FLT_MAX);
  if (!low || !high) return std::nullopt;
  return activation(Kind::kClip, static_cast<float>(*low), static_cast<float>(*high));
}

// Follows a convolution's result through the nodes that one layer can take over.
class Chain {
 public:
  Chain(GraphEditor& graph, const Convolution& first) : graph_(graph), first_(first), last_(first.node) {}

  // Does nothing unless that saves a kernel.
  void fuse() {
    onnx::Node& first = *first_.node;
    fused_.add_input(first_.suits_own_kernel ? first.input(0) : first.output(0));
    take_convolution(first_);
    if (first_.suits_own_kernel && first_.is_pointwise()) take_depthwise();
    if (!layer().last().has_activation()) take_residual();
    take_activation();
    take_transpose();
    take_reshape();
    take_activation();
    if (kernels_ < 2) return;
    graph_.replace(*last_, fused_);
    if (first_.suits_own_kernel) return;
    onnx::Node without_bias = first;
    if (first.input_size() > 2) without_bias.mutable_input()->RemoveLast();
    graph_.replace(first, std::move(without_bias));
  }

 private:
  Layer::Convolution& layer() { return *fused_.layer.mutable_convolution(); }
  const std::string& result() const { return last_->output(0); }

  void take(onnx::Node* node) {
    last_ = node;
    ++kernels_;
  }

  void take_convolution(const Convolution& convolution) {
    const onnx::Node& node = *convolution.node;
    if (has_input(node, 2)) {
      layer().mutable_last()->set_bias(fused_.add_input(node.input(2)));
      ++kernels_;
    }
    if (!convolution.suits_own_kernel) return;
    take(convolution.node);
    layer().mutable_last()->set_weights(fused_.add_input(node.input(1)));
    layer().mutable_strides()->Assign(convolution.strides.begin(), convolution.strides.end());
    layer().mutable_pads()->Assign(convolution.pads.begin(), convolution.pads.end());
    layer().set_is_depthwise(convolution.is_depthwise);
  }

  void take_depthwise() {
    take_activation();
    const std::optional<Convolution> next = convolution_of(graph_, graph_.sole_reader(result(), "Conv"));
    if (!next || next->node->input(0) != result() || !next->suits_own_kernel || !next->can_follow_pointwise()) return;
    layer().mutable_pointwise()->Swap(layer().mutable_last());
    take_convolution(*next);
  }

  // With free dimensions, an Add could broadcast.
  void take_residual() {
    onnx::Node* add = graph_.sole_reader(result(), "Add");
    const std::optional<Dims> shape = graph_.fixed_shape(result());
    if (add == nullptr || !shape || graph_.fixed_shape(other_input(*add, result())) != shape) return;
    layer().set_residual(fused_.add_input(other_input(*add, result())));
    take(add);
  }

  // Swish and its hard form are often exported as x * function(x).
  void take_activation() {
    std::vector<onnx::Node*> readers = graph_.readers(result());
    if (layer().last().has_activation() || readers.empty() || readers.size() > 2) return;
    if (is_operator(readers[0], "Mul")) std::ranges::reverse(readers);
    std::optional<Layer::Activation> found = activation_of(graph_, readers[0]);
    if (!found) return;
    if (readers.size() == 2) {
      if (found->is_gate() || graph_.sole_reader(readers[0]->output(0), "Mul") != readers[1]) return;
      found->set_is_gate(true);
    }
    *layer().mutable_last()->mutable_activation() = *found;
    take(readers.back());
  }

  void take_transpose() {
    onnx::Node* transpose = graph_.sole_reader(result(), "Transpose");
    if (transpose == nullptr || permutation_of(*transpose, 4) != Dims{0, 2, 3, 1}) return;
    layer().set_puts_channels_last(true);
    take(transpose);
  }

  // A Reshape takes no kernel, unless it must copy its result to an output of the graph.
  void take_reshape() {
    onnx::Node* reshape = graph_.sole_reader(result(), "Reshape");
    const std::optional<Dims> shape = reshape != nullptr ? graph_.fixed_shape(reshape->output(0)) : std::nullopt;
    if (!shape) return;
    fused_.layer.mutable_output_shape()->Assign(shape->begin(), shape->end());
    last_ = reshape;
  }

  GraphEditor& graph_;
  const Convolution& first_;
  onnx::Node* last_;
  LayerNode fused_;
  int kernels_ = 0;  // how many the runtime would launch for what has been taken
};

}  // namespace

void fuse_convolutions(GraphEditor& graph) {
  for (onnx::Node* node : graph.nodes_of("Conv")) {
    if (const auto convolution = convolution_of(graph, node)) Chain(graph, *convolution).fuse();
  }
}

}  // namespace gp::inspector
