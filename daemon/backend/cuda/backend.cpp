#include <algorithm>
#include <array>
#include <cstdio>

#include "daemon/backend/cuda/launcher.hpp"
#include "daemon/backend/cuda/library.hpp"
#include "daemon/backend/cuda/memory.hpp"
#include "daemon/backend/cuda/module.hpp"
#include "daemon/backend/cuda/operations.hpp"
#include "proto/os/system.hpp"

namespace gp::cuda {
namespace {

using wire::Opcode;

// Together as many as the hardware queues that are asked for below.
constexpr unsigned kMaxDispatchThreads = 4;
constexpr unsigned kStreamsPerThread = 4;

void run_builtin(const Launcher& launch, const Job& job) {
  switch (job.opcode) {
    case Opcode::kReduce:
    case Opcode::kScan: return run_fold(launch, job);
    case Opcode::kSort: return run_sort(launch, job);
    case Opcode::kSearch: return run_search(launch, job);
    case Opcode::kGenerate: return run_generate(launch, job);
    case Opcode::kFilter:
    case Opcode::kResample: return run_image(launch, job);
    case Opcode::kGemm: return run_product(launch, job);
    default: return run_elementwise(launch, job);
  }
}

// It lasts as long as the process, so it frees nothing.
class CudaStream final : public Stream {
 public:
  // `counter` is pinned, and nothing else writes its cache line.
  CudaStream(const Driver& driver, std::shared_ptr<Blas> blas, std::byte* counter)
      : driver_(driver), blas_(std::move(blas)), reached_(*new (counter) std::atomic<uint64_t>(0)) {
    driver.check(driver.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
    driver.check(driver.cuMemHostGetDevicePointer(&reached_on_device_, counter, 0), "map a counter");
  }

  void run(const Job& job, const Resource* resource, std::byte* scratch) override {
    switch (job.opcode) {
      case Opcode::kUpload: {
        const Operand& to = job.operands[0];
        driver_.check(driver_.cuMemcpyHtoDAsync(device_pointer(to.data), job.host, to.bytes(), stream_), "upload");
        break;
      }
      case Opcode::kDownload: {
        const Operand& from = job.operands[0];
        driver_.check(driver_.cuMemcpyDtoHAsync(job.host, device_pointer(from.data), from.bytes(), stream_),
                      "download");
        break;
      }
      case Opcode::kFft: run_fft(driver_, stream_, job, *resource, scratch); break;
      case Opcode::kLaunch:
        resource->value<Module>().launch(stream_, job.launch.shape, job.argument_addresses().data());
        if (resource->value<Module>().prints()) flush_prints();
        break;
      default:
        if (resource != nullptr) return run_builtin({driver_, stream_, resource->value<Module>(), scratch}, job);
        if (job.opcode == Opcode::kElementwise) return copy_or_fill(driver_, stream_, job);
        blas_->run(stream_, job, scratch);
    }
  }

  uint64_t mark(std::byte* device_address, uint64_t value) override {
    std::array<CUstreamBatchMemOpParams, 2> writes{};
    unsigned count = 0;
    const auto write = [&](CUdeviceptr address, uint64_t number) {
      auto& params = writes[count++].writeValue;
      params.operation = CU_STREAM_MEM_OP_WRITE_VALUE_64;
      params.address = address;
      params.value64 = number;
    };
    if (device_address != nullptr) write(device_pointer(device_address), value);
    write(reached_on_device_, ++marks_);
    // No job could ever complete without it, so there is no going on.
    if (const CUresult result = driver_.cuStreamBatchMemOp(stream_, count, writes.data(), 0)) driver_.die(result);
    return marks_;
  }

  uint64_t reached() const override { return reached_.load(std::memory_order_acquire); }
  void check_health() override { driver_.check_health(stream_); }

  void synchronize() const { driver_.check(driver_.cuStreamSynchronize(stream_), "warm up"); }

 private:
  // The driver passes on what kernels have printed only when a thread waits for their stream.
  void flush_prints() {
    if (flush_posted_.exchange(true)) return;
    if (!printer_) printer_ = std::make_unique<TaskThread>("gpupool-printf");
    printer_->post([this] {
      flush_posted_ = false;
      driver_.cuStreamSynchronize(stream_);  // check_health() finds a fault
      std::ignore = std::fflush(stdout);
    });
  }

  const Driver& driver_;
  std::shared_ptr<Blas> blas_;
  CUstream stream_ = nullptr;
  std::atomic<uint64_t>& reached_;
  CUdeviceptr reached_on_device_ = 0;
  uint64_t marks_ = 0;
  std::atomic<bool> flush_posted_ = false;
  std::unique_ptr<TaskThread> printer_;
};

// Opens each library at its first job.
class Libraries final : public BlockingRunner {
 public:
  explicit Libraries(const Driver& driver) : driver_(driver) {
    driver.check(driver.cuStreamCreate(&stream_, CU_STREAM_NON_BLOCKING), "create a stream");
  }

  uint64_t run(const Job& job, std::span<std::byte> scratch) override {
    const bool solves = job.opcode == Opcode::kSolver;
    std::unique_ptr<BlockingRunner>& library = solves ? solver_ : dnn_;
    if (!library) library = (solves ? open_solver : open_dnn)(driver_, stream_);
    try {
      const uint64_t wanted_bytes = library->run(job, scratch);
      driver_.check(driver_.cuStreamSynchronize(stream_), "finish the job");
      return wanted_bytes;
    } catch (...) {
      driver_.cuStreamSynchronize(stream_);  // what was queued must not outlive the call
      throw;
    }
  }

 private:
  const Driver& driver_;
  CUstream stream_ = nullptr;
  std::unique_ptr<BlockingRunner> solver_, dnn_;
};

class CudaBackend final : public Backend {
 public:
  CudaBackend(unsigned ordinal, Services services)
      : services_(std::move(services)), device_(open_device(ordinal)), memory_(driver_, device_) {
    std::array<char, 256> name{};
    driver_.check(driver_.cuDeviceGetName(name.data(), name.size(), device_), "query the device");
    size_t free = 0;
    size_t total = 0;
    driver_.check(driver_.cuMemGetInfo(&free, &total), "query the device");
    info_ = {name.data(),
             cat("sm_", attribute(device_, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR),
                 attribute(device_, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)),
             total, std::clamp(os::usable_cores() / 2, 1U, kMaxDispatchThreads), 500us};
    warm_fft(driver_);
  }

  const Info& info() const override { return info_; }
  void enter_thread() override { driver_.check(driver_.cuCtxSetCurrent(context_), "enter the context"); }

  NewSlab create_slab(uint64_t bytes) override { return memory_.create_slab(bytes); }
  std::unique_ptr<Slab> open_slab(const os::Descriptor& descriptor, uint64_t bytes) override {
    return memory_.open_slab(descriptor, bytes);
  }
  std::unique_ptr<Pin> pin(const os::Mapping& mapping) override { return memory_.pin(mapping); }

  std::vector<std::unique_ptr<Stream>> create_streams() override {
    constexpr size_t kCounterBytes = 128;
    void* counters = nullptr;
    driver_.check(driver_.cuMemHostAlloc(&counters, kStreamsPerThread * kCounterBytes, CU_MEMHOSTALLOC_DEVICEMAP),
                  "allocate counters");
    const auto blas = std::make_shared<Blas>(driver_);
    std::vector<std::unique_ptr<Stream>> streams;
    for (unsigned i = 0; i < kStreamsPerThread; ++i) {
      auto stream = std::make_unique<CudaStream>(driver_, blas, static_cast<std::byte*>(counters) + i * kCounterBytes);
      if (i == 0) warm_blas(*stream);
      streams.push_back(std::move(stream));
    }
    return streams;
  }

  std::unique_ptr<BlockingRunner> create_blocking_runner() override { return std::make_unique<Libraries>(driver_); }

  Needs prepare(const Job& job) override {
    switch (job.opcode) {
      case Opcode::kUpload:
      case Opcode::kDownload: return {};
      case Opcode::kElementwise: return {needs_no_kernel(job) ? nullptr : builtin(job)};
      case Opcode::kReduce:
      case Opcode::kScan: return {builtin(job), fold_scratch_bytes(job)};
      case Opcode::kSort: return {builtin(job), sort_scratch_bytes(job)};
      case Opcode::kSearch:
      case Opcode::kFilter:
      case Opcode::kResample:
      case Opcode::kGather:
      case Opcode::kScatter:
      case Opcode::kGenerate: return {builtin(job)};
      case Opcode::kFft: return prepare_fft(driver_, services_.plans, job);
      default:
        return is_inexact(job.operands[0].dtype) ? Needs{nullptr, Blas::scratch_bytes(job)} : Needs{builtin(job)};
    }
  }

  std::unique_ptr<LoadedKernel> load(const KernelCode& code) override {
    return Module::load(driver_, device_, code.image, {code.entry});
  }

 private:
  std::shared_ptr<const Resource> builtin(const Job& job) {
    const Variant variant(job);
    static_assert(sizeof variant != sizeof(KernelCode::serial), "the two kinds of key must differ");
    return services_.kernels.get(ResourceCache::key(variant), [&](const ResourceCache::Build& build) {
      services_.compile(variant.source(), [this, variant, build](std::string image, std::optional<Error> error) {
        build([this, variant, image = std::move(image), error = std::move(error)] {
          if (error) throw Error(*error);
          return Module::load(driver_, device_, image, variant.entries());
        });
      });
    });
  }

  int attribute(CUdevice device, CUdevice_attribute which) const {
    int value = 0;
    driver_.check(driver_.cuDeviceGetAttribute(&value, which, device), "query the device");
    return value;
  }

  CUdevice open_device(unsigned ordinal) {
    int count = 0;
    driver_.check(driver_.cuDeviceGetCount(&count), "count the GPUs");
    if (ordinal >= static_cast<unsigned>(count)) {
      fail(Code::kInvalidValue, "there is no device ", ordinal, ": the daemon sees ", count);
    }
    CUdevice device = 0;
    driver_.check(driver_.cuDeviceGet(&device, static_cast<int>(ordinal)), "open the GPU");
    if (attribute(device, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED) == 0 ||
        attribute(device, CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS) == 0) {
      fail(Code::kUnsupported, "this GPU cannot export its memory, or has no 64-bit stream memory operations");
    }
    driver_.check(driver_.cuDevicePrimaryCtxRetain(&context_, device), "create a context");
    enter_thread();
    return device;
  }

  // cuBLAS sets much of itself up at its first product.
  void warm_blas(CudaStream& stream) const {
    const auto slab = memory_.create_slab(kSlabUnitBytes).slab;
    Job job;
    job.opcode = Opcode::kGemm;
    job.blas.alpha = {1, 0};
    const Layout matrix = Layout::contiguous(DType::kFloat32, {1, 64, 64});
    for (int64_t i = 0; i < 3; ++i) job.operands.push_back({matrix, {}, {}, slab->data() + i * matrix.bytes()});
    stream.run(job, nullptr, slab->data() + kSlabUnitBytes - Blas::scratch_bytes(job));
    stream.synchronize();
  }

  Services services_;
  Driver driver_;
  CUcontext context_ = nullptr;
  CUdevice device_;
  Memory memory_;
  Info info_;
};

}  // namespace
}  // namespace gp::cuda

std::unique_ptr<gp::Backend> gp::create_backend(unsigned device, const Backend::Services& services) {
  // With fewer hardware queues than streams, unrelated clients would wait for each other. More make starting slower.
  constexpr const char* kQueues = "CUDA_DEVICE_MAX_CONNECTIONS";
  if (os::environment(kQueues).empty())
    os::set_environment(kQueues, cat(cuda::kMaxDispatchThreads * cuda::kStreamsPerThread));
  return std::make_unique<cuda::CudaBackend>(device, services);
}
