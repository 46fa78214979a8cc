#include "daemon/onnx/session.hpp"

#include <algorithm>

#include "daemon/onnx/element_types.hpp"
#include "proto/control/model_files.hpp"

namespace gp::onnx {
namespace {

int64_t number_in(const pb::Setting& option) {
  const std::string& text = option.value();
  const std::optional<uint64_t> number = whole_number(text);
  if (!number || *number > INT32_MAX) {
    fail_as_runtime(kInvalidArgument, cat("the option ", printable(option.name()), " must be a whole number, not '",
                                          printable(text), "'"));
  }
  return static_cast<int64_t>(*number);
}

void apply(const Runtime& runtime, const pb::Setting& option, Options* options) {
  const Api& api = runtime.api();
  const char* name = option.name().c_str();
  const char* dimension = name + (option.name().find('.') + 1);
  switch (kind_of_option(name)) {
    case ModelOption::kOptimisationLevel:
      return runtime.check(api.SetSessionGraphOptimizationLevel(options, static_cast<int>(number_in(option))));
    case ModelOption::kDeterministic:
      return runtime.check(api.SetDeterministicCompute(options, number_in(option) != 0));
    case ModelOption::kDimensionByName:
      return runtime.check(api.AddFreeDimensionOverrideByName(options, dimension, number_in(option)));
    case ModelOption::kDimensionByDenotation:
      return runtime.check(api.AddFreeDimensionOverride(options, dimension, number_in(option)));
    case ModelOption::kSessionEntry:
      return runtime.check(api.AddSessionConfigEntry(options, name, option.value().c_str()));
    case ModelOption::kCudaProvider: number_in(option); return;  // see add_cuda_provider()
    case ModelOption::kUnknown: break;
  }
  fail(Code::kInvalidValue, "a model has no option '", printable(option.name()), "'");
}

void add_cuda_provider(const Runtime& runtime, unsigned gpu, const pb::ModelImage& image, void* stream,
                       Options* options) {
  const Api& api = runtime.api();
  const std::string device = cat(gpu);
  std::vector<Text> names{"device_id"};
  std::vector<Text> values{device.c_str()};
  for (const pb::Setting& option : image.options()) {
    if (kind_of_option(option.name()) != ModelOption::kCudaProvider) continue;
    names.push_back(option.name().c_str());
    values.push_back(option.value().c_str());
  }
  if (wants_channels_last(runtime, image)) {
    names.insert(names.end(), {"prefer_nhwc", "fuse_conv_bias"});
    values.insert(values.end(), {"1", "1"});
  }
  try {
    const auto cuda = runtime.make(api.ReleaseCUDAProviderOptions, api.CreateCUDAProviderOptions);
    runtime.check(api.UpdateCUDAProviderOptions(cuda.get(), names.data(), values.data(), names.size()));
    runtime.check(api.UpdateCUDAProviderOptionsWithValue(cuda.get(), "user_compute_stream", stream));
    runtime.check(api.SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda.get()));
  } catch (const Error& error) {
    fail(Code::kUnsupported, "ONNX Runtime ", runtime.version(), " cannot start its CUDA provider (", error.what(),
         "); pip install 'onnxruntime-gpu[cuda,cudnn]' in a version that suits the driver's CUDA, and run `gpupool "
         "stop`");
  }
}

Owned<OrtSession> create(const Runtime& runtime, const pb::ModelImage& image, const std::byte* bytes, void* stream,
                         const FusedOperator* fused_operator) {
  const Api& api = runtime.api();
  const auto owned = runtime.make(api.ReleaseSessionOptions, api.CreateSessionOptions);
  Options* options = owned.get();
  runtime.check(api.DisablePerSessionThreads(options));
  // Each tensor then comes from the allocator that the worker has registered, and no session keeps an arena.
  runtime.check(api.AddSessionConfigEntry(options, "session.use_env_allocators", "1"));
  runtime.check(api.DisableMemPattern(options));
  runtime.check(api.DisableCpuMemArena(options));
  for (const pb::Setting& option : image.options()) apply(runtime, option, options);
  if (fused_operator != nullptr) fused_operator->add_to(options);
  if (const auto gpu = runtime.gpu()) add_cuda_provider(runtime, *gpu, image, stream, options);
  if (const size_t length = image.external_bytes(); length != 0) {
    const std::filesystem::path name = kWeightsFile;
    const PathText name_text = name.c_str();
    char* data = reinterpret_cast<char*>(const_cast<std::byte*>(bytes));
    runtime.check(api.AddExternalInitializersFromFilesInMemory(options, &name_text, &data, &length, 1));
  }
  return runtime.make(api.ReleaseSession, api.CreateSessionFromArray, runtime.environment(),
                      bytes + image.external_bytes() + image.shared_bytes(), image.graph_bytes(), options);
}

Owned<OrtTypeInfo> contained_in(const Runtime& runtime, const OrtTypeInfo* optional) {
  const Api& api = runtime.api();
  return runtime.make(api.ReleaseTypeInfo, api.GetOptionalContainedTypeInfo,
                      runtime.get<const OrtOptionalTypeInfo*>(api.CastTypeInfoToOptionalTypeInfo, optional));
}

// Writes the type as the runtime's Python package does.
std::string name_of(const Runtime& runtime, const OrtTypeInfo* type) {
  const Api& api = runtime.api();
  const int kind = runtime.get<int>(api.GetOnnxTypeFromTypeInfo, type);
  if (kind == kTensorKind || kind == kSparseKind) {
    const auto* tensor = runtime.get<const ShapeInfo*>(api.CastTypeInfoToTensorInfo, type);
    return cat(kind == kSparseKind ? "sparse_tensor(" : "tensor(",
               element_type(runtime.get<int>(api.GetTensorElementType, tensor)).name, ")");
  }
  if (kind == kSequenceKind) {
    const auto* sequence = runtime.get<const OrtSequenceTypeInfo*>(api.CastTypeInfoToSequenceTypeInfo, type);
    const auto element = runtime.make(api.ReleaseTypeInfo, api.GetSequenceElementType, sequence);
    return cat("seq(", name_of(runtime, element.get()), ")");
  }
  if (kind == kMapKind) {
    const auto* map = runtime.get<const OrtMapTypeInfo*>(api.CastTypeInfoToMapTypeInfo, type);
    const auto value = runtime.make(api.ReleaseTypeInfo, api.GetMapValueType, map);
    return cat("map(", element_type(runtime.get<int>(api.GetMapKeyType, map)).name, ",", name_of(runtime, value.get()),
               ")");
  }
  if (kind != kOptionalKind) fail(Code::kUnsupported, "gpupool cannot pass a model's values of an opaque type");
  return cat("optional(", name_of(runtime, contained_in(runtime, type).get()), ")");
}

void describe_axes(const Runtime& runtime, const OrtTypeInfo* type, pb::ModelInfo::Port& port) {
  const Api& api = runtime.api();
  const int kind = runtime.get<int>(api.GetOnnxTypeFromTypeInfo, type);
  if (kind == kOptionalKind) return describe_axes(runtime, contained_in(runtime, type).get(), port);
  if (kind != kTensorKind) return;
  const auto* tensor = runtime.get<const ShapeInfo*>(api.CastTypeInfoToTensorInfo, type);
  const auto rank = runtime.get<size_t>(api.GetDimensionsCount, tensor);
  std::vector<int64_t> lengths(rank);
  std::vector<Text> symbols(rank);
  runtime.check(api.GetDimensions(tensor, lengths.data(), rank));
  runtime.check(api.GetSymbolicDimensions(tensor, symbols.data(), rank));
  for (size_t axis = 0; axis < rank; ++axis) {
    pb::ModelInfo::Axis& added = *port.add_axes();
    added.set_length(lengths[axis]);
    added.set_symbol(symbols[axis]);
  }
}

void describe_port(const Runtime& runtime, const OrtTypeInfo* type, pb::ModelInfo::Port& port) {
  const Api& api = runtime.api();
  port.set_type(name_of(runtime, type));
  describe_axes(runtime, type, port);
  if (runtime.get<int>(api.GetOnnxTypeFromTypeInfo, type) != kTensorKind) return;
  const auto* tensor = runtime.get<const ShapeInfo*>(api.CastTypeInfoToTensorInfo, type);
  if (const auto dtype = element_type(runtime.get<int>(api.GetTensorElementType, tensor)).dtype) {
    port.set_dtype(static_cast<uint32_t>(*dtype));
  }
}

void describe_metadata(const Runtime& runtime, const Metadata* metadata, pb::ModelInfo& info) {
  const Api& api = runtime.api();
  const auto set = [](pb::Setting* setting, const std::string& name, const std::string& value) {
    setting->set_name(name);
    setting->set_value(value);
  };
  for (const auto& [name, function] : {std::pair{"producer_name", api.ModelMetadataGetProducerName},
                                       {"graph_name", api.ModelMetadataGetGraphName},
                                       {"graph_description", api.ModelMetadataGetGraphDescription},
                                       {"domain", api.ModelMetadataGetDomain},
                                       {"description", api.ModelMetadataGetDescription}}) {
    set(info.add_metadata(), name, runtime.get_text(function, metadata));
  }
  set(info.add_metadata(), "version", cat(runtime.get<int64_t>(api.ModelMetadataGetVersion, metadata)));

  char** keys = nullptr;
  int64_t count = 0;
  runtime.check(api.ModelMetadataGetCustomMetadataMapKeys(metadata, runtime.host_allocator(), &keys, &count));
  for (char* each : std::span(keys, count)) {
    const std::string key = runtime.take_text(each);
    set(info.add_custom_metadata(), key,
        runtime.take_text(runtime.get<char*>(api.ModelMetadataLookupCustomMetadataMap, metadata,
                                             runtime.host_allocator(), key.c_str())));
  }
  if (keys != nullptr) runtime.free(static_cast<void*>(keys));
}

}  // namespace

bool allows_tf32(const pb::ModelImage& image) {
  return std::ranges::none_of(
      image.options(), [](const pb::Setting& option) { return option.name() == "use_tf32" && number_in(option) == 0; });
}

// Without tensor cores, channels last is the slower layout.
bool wants_channels_last(const Runtime& runtime, const pb::ModelImage& image) {
  constexpr unsigned kFirstMinorVersion = 20;  // that has both options
  const auto is_deterministic = [](const pb::Setting& option) {
    return option.name() == "use_deterministic_compute" && number_in(option) != 0;
  };
  return image.suits_channels_last() && runtime.is_at_least(kFirstMinorVersion) && allows_tf32(image) &&
         std::ranges::none_of(image.options(), is_deterministic);
}

Session::Session(const Runtime& runtime, const pb::ModelImage& image, const std::byte* bytes, void* stream,
                 const LayerKernels* layer_kernels)
    : runtime_(runtime),
      fused_operator_(image.fused_layers() != 0 ? std::make_unique<FusedOperator>(runtime, layer_kernels, stream)
                                                : nullptr),
      session_(create(runtime, image, bytes, stream, fused_operator_.get())) {}

Session Session::on_host(const Runtime& runtime, std::string_view graph) {
  const Api& api = runtime.api();
  const auto options = runtime.make(api.ReleaseSessionOptions, api.CreateSessionOptions);
  runtime.check(api.DisablePerSessionThreads(options.get()));
  return {runtime, runtime.make(api.ReleaseSession, api.CreateSessionFromArray, runtime.environment(), graph.data(),
                                graph.size(), options.get())};
}

pb::ModelInfo Session::describe() const {
  const Api& api = runtime_.api();
  pb::ModelInfo info;
  const auto add = [&](auto& ports, auto get_count, auto get_name, auto get_type, bool has_default) {
    const auto count = runtime_.get<size_t>(get_count, session_.get());
    for (size_t index = 0; index < count; ++index) {
      pb::ModelInfo::Port& port = *ports.Add();
      port.set_name(runtime_.get_text(get_name, session_.get(), index));
      port.set_has_default(has_default);
      describe_port(runtime_, runtime_.make(api.ReleaseTypeInfo, get_type, session_.get(), index).get(), port);
    }
  };
  add(*info.mutable_inputs(), api.SessionGetInputCount, api.SessionGetInputName, api.SessionGetInputTypeInfo, false);
  add(*info.mutable_inputs(), api.SessionGetOverridableInitializerCount, api.SessionGetOverridableInitializerName,
      api.SessionGetOverridableInitializerTypeInfo, true);
  add(*info.mutable_outputs(), api.SessionGetOutputCount, api.SessionGetOutputName, api.SessionGetOutputTypeInfo,
      false);
  describe_metadata(runtime_,
                    runtime_.make(api.ReleaseModelMetadata, api.SessionGetModelMetadata, session_.get()).get(), info);
  return info;
}

std::vector<Value> Session::run(std::span<const Input> inputs, std::span<const Output> outputs,
                                const OrtRunOptions* options) const {
  const Api& api = runtime_.api();
  const auto binding = runtime_.make(api.ReleaseIoBinding, api.CreateIoBinding, session_.get());
  for (const Input& input : inputs) runtime_.check(api.BindInput(binding.get(), input.name, input.value));
  for (const Output& output : outputs) {
    runtime_.check(output.value != nullptr ? api.BindOutput(binding.get(), output.name, output.value)
                                           : api.BindOutputToDevice(binding.get(), output.name, output.where));
  }
  runtime_.check(api.RunWithBinding(session_.get(), options, binding.get()));

  std::vector<Value> results;
  results.reserve(outputs.size());
  OrtValue** values = nullptr;
  size_t count = 0;
  runtime_.check(api.GetBoundOutputValues(binding.get(), runtime_.host_allocator(), &values, &count));
  for (OrtValue* value : std::span(values, count)) results.emplace_back(value, api.ReleaseValue);
  if (values != nullptr) runtime_.free(static_cast<void*>(values));
  if (count != outputs.size()) fail(Code::kInvalidValue, "a run names an output twice");
  return results;
}

}  // namespace gp::onnx
