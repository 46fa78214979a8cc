#include "daemon/backend/cuda/stream.hpp"

#include <cstdio>

#include "daemon/backend/cuda/fused_kernel.hpp"
#include "daemon/backend/cuda/operations.hpp"
#include "daemon/backend/cuda/own_kernels.hpp"

namespace gp::cuda {
namespace {

using wire::Opcode;

// The largest transfer that a kernel makes. A kernel starts a transfer sooner than a copy engine, which may have other
// clients' large transfers queued. But a kernel gets less out of a busy link: at 256 KiB, twelve clients lose 6 to 9%.
constexpr uint64_t kMostCarriedBytes = 192 * kKiB;
// The largest undo copy that one kernel makes together with its receipt. That saves a few microseconds, which do not
// matter to a larger copy.
constexpr uint64_t kMostSavedBytes = 64 * kMiB;
constexpr uint64_t kMostSavingBlocks = 1024;

}  // namespace

CudaStream::CudaStream(const Driver& driver, const Backend::Services& services, Blas& blas, Captures& captures,
                       const NoticeWriter& notice_writer, FenceCounter counter, bool urgent)
    : driver_(driver),
      services_(services),
      notice_writer_(notice_writer),
      queue_(driver, services, blas, captures, urgent),
      batchable_launcher_(driver, queue_.stream()),
      counter_(counter) {}

void CudaStream::run(CheckedJob job, const Resource* resource, std::byte* scratch) {
  if (!batchable_.empty()) launch_batchable();
  fence_kernel_ = nullptr;
  if (!job->fused_kernel.empty()) return run_fused_kernel(job, *resource, scratch);
  if (const auto& receipt = job->receipt) return save(job, *receipt, resource);
  if (job->is_transfer()) return transfer(job, resource);
  if (job->opcode == Opcode::kLaunch) return run_custom(job, *resource);
  if (job->opcode == Opcode::kRunModel) return job->model.captured->launch(queue_.stream());
  job.visit([&]<class Op>(const Checked<Op>& typed) {
    if constexpr (Op::kProperties.blocks) {
      fail(Code::kInternal, "a job that blocks was sent to a stream");
    } else {
      enqueue({driver_, queue_, resource, scratch, {}}, typed);
    }
  });
}

void CudaStream::transfer(CheckedJob job, const Resource* copy_kernels) {
  const bool up = job->opcode == Opcode::kUpload;
  const CUdeviceptr device = device_pointer(job->operands[0].data);
  const CUdeviceptr pinned = device_pointer(job->host_on_device);
  const uint64_t bytes = job->operands[0].bytes();
  const bool carries =
      copy_kernels != nullptr && pinned != 0 && bytes <= kMostCarriedBytes && (device | pinned) % kVectorBytes == 0;
  if (carries) {
    Launcher{driver_, queue_, copy_kernels, nullptr, {}}(
        OwnKernels::kCarry, divide_up(bytes, kCopyTileBytes), kBlockThreads,
        CopyArgs::Copy{{}, up ? device : pinned, up ? pinned : device, bytes});
  } else if (up) {
    driver_.check(driver_.cuMemcpyHtoDAsync(device, job->host, bytes, queue_.stream()), "upload");
  } else {
    driver_.check(driver_.cuMemcpyDtoHAsync(job->host, device, bytes, queue_.stream()), "download");
  }
  // A fence that a kernel writes is easier on a busy link. But after a copy engine's transfer, it comes 8 microseconds
  // later than one that the stream writes.
  if (!up && copy_kernels != nullptr && (carries || services_.has_several_clients()))
    fence_kernel_ = &copy_kernels->value<Module>();
}

void CudaStream::save(CheckedJob job, const Job::Receipt& receipt, const Resource* copy_kernels) {
  const Notice notice{device_pointer(receipt.on_device), receipt.value};
  const uint64_t bytes = job->operands[0].bytes();
  if (copy_kernels != nullptr && bytes <= kMostSavedBytes) {
    const SaveArgs args{notice, batchable_launcher_.arrivals(), device_pointer(job->operands[0].data),
                        device_pointer(job->operands[1].data), bytes};
    Launcher{driver_, queue_, copy_kernels, nullptr, {}}(
        OwnKernels::kSave, std::min(divide_up(bytes, kCopyTileBytes), kMostSavingBlocks), kBlockThreads, args);
    return;
  }
  enqueue({driver_, queue_, nullptr, nullptr, {}}, job.as<ops::Elementwise>());
  if (notice.address != 0) driver_.check(notice_writer_.write(queue_.stream(), {notice, {}}), "note an undo copy");
}

void CudaStream::run_fused_kernel(CheckedJob job, const Resource& module, std::byte* scratch) {
  if (job->fused_kernel.batchable) return batchable_.set(job->fused_kernel, module);
  fused_kernel_arguments_.clear();
  append_arguments(job->fused_kernel, fused_kernel_arguments_);
  const LaunchQueue::Argument arguments(fused_kernel_arguments_);
  if (job->is<ops::Reduce>()) return enqueue({driver_, queue_, &module, scratch, arguments}, job.as<ops::Reduce>());
  queue_.launch(module, 0, {{fused_kernel_blocks(job->fused_kernel), 1, 1}, {kBlockThreads, 1, 1}, 0}, {&arguments, 1});
}

void CudaStream::run_custom(CheckedJob job, const Resource& module) {
  custom_arguments_.clear();
  for (const Job::Launch::Argument& argument : job->launch.arguments) {
    custom_arguments_.emplace_back(job->address_of(argument), argument.bytes);
  }
  queue_.launch(module, 0, job->launch.shape, custom_arguments_);
  if (module.value<Module>().prints()) flush_prints();
}

void CudaStream::launch_batchable() {
  queue_.flush();
  const BatchableFusedKernel* only = &batchable_;
  batchable_launcher_.launch({&only, 1});
  batchable_.clear();
}

uint64_t CudaStream::fence(std::byte* device_address, uint64_t value) {
  Notices notices = counter_.next(device_address, value);
  CUresult result = CUDA_SUCCESS;
  if (!batchable_.empty()) {
    batchable_.fence(notices);
    launch_batchable();
  } else if (const Module* fence_kernel = std::exchange(fence_kernel_, nullptr)) {
    void* argument = &notices;
    result = driver_.cuLaunchKernel(fence_kernel->function(OwnKernels::kFence), 1, 1, 1, 1, 1, 1, 0, queue_.stream(),
                                    &argument, nullptr);
  } else {
    result = notice_writer_.write(queue_.stream(), notices);
  }
  if (result != CUDA_SUCCESS) driver_.die(result);  // no job could ever complete
  driver_.send_off(queue_.handle());
  return counter_.last();
}

// The driver passes on what kernels have printed only when a thread waits for their stream.
void CudaStream::flush_prints() {
  if (flush_posted_.exchange(true)) return;
  if (!printer_) printer_ = std::make_unique<TaskThread>("gpupool-printf");
  printer_->post([this] {
    flush_posted_ = false;
    driver_.cuStreamSynchronize(queue_.handle());  // the result is ignored: check_health() finds any fault
    std::ignore = std::fflush(stdout);
  });
}

}  // namespace gp::cuda
