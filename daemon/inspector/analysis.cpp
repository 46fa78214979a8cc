#include "daemon/inspector/analysis.hpp"

#include <algorithm>
#include <climits>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "daemon/inspector/onnx_messages.hpp"

namespace gp::inspector {
namespace {

// How many of an operator's first inputs are plain data. The host reads the values of the later ones, to work out a
// shape or the arguments of a kernel. An operator that is not listed may do anything.
struct Rule {
  int data_inputs;
  std::string_view operators;
};

constexpr int kAll = INT_MAX;
constexpr auto kStandardRules = std::to_array<Rule>({
    {kAll,
     "Abs,Acos,Acosh,Add,And,ArgMax,ArgMin,Asin,Asinh,Atan,Atanh,AveragePool,BatchNormalization,Bernoulli,BitShift,"
     "BitwiseAnd,BitwiseNot,BitwiseOr,BitwiseXor,Cast,CastLike,Ceil,Celu,Clip,Concat,Constant,Conv,ConvInteger,"
     "ConvTranspose,Cos,Cosh,DeformConv,DepthToSpace,DequantizeLinear,Det,Div,DynamicQuantizeLinear,Einsum,Elu,Equal,"
     "Erf,Exp,EyeLike,Flatten,Floor,Gather,GatherElements,GatherND,Gelu,Gemm,GlobalAveragePool,GlobalLpPool,"
     "GlobalMaxPool,Greater,GreaterOrEqual,GridSample,GroupNormalization,HardSigmoid,HardSwish,Hardmax,Identity,"
     "InstanceNormalization,IsInf,IsNaN,LRN,LayerNormalization,LeakyRelu,Less,LessOrEqual,Log,LogSoftmax,"
     "LpNormalization,LpPool,MatMul,MatMulInteger,Max,MaxPool,MaxRoiPool,Mean,MeanVarianceNormalization,Min,Mish,Mod,"
     "Mul,Multinomial,Neg,Not,Or,PRelu,Pow,QLinearConv,QLinearMatMul,QuantizeLinear,RMSNormalization,RandomNormal,"
     "RandomNormalLike,RandomUniform,RandomUniformLike,Reciprocal,Relu,ReverseSequence,RoiAlign,RotaryEmbedding,Round,"
     "Scatter,ScatterElements,ScatterND,Selu,Shape,Shrink,Sigmoid,Sign,SimplifiedLayerNormalization,Sin,Sinh,Size,"
     "Softmax,Softplus,Softsign,SpaceToDepth,Sqrt,Sub,Sum,Swish,Tan,Tanh,ThresholdedRelu,Transpose,Where,Xor"},
    {4, "GRU,LSTM,RNN"},
    {2, "MaxUnpool"},
    {1,
     "AffineGrid,CenterCropPad,Col2Im,CumSum,DFT,Dropout,Expand,OneHot,Pad,ReduceL1,ReduceL2,ReduceLogSum,"
     "ReduceLogSumExp,ReduceMax,ReduceMean,ReduceMin,ReduceProd,ReduceSum,ReduceSumSquare,Reshape,Resize,STFT,Slice,"
     "Split,Squeeze,Tile,TopK,Trilu,Unsqueeze,Upsample"},
    {0, "BlackmanWindow,ConstantOfShape,HammingWindow,HannWindow,MelWeightMatrix,Range"},
});
constexpr Rule kMicrosoftRule{kAll,
                              "BiasGelu,DynamicQuantizeMatMul,EmbedLayerNormalization,FastGelu,FusedConv,FusedMatMul,"
                              "Gelu,MatMulIntegerToFloat,MatMulNBits,QLinearAdd,QLinearGlobalAveragePool,QLinearMul,"
                              "QuickGelu,SkipLayerNormalization,SkipSimplifiedLayerNormalization"};

std::optional<int> data_inputs_of(const onnx::Node& node) {
  static const auto kByName = [] {
    std::map<std::string, int> by_name;
    for (const Rule& rule : kStandardRules) {
      for (const std::string& name : split(rule.operators)) by_name[":" + name] = rule.data_inputs;
    }
    for (const std::string& name : split(kMicrosoftRule.operators)) by_name["com.microsoft:" + name] = kAll;
    return by_name;
  }();
  const auto found = kByName.find(cat(is_standard(node) ? "" : node.domain(), ":", node.op_type()));
  return found != kByName.end() ? std::optional(found->second) : std::nullopt;
}

bool is_random(const onnx::Node& node) {
  const std::string& name = node.op_type();
  const bool may_train = node.input_size() >= 3;
  return name.starts_with("Random") || name == "Bernoulli" || name == "Multinomial" || (name == "Dropout" && may_train);
}

// The names of the values that can differ between two runs whose inputs have the same shapes.
std::unordered_set<std::string_view> find_varying(const onnx::Graph& graph, std::vector<std::string_view> pending) {
  std::unordered_multimap<std::string_view, const onnx::Node*> readers;
  for (const onnx::Node& node : graph.node()) {
    if (is_random(node)) pending.insert(pending.end(), node.output().begin(), node.output().end());
    if (node.op_type() == "Shape" || node.op_type() == "Size") continue;
    for (const std::string& input : node.input()) readers.emplace(input, &node);
  }
  std::unordered_set<std::string_view> varying;
  std::unordered_set<const onnx::Node*> reached;
  while (!pending.empty()) {
    const std::string_view name = pending.back();
    pending.pop_back();
    if (name.empty() || !varying.insert(name).second) continue;  // an empty name stands for an omitted value
    for (auto [reader, last] = readers.equal_range(name); reader != last; ++reader) {
      const onnx::Node& node = *reader->second;
      if (reached.insert(&node).second) pending.insert(pending.end(), node.output().begin(), node.output().end());
    }
  }
  return varying;
}

bool is_array(const onnx::ValueInfo& value) {
  const int64_t element = onnx::from_file_number(value.type().tensor_type().elem_type());
  return element >= 0 && element < std::ssize(onnx::kElementTypes) && onnx::element_type(element).dtype;
}

// The runtime takes any shape for an input that is declared as a scalar.
bool is_static(const onnx::ValueInfo& value) {
  const auto& tensor = value.type().tensor_type();
  return !tensor.shape().dim().empty() &&
         std::ranges::all_of(tensor.shape().dim(), [](const auto& axis) { return axis.dim_value() > 0; });
}

// Dense convolutions in two dimensions gain from channels last. Grouped ones lose, and so do weights that would have to
// be transposed at every run. The runtime's other operators in that layout are less used, and are not relied on.
bool suits_channels_last(const onnx::Graph& graph, const std::unordered_set<std::string_view>& varying) {
  static const std::set<std::string_view> kUntried{"ConvTranspose", "GlobalMaxPool", "GridSample", "LRN",
                                                   "SpaceToDepth"};
  std::unordered_map<std::string_view, const onnx::Tensor*> initializers;
  for (const onnx::Tensor& tensor : graph.initializer()) initializers[tensor.name()] = &tensor;
  bool has_convolution = false;
  for (const onnx::Node& node : graph.node()) {
    if (kUntried.contains(node.op_type()) || (node.op_type() == "MaxPool" && node.output_size() > 1)) return false;
    if (node.op_type() != "Conv") continue;
    const auto weights = node.input_size() > 1 ? initializers.find(node.input(1)) : initializers.end();
    if (weights == initializers.end() || weights->second->dims_size() != 4 ||
        std::any_of(node.input().begin() + 1, node.input().end(),
                    [&](const std::string& name) { return varying.contains(name); }) ||
        integer_of(node, "group", 1) != 1) {
      return false;
    }
    has_convolution = true;
  }
  return has_convolution;
}

}  // namespace

Analysis analyse(const onnx::ModelFile& model) {
  const onnx::Graph& graph = model.graph();
  std::set<std::string_view> constants;
  if (!can_replace_initializers(model)) {
    for (const onnx::Tensor& tensor : graph.initializer()) constants.insert(tensor.name());
  }
  std::vector<std::string_view> inputs;
  for (const onnx::ValueInfo& input : graph.input()) {
    if (!constants.contains(input.name())) inputs.emplace_back(input.name());
  }
  const auto varying = find_varying(graph, std::move(inputs));
  const auto depends_only_on_shapes = [&](const onnx::Node& node) {
    const std::optional<int> data_inputs = data_inputs_of(node);
    return data_inputs &&
           std::none_of(node.input().begin() + std::min(*data_inputs, node.input_size()), node.input().end(),
                        [&](const std::string& name) { return varying.contains(name); });
  };

  Analysis analysis;
  analysis.has_static_inputs = std::ranges::all_of(graph.input(), [&](const onnx::ValueInfo& input) {
    return constants.contains(input.name()) || is_static(input);
  });
  // A function of the model's own could take the name of a listed operator.
  analysis.has_fixed_shapes = model.functions().empty() && std::ranges::all_of(graph.input(), is_array) &&
                              std::ranges::all_of(graph.output(), is_array) &&
                              std::ranges::all_of(graph.node(), depends_only_on_shapes);
  analysis.can_be_captured = analysis.has_fixed_shapes && std::ranges::none_of(graph.node(), is_random);
  analysis.suits_channels_last =
      analysis.can_be_captured && analysis.has_static_inputs && suits_channels_last(graph, varying);
  return analysis;
}

}  // namespace gp::inspector
