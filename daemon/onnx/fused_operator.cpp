#include "daemon/onnx/fused_operator.hpp"

#include <algorithm>
#include <bit>
#include <climits>

#include "daemon/onnx/element_types.hpp"
#include "daemon/onnx/fused_layer.pb.h"
#include "daemon/onnx/values.hpp"

namespace gp::onnx {
namespace {

// One run of one layer. A kernel's arguments are made from the shapes that its tensors really have, or checked against
// those, so no model can make it reach outside of them.
class LayerRun {
 public:
  LayerRun(const Runtime& runtime, OrtKernelContext* context, const FusedLayer& layer)
      : runtime_(runtime), context_(context), layer_(layer) {}

  FusedConvolution convolution() const {
    const FusedLayer::Convolution& layer = layer_.convolution();
    const Input image = input(0);
    if (image.shape.size() != 4) fail(Code::kInvalidValue, "a convolution's input has the shape ", image.shape);
    FusedConvolution arguments{};
    arguments.window = {1, 1, 1, 1, 0, 0};
    Dims shape = image.shape;
    if (layer.pointwise().weights() != 0) {
      shape[1] = weights_shape(layer.pointwise(), shape[1])[0];
      arguments.pointwise = stage(layer.pointwise(), shape[1]);
    }
    if (layer.last().weights() != 0) shape = convolve(shape, arguments.window);
    constexpr int64_t kMostInImage = INT_MAX - 1024;  // the kernels number its elements, and a few more, in an int
    for (const Dims& each : {image.shape, shape}) {
      if (each[0] > INT_MAX || checked_count(each.part(1, 3)) > kMostInImage) {
        fail(Code::kUnsupported, "a convolution's tensor of the shape ", each, " is too large");
      }
    }
    arguments.input = image.data;
    arguments.last = stage(layer.last(), shape[1]);
    arguments.is_depthwise = layer.is_depthwise();
    arguments.residual = optional_input(layer.residual(), checked_count(shape));
    arguments.puts_channels_last = layer.puts_channels_last();
    arguments.images = static_cast<int>(shape[0]);
    arguments.input_channels = static_cast<int>(image.shape[1]);
    arguments.input_height = static_cast<int>(image.shape[2]);
    arguments.input_width = static_cast<int>(image.shape[3]);
    arguments.channels = static_cast<int>(shape[1]);
    arguments.height = static_cast<int>(shape[2]);
    arguments.width = static_cast<int>(shape[3]);
    arguments.output = output(layer.puts_channels_last() ? Dims{shape[0], shape[2], shape[3], shape[1]} : shape);
    return arguments;
  }

  FusedLinear linear() const {
    const FusedLayer::Linear& layer = layer_.linear();
    const Input matrix = input(0);
    const Input weights = weights_of(layer.stage());
    const int64_t terms = weights.shape[layer.is_transposed() ? 1 : 0];
    const int64_t columns = weights.shape[layer.is_transposed() ? 0 : 1];
    if (matrix.shape.size() == 0 || matrix.shape.back() != terms) {
      fail(Code::kInvalidValue, "a tensor of the shape ", matrix.shape, " does not fit weights of the shape ",
           weights.shape);
    }
    if ((std::bit_cast<uintptr_t>(matrix.data) | std::bit_cast<uintptr_t>(weights.data)) % FusedLinear::kAlignment !=
        0) {
      fail(Code::kInternal, "a linear layer's tensors are not aligned");
    }
    const int64_t rows = checked_count(matrix.shape) / terms;
    return {matrix.data,
            stage(layer.stage(), columns),
            layer.is_transposed(),
            optional_input(layer.residual(), rows * columns),
            output({rows, columns}),
            static_cast<int>(rows),
            static_cast<int>(terms),
            static_cast<int>(columns)};
  }

  FusedAttention attention() const {
    const FusedLayer::Attention& layer = layer_.attention();
    const auto read = [&](const FusedLayer::View& view) {
      const Input tensor = input(view.tensor());
      return view_of(view, tensor.data, tensor.shape);
    };
    const Dims shape = dims_of(layer.output().shape());
    FusedAttention arguments{};
    arguments.query = read(layer.query());
    arguments.key = read(layer.key());
    arguments.value = read(layer.value());
    if (layer.has_mask()) arguments.mask = read(layer.mask());
    arguments.output = view_of(layer.output(), output(shape), shape);
    for (int index = 0; index < FusedAttention::kMostFactors && index < layer.factors_size(); ++index) {
      arguments.factors[index] = {optional_input(layer.factors(index).tensor(), 1), layer.factors(index).divides()};
    }
    arguments.batch = static_cast<int>(shape[0]);
    arguments.heads = static_cast<int>(shape[1]);
    arguments.queries = static_cast<int>(shape[2]);
    arguments.depth = static_cast<int>(shape[3]);
    arguments.keys = static_cast<int>(layer.key().shape(3));
    return arguments;
  }

 private:
  struct Input {
    const float* data;
    Dims shape;
  };

  Input input(uint32_t position) const {
    const auto* value = runtime_.get<const OrtValue*>(runtime_.api().KernelContext_GetInput, context_, position);
    return {reinterpret_cast<const float*>(data_of(runtime_, const_cast<OrtValue*>(value))), shape_of(runtime_, value)};
  }

  const float* optional_input(uint32_t position, int64_t count) const {
    if (position == 0) return nullptr;
    const auto [data, shape] = input(position);
    if (checked_count(shape) != count) {
      fail(Code::kInvalidValue, "a tensor has the shape ", shape, ", but needs ", count, " elements");
    }
    return data;
  }

  // The layer may end with a Reshape of its result.
  float* output(const Dims& result_shape) const {
    const Dims shape = layer_.output_shape().empty() ? result_shape : dims_of(layer_.output_shape());
    if (checked_count(shape) != checked_count(result_shape)) {
      fail(Code::kInvalidValue, "a tensor of the shape ", result_shape, " cannot be reshaped to ", shape);
    }
    auto* value =
        runtime_.get<OrtValue*>(runtime_.api().KernelContext_GetOutput, context_, 0, shape.data(), shape.size());
    return reinterpret_cast<float*>(data_of(runtime_, value));
  }

  Input weights_of(const FusedLayer::Stage& stage) const {
    Input weights = input(stage.weights());
    if (const Dims expected = dims_of(stage.weights_shape()); weights.shape != expected) {
      fail(Code::kInvalidValue, "a layer's weights have the shape ", weights.shape, ", not ", expected);
    }
    return weights;
  }

  Dims weights_shape(const FusedLayer::Stage& stage, int64_t input_channels, bool is_depthwise = false) const {
    Dims shape = weights_of(stage).shape;
    if (shape[is_depthwise ? 0 : 1] != input_channels) {
      fail(Code::kInvalidValue, "a convolution's weights of the shape ", shape, " do not fit its input's ",
           input_channels, " channels");
    }
    return shape;
  }

  // Returns the shape of the last stage's result.
  Dims convolve(const Dims& shape, FusedConvolution::Window& window) const {
    const FusedLayer::Convolution& layer = layer_.convolution();
    const Dims weights = weights_shape(layer.last(), shape[1], layer.is_depthwise());
    Dims result{shape[0], weights[0]};
    for (const int axis : {0, 1}) {
      const int64_t room = shape[2 + axis] + layer.pads(axis) + layer.pads(2 + axis) - weights[2 + axis];
      if (room < 0 || shape[2 + axis] == 0)
        fail(Code::kInvalidValue, "Invalid input shape: ", shape, " is smaller than a convolution's window");
      result.push_back(room / layer.strides(axis) + 1);
    }
    window = {static_cast<int>(weights[2]),       static_cast<int>(weights[3]),    static_cast<int>(layer.strides(0)),
              static_cast<int>(layer.strides(1)), static_cast<int>(layer.pads(0)), static_cast<int>(layer.pads(1))};
    return result;
  }

  LayerStage stage(const FusedLayer::Stage& stage, int64_t channels) const {
    const FusedLayer::Activation& activation = stage.activation();
    return {stage.weights() != 0 ? input(stage.weights()).data : nullptr,
            optional_input(stage.bias(), channels),
            {static_cast<Activation::Kind>(activation.kind()), activation.is_gate(), activation.first(),
             activation.second()}};
  }

  template <class T>
  static FusedAttention::View<T> view_of(const FusedLayer::View& view, T* data, const Dims& tensor_shape) {
    constexpr int64_t kItemBytes = sizeof(float);
    const Layout layout{DType::kFloat32, view.offset_bytes(), dims_of(view.shape()), dims_of(view.strides())};
    layout.check_within(checked_bytes(tensor_shape, layout.dtype));
    FusedAttention::View<T> result{data + layout.offset_bytes / kItemBytes, {}};
    std::ranges::transform(layout.strides, std::data(result.strides),
                           [](int64_t stride) { return static_cast<int>(stride / kItemBytes); });
    return result;
  }

  const Runtime& runtime_;
  OrtKernelContext* const context_;
  const FusedLayer& layer_;
};

// No exception may pass through the runtime's C interface.
template <class Body>
Status status_of(const Runtime& runtime, const Body& body) {
  try {
    body();
    return nullptr;
  } catch (...) {
    return runtime.api().CreateStatus(kInvalidArgument, current_error().what());
  }
}

}  // namespace

// What the runtime keeps for each node.
struct FusedOperator::Kernel {
  static Status create(const OrtCustomOp* op, const void* /*api*/, const OrtKernelInfo* node, void** made) {
    const auto& owner = *static_cast<const FusedOperator*>(op);
    const Runtime& runtime = owner.runtime_;
    return status_of(runtime, [&] {
      const auto get = runtime.api().KernelInfoGetAttribute_string;
      auto length = runtime.get<size_t>(get, node, kFusedAttribute, nullptr);  // with a closing zero
      std::string bytes(length, '\0');
      runtime.check(get(node, kFusedAttribute, bytes.data(), &length));
      bytes.pop_back();
      FusedLayer layer;
      if (!layer.ParseFromString(bytes)) fail(Code::kInternal, "a fused layer is damaged");
      *made = new Kernel{owner, std::move(layer)};
    });
  }

  static Status compute(void* kernel, OrtKernelContext* context) {
    const FusedOperator& owner = static_cast<const Kernel*>(kernel)->owner;
    const FusedLayer& layer = static_cast<const Kernel*>(kernel)->layer;
    return status_of(owner.runtime_, [&] {
      const LayerRun run(owner.runtime_, context, layer);
      if (layer.has_linear()) return owner.kernels_->launch(run.linear(), owner.stream_);
      if (layer.has_attention()) return owner.kernels_->launch(run.attention(), owner.stream_);
      const FusedConvolution arguments = run.convolution();
      if (arguments.images != 0 && arguments.height != 0 && arguments.width != 0) {
        owner.kernels_->launch(arguments, owner.stream_);
      }
    });
  }

  const FusedOperator& owner;
  const FusedLayer layer;
};

FusedOperator::FusedOperator(const Runtime& runtime, const LayerKernels* kernels, void* stream)
    : OrtCustomOp{},
      runtime_(runtime),
      kernels_(kernels),
      stream_(stream),
      domain_(runtime.make(runtime.api().ReleaseCustomOpDomain, runtime.api().CreateCustomOpDomain, kFusedDomain)) {
  version = kApiVersion;
  get_name = [](Self) { return kFusedOperator; };
  get_provider = [](Self) -> Text { return "CPUExecutionProvider"; };
  if (runtime.gpu()) get_provider = [](Self) -> Text { return "CUDAExecutionProvider"; };
  get_input_type = get_output_type = [](Self, size_t) -> int { return kFloatElement; };
  get_input_count = get_output_count = [](Self) -> size_t { return 1; };
  get_input_characteristic = [](Self, size_t) { return kVariadic; };
  get_output_characteristic = [](Self, size_t) { return kRequired; };
  get_input_memory_type = [](Self, size_t) { return kDefaultMemory; };
  get_least_inputs = get_least_outputs = get_inputs_are_alike = get_outputs_are_alike = [](Self) { return 1; };
  create_kernel = Kernel::create;
  compute = Kernel::compute;
  destroy_kernel = [](void* kernel) { delete static_cast<Kernel*>(kernel); };
  runtime.check(runtime.api().CustomOpDomain_Add(domain_.get(), this));
}

void FusedOperator::add_to(Options* options) const {
  runtime_.check(runtime_.api().AddCustomOpDomain(options, domain_.get()));
}

}  // namespace gp::onnx
