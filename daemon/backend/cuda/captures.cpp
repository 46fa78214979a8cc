#include "daemon/backend/cuda/captures.hpp"

#include <algorithm>
#include <bit>

namespace gp::cuda {
namespace {

constexpr ResourceCache::Limits kCaptureLimits{2048, UINT64_MAX};
constexpr size_t kMostCapturedNodes = 16;
constexpr uint64_t kGreatestAlignment = 256;  // the greatest that a library's choice of kernels depends on
constexpr unsigned kClearingThreads = 256;
constexpr const char* kClearPtx =
#include "daemon/backend/cuda/kernels/clear.ptx.inc"
    ;

template <class T>
void append_bytes(std::string& key, std::span<const T> values) {
  key.append(reinterpret_cast<const char*>(values.data()), values.size_bytes());
}

}  // namespace

CapturedCall::CapturedCall(const Driver& driver, const LibraryCall& call, const LibraryHandles& handles,
                           CUfunction clear)
    : driver_(driver) {
  // In the other modes, a capture would make some of the other threads' calls fail.
  driver.check(driver.cuStreamBeginCapture(handles.stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "begin a capture");
  bool succeeded = true;
  try {
    call.function(call, handles);
  } catch (...) {
    succeeded = false;  // the capture must still be ended
  }
  if (driver.cuStreamEndCapture(handles.stream, &graph_) != CUDA_SUCCESS) graph_ = nullptr;
  if (!succeeded || graph_ == nullptr || !leave_only_kernels(clear)) return;
  if (driver.cuGraphInstantiateWithFlags(&executable_, graph_, 0) != CUDA_SUCCESS) executable_ = nullptr;
}

CapturedCall::~CapturedCall() {
  if (executable_ != nullptr) driver_.cuGraphExecDestroy(executable_);  // a launch of it may finish first
  if (graph_ != nullptr) driver_.cuGraphDestroy(graph_);
}

// Any node other than a kernel refers to an allocation, which may be gone by the time another gets the same address.
bool CapturedCall::leave_only_kernels(CUfunction clear) {
  size_t count = 0;
  if (driver_.cuGraphGetNodes(graph_, nullptr, &count) != CUDA_SUCCESS) return false;
  if (count == 0 || count > kMostCapturedNodes) return false;
  std::vector<CUgraphNode> nodes(count);
  return driver_.cuGraphGetNodes(graph_, nodes.data(), &count) == CUDA_SUCCESS &&
         std::ranges::all_of(nodes, [&](CUgraphNode node) {
           CUgraphNodeType type{};
           if (driver_.cuGraphNodeGetType(node, &type) != CUDA_SUCCESS) return false;
           return type == CU_GRAPH_NODE_TYPE_KERNEL ||
                  (type == CU_GRAPH_NODE_TYPE_MEMSET && replace_memset(node, clear));
         });
}

// Many of cuBLAS's and cuDNN's methods begin by clearing some counters or sums. A kernel can do that too.
bool CapturedCall::replace_memset(CUgraphNode memset, CUfunction clear) {
  CUDA_MEMSET_NODE_PARAMS wanted{};
  if (driver_.cuGraphMemsetNodeGetParams(memset, &wanted) != CUDA_SUCCESS || wanted.height > 1) return false;
  const uint64_t bytes = wanted.width * wanted.elementSize;
  if (wanted.value != 0 || bytes == 0 || bytes > UINT32_MAX || (wanted.dst | bytes) % sizeof(uint32_t) != 0)
    return false;

  std::array<CUgraphNode, kMostCapturedNodes> before{};
  std::array<CUgraphNode, kMostCapturedNodes> after{};
  size_t before_count = before.size();
  size_t after_count = after.size();
  if (driver_.cuGraphNodeGetDependencies_v2(memset, before.data(), nullptr, &before_count) != CUDA_SUCCESS ||
      driver_.cuGraphNodeGetDependentNodes_v2(memset, after.data(), nullptr, &after_count) != CUDA_SUCCESS) {
    return false;
  }

  auto words = static_cast<uint32_t>(bytes / sizeof(uint32_t));
  std::array<void*, 2> arguments{&wanted.dst, &words};
  const unsigned blocks = (words + kClearingThreads - 1) / kClearingThreads;
  const CUDA_KERNEL_NODE_PARAMS launch{clear, blocks,           1,       1,       kClearingThreads, 1, 1,
                                       0,     arguments.data(), nullptr, nullptr, nullptr};
  CUgraphNode kernel = nullptr;
  const auto follows_kernel = [&](CUgraphNode node) {
    return driver_.cuGraphAddDependencies_v2(graph_, &kernel, &node, nullptr, 1) == CUDA_SUCCESS;
  };
  return driver_.cuGraphAddKernelNode(&kernel, graph_, before_count != 0 ? before.data() : nullptr, before_count,
                                      &launch) == CUDA_SUCCESS &&
         std::ranges::all_of(std::span(after).first(after_count), follows_kernel) &&
         driver_.cuGraphDestroyNode(memset) == CUDA_SUCCESS;
}

CUresult CapturedCall::launch(CUstream stream) {
  const std::scoped_lock lock(mutex_);
  return driver_.cuGraphLaunch(executable_, stream);
}

CUresult CapturedCall::add_to(CUgraph parent, std::span<const CUgraphNode> earlier, CUgraphNode* node) {
  const std::scoped_lock lock(mutex_);
  return driver_.cuGraphAddChildGraphNode(node, parent, earlier.empty() ? nullptr : earlier.data(), earlier.size(),
                                          graph_);
}

CUresult CapturedCall::replace(CUgraphExec parent, CUgraphNode node) {
  const std::scoped_lock lock(mutex_);
  return driver_.cuGraphExecChildGraphNodeSetParams(parent, node, graph_);
}

Captures::Captures(const Driver& driver, CUdevice device, TaskThread& loader_thread, std::mutex& capture_mutex)
    : driver_(driver), device_(device), capture_mutex_(capture_mutex), cache_(loader_thread, kCaptureLimits, count_) {}

// A capture does not hold its plan. The plan's serial in the key keeps it from being found once that plan has gone.
uint64_t Captures::identify(const LibraryCall& call, std::string& key) {
  const auto append = [&](const auto& value) { append_bytes(key, std::span(&value, 1)); };
  key.clear();
  append(call.job->operation.index());
  append(call.plan != nullptr ? call.plan->value().serial : 0);
  for (const Operand& operand : call.job->operands) {
    append(operand.dtype);
    append(static_cast<uint8_t>(operand.rank()));
    append_bytes<int64_t>(key, operand.shape);
    append_bytes<int64_t>(key, operand.strides);
    append(static_cast<uint8_t>(std::countr_zero(device_pointer(operand.data) | kGreatestAlignment)));
  }
  std::visit(append, call.job->operation);
  const uint64_t kind = std::hash<std::string>()(key);
  for (const Operand& operand : call.job->operands) append(operand.data);
  append(call.scratch);
  return kind;
}

void Captures::start(std::string_view key, const LibraryCall& call) {
  cache_.get(key, [&](const ResourceCache::Build& build) {
    build([this, function = call.function, job = *call.job, scratch = call.scratch,
           plan = call.plan != nullptr ? call.plan->shared_from_this() : nullptr] {
      // The loader thread holds up other work, so it does not wait for the mutex. A failed build is tried again later.
      const std::unique_lock lock(capture_mutex_, std::try_to_lock);
      if (!lock) fail(Code::kInternal, "a model is being loaded");
      if (stream_ == nullptr)
        driver_.check(driver_.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
      Blas& blas = blas_ ? *blas_ : blas_.emplace(driver_);
      if (!clear_) clear_ = Module::load(driver_, device_, kClearPtx, {"gpupool_clear"});
      return std::make_unique<CapturedCall>(driver_, LibraryCall{function, job.checked(), plan.get(), scratch},
                                            LibraryHandles{stream_, blas, true}, clear_->function(0));
    });
  });
}

}  // namespace gp::cuda
