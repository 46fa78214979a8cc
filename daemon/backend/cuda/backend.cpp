#include <algorithm>
#include <array>
#include <deque>
#include <future>
#include <map>

#include "daemon/backend/cuda/attributes.hpp"
#include "daemon/backend/cuda/batcher.hpp"
#include "daemon/backend/cuda/cufft.hpp"
#include "daemon/backend/cuda/library.hpp"
#include "daemon/backend/cuda/memory.hpp"
#include "daemon/backend/cuda/models.hpp"
#include "daemon/backend/cuda/module.hpp"
#include "daemon/backend/cuda/nvrtc_check.hpp"
#include "daemon/backend/cuda/operations.hpp"
#include "daemon/backend/cuda/own_kernels.hpp"
#include "daemon/backend/cuda/speeds.hpp"
#include "daemon/backend/cuda/stream.hpp"
#include "daemon/common/nvrtc.hpp"
#include "proto/os/gpu.hpp"
#include "proto/os/system.hpp"

namespace gp::cuda {
namespace {

constexpr unsigned kMaxDispatchThreads = 4;
constexpr unsigned kStreamsPerThread = 3;
constexpr unsigned kBatchSlotsPerThread = 64;
constexpr unsigned kBatcherStreams = 4;
constexpr int kFirstCapabilityWithTf32 = 80;
constexpr Duration kWarmUpAfter = 1s;

// Runs blocking jobs, and opens each library at the first job that needs it.
class Libraries final : public BlockingRunner {
 public:
  explicit Libraries(const Driver& driver) : driver_(driver) {
    driver.check(driver.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  }

  uint64_t run(CheckedJob job, std::span<std::byte> scratch) override {
    BlockingRunner& library = library_for(job);
    try {
      const uint64_t wanted_bytes = library.run(job, scratch);
      driver_.check(driver_.cuStreamSynchronize(stream_), "finish the job");
      return wanted_bytes;
    } catch (...) {
      driver_.cuStreamSynchronize(stream_);  // what was queued must not outlive the call
      throw;
    }
  }

  uint64_t workspace_bytes(CheckedJob job) override { return library_for(job).workspace_bytes(job); }

 private:
  BlockingRunner& library_for(CheckedJob job) {
    std::unique_ptr<BlockingRunner>& library = by_operation_[job->operation.index()];
    job.visit([&]<class Op>(const Checked<Op>& typed) {
      if constexpr (Op::kProperties.blocks) {
        if (!library) library = open_library(driver_, stream_, typed);
      } else {
        fail(Code::kInternal, "a job that does not block was sent to a library thread");
      }
    });
    return *library;
  }

  const Driver& driver_;
  CUstream stream_ = nullptr;
  std::array<std::unique_ptr<BlockingRunner>, ops::kOperationCount> by_operation_;
};

uint64_t workspace_of(CheckedJob job) {
  return job.visit([]<class Op>(const Checked<Op>& typed) -> uint64_t {
    if constexpr (ops::kMeasuresWorkspace<Op> && !Op::kProperties.blocks) return workspace_bytes(typed);
    return 0;
  });
}

class CudaBackend final : public Backend {
 public:
  CudaBackend(unsigned ordinal, Services services)
      : services_(std::move(services)),
        device_(open_device(ordinal)),
        memory_(driver_, device_, services_.exports),
        notice_writer_(driver_, device_, services_.uses_stream_memory_ops),
        kernels_(driver_, device_, services_),
        batch_queue_(driver_, services_, kernels_, kBatcherStreams),
        model_device_(driver_, services_, kernels_, ordinal, capability_of(device_) >= kFirstCapabilityWithTf32,
                      memory_.exports()),
        captures_(driver_, device_, services_.loader_thread, model_device_.capture_mutex),
        dnn_(create_dnn(driver_, *this, services_.loader_thread)) {
    std::array<char, 256> name{};
    driver_.check(driver_.cuDeviceGetName(name.data(), name.size(), device_), "query the device");
    size_t free = 0;
    size_t total = 0;
    driver_.check(driver_.cuMemGetInfo(&free, &total), "query the device");
    size_t stack_bytes = 0;
    driver_.check(driver_.cuCtxGetLimit(&stack_bytes, CU_LIMIT_STACK_SIZE), "query the device");
    const auto processors = static_cast<unsigned>(attribute(device_, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT));
    info_ = {name.data(),
             cat("sm_", capability_of(device_)),
             total,
             std::clamp(os::usable_cores() / 2, 1U, kMaxDispatchThreads),
             500us,
             3ms,
             speeds_of(attributes_of(driver_, device_)),
             true,
             uint64_t{processors} * attribute(device_, CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR),
             stack_bytes,
             list_uuids(),
             memory_.spared_bytes(total),
             driver_.uses_wddm};
  }

  // After this call, the backend must never be destroyed.
  void start_warming_up() {
    std::thread([this] { warm_up(); }).detach();
  }

  const Info& info() const override { return info_; }
  std::map<std::string, int64_t> attributes() const override { return attributes_of(driver_, device_); }
  std::map<std::string, std::string> features() const override {
    const auto word = [](bool is_used) { return is_used ? "yes" : "no"; };
    return {{"exported_memory", word(memory_.exports())},
            {"stream_memory_ops", word(notice_writer_.uses_stream_memory_ops())},
            {"wddm", word(driver_.uses_wddm)},
            {"cuda_libraries", cat("CUDA ", cuda_major(), ", from ", os::environment("GPUPOOL_CUDA_ORIGIN"))},
            {"nvrtc", cuda_version_text(nvrtc().version())}};
  }
  void enter_thread() override { driver_.check(driver_.cuCtxSetCurrent(context_), "enter the context"); }

  NewSlab create_slab(uint64_t bytes) override { return memory_.create_slab(bytes); }
  std::unique_ptr<Slab> open_slab(const os::Descriptor& descriptor, uint64_t bytes) override {
    return memory_.open_slab(descriptor, bytes);
  }
  void copy(std::byte* to, const std::byte* from, uint64_t bytes) override { memory_.copy(to, from, bytes); }
  std::unique_ptr<Pin> pin(const os::Mapping& mapping) override { return memory_.pin(mapping); }

  Streams create_streams() override {
    const auto counters =
        PinnedBytes::allocate(driver_, (kStreamsPerThread + Streams::kMostUrgent) * FenceCounter::kBytes);
    Blas& blas = add_blas_handle();
    Streams streams;
    for (unsigned i = 0; i < kStreamsPerThread; ++i) {
      streams.ordinary.push_back(std::make_unique<CudaStream>(driver_, services_, blas, captures_, notice_writer_,
                                                              FenceCounter(counters + i * FenceCounter::kBytes)));
    }
    if (services_.optimisations.has(Optimisation::kBatching)) {
      streams.batcher = batch_queue_.create_batcher(kBatchSlotsPerThread, blas);
    }
    streams.create_urgent = [this, &blas, counters, made = kStreamsPerThread]() mutable {
      return std::make_unique<CudaStream>(driver_, services_, blas, captures_, notice_writer_,
                                          FenceCounter(counters + made++ * FenceCounter::kBytes), true);
    };
    return streams;
  }

  std::unique_ptr<BlockingRunner> create_blocking_runner() override { return std::make_unique<Libraries>(driver_); }
  ModelDevice& model_device() override { return model_device_; }

  uint64_t workspace_bytes(CheckedJob job) const override { return workspace_of(job); }

  Needs prepare(CheckedJob job) override {
    if (job->receipt) return {kernels_.copy_kernels()};
    if (job->is_transfer()) {
      return {services_.optimisations.has(Optimisation::kDirect) ? kernels_.copy_kernels() : nullptr};
    }
    return job.visit([&]<class Op>(const Checked<Op>& typed) -> Needs {
      if constexpr (ops::kHasPlan<Op>) return {plan({driver_, services_, *dnn_}, typed)};
      return {kernels_.builtin(variant_of_any(job)), workspace_of(job)};
    });
  }

  Needs prepare_at_once(CheckedJob job) override {
    auto general = kernels_.general(job);
    if (!general) return prepare(job);
    return {kernels_.builtin(variant_of_any(job), std::move(general)), workspace_of(job)};
  }

  std::optional<Needs> prepare_fused_kernel(CheckedJob job, Memo& memo) override {
    auto kernel = kernels_.fused(job, memo);
    if (!kernel) return std::nullopt;
    return Needs{std::move(kernel), workspace_of(job)};
  }

  std::unique_ptr<LoadedKernel> load(const KernelCode& code) override {
    std::erase_if(instances_, [](const auto& entry) { return entry.second.expired(); });
    std::shared_ptr<LoadedImage> image = instances_[code.instance].lock();
    if (!image) {
      image = std::make_shared<LoadedImage>(driver_, code.image);
      image->capture_variables(*this, code.variables);
      if (code.instance != 0) instances_[code.instance] = image;
    }
    return std::make_unique<Module>(driver_, device_, image,
                                    code.entry.empty() ? std::vector<std::string>() : std::vector{code.entry});
  }

  void return_local_memory() override {
    driver_.check(driver_.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, info_.free_local_bytes), "return local memory");
  }

 private:
  Blas& add_blas_handle() {
    const std::scoped_lock lock(blas_handles_mutex_);
    return blas_handles_.emplace_back(driver_);
  }

  int attribute(CUdevice device, CUdevice_attribute which) const {
    int value = 0;
    driver_.check(driver_.cuDeviceGetAttribute(&value, which, device), "query the device");
    return value;
  }

  int capability_of(CUdevice device) const {
    return 10 * attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
           attribute(device, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
  }

  unsigned count_devices() const {
    int count = 0;
    driver_.check(driver_.cuDeviceGetCount(&count), "count the GPUs");
    return count;
  }

  CUdevice find_device(unsigned ordinal) const {
    if (ordinal >= count_devices()) {
      fail(Code::kInvalidValue, "there is no GPU ", ordinal, ": the daemon sees ", count_devices());
    }
    CUdevice device = 0;
    driver_.check(driver_.cuDeviceGet(&device, static_cast<int>(ordinal)), "open the GPU");
    return device;
  }

  std::vector<std::string> list_uuids() const {
    constexpr std::string_view kHex = "0123456789abcdef";
    std::vector<std::string> all(count_devices());
    for (unsigned ordinal = 0; ordinal < all.size(); ++ordinal) {
      CUuuid uuid{};
      driver_.check(driver_.cuDeviceGetUuid(&uuid, find_device(ordinal)), "identify a GPU");
      for (const char byte : uuid.bytes) all[ordinal] += {kHex[byte >> 4 & 15], kHex[byte & 15]};
      for (const size_t place : {8, 13, 18, 23}) all[ordinal].insert(place, 1, '-');
    }
    return all;
  }

  CUdevice open_device(unsigned ordinal) {
    const CUdevice device = find_device(ordinal);
    check_nvrtc(driver_, capability_of(device));
    driver_.uses_wddm = os::gpu::has_wddm() && attribute(device, CU_DEVICE_ATTRIBUTE_TCC_DRIVER) == 0;
    context_ = driver_.retain_context(device);
    enter_thread();
    return device;
  }

  // Prepares what clients are likely to need, once the first of them have had their results.
  void warm_up() {
    os::set_up_thread("gpupool-preload");
    std::this_thread::sleep_for(kWarmUpAfter);
    while (services_.has_long_job()) std::this_thread::sleep_for(kWarmUpAfter);
    services_.loader_thread.post([this] {
      const std::unique_lock lock(model_device_.capture_mutex, std::try_to_lock);
      if (!lock) return;  // a model is being loaded, which can take long
      try {
        warm_fft();
        warm_blas();
      } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a client that needs the library will be told
      }
    });
    if (services_.optimisations.has(Optimisation::kGeneral) && !services_.optimisations.eager) {
      kernels_.load_general_kernels();
    }
  }

  void warm_fft() const {
    ops::FftProblem problem;
    problem.lengths = {64};
    FftPlan::make(driver_, problem);
  }

  // cuBLAS sets much of itself up at its first matmul.
  void warm_blas() {
    Blas blas(driver_);
    const auto stream = model_device_.create_stream();
    const auto slab = memory_.create_slab(kSlabUnitBytes).slab;
    Job job;
    job.reset(wire::Opcode::kOperation, 0);
    job.operation = ops::Gemm{};
    const Layout matrix = Layout::contiguous(DType::kFloat32, {1, 64, 64});
    for (int64_t i = 0; i < 3; ++i) {
      job.operands.push_back({matrix, {}, wire::Access::kReadWrite, slab->data() + i * matrix.bytes()});
    }
    job.check();
    blas.run(static_cast<CUstream>(stream->handle()), job.checked().as<ops::Gemm>(),
             slab->data() + kSlabUnitBytes - Blas::kSmallScratchBytes);
    driver_.check(driver_.cuStreamSynchronize(static_cast<CUstream>(stream->handle())), "warm up");
  }

  Services services_;
  Driver driver_;
  CUcontext context_ = nullptr;
  CUdevice device_;
  Memory memory_;
  NoticeWriter notice_writer_;
  OwnKernels kernels_;
  BatchQueue batch_queue_;
  CudaModelDevice model_device_;
  Captures captures_;
  const std::unique_ptr<Dnn> dnn_;
  std::deque<Blas> blas_handles_;  // one for each dispatch thread
  std::mutex blas_handles_mutex_;
  Info info_;
  std::map<uint64_t, std::weak_ptr<LoadedImage>> instances_;  // used only by the loader thread
};

// Sets defaults in the environment. Call it before the driver starts.
void set_defaults() {
  const auto set_default = [](const char* name, const std::string& value) {
    if (os::environment(name).empty()) os::set_environment(name, value);
  };
  // With fewer hardware queues than streams, unrelated clients would wait for each other. More queues slow the driver's
  // start.
  set_default("CUDA_DEVICE_MAX_CONNECTIONS", cat(kMaxDispatchThreads * kStreamsPerThread + kBatcherStreams));
  // By default, each cuBLAS handle takes 64 MiB for workspaces. A job brings its own, so only models use those. With
  // less than 4 MiB, their small matmuls get slower kernels.
  set_default("CUBLAS_WORKSPACE_CONFIG", ":4096:2");
}

void start_driver() {
  set_defaults();
  [[maybe_unused]] static const auto* const kStarted = new Driver();
  load(CudaLibrary::kNvrtc);
}

void load_libraries() {
  for (const CudaLibrary library : {CudaLibrary::kCublas, CudaLibrary::kCufft}) load(library);
}

}  // namespace
}  // namespace gp::cuda

void gp::prepare_backend() {
  cuda::start_driver();
  cuda::load_libraries();
}

std::unique_ptr<gp::Backend> gp::create_backend(unsigned device, const Backend::Services& services) {
  cuda::start_driver();
  auto libraries = std::async(std::launch::async, cuda::load_libraries);  // while the driver makes the context
  auto backend = std::make_unique<cuda::CudaBackend>(device, services);
  libraries.get();
  backend->start_warming_up();
  return backend;
}
