// The part of ONNX Runtime's C API that gpupool calls. Its packages have the library but no header. The API is a table
// of functions that only ever grows, so each row below gives a function's position in that table.
// tests/packages/test_onnx_api.py checks the rows against the real header.
#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>

namespace gp::onnx {

inline constexpr uint32_t kApiVersion = 18;  // that of ONNX Runtime 1.18

struct OrtCUDAProviderOptionsV2;
struct OrtCustomOpDomain;
struct OrtEnv;
struct OrtIoBinding;
struct OrtKernelContext;
struct OrtKernelInfo;
struct OrtMapTypeInfo;
struct OrtMemoryInfo;
struct OrtModelMetadata;
struct OrtOptionalTypeInfo;
struct OrtRunOptions;
struct OrtSequenceTypeInfo;
struct OrtSession;
struct OrtSessionOptions;
struct OrtStatus;
struct OrtTensorTypeAndShapeInfo;
struct OrtThreadingOptions;
struct OrtTypeInfo;
struct OrtValue;

struct OrtAllocator {
  uint32_t version;
  void* (*allocate)(OrtAllocator*, size_t);
  void (*free)(OrtAllocator*, void*);
  const OrtMemoryInfo* (*info)(const OrtAllocator*);
  void* (*reserve)(OrtAllocator*, size_t);
};

// The runtime does without each function that is only a `const void*` here.
struct OrtCustomOp {
  using Self = const OrtCustomOp*;

  uint32_t version;
  const void* create_kernel_without_status;
  const char* (*get_name)(Self);
  const char* (*get_provider)(Self);
  int (*get_input_type)(Self, size_t);
  size_t (*get_input_count)(Self);
  int (*get_output_type)(Self, size_t);
  size_t (*get_output_count)(Self);
  const void* compute_without_status;
  void (*destroy_kernel)(void*);
  int (*get_input_characteristic)(Self, size_t);
  int (*get_output_characteristic)(Self, size_t);
  int (*get_input_memory_type)(Self, size_t);
  int (*get_least_inputs)(Self);
  int (*get_inputs_are_alike)(Self);
  int (*get_least_outputs)(Self);
  int (*get_outputs_are_alike)(Self);
  OrtStatus* (*create_kernel)(Self, const void* api, const OrtKernelInfo*, void**);
  OrtStatus* (*compute)(void*, OrtKernelContext*);
  const void* infer_output_shape;
  const void* get_start_version;
  const void* get_end_version;
  const void* get_may_be_in_place;
  const void* release_may_be_in_place;
  const void* get_aliases;
  const void* release_aliases;
};

// Values of OrtCustomOpInputOutputCharacteristic and of OrtMemType.
inline constexpr int kRequired = 0, kVariadic = 2, kDefaultMemory = 0;

struct OrtApiBase {
  const void* const* (*get_api)(uint32_t version);
  const char* (*get_version)();
};

// Values of ONNXType.
inline constexpr int kTensorKind = 1, kSequenceKind = 2, kMapKind = 3, kSparseKind = 5, kOptionalKind = 6;

using Status = OrtStatus*;
using Text = const char*;
using PathText = const std::filesystem::path::value_type*;
using ShapeInfo = OrtTensorTypeAndShapeInfo;
using Options = OrtSessionOptions;
using CudaOptions = OrtCUDAProviderOptionsV2;
using Metadata = OrtModelMetadata;
using StartThread = const void* (*)(void* options, void (*work)(void*), void* argument);
using JoinThread = void (*)(const void*);

// Each row: the position, the result, the name, the parameters. Every enumeration is an int.
// clang-format off
#define GP_ORT_CALLS(ROW) \
  ROW(0, Status, CreateStatus, int, Text) \
  ROW(1, int, GetErrorCode, const OrtStatus*) \
  ROW(2, Text, GetErrorMessage, const OrtStatus*) \
  ROW(6, Status, DisableTelemetryEvents, const OrtEnv*) \
  ROW(8, Status, CreateSessionFromArray, const OrtEnv*, const void*, size_t, const Options*, OrtSession**) \
  ROW(10, Status, CreateSessionOptions, Options**) \
  ROW(17, Status, DisableMemPattern, Options*) \
  ROW(19, Status, DisableCpuMemArena, Options*) \
  ROW(23, Status, SetSessionGraphOptimizationLevel, Options*, int) \
  ROW(26, Status, CreateCustomOpDomain, Text, OrtCustomOpDomain**) \
  ROW(27, Status, CustomOpDomain_Add, OrtCustomOpDomain*, const OrtCustomOp*) \
  ROW(28, Status, AddCustomOpDomain, Options*, OrtCustomOpDomain*) \
  ROW(30, Status, SessionGetInputCount, const OrtSession*, size_t*) \
  ROW(31, Status, SessionGetOutputCount, const OrtSession*, size_t*) \
  ROW(32, Status, SessionGetOverridableInitializerCount, const OrtSession*, size_t*) \
  ROW(33, Status, SessionGetInputTypeInfo, const OrtSession*, size_t, OrtTypeInfo**) \
  ROW(34, Status, SessionGetOutputTypeInfo, const OrtSession*, size_t, OrtTypeInfo**) \
  ROW(35, Status, SessionGetOverridableInitializerTypeInfo, const OrtSession*, size_t, OrtTypeInfo**) \
  ROW(36, Status, SessionGetInputName, const OrtSession*, size_t, OrtAllocator*, char**) \
  ROW(37, Status, SessionGetOutputName, const OrtSession*, size_t, OrtAllocator*, char**) \
  ROW(38, Status, SessionGetOverridableInitializerName, const OrtSession*, size_t, OrtAllocator*, char**) \
  ROW(39, Status, CreateRunOptions, OrtRunOptions**) \
  ROW(46, Status, RunOptionsSetTerminate, OrtRunOptions*) \
  ROW(48, Status, CreateTensorAsOrtValue, OrtAllocator*, const int64_t*, size_t, int, OrtValue**) \
  ROW(49, Status, CreateTensorWithDataAsOrtValue, const OrtMemoryInfo*, void*, size_t, const int64_t*, size_t, int, OrtValue**) \
  ROW(51, Status, GetTensorMutableData, OrtValue*, void**) \
  ROW(55, Status, CastTypeInfoToTensorInfo, const OrtTypeInfo*, const ShapeInfo**) \
  ROW(56, Status, GetOnnxTypeFromTypeInfo, const OrtTypeInfo*, int*) \
  ROW(60, Status, GetTensorElementType, const ShapeInfo*, int*) \
  ROW(61, Status, GetDimensionsCount, const ShapeInfo*, size_t*) \
  ROW(62, Status, GetDimensions, const ShapeInfo*, int64_t*, size_t) \
  ROW(63, Status, GetSymbolicDimensions, const ShapeInfo*, Text*, size_t) \
  ROW(65, Status, GetTensorTypeAndShape, const OrtValue*, ShapeInfo**) \
  ROW(67, Status, GetValueType, const OrtValue*, int*) \
  ROW(68, Status, CreateMemoryInfo, Text, int, int, int, OrtMemoryInfo**) \
  ROW(78, Status, GetAllocatorWithDefaultOptions, OrtAllocator**) \
  ROW(79, Status, AddFreeDimensionOverride, Options*, Text, int64_t) \
  ROW(80, Status, GetValue, const OrtValue*, int, OrtAllocator*, OrtValue**) \
  ROW(81, Status, GetValueCount, const OrtValue*, size_t*) \
  ROW(82, Status, CreateValue, const OrtValue* const*, size_t, int, OrtValue**) \
  ROW(87, Status, KernelInfoGetAttribute_string, const OrtKernelInfo*, Text, char*, size_t*) \
  ROW(90, Status, KernelContext_GetInput, const OrtKernelContext*, size_t, const OrtValue**) \
  ROW(91, Status, KernelContext_GetOutput, OrtKernelContext*, size_t, const int64_t*, size_t, OrtValue**) \
  ROW(93, void, ReleaseStatus, OrtStatus*) \
  ROW(95, void, ReleaseSession, OrtSession*) \
  ROW(96, void, ReleaseValue, OrtValue*) \
  ROW(97, void, ReleaseRunOptions, OrtRunOptions*) \
  ROW(98, void, ReleaseTypeInfo, OrtTypeInfo*) \
  ROW(99, void, ReleaseTensorTypeAndShapeInfo, ShapeInfo*) \
  ROW(100, void, ReleaseSessionOptions, Options*) \
  ROW(101, void, ReleaseCustomOpDomain, OrtCustomOpDomain*) \
  ROW(103, Status, CastTypeInfoToMapTypeInfo, const OrtTypeInfo*, const OrtMapTypeInfo**) \
  ROW(104, Status, CastTypeInfoToSequenceTypeInfo, const OrtTypeInfo*, const OrtSequenceTypeInfo**) \
  ROW(105, Status, GetMapKeyType, const OrtMapTypeInfo*, int*) \
  ROW(106, Status, GetMapValueType, const OrtMapTypeInfo*, OrtTypeInfo**) \
  ROW(107, Status, GetSequenceElementType, const OrtSequenceTypeInfo*, OrtTypeInfo**) \
  ROW(111, Status, SessionGetModelMetadata, const OrtSession*, Metadata**) \
  ROW(112, Status, ModelMetadataGetProducerName, const Metadata*, OrtAllocator*, char**) \
  ROW(113, Status, ModelMetadataGetGraphName, const Metadata*, OrtAllocator*, char**) \
  ROW(114, Status, ModelMetadataGetDomain, const Metadata*, OrtAllocator*, char**) \
  ROW(115, Status, ModelMetadataGetDescription, const Metadata*, OrtAllocator*, char**) \
  ROW(116, Status, ModelMetadataLookupCustomMetadataMap, const Metadata*, OrtAllocator*, Text, char**) \
  ROW(117, Status, ModelMetadataGetVersion, const Metadata*, int64_t*) \
  ROW(118, void, ReleaseModelMetadata, Metadata*) \
  ROW(119, Status, CreateEnvWithGlobalThreadPools, int, Text, const OrtThreadingOptions*, OrtEnv**) \
  ROW(120, Status, DisablePerSessionThreads, Options*) \
  ROW(121, Status, CreateThreadingOptions, OrtThreadingOptions**) \
  ROW(122, void, ReleaseThreadingOptions, OrtThreadingOptions*) \
  ROW(123, Status, ModelMetadataGetCustomMetadataMapKeys, const Metadata*, OrtAllocator*, char***, int64_t*) \
  ROW(124, Status, AddFreeDimensionOverrideByName, Options*, Text, int64_t) \
  ROW(125, Status, GetAvailableProviders, char***, int*) \
  ROW(126, Status, ReleaseAvailableProviders, char**, int) \
  ROW(127, Status, GetStringTensorElementLength, const OrtValue*, size_t, size_t*) \
  ROW(128, Status, GetStringTensorElement, const OrtValue*, size_t, size_t, void*) \
  ROW(130, Status, AddSessionConfigEntry, Options*, Text, Text) \
  ROW(133, Status, RunWithBinding, OrtSession*, const OrtRunOptions*, const OrtIoBinding*) \
  ROW(134, Status, CreateIoBinding, OrtSession*, OrtIoBinding**) \
  ROW(135, void, ReleaseIoBinding, OrtIoBinding*) \
  ROW(136, Status, BindInput, OrtIoBinding*, Text, const OrtValue*) \
  ROW(137, Status, BindOutput, OrtIoBinding*, Text, const OrtValue*) \
  ROW(138, Status, BindOutputToDevice, OrtIoBinding*, Text, const OrtMemoryInfo*) \
  ROW(140, Status, GetBoundOutputValues, const OrtIoBinding*, OrtAllocator*, OrtValue***, size_t*) \
  ROW(147, Status, SetGlobalIntraOpNumThreads, OrtThreadingOptions*, int) \
  ROW(148, Status, SetGlobalInterOpNumThreads, OrtThreadingOptions*, int) \
  ROW(149, Status, SetGlobalSpinControl, OrtThreadingOptions*, int) \
  ROW(158, Status, ModelMetadataGetGraphDescription, const Metadata*, OrtAllocator*, char**) \
  ROW(165, Status, AddRunConfigEntry, OrtRunOptions*, Text, Text) \
  ROW(176, Status, RegisterAllocator, OrtEnv*, OrtAllocator*) \
  ROW(192, Status, HasValue, const OrtValue*, int*) \
  ROW(199, Status, SetGlobalCustomCreateThreadFn, OrtThreadingOptions*, StartThread) \
  ROW(201, Status, SetGlobalCustomJoinThreadFn, OrtThreadingOptions*, JoinThread) \
  ROW(204, Status, SessionOptionsAppendExecutionProvider_CUDA_V2, Options*, const CudaOptions*) \
  ROW(205, Status, CreateCUDAProviderOptions, CudaOptions**) \
  ROW(206, Status, UpdateCUDAProviderOptions, CudaOptions*, const Text*, const Text*, size_t) \
  ROW(208, void, ReleaseCUDAProviderOptions, CudaOptions*) \
  ROW(250, Status, CastTypeInfoToOptionalTypeInfo, const OrtTypeInfo*, const OrtOptionalTypeInfo**) \
  ROW(251, Status, GetOptionalContainedTypeInfo, const OrtOptionalTypeInfo*, OrtTypeInfo**) \
  ROW(252, Status, GetResizedStringTensorElementBuffer, OrtValue*, size_t, size_t, char**) \
  ROW(263, Status, UpdateCUDAProviderOptionsWithValue, CudaOptions*, Text, void*) \
  ROW(273, Status, SetDeterministicCompute, Options*, bool) \
  ROW(279, Status, AddExternalInitializersFromFilesInMemory, Options*, const PathText*, char* const*, const size_t*, size_t)
// clang-format on

struct Api {
  explicit Api(const void* const* functions) : table(functions) {}

  const void* const* table;
  // NOLINTBEGIN(bugprone-macro-parentheses)
#define GP_ROW(position, Result, name, ...) \
  Result (*const name)(__VA_ARGS__) = reinterpret_cast<Result (*)(__VA_ARGS__)>(const_cast<void*>(table[position]));
  // NOLINTEND(bugprone-macro-parentheses)
  GP_ORT_CALLS(GP_ROW)
#undef GP_ROW
};

}  // namespace gp::onnx
