#pragma once

#include <functional>
#include <map>
#include <optional>
#include <unordered_set>
#include <vector>

#include "daemon/inspector/shape_inference.hpp"
#include "daemon/onnx/fused_layer.pb.h"
#include "proto/base/dims.hpp"

namespace gp::inspector {

// A fused layer that is being put together.
struct LayerNode {
  // Returns the position of the new input.
  uint32_t add_input(const std::string& name);
  void add_weights(onnx::FusedLayer::Stage& stage, const std::string& name, const Dims& shape);

  std::vector<std::string> inputs;
  onnx::FusedLayer layer;
};

// Finds and replaces the nodes of a model's main graph, which must have no subgraphs. Values go by their names. Nodes
// keep their addresses and their order until finish().
class GraphEditor {
 public:
  GraphEditor(onnx::ModelFile& model, ValueTypes types);

  // Visits each node of a standard operator, unless an earlier visit has removed it.
  void for_each(std::string_view op_type, const std::function<void(onnx::Node&)>& visit);
  // Null for an input or an initializer.
  onnx::Node* producer(const std::string& value) const;
  // Empty if the value is an output of the graph, since nothing can then be fused across it.
  std::vector<onnx::Node*> readers(const std::string& value) const;
  // Null unless one node reads the value, once, and that node is of this standard operator.
  onnx::Node* sole_reader(const std::string& value, std::string_view op_type) const;

  bool is_float32(const std::string& value) const;
  // 0 if it is unknown.
  int rank(const std::string& value) const { return types_.at(value).axes_size(); }
  // The shape, if it is the same at every run, has an axis, and has elements.
  std::optional<Dims> fixed_shape(const std::string& value) const;
  // Null unless the value is a tensor in the model, which no run can replace.
  const onnx::Tensor* constant(const std::string& value) const;
  // The element of a constant that has one, of float32 or int64.
  std::optional<double> number(const std::string& value) const;
  // The version of the standard operators.
  int64_t version() const;

  // The replacement gets the node's first output. Whatever then has no reader is removed.
  void replace(onnx::Node& node, onnx::Node replacement);
  // Adds a node with one output, and returns that output's new name. Only a fused layer needs its `shape`.
  std::string add(onnx::Node node, const Dims& shape = {});
  // Returns a node to give to replace() or add().
  onnx::Node node_of(const LayerNode& fused);

  uint32_t fused_layers() const { return fused_layers_; }

  // Call it once, and last.
  void finish();

 private:
  void link(onnx::Node& node);
  void declare_type(const std::string& value);

  onnx::ModelFile& model_;
  onnx::Graph& graph_;
  ValueTypes types_;
  std::unordered_map<std::string, onnx::Node*> producers_;
  std::unordered_multimap<std::string, onnx::Node*> readers_;
  std::unordered_map<std::string, const onnx::Tensor*> initializers_;  // those that no run can replace
  std::unordered_map<std::string, onnx::ValueInfo*> declarations_;
  std::unordered_set<std::string> outputs_;
  std::map<std::string, onnx::Node> added_;  // by their outputs
  uint32_t fused_layers_ = 0;
};

}  // namespace gp::inspector
