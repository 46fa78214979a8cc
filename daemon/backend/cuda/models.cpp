#include "daemon/backend/cuda/models.hpp"

#include <optional>
#include <vector>

#include "daemon/common/cuda_libraries.hpp"
#include "proto/base/error.hpp"

namespace gp::cuda {
namespace {

// CUDA's runtime keeps each thread's last error until it is read, and ONNX Runtime reads it after each kernel. So an
// error that a failed run or capture has left would fail the thread's next run, of whichever model.
void clear_last_error() {
  static const auto kGetLastError = []() -> int (*)() {
    try {
      return reinterpret_cast<int (*)()>(load(CudaLibrary::kRuntime).symbol("cudaGetLastError"));
    } catch (const Error&) {
      return nullptr;  // ONNX Runtime cannot start either, and says why
    }
  }();
  if (kGetLastError != nullptr) kGetLastError();
}

class RunGraph final : public CapturedRun {
 public:
  RunGraph(const Driver& driver, CUgraph graph) : driver_(driver), graph_(graph) {}
  ~RunGraph() override {
    if (executable_ != nullptr) driver_.cuGraphExecDestroy(executable_);
    driver_.cuGraphDestroy(graph_);
  }

  // Throws if the graph must not be replayed.
  void instantiate(const ModelStream::Keep& keep) {
    size_t count = 0;
    check(driver_.cuGraphGetNodes(graph_, nullptr, &count));
    std::vector<CUgraphNode> nodes(count);
    if (count != 0) check(driver_.cuGraphGetNodes(graph_, nodes.data(), &count));
    for (CUgraphNode node : nodes) make_replayable(node, keep);
    check(driver_.cuGraphInstantiateWithFlags(&executable_, graph_, 0));
  }

  void launch(void* stream) override {
    driver_.check(driver_.cuGraphLaunch(executable_, static_cast<CUstream>(stream)), "replay a model");
  }

 private:
  enum class Memory : uint8_t { kDevice, kPinned, kPageable };

  void check(CUresult result) const { driver_.check(result, "make a model's graph"); }

  Memory memory_at(CUdeviceptr address) const {
    unsigned type = 0;
    if (driver_.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address) != CUDA_SUCCESS) {
      return Memory::kPageable;
    }
    return type == CU_MEMORYTYPE_DEVICE ? Memory::kDevice : Memory::kPinned;
  }

  void make_replayable(CUgraphNode node, const ModelStream::Keep& keep) const {
    CUgraphNodeType type{};
    check(driver_.cuGraphNodeGetType(node, &type));
    switch (type) {
      case CU_GRAPH_NODE_TYPE_KERNEL:
      case CU_GRAPH_NODE_TYPE_MEMSET:
      case CU_GRAPH_NODE_TYPE_EMPTY:
      // While it is being captured, cuBLAS takes its workspace through the graph's own allocations.
      case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
      case CU_GRAPH_NODE_TYPE_MEM_FREE: return;
      case CU_GRAPH_NODE_TYPE_MEMCPY: return make_copy_replayable(node, keep);
      default: fail(Code::kUnsupported, "its graph has a node of CUDA's type ", static_cast<int>(type));
    }
  }

  // ONNX Runtime passes the longer arguments of some kernels, such as a Concat's, through pinned memory. It frees that
  // memory at the end of the session's next ordinary run, so the graph gets a copy. Pageable memory holds what an
  // operator has computed on the host, and may already have been overwritten.
  void make_copy_replayable(CUgraphNode node, const ModelStream::Keep& keep) const {
    CUDA_MEMCPY3D copy{};
    check(driver_.cuGraphMemcpyNodeGetParams(node, &copy));
    const auto address = [](CUmemorytype type, CUdeviceptr device, const void* host) {
      return type == CU_MEMORYTYPE_HOST ? reinterpret_cast<CUdeviceptr>(host) : device;
    };
    const CUdeviceptr from = address(copy.srcMemoryType, copy.srcDevice, copy.srcHost);
    const bool ends_on_device = memory_at(address(copy.dstMemoryType, copy.dstDevice, copy.dstHost)) == Memory::kDevice;
    if (ends_on_device && memory_at(from) == Memory::kDevice) return;
    if (!ends_on_device || memory_at(from) != Memory::kPinned || copy.Height > 1 || copy.Depth > 1) {
      fail(Code::kUnsupported, "part of its work is done on the host");
    }
    copy.srcDevice = device_pointer(keep({address_of(from + copy.srcXInBytes), copy.WidthInBytes}));
    copy.srcMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.srcHost = nullptr;
    copy.srcXInBytes = 0;
    check(driver_.cuGraphMemcpyNodeSetParams(node, &copy));
  }

  const Driver& driver_;
  CUgraph graph_;
  CUgraphExec executable_ = nullptr;
};

class CudaModelStream final : public ModelStream {
 public:
  explicit CudaModelStream(const Driver& driver) : driver_(driver) {
    driver.check(driver.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  }
  ~CudaModelStream() override { driver_.cuStreamDestroy(stream_); }

  void* handle() const override { return stream_; }

  void copy(std::byte* to, const std::byte* from, uint64_t bytes) override {
    if (bytes == 0) return;
    driver_.check(driver_.cuMemcpyAsync(device_pointer(to), device_pointer(from), bytes, stream_), "copy memory");
  }

  void wait() override {
    if (const CUresult result = driver_.cuStreamSynchronize(stream_)) driver_.die(result);
    clear_last_error();  // every run and every capture ends with a wait
  }

  std::unique_ptr<CapturedRun> capture(std::function<void()> run, const Keep& keep) override {
    // In the other modes, a capture would make some of the other threads' calls fail.
    driver_.check(driver_.cuStreamBeginCapture(stream_, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL), "begin a capture");
    std::optional<Error> error;
    try {
      run();
    } catch (...) {
      error = current_error();  // the capture must still be ended
    }
    CUgraph graph = nullptr;
    if (driver_.cuStreamEndCapture(stream_, &graph) != CUDA_SUCCESS || graph == nullptr) {
      throw error.value_or(Error(Code::kUnsupported, "it makes a call that CUDA cannot capture"));
    }
    auto captured = std::make_unique<RunGraph>(driver_, graph);
    if (error) throw Error(*error);
    captured->instantiate(keep);
    return captured;
  }

 private:
  const Driver& driver_;
  CUstream stream_ = nullptr;
};

}  // namespace

std::unique_ptr<ModelStream> CudaModelDevice::create_stream() { return std::make_unique<CudaModelStream>(driver_); }

}  // namespace gp::cuda
