// The CPU as a device: a stream is a thread, and a slab is shared memory.

#include <algorithm>
#include <cstring>

#include "daemon/backend/cpu/kernel_abi.hpp"
#include "daemon/backend/cpu/operations.hpp"
#include "proto/os/system.hpp"

namespace gp::cpu {
namespace {

class CpuSlab final : public Slab {
 public:
  explicit CpuSlab(const os::Descriptor& memory) : mapping_(memory) {}
  std::byte* data() const override { return mapping_.data(); }
  void clear() override { mapping_.discard(); }

 private:
  os::Mapping mapping_;
};

class CpuPin final : public Pin {
 public:
  explicit CpuPin(std::byte* address) : address_(address) {}
  std::byte* device_address() const override { return address_; }

 private:
  std::byte* address_;
};

void store(std::byte* address, uint64_t value) { reinterpret_cast<std::atomic<uint64_t>*>(address)->store(value); }

uint64_t workspace_of(CheckedJob job) {
  return job.visit([]<class Op>(const Checked<Op>& typed) -> uint64_t {
    if constexpr (ops::kMeasuresWorkspace<Op>) return workspace_bytes(typed);
    return 0;
  });
}

class CpuRunner final : public BlockingRunner {
 public:
  uint64_t run(CheckedJob job, std::span<std::byte> scratch) override {
    if (const uint64_t bytes = workspace_of(job); bytes > scratch.size()) return bytes;
    run_job(job, nullptr, scratch.data());
    return 0;
  }
  uint64_t workspace_bytes(CheckedJob job) override { return workspace_of(job); }
};

class CpuStream final : public Stream {
 public:
  explicit CpuStream(std::atomic<uint64_t>& all_fences) : all_fences_(all_fences) {}

  void run(CheckedJob checked, const Resource* resource, std::byte* scratch) override {
    thread_.post([this, job = *checked, resource, scratch] {
      std::ignore = all_fences_.load(std::memory_order_acquire);
      run_job(job.checked(), resource, scratch);
      if (job.receipt && job.receipt->on_device != nullptr) store(job.receipt->on_device, job.receipt->value);
    });
  }

  uint64_t fence(std::byte* device_address, uint64_t value) override {
    thread_.post([this, device_address, value] {
      all_fences_.fetch_add(1, std::memory_order_release);
      if (device_address != nullptr) store(device_address, value);
      ++reached_;
    });
    return ++fences_;
  }

  uint64_t reached() const override { return reached_.load(); }
  void check_health() override {}  // a fault here ends the process by itself

 private:
  // Clients that share memory order their jobs among themselves: one sees a fence, and then another submits. This
  // counter repeats that ordering inside the process, where ThreadSanitizer can see it.
  std::atomic<uint64_t>& all_fences_;
  uint64_t fences_ = 0;
  std::atomic<uint64_t> reached_ = 0;
  TaskThread thread_{"gpupool-stream"};
};

class CpuBackend final : public Backend {
 public:
  explicit CpuBackend(const Services& services) : plans_(services.plans) {}

  const Info& info() const override { return info_; }

  // Programs choose their launches by these. The limits are those that this backend enforces, and the versions are
  // those of an old GPU and driver.
  std::map<std::string, int64_t> attributes() const override {
    return {{"ComputeCapabilityMajor", 7},
            {"ComputeCapabilityMinor", 5},
            {"DriverVersion", 12040},
            {"MaxBlockDimX", 1024},
            {"MaxBlockDimY", 1024},
            {"MaxBlockDimZ", 64},
            {"MaxGridDimX", INT32_MAX},
            {"MaxGridDimY", 65535},
            {"MaxGridDimZ", 65535},
            {"MaxSharedMemoryPerBlock", 48 * kKiB},
            {"MaxSharedMemoryPerBlockOptin", kGpupoolSharedBytes},
            {"MaxSharedMemoryPerMultiprocessor", kGpupoolSharedBytes},
            {"MaxThreadsPerBlock", 1024},
            {"MaxThreadsPerMultiProcessor", 1024},
            {"MultiProcessorCount", os::usable_cores()},
            {"TotalConstantMemory", 64 * kKiB},
            {"WarpSize", 32}};
  }
  void enter_thread() override {}

  NewSlab create_slab(uint64_t bytes) override {
    os::Descriptor memory = os::create_shared_memory("gpupool-slab", bytes);
    auto slab = open_slab(memory, bytes);
    return {std::move(slab), std::move(memory)};
  }

  std::unique_ptr<Slab> open_slab(const os::Descriptor& descriptor, uint64_t /*bytes*/) override {
    return std::make_unique<CpuSlab>(descriptor);
  }

  void copy(std::byte* to, const std::byte* from, uint64_t bytes) override { std::memcpy(to, from, bytes); }

  std::unique_ptr<Pin> pin(const os::Mapping& mapping) override { return std::make_unique<CpuPin>(mapping.data()); }

  Streams create_streams() override {
    std::vector<std::unique_ptr<Stream>> streams(std::max(os::usable_cores() / info_.dispatch_threads, 4U));
    std::ranges::generate(streams, [this] { return std::make_unique<CpuStream>(all_fences_); });
    return {std::move(streams), nullptr, [this] { return std::make_unique<CpuStream>(all_fences_); }};
  }

  std::unique_ptr<BlockingRunner> create_blocking_runner() override { return std::make_unique<CpuRunner>(); }
  ModelDevice& model_device() override { return *model_device_; }

  uint64_t workspace_bytes(CheckedJob job) const override { return workspace_of(job); }

  Needs prepare(CheckedJob job) override {
    if (job->is_transfer()) return {};
    return job.visit([&]<class Op>(const Checked<Op>& typed) -> Needs {
      if constexpr (ops::kHasPlan<Op>) return {plan(plans_, typed)};
      return {nullptr, workspace_of(job)};
    });
  }

  std::optional<Needs> prepare_fused_kernel(CheckedJob job, Memo& /*memo*/) override {
    return Needs{nullptr, fused_kernel_scratch_bytes(job)};
  }

  std::unique_ptr<LoadedKernel> load(const KernelCode& code) override { return load_kernel(*this, code); }

 private:
  // The backend offers only half of the memory, because a slab's pages are allocated only when touched, and a failure
  // then is fatal. Spinning is short, because it takes a core from the work.
  const Info info_{cat("CPU (", os::usable_cores(), " cores)"),
                   "cpu",
                   os::physical_memory_bytes() / 2,
                   2,
                   50us,
                   50us,
                   {.bytes_per_us = 5e3, .flops_per_us = 2e4, .width = os::usable_cores()}};
  ResourceCache& plans_;
  const std::unique_ptr<ModelDevice> model_device_ = create_model_device();
  std::atomic<uint64_t> all_fences_ = 0;
};

}  // namespace

void run_job(CheckedJob job, const Resource* resource, std::byte* scratch) {
  if (!job->fused_kernel.empty()) return run_fused_kernel(job, scratch);
  if (job->opcode == wire::Opcode::kLaunch) return run_kernel(job, resource->value<LoadedKernel>());
  if (job->opcode == wire::Opcode::kRunModel) return job->model.captured->launch(nullptr);
  if (job->is_transfer()) {
    const Operand& array = job->operands[0];
    const bool is_upload = job->opcode == wire::Opcode::kUpload;
    std::memcpy(is_upload ? array.data : job->host, is_upload ? job->host : array.data, array.bytes());
    return;
  }
  job.visit([&](const auto& typed) { run(typed, {resource != nullptr ? &resource->value() : nullptr, scratch}); });
}

}  // namespace gp::cpu

void gp::prepare_backend() {}

std::unique_ptr<gp::Backend> gp::create_backend(unsigned /*device*/, const Backend::Services& services) {
  return std::make_unique<cpu::CpuBackend>(services);
}
