#pragma once

#include <atomic>
#include <memory>

#include "daemon/backend/cuda/batch.hpp"
#include "daemon/backend/cuda/counter.hpp"
#include "daemon/backend/cuda/cublas.hpp"
#include "daemon/backend/cuda/launch_queue.hpp"
#include "daemon/backend/cuda/notice_writer.hpp"

namespace gp::cuda {

// A stream lasts as long as the process, so it frees nothing.
class CudaStream final : public Stream {
 public:
  CudaStream(const Driver& driver, const Backend::Services& services, Blas& blas, Captures& captures,
             const NoticeWriter& notice_writer, FenceCounter counter, bool urgent = false);

  void run(CheckedJob job, const Resource* resource, std::byte* scratch) override;
  uint64_t fence(std::byte* device_address, uint64_t value) override;
  uint64_t reached() const override { return counter_.reached(); }
  void check_health() override { driver_.check_health(queue_.handle()); }

  CUstream handle() const { return queue_.handle(); }

 private:
  void launch_batchable();
  void transfer(CheckedJob job, const Resource* copy_kernels);
  void save(CheckedJob job, const Job::Receipt& receipt, const Resource* copy_kernels);
  void run_fused_kernel(CheckedJob job, const Resource& module, std::byte* scratch);
  void run_custom(CheckedJob job, const Resource& module);
  void flush_prints();

  const Driver& driver_;
  const Backend::Services& services_;
  const NoticeWriter& notice_writer_;
  LaunchQueue queue_;
  BatchableFusedKernel batchable_;  // waits here for its fence, and is launched after everything in `queue_`
  BatchLauncher batchable_launcher_;
  FenceCounter counter_;
  // If set, this module writes the fence after a download. While the link to the GPU is busy, a fence that the stream
  // writes itself holds up other streams' copies.
  const Module* fence_kernel_ = nullptr;
  std::vector<std::byte> fused_kernel_arguments_;
  std::vector<LaunchQueue::Argument> custom_arguments_;
  std::atomic<bool> flush_posted_ = false;
  std::unique_ptr<TaskThread> printer_;
};

}  // namespace gp::cuda
