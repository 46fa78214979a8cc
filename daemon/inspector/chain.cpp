#include "daemon/inspector/chain.hpp"

#include <cfloat>
#include <cmath>
#include <numbers>

#include "daemon/backend/fused_layers.hpp"
#include "daemon/inspector/onnx_messages.hpp"

namespace gp::inspector {
namespace {

using Layer = onnx::FusedLayer;
using Function = Activation::Kind;

Layer::Activation activation(Function kind, float first = 0, float second = 0, bool is_gate = false) {
  Layer::Activation made;
  made.set_kind(static_cast<uint32_t>(kind));
  made.set_first(first);
  made.set_second(second);
  made.set_is_gate(is_gate);
  return made;
}

Layer::Activation gelu() { return activation(Function::kNormalCdf, 0, 0, true); }

std::optional<Layer::Activation> activation_of(const GraphEditor& graph, const onnx::Node* node) {
  if (is_operator(node, "Relu")) return activation(Function::kClip, 0, INFINITY);
  if (is_operator(node, "LeakyRelu")) return activation(Function::kLeaky, float_of(*node, "alpha", 0.01F));
  if (is_operator(node, "Sigmoid")) return activation(Function::kSigmoid);
  if (is_operator(node, "HardSwish")) return activation(Function::kHardSigmoid, 1.F / 6, 0.5F, true);
  if (is_operator(node, "HardSigmoid")) {
    return activation(Function::kHardSigmoid, float_of(*node, "alpha", 0.2F), float_of(*node, "beta", 0.5F));
  }
  if (is_operator(node, "Gelu") && text_of(*node, "approximate", "none") == "none") return gelu();
  if (!is_operator(node, "Clip")) return std::nullopt;
  // The bounds were attributes until version 11.
  const auto low = has_input(*node, 1) ? graph.number(node->input(1)) : float_of(*node, "min", -FLT_MAX);
  const auto high = has_input(*node, 2) ? graph.number(node->input(2)) : float_of(*node, "max", FLT_MAX);
  if (!low || !high) return std::nullopt;
  return activation(Function::kClip, static_cast<float>(*low), static_cast<float>(*high));
}

}  // namespace

std::optional<std::string> Chain::take_addend(const std::optional<Dims>& shape) {
  onnx::Node* add = next("Add");
  if (add == nullptr || !shape) return std::nullopt;
  const std::string& addend = other_input(*add, result());
  if (graph_.fixed_shape(addend) != shape) return std::nullopt;
  take(*add);
  return addend;
}

// Before version 20, GELU is exported as x * (erf(x / sqrt(2)) + 1) * 0.5, with its two products in either order.
onnx::Node* Chain::end_of_gelu() const {
  const auto is_number = [&](const std::string& value, double wanted) {
    return graph_.number(value) == static_cast<float>(wanted) && graph_.constant(value)->dims_size() <= 1;
  };
  const std::vector<onnx::Node*> readers = graph_.readers(result());
  const auto divide = std::ranges::find_if(readers, [](const onnx::Node* node) { return is_operator(node, "Div"); });
  if (readers.size() != 2 || divide == readers.end() || !is_number((*divide)->input(1), std::numbers::sqrt2))
    return nullptr;
  const onnx::Node* erf = graph_.sole_reader((*divide)->output(0), "Erf");
  const onnx::Node* add = erf != nullptr ? graph_.sole_reader(erf->output(0), "Add") : nullptr;
  if (add == nullptr || !is_number(other_input(*add, erf->output(0)), 1)) return nullptr;
  const onnx::Node* first = graph_.sole_reader(add->output(0), "Mul");
  onnx::Node* second = first != nullptr ? graph_.sole_reader(first->output(0), "Mul") : nullptr;
  if (second == nullptr) return nullptr;
  const std::string& one = other_input(*first, add->output(0));
  const std::string& other = other_input(*second, first->output(0));
  return (one == result() && is_number(other, 0.5)) || (other == result() && is_number(one, 0.5)) ? second : nullptr;
}

void Chain::take_activation(Layer::Stage& stage) {
  std::vector<onnx::Node*> readers = graph_.readers(result());
  if (stage.has_activation() || readers.empty() || readers.size() > 2) return;
  if (onnx::Node* end = end_of_gelu()) {
    *stage.mutable_activation() = gelu();
    return take(*end);
  }
  if (is_operator(readers[0], "Mul")) std::ranges::reverse(readers);
  std::optional<Layer::Activation> found = activation_of(graph_, readers[0]);
  if (!found) return;
  if (readers.size() == 2) {  // swish and its hard form are often exported as x * function(x)
    if (found->is_gate() || graph_.sole_reader(readers[0]->output(0), "Mul") != readers[1]) return;
    found->set_is_gate(true);
  }
  *stage.mutable_activation() = *found;
  take(*readers.back());
}

}  // namespace gp::inspector
