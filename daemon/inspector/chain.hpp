#pragma once

#include "daemon/inspector/graph_editor.hpp"

namespace gp::inspector {

// Follows a node's result through the nodes that one fused layer can take over. Each take_ function does nothing unless
// such a node comes next, and is the only reader of the result so far.
class Chain {
 public:
  Chain(const GraphEditor& graph, onnx::Node& first) : graph_(graph), last_(&first) {}

  onnx::Node& last() const { return *last_; }
  const std::string& result() const { return last_->output(0); }
  // The next node, if it is of this standard operator.
  onnx::Node* next(std::string_view op_type) const { return graph_.sole_reader(result(), op_type); }
  void take(onnx::Node& node) { last_ = &node; }

  // Takes an Add of a tensor of this fixed shape, and returns that tensor.
  std::optional<std::string> take_addend(const std::optional<Dims>& shape);
  // Takes an Add of a tensor of the result's own shape. With free dimensions it does not, since an Add could broadcast.
  std::optional<std::string> take_residual() { return take_addend(graph_.fixed_shape(result())); }
  // Takes an activation into a stage that has none yet.
  void take_activation(onnx::FusedLayer::Stage& stage);

 private:
  onnx::Node* end_of_gelu() const;

  const GraphEditor& graph_;
  onnx::Node* last_;
};

}  // namespace gp::inspector
