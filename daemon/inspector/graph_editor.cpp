#include "daemon/inspector/graph_editor.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/inspector/onnx_messages.hpp"
#include "daemon/onnx/fused_operator.hpp"

namespace gp::inspector {
namespace {

template <class T>
std::optional<double> only_element(const onnx::Tensor& tensor, const google::protobuf::RepeatedField<T>& listed) {
  if (!tensor.has_raw_data()) return listed.size() == 1 ? std::optional<double>(listed[0]) : std::nullopt;
  T element{};
  if (tensor.raw_data().size() != sizeof element) return std::nullopt;
  std::memcpy(&element, tensor.raw_data().data(), sizeof element);
  return static_cast<double>(element);
}

}  // namespace

uint32_t LayerNode::add_input(const std::string& name) {
  inputs.push_back(name);
  return static_cast<uint32_t>(inputs.size() - 1);
}

void LayerNode::add_weights(onnx::FusedLayer::Stage& stage, const std::string& name, const Dims& shape) {
  stage.set_weights(add_input(name));
  stage.mutable_weights_shape()->Assign(shape.begin(), shape.end());
}

GraphEditor::GraphEditor(onnx::ModelFile& model, ValueTypes types)
    : model_(model), graph_(*model.mutable_graph()), types_(std::move(types)) {
  for (onnx::Node& node : *graph_.mutable_node()) link(node);
  for (const onnx::Tensor& tensor : graph_.initializer()) initializers_[tensor.name()] = &tensor;
  if (can_replace_initializers(model)) {
    for (const onnx::ValueInfo& input : graph_.input()) initializers_.erase(input.name());
  }
  for (onnx::ValueInfo& value : *graph_.mutable_value_info()) declarations_[value.name()] = &value;
  for (onnx::ValueInfo& output : *graph_.mutable_output()) {
    declarations_[output.name()] = &output;
    outputs_.insert(output.name());
  }
}

void GraphEditor::for_each(std::string_view op_type, const std::function<void(onnx::Node&)>& visit) {
  for (onnx::Node& node : *graph_.mutable_node()) {
    if (is_operator(&node, op_type)) visit(node);
  }
}

onnx::Node* GraphEditor::producer(const std::string& value) const {
  const auto found = producers_.find(value);
  return found != producers_.end() ? found->second : nullptr;
}

std::vector<onnx::Node*> GraphEditor::readers(const std::string& value) const {
  std::vector<onnx::Node*> nodes;
  if (outputs_.contains(value)) return nodes;
  for (auto [each, last] = readers_.equal_range(value); each != last; ++each) nodes.push_back(each->second);
  return nodes;
}

onnx::Node* GraphEditor::sole_reader(const std::string& value, std::string_view op_type) const {
  const std::vector<onnx::Node*> nodes = readers(value);
  return nodes.size() == 1 && is_operator(nodes[0], op_type) ? nodes[0] : nullptr;
}

bool GraphEditor::is_float32(const std::string& value) const {
  const auto found = types_.find(value);
  return found != types_.end() && found->second.has_dtype() &&
         found->second.dtype() == static_cast<uint32_t>(DType::kFloat32);
}

std::optional<Dims> GraphEditor::fixed_shape(const std::string& value) const {
  const auto found = types_.find(value);
  if (found == types_.end() || found->second.axes().empty()) return std::nullopt;
  Dims shape;
  double count = 1;
  for (const pb::ModelInfo::Axis& axis : found->second.axes()) {
    count *= static_cast<double>(axis.length());
    // With fewer elements than this, the product of two tensors' counts cannot overflow.
    if (axis.length() <= 0 || count > INT32_MAX || shape.size() == kMaxRank) return std::nullopt;
    shape.push_back(axis.length());
  }
  return shape;
}

const onnx::Tensor* GraphEditor::constant(const std::string& value) const {
  if (const onnx::Node* node = producer(value); is_operator(node, "Constant")) {
    const onnx::Attribute* tensor = find_attribute(*node, "value");
    return tensor != nullptr ? &tensor->t() : nullptr;
  }
  const auto found = initializers_.find(value);
  return found != initializers_.end() ? found->second : nullptr;
}

std::optional<double> GraphEditor::number(const std::string& value) const {
  const onnx::Tensor* tensor = constant(value);
  if (tensor == nullptr) return std::nullopt;
  const std::optional<DType> dtype = type_of(*tensor).dtype;
  if (dtype == DType::kFloat32) return only_element(*tensor, tensor->float_data());
  return dtype == DType::kInt64 ? only_element(*tensor, tensor->int64_data()) : std::nullopt;
}

int64_t GraphEditor::version() const {
  const auto found = std::ranges::find_if(model_.opset_import(), [](const auto& set) { return is_standard(set); });
  return found != model_.opset_import().end() ? found->version() : 0;
}

void GraphEditor::replace(onnx::Node& node, onnx::Node replacement) {
  std::vector<std::string> released;
  const auto release_inputs = [&](onnx::Node& reader) {
    for (const std::string& input : reader.input()) {
      const auto [first, last] = readers_.equal_range(input);
      readers_.erase(std::find_if(first, last, [&](const auto& each) { return each.second == &reader; }));
      released.push_back(input);
    }
  };
  release_inputs(node);
  replacement.set_name(node.name());
  replacement.clear_output();
  replacement.add_output(node.output(0));
  node = std::move(replacement);
  link(node);

  const auto is_used = [&](const std::string& value) {
    return !value.empty() && (readers_.contains(value) || outputs_.contains(value));
  };
  while (!released.empty()) {
    onnx::Node* source = producer(released.back());
    released.pop_back();
    if (source == nullptr || std::ranges::any_of(source->output(), is_used)) continue;
    release_inputs(*source);
    for (const std::string& output : source->output()) producers_.erase(output);
    source->Clear();
  }
}

std::string GraphEditor::add(onnx::Node node, const Dims& shape) {
  std::string name = cat(onnx::kFusedDomain, ".", added_.size());
  while (types_.contains(name)) name += "_";
  pb::ModelInfo::Port& type = types_[name];
  for (const int64_t length : shape) type.add_axes()->set_length(length);
  node.add_output(name);
  link(added_[name] = std::move(node));
  return name;
}

onnx::Node GraphEditor::node_of(const LayerNode& fused) {
  if (fused_layers_++ == 0) {
    onnx::OperatorSet& operators = *model_.add_opset_import();
    operators.set_domain(onnx::kFusedDomain);
    operators.set_version(1);
  }
  onnx::Node node = make_node(onnx::kFusedOperator, fused.inputs);
  node.set_domain(onnx::kFusedDomain);
  add_attribute(node, onnx::kFusedAttribute, onnx::Attribute::STRING).set_s(fused.layer.SerializeAsString());
  return node;
}

void GraphEditor::link(onnx::Node& node) {
  for (const std::string& input : node.input()) readers_.emplace(input, &node);
  for (const std::string& output : node.output()) {
    if (!output.empty()) producers_[output] = &node;  // an omitted value has no name
  }
  if (node.domain() == onnx::kFusedDomain) declare_type(node.output(0));
}

// The runtime infers nothing about a custom operator's output. An output of the graph keeps its own names for its axes.
void GraphEditor::declare_type(const std::string& value) {
  onnx::ValueInfo*& declared = declarations_[value];
  if (declared == nullptr) (declared = graph_.add_value_info())->set_name(value);
  auto& tensor = *declared->mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(onnx::kFloatElement);
  const auto& axes = types_.at(value).axes();
  if (!outputs_.contains(value) || tensor.shape().dim_size() != axes.size()) {
    tensor.clear_shape();
    for (int index = 0; index < axes.size(); ++index) tensor.mutable_shape()->add_dim();
  }
  for (int index = 0; index < axes.size(); ++index) {
    onnx::Shape::Dimension& dimension = *tensor.mutable_shape()->mutable_dim(index);
    if (axes[index].length() >= 0) {
      dimension.set_dim_value(axes[index].length());
    } else if (!axes[index].symbol().empty() && dimension.value_case() == onnx::Shape::Dimension::VALUE_NOT_SET) {
      dimension.set_dim_param(axes[index].symbol());
    }
  }
}

// Each added node goes just before its first reader.
void GraphEditor::finish() {
  google::protobuf::RepeatedPtrField<onnx::Node> kept;
  const std::function<void(onnx::Node&)> keep = [&](onnx::Node& node) {
    for (const std::string& input : node.input()) {
      if (auto added = added_.extract(input)) keep(added.mapped());
    }
    if (node.has_op_type()) kept.Add(std::move(node));
  };
  for (onnx::Node& node : *graph_.mutable_node()) keep(node);
  graph_.mutable_node()->Swap(&kept);
}

}  // namespace gp::inspector
