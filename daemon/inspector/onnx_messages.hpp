// Reads and makes the parts of an ONNX file.
#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "daemon/onnx/element_types.hpp"
#include "daemon/onnx/onnx.pb.h"

namespace gp::inspector {

// Before version 4 of the format, every initializer was listed as an input, though no run could replace it.
inline bool can_replace_initializers(const onnx::ModelFile& model) { return model.ir_version() >= 4; }

// For a node or a set of operators.
template <class Message>
bool is_standard(const Message& message) {
  return message.domain().empty() || message.domain() == "ai.onnx";
}

// Whether there is a node, and it is of this standard operator.
inline bool is_operator(const onnx::Node* node, std::string_view op_type) {
  return node != nullptr && node->op_type() == op_type && is_standard(*node);
}

// For an Add or a Mul, one of whose inputs is `input`.
inline const std::string& other_input(const onnx::Node& node, const std::string& input) {
  return node.input(node.input(0) == input ? 1 : 0);
}

// Whether the node has this optional input.
inline bool has_input(const onnx::Node& node, int position) {
  return position < node.input_size() && !node.input(position).empty();
}

inline const onnx::Attribute* find_attribute(const onnx::Node& node, std::string_view name) {
  const auto found = std::ranges::find(node.attribute(), name, &onnx::Attribute::name);
  return found != node.attribute().end() ? &*found : nullptr;
}

// Each of these returns an attribute, or `otherwise` if the node lacks it.
inline int64_t integer_of(const onnx::Node& node, std::string_view name, int64_t otherwise) {
  const onnx::Attribute* found = find_attribute(node, name);
  return found != nullptr ? found->i() : otherwise;
}
inline float float_of(const onnx::Node& node, std::string_view name, float otherwise) {
  const onnx::Attribute* found = find_attribute(node, name);
  return found != nullptr ? found->f() : otherwise;
}
inline std::string_view text_of(const onnx::Node& node, std::string_view name, std::string_view otherwise) {
  const onnx::Attribute* found = find_attribute(node, name);
  return found != nullptr ? found->s() : otherwise;
}
inline Dims integers_of(const onnx::Node& node, std::string_view name, const Dims& otherwise) {
  const onnx::Attribute* found = find_attribute(node, name);
  return found != nullptr ? onnx::dims_of(found->ints()) : otherwise;
}

// A Transpose's order of axes. By default it reverses them.
inline Dims permutation_of(const onnx::Node& transpose, size_t rank) {
  Dims reversed;
  for (auto axis = static_cast<int64_t>(rank); axis-- > 0;) reversed.push_back(axis);
  return integers_of(transpose, "perm", reversed);
}

inline const onnx::ElementType& type_of(const onnx::Tensor& tensor) {
  return onnx::element_type(onnx::from_file_number(tensor.data_type()));
}

inline onnx::Node make_node(const std::string& op_type, const std::vector<std::string>& inputs) {
  onnx::Node node;
  node.set_op_type(op_type);
  node.mutable_input()->Add(inputs.begin(), inputs.end());
  return node;
}

inline onnx::Attribute& add_attribute(onnx::Node& node, const std::string& name, onnx::Attribute::Kind kind) {
  onnx::Attribute& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(kind);
  return attribute;
}

inline onnx::Node make_transpose(const std::string& input, const Dims& order) {
  onnx::Node node = make_node("Transpose", {input});
  add_attribute(node, "perm", onnx::Attribute::INTS).mutable_ints()->Add(order.begin(), order.end());
  return node;
}

// Of a vector of int64.
inline onnx::Node make_constant(const Dims& numbers) {
  onnx::Node node = make_node("Constant", {});
  onnx::Tensor& tensor = *add_attribute(node, "value", onnx::Attribute::TENSOR).mutable_t();
  tensor.set_data_type(onnx::element_number_of(DType::kInt64));
  tensor.add_dims(std::ssize(numbers));
  tensor.mutable_int64_data()->Add(numbers.begin(), numbers.end());
  return node;
}

inline void add_input(onnx::Graph& graph, const std::string& name, int element_number,
                      const google::protobuf::RepeatedField<int64_t>& shape) {
  onnx::ValueInfo& input = *graph.add_input();
  input.set_name(name);
  auto& tensor = *input.mutable_type()->mutable_tensor_type();
  tensor.set_elem_type(element_number);
  for (const int64_t length : shape) tensor.mutable_shape()->add_dim()->set_dim_value(length);
}

}  // namespace gp::inspector
