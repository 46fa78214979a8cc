// Fuses small attention of fixed shapes: two matmuls with a softmax between them. The layer reads its tensors through
// strided views, so the transposes and splits that make the heads take no kernel either.

#include <numeric>

#include "daemon/backend/fused_layers.hpp"
#include "daemon/inspector/fusion.hpp"
#include "daemon/inspector/onnx_messages.hpp"
#include "proto/base/layout.hpp"

namespace gp::inspector {
namespace {

using Layer = onnx::FusedLayer;
constexpr size_t kRank = FusedAttention::kRank;
constexpr int kMostViewNodes = 32;

// Part of a contiguous tensor.
struct View {
  std::string tensor;
  Layout layout;
};

size_t axis_of(const onnx::Node& node, size_t rank, int64_t otherwise) {
  const int64_t axis = integer_of(node, "axis", otherwise);
  return axis < 0 ? axis + rank : axis;
}

Layout permuted(const Layout& layout, const Dims& order) {
  Layout result{layout.dtype, layout.offset_bytes, {}, {}};
  for (const int64_t axis : order) result.add_axis(layout.shape[axis], layout.strides[axis]);
  return result;
}

// Empty unless the node takes one index, which is a scalar, along an axis.
std::optional<Layout> gathered(const GraphEditor& graph, const onnx::Node& node, const Layout& from) {
  const std::optional<double> index = graph.number(node.input(1));
  const size_t axis = axis_of(node, from.rank(), 0);
  if (!index || graph.constant(node.input(1))->dims_size() != 0 || axis >= from.rank()) return std::nullopt;
  const auto length = static_cast<double>(from.shape[axis]);
  if (*index < -length || *index >= length) return std::nullopt;
  const auto position = static_cast<int64_t>(*index < 0 ? *index + length : *index);
  Layout result{from.dtype, from.offset_bytes + position * from.strides[axis], {}, {}};
  for (size_t each = 0; each < from.rank(); ++each) {
    if (each != axis) result.add_axis(from.shape[each], from.strides[each]);
  }
  return result;
}

std::optional<Layout> split_off(const GraphEditor& graph, const onnx::Node& node, const std::string& output,
                                Layout layout) {
  const size_t axis = axis_of(node, layout.rank(), 0);
  for (const std::string& each : node.output()) {
    const std::optional<Dims> shape = graph.fixed_shape(each);
    if (!shape || axis >= shape->size()) break;
    layout.shape = *shape;
    if (each == output) return layout;
    layout.offset_bytes += (*shape)[axis] * layout.strides[axis];
  }
  return std::nullopt;
}

bool only_reshapes(const onnx::Node* node) {
  return std::ranges::any_of(std::array{"Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity"},
                             [&](const char* op_type) { return is_operator(node, op_type); });
}

bool may_make_view(const onnx::Node* node) {
  return only_reshapes(node) || is_operator(node, "Transpose") || is_operator(node, "Gather") ||
         is_operator(node, "Split");
}

// Returns the value as a view of the earliest tensor that it can be one of. The value must have a fixed shape.
View view_of(const GraphEditor& graph, const std::string& value, const Dims& shape, int nodes_left = kMostViewNodes) {
  View whole{value, Layout::contiguous(DType::kFloat32, shape)};
  const onnx::Node* node = graph.producer(value);
  const auto source_shape = nodes_left != 0 && may_make_view(node) ? graph.fixed_shape(node->input(0)) : std::nullopt;
  if (!source_shape) return whole;
  const View source = view_of(graph, node->input(0), *source_shape, nodes_left - 1);
  std::optional<Layout> layout;
  if (only_reshapes(node)) {
    if (source.layout.count() == whole.layout.count()) layout = source.layout.reshaped(shape);
  } else if (is_operator(node, "Transpose")) {
    layout = permuted(source.layout, permutation_of(*node, shape.size()));
  } else {
    layout = is_operator(node, "Split") ? split_off(graph, *node, value, source.layout)
                                        : gathered(graph, *node, source.layout);
  }
  return layout && layout->shape == shape ? View{source.tensor, *layout} : whole;
}

// Writes the layout with kRank axes, broadcast to `shape`. Returns false if it cannot be.
bool describe(const Layout& layout, const Dims& shape, Layer::View& view) {
  if (layout.rank() > kRank) return false;
  view.set_offset_bytes(layout.offset_bytes);
  view.mutable_shape()->Assign(shape.begin(), shape.end());
  const size_t added = kRank - layout.rank();
  for (size_t axis = 0; axis < kRank; ++axis) {
    const bool is_spread = axis < added || layout.shape[axis - added] == 1;
    if (!is_spread && layout.shape[axis - added] != shape[axis]) return false;
    view.add_strides(is_spread ? 0 : layout.strides[axis - added]);
  }
  return true;
}

// Matches the nodes around one Softmax.
class Match {
 public:
  explicit Match(GraphEditor& graph) : graph_(graph) {}

  void fuse(const onnx::Node& softmax) {
    onnx::Node* last = graph_.sole_reader(softmax.output(0), "MatMul");
    if (last == nullptr || last->input(0) != softmax.output(0) || !graph_.is_float32(last->output(0))) return;
    const std::optional<Dims> scores = graph_.fixed_shape(softmax.input(0));
    const std::optional<Dims> result = graph_.fixed_shape(last->output(0));
    if (!scores || !result || result->size() < 2 || result->size() > kRank || scores->size() != result->size() ||
        axis_of(softmax, scores->size(), graph_.version() >= 13 ? -1 : 1) != scores->size() - 1) {
      return;
    }
    Dims shape(kRank - result->size(), 1);
    for (const int64_t length : *result) shape.push_back(length);
    const auto [batch, heads, queries, depth] = std::array{shape[0], shape[1], shape[2], shape[3]};
    const int64_t keys = scores->back();
    if (depth > FusedAttention::kMostDepth || batch * heads * queries * depth * keys > kSmallLayerProducts) return;

    const onnx::Node* first = find_first_matmul(softmax.input(0), *scores);
    if (first == nullptr) return;
    const std::string query = without_factors(first->input(0));
    const std::string key = without_factors(first->input(1));
    if (!add_matrices(query, shape, *layer().mutable_query()) ||
        !add_matrices(key, {batch, heads, depth, keys}, *layer().mutable_key()) ||
        !add_matrices(last->input(1), {batch, heads, keys, depth}, *layer().mutable_value()) ||
        (!mask_.empty() && !add_view(mask_, {batch, heads, queries, keys}, *layer().mutable_mask()))) {
      return;
    }
    for (const auto& [name, divides] : factors_) {
      Layer::Factor& factor = *layer().add_factors();
      factor.set_tensor(fused_.add_input(name));
      factor.set_divides(divides);
    }
    onnx::Node& end = take_output(*last, *result, shape);
    graph_.replace(end, graph_.node_of(fused_));
  }

 private:
  Layer::Attention& layer() { return *fused_.layer.mutable_attention(); }

  bool is_scalar(const std::string& value) const {
    const std::optional<Dims> shape = graph_.fixed_shape(value);
    return graph_.number(value) || shape == Dims{1};
  }

  // Returns the value from before any multiplications and divisions by scalars, and notes those.
  std::string without_factors(std::string value) {
    while (factors_.size() < FusedAttention::kMostFactors) {
      const onnx::Node* node = graph_.producer(value);
      const bool divides = is_operator(node, "Div");
      if (!divides && !is_operator(node, "Mul")) break;
      const int scalar = divides || is_scalar(node->input(1)) ? 1 : 0;
      if (!is_scalar(node->input(scalar)) || graph_.fixed_shape(node->input(1 - scalar)) != graph_.fixed_shape(value)) {
        break;
      }
      factors_.emplace_back(node->input(scalar), divides);
      value = node->input(1 - scalar);
    }
    return value;
  }

  // Goes back from the softmax, past a mask and factors. If other nodes need the scores, fusing would not save them.
  const onnx::Node* find_first_matmul(const std::string& scores, const Dims& shape) {
    const auto matmul_behind = [&](const std::string& value) -> const onnx::Node* {
      factors_.clear();
      const std::string product = without_factors(value);
      const bool fits = graph_.readers(value).size() == 1 && graph_.readers(product).size() == 1 &&
                        graph_.fixed_shape(product) == shape && is_operator(graph_.producer(product), "MatMul");
      return fits ? graph_.producer(product) : nullptr;
    };
    const onnx::Node* add = graph_.producer(scores);
    if (!is_operator(add, "Add") || graph_.readers(scores).size() != 1) return matmul_behind(scores);
    for (const int position : {0, 1}) {
      mask_ = add->input(1 - position);
      if (const onnx::Node* matmul = matmul_behind(add->input(position))) return matmul;
    }
    return nullptr;
  }

  bool add_view(const std::string& value, const Dims& shape, Layer::View& described) {
    const std::optional<Dims> own_shape = graph_.fixed_shape(value);
    if (!own_shape) return false;
    const View view = view_of(graph_, value, *own_shape);
    described.set_tensor(fused_.add_input(view.tensor));
    return describe(view.layout, shape, described);
  }

  // A matmul broadcasts only the axes before its matrices.
  bool add_matrices(const std::string& value, const Dims& shape, Layer::View& described) {
    const std::optional<Dims> own = graph_.fixed_shape(value);
    return own && own->size() >= 2 && own->part(own->size() - 2, 2) == shape.part(kRank - 2, 2) &&
           add_view(value, shape, described);
  }

  // Returns the last node of the layer, which is the Transpose that joins the heads if there is one.
  onnx::Node& take_output(onnx::Node& matmul, const Dims& result, const Dims& shape) {
    onnx::Node* transpose = graph_.sole_reader(matmul.output(0), "Transpose");
    Dims order(result.size(), 0);
    std::iota(order.begin(), order.end(), 0);
    if (transpose != nullptr) order = permutation_of(*transpose, result.size());
    Layout layout = Layout::contiguous(DType::kFloat32, result);
    const Layout stored = Layout::contiguous(layout.dtype, permuted(layout, order).shape);
    for (size_t axis = 0; axis < order.size(); ++axis) layout.strides[order[axis]] = stored.strides[axis];
    describe(layout, shape, *layer().mutable_output());
    fused_.layer.mutable_output_shape()->Assign(stored.shape.begin(), stored.shape.end());
    return transpose != nullptr ? *transpose : matmul;
  }

  GraphEditor& graph_;
  LayerNode fused_;
  std::vector<std::pair<std::string, bool>> factors_;  // each one's name, and whether it divides
  std::string mask_;
};

}  // namespace

void fuse_attention(GraphEditor& graph) {
  graph.for_each("Softmax", [&](const onnx::Node& softmax) { Match(graph).fuse(softmax); });
}

}  // namespace gp::inspector
