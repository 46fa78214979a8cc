// cuFFT's plans. The planner program loads cuFFT, and no other library.
#pragma once

#include <memory>
#include <mutex>

#include "daemon/backend/cuda/driver.hpp"
#include "daemon/backend/resource_cache.hpp"
#include "proto/ops/fft.hpp"

namespace gp::cuda {

// A plan owns no workspace, so one plan serves every stream: each run brings its client's scratch.
class FftPlan final : public Resource::Value {
 public:
  // The first plan has cuFFT set itself up, and any plan may have the driver compile kernels. Both take long, and stall
  // every thread.
  static std::unique_ptr<FftPlan> make(const Driver& driver, const ops::FftProblem& problem);
  explicit FftPlan(const Driver& driver);
  ~FftPlan() override;

  // Only queues the work. Thread-safe.
  void run(CUstream stream, std::byte* in, std::byte* out, bool inverse, std::byte* scratch);

 private:
  const Driver& driver_;
  int handle_ = 0;
  std::mutex mutex_;  // held from setting the stream and workspace until the launch
};

}  // namespace gp::cuda
