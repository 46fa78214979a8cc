// A plan is built in two steps. Loading cuDNN and asking its heuristics take long but leave the device alone, so they
// have a thread of their own. Finalising the plan loads kernels, so that is done on the loader thread.

#include "daemon/backend/cuda/dnn.hpp"

#include <algorithm>
#include <mutex>

#include "daemon/backend/cuda/dnn_attention.hpp"
#include "daemon/backend/cuda/dnn_descriptor.hpp"

namespace gp::cuda {
namespace {

constexpr ResourceCache::Limits kDnnPlanLimits{1024, 256 * kMiB};
constexpr uint64_t kDnnPlanBytes = 128 * kKiB;  // a guess, since cuDNN does not tell
// A faster engine is not worth a larger workspace than this, plus twice the size of the job's arrays.
constexpr uint64_t kAlwaysAffordableBytes = 64 * kMiB;

// What cuDNN calls the parts of one pass.
struct PassNames {
  cudnnBackendDescriptorType_t operation;
  DnnDescriptor::Attribute input, weights, output, settings, alpha, beta;
};

constexpr std::array kPassNames{
    PassNames{CUDNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC, CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
              CUDNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA},
    PassNames{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA},
    PassNames{CUDNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
              CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA, CUDNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA}};

// A tensor's id is its position among the job's operands, plus one. The ids of a graph's scalars follow.
constexpr std::array<int64_t, 6> kTensorIds{1, 2, 3, 4, 5, 6};

cudnnDataType_t dnn_type_of(DType dtype) {
  if (is_half(dtype)) return dtype == DType::kFloat16 ? CUDNN_DATA_HALF : CUDNN_DATA_BFLOAT16;
  return dtype == DType::kFloat64 ? CUDNN_DATA_DOUBLE : CUDNN_DATA_FLOAT;
}

// cuDNN has no convolution in one dimension. So such a job gets a height of 1, here and in describe_settings().
DnnDescriptor describe_tensor(const Operand& operand, int64_t id) {
  const Dims& given = operand.shape;
  const Dims shape = given.size() == 3 ? Dims{given[0], given[1], 1, given[2]} : given;
  Dims strides(shape.size(), 1);
  for (size_t axis = shape.size() - 1; axis > 0; --axis) strides[axis - 1] = strides[axis] * shape[axis];
  return DnnDescriptor(CUDNN_BACKEND_TENSOR_DESCRIPTOR)
      .set(CUDNN_ATTR_TENSOR_DATA_TYPE, dnn_type_of(operand.dtype))
      .set_all(CUDNN_ATTR_TENSOR_DIMENSIONS, shape)
      .set_all(CUDNN_ATTR_TENSOR_STRIDES, strides)
      .set(CUDNN_ATTR_TENSOR_UNIQUE_ID, id)
      .set(CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT, ops::Convolution::kAlignmentBytes)
      .finalise();
}

// cuDNN works out the groups from the tensors' shapes.
DnnDescriptor describe_settings(const Checked<ops::Convolution>& job) {
  const size_t axes = job.operands[0].rank() - 2;
  const auto values = [&](const ops::PerAxis& given, int64_t for_height) {
    return axes == 1 ? Dims{for_height, given[0]} : Dims(std::span(given).first(axes));
  };
  return DnnDescriptor(CUDNN_BACKEND_CONVOLUTION_DESCRIPTOR)
      .set(CUDNN_ATTR_CONVOLUTION_COMP_TYPE, dnn_type_of(promote(job.operands[0].dtype, DType::kFloat32)))
      .set(CUDNN_ATTR_CONVOLUTION_CONV_MODE, CUDNN_CROSS_CORRELATION)
      .set(CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS, std::max<int64_t>(static_cast<int64_t>(axes), 2))
      .set_all(CUDNN_ATTR_CONVOLUTION_PRE_PADDINGS, values(job.op.padding, 0))
      .set_all(CUDNN_ATTR_CONVOLUTION_POST_PADDINGS, values(job.op.padding, 0))
      .set_all(CUDNN_ATTR_CONVOLUTION_DILATIONS, values(job.op.dilation, 1))
      .set_all(CUDNN_ATTR_CONVOLUTION_FILTER_STRIDES, values(job.op.stride, 1))
      .finalise();
}

DnnDescriptor describe_graph(const Checked<ops::Convolution>& job, cudnnHandle_t handle) {
  const PassNames& names = kPassNames[static_cast<size_t>(job.op.pass)];
  const ops::Convolution::Arrays arrays = job.op.arrays_in(job.operands);
  const auto tensor = [&](const Operand& operand) {
    return describe_tensor(operand, kTensorIds[&operand - job.operands.data()]);
  };
  DnnDescriptor operation(names.operation);
  operation.set(names.input, tensor(arrays.input))
      .set(names.weights, tensor(arrays.weights))
      .set(names.output, tensor(arrays.output))
      .set(names.settings, describe_settings(job));
  if (arrays.input.dtype == DType::kFloat64) {
    operation.set(names.alpha, 1.0).set(names.beta, 0.0);
  } else {
    operation.set(names.alpha, 1.0F).set(names.beta, 0.0F);
  }
  return DnnDescriptor(CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR)
      .set(CUDNN_ATTR_OPERATIONGRAPH_OPS, operation.finalise())
      .set(CUDNN_ATTR_OPERATIONGRAPH_HANDLE, handle)
      .finalise();
}

DnnDescriptor describe_graph(const Checked<ops::Attention>& job, cudnnHandle_t handle) {
  return AttentionGraph(job, dnn_type_of(job.operands[0].dtype)).describe(handle);
}

std::vector<float> scalars_of(const ops::Convolution& /*op*/) { return {}; }
std::vector<float> scalars_of(const ops::Attention& op) { return AttentionGraph::scalars_of(op); }

// Attention's fused engines all round the weights to half precision, as the composed form does.
bool is_exact_enough(const DnnDescriptor& /*configuration*/, const Checked<ops::Attention>& /*job*/) { return true; }

// Whether the engine computes what the job asks for. Engines that work by a transform (FFT or Winograd) lose digits,
// and spread a NaN to outputs that do not depend on it.
bool is_exact_enough(const DnnDescriptor& configuration, const Checked<ops::Convolution>& job) {
  const auto engines = configuration.get_descriptors(CUDNN_ATTR_ENGINECFG_ENGINE, CUDNN_BACKEND_ENGINE_DESCRIPTOR, 1);
  const auto notes =
      engines.at(0).get<cudnnBackendNumericalNote_t>(CUDNN_ATTR_ENGINE_NUMERICAL_NOTE, CUDNN_NUMERICAL_NOTE_TYPE_COUNT);
  const auto has = [&](cudnnBackendNumericalNote_t note) { return std::ranges::count(notes, note) != 0; };
  const bool uses_tf32 = job.operands[0].dtype == DType::kFloat32 && has(CUDNN_NUMERICAL_NOTE_TENSOR_CORE);
  if (uses_tf32 && job.op.allows_tf32 == 0) return false;
  if (job->deterministic && has(CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC)) return false;
  return !has(CUDNN_NUMERICAL_NOTE_FFT) && !has(CUDNN_NUMERICAL_NOTE_WINOGRAD) &&
         !has(CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS) && !has(CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION);
}

// The configurations of engines that may do the job, those expected to be fastest first.
template <class Op>
std::vector<DnnDescriptor> find_candidates(const Checked<Op>& job, cudnnHandle_t handle) {
  const DnnDescriptor graph = describe_graph(job, handle);
  std::vector<DnnDescriptor> candidates;
  for (const cudnnBackendHeurMode_t mode : {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK}) {
    DnnDescriptor heuristics(CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
    heuristics.set(CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, graph).set(CUDNN_ATTR_ENGINEHEUR_MODE, mode);
    try {
      const size_t count = heuristics.finalise().count_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS);
      for (const DnnDescriptor& each :
           heuristics.get_descriptors(CUDNN_ATTR_ENGINEHEUR_RESULTS, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR, count)) {
        if (is_exact_enough(each, job)) candidates.push_back(each);
      }
    } catch (const Error& error) {
      if (error.code() != Code::kUnsupported) throw;  // otherwise this mode has no engine, but the other may
    }
  }
  return candidates;
}

// cuDNN's handles, which last as long as the process. A capture takes in any streams that a handle owns, so the loader
// thread, which captures, has a handle to itself.
struct DnnHandles {
  cudnnHandle_t for_planning = nullptr;
  cudnnHandle_t for_loader = nullptr;
  cudnnHandle_t for_dispatch = nullptr;
  std::mutex dispatching;  // held from setting the stream of `for_dispatch` until the launch
};

class ExecutionPlan final : public DnnPlan {
 public:
  ExecutionPlan(const Driver& driver, DnnHandles& handles, const DnnDescriptor& configuration,
                std::vector<float> scalars)
      : driver_(driver), handles_(handles), scalars_(std::move(scalars)) {
    plan_.set(CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, configuration)
        .set(CUDNN_ATTR_EXECUTION_PLAN_HANDLE, handles.for_loader)
        .finalise();
    scratch_bytes = plan_.get<int64_t>(CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, 1).at(0);
    held_bytes = kDnnPlanBytes;
  }

  void run(const LibraryHandles& handles, Operands operands, std::byte* scratch) override {
    std::array<std::byte*, kTensorIds.size()> pointers{};
    size_t count = 0;
    for (const Operand& operand : operands) pointers.at(count++) = operand.data;
    for (float& scalar : scalars_) pointers.at(count++) = reinterpret_cast<std::byte*>(&scalar);
    DnnDescriptor addresses(CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR);
    addresses.set_all(CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, std::span(pointers).first(count))
        .set_all(CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, std::span(kTensorIds).first(count))
        .set(CUDNN_ATTR_VARIANT_PACK_WORKSPACE, scratch)
        .finalise();
    const Cudnn& cudnn = Cudnn::get();
    cudnnHandle_t handle = handles.is_loader_thread ? handles_.for_loader : handles_.for_dispatch;
    // The loader thread takes the lock too, since cuDNN does not promise that two threads may run one plan.
    const std::scoped_lock lock(handles_.dispatching);
    cudnnStatus_t status = cudnn.cudnnSetStream(handle, handles.stream);
    if (status == CUDNN_STATUS_SUCCESS) status = cudnn.cudnnBackendExecute(handle, plan_.handle(), addresses.handle());
    if (status != CUDNN_STATUS_SUCCESS) driver_.check_health(handles.stream);
    cudnn.check(status);
  }

 private:
  const Driver& driver_;
  DnnHandles& handles_;
  std::vector<float> scalars_;
  DnnDescriptor plan_{CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR};
};

class LoadedDnn final : public Dnn {
 public:
  LoadedDnn(const Driver& driver, Backend& backend, TaskThread& loader_thread)
      : driver_(driver), backend_(backend), plans_(loader_thread, kDnnPlanLimits, plan_count_) {}

  std::shared_ptr<const Resource> plan(const Checked<ops::Convolution>& job) override { return plan_for(job); }
  std::shared_ptr<const Resource> plan(const Checked<ops::Attention>& job) override { return plan_for(job); }

 private:
  template <class Op>
  std::shared_ptr<const Resource> plan_for(const Checked<Op>& job) {
    std::string key = ResourceCache::key(job.op, job.operands[0].dtype, job->deterministic);
    for (const Operand& operand : job.operands) {
      key.append(reinterpret_cast<const char*>(operand.shape.data()), operand.rank() * sizeof(int64_t));
      if constexpr (std::same_as<Op, ops::Attention>) key += cat(operand.strides);
    }
    return plans_.get(key, [&](const ResourceCache::Build& build) {
      std::call_once(started_, [this] { planning_thread_ = std::make_unique<TaskThread>("gpupool-cudnn"); });
      planning_thread_->post([this, copy = *job, build] { build(builder_for(copy.checked().template as<Op>())); });
    });
  }

  // On the planning thread.
  template <class Op>
  ResourceCache::Builder builder_for(const Checked<Op>& job) {
    try {
      backend_.enter_thread();
      for (cudnnHandle_t* handle : {&handles_.for_planning, &handles_.for_loader, &handles_.for_dispatch}) {
        cudnnHandle_t made = *handle;
        if (made != nullptr) continue;
        const cudnnStatus_t status = Cudnn::get().cudnnCreate(&made);
        // This is how cuDNN reports that it has no memory to start in.
        if (status == CUDNN_STATUS_INTERNAL_ERROR)
          fail(Code::kOutOfMemory, "cuDNN cannot start, perhaps for lack of memory");
        Cudnn::get().check(status);
        *handle = made;
      }
      uint64_t affordable_bytes = kAlwaysAffordableBytes;
      for (const Operand& operand : job.operands) affordable_bytes += 2 * operand.bytes();
      return [this, candidates = find_candidates(job, handles_.for_planning), scalars = scalars_of(job.op),
              affordable_bytes] { return first_that_builds(candidates, scalars, affordable_bytes); };
    } catch (...) {
      return [error = current_error()]() -> std::unique_ptr<Resource::Value> { throw Error(error); };
    }
  }

  // On the loader thread. If no plan's workspace is affordable, this gives the plan with the smallest.
  std::unique_ptr<Resource::Value> first_that_builds(std::span<const DnnDescriptor> candidates,
                                                     const std::vector<float>& scalars, uint64_t affordable_bytes) {
    std::unique_ptr<ExecutionPlan> smallest;
    Error refusal(Code::kUnsupported, "cuDNN has no engine for this job");
    for (const DnnDescriptor& candidate : candidates) {
      try {
        auto made = std::make_unique<ExecutionPlan>(driver_, handles_, candidate, scalars);
        if (made->scratch_bytes <= affordable_bytes) return made;
        if (!smallest || made->scratch_bytes < smallest->scratch_bytes) smallest = std::move(made);
      } catch (const Error& error) {
        driver_.check_health(nullptr);
        // Another engine would round differently, so the choice must not depend on how much memory is free.
        if (error.code() == Code::kOutOfMemory) throw;
        refusal = error;
      }
    }
    if (!smallest) throw Error(refusal);
    return smallest;
  }

  const Driver& driver_;
  Backend& backend_;
  std::atomic<uint64_t> plan_count_;
  ResourceCache plans_;
  DnnHandles handles_;
  std::once_flag started_;
  std::unique_ptr<TaskThread> planning_thread_;
};

}  // namespace

std::unique_ptr<Dnn> create_dnn(const Driver& driver, Backend& backend, TaskThread& loader_thread) {
  return std::make_unique<LoadedDnn>(driver, backend, loader_thread);
}

}  // namespace gp::cuda
