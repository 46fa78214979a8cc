// The jobs of cuFFT and cuBLAS. Each `run` only queues work on the stream.
#pragma once

#include "daemon/backend/backend.hpp"
#include "daemon/backend/cuda/driver.hpp"

struct cublasContext;

namespace gp::cuda {

Needs prepare_fft(const Driver& driver, ResourceCache& plans, const Job& job);
void run_fft(const Driver& driver, CUstream stream, const Job& job, const Resource& plan, std::byte* scratch);
// Has cuFFT do its one-time set-up, which takes long and stalls every thread.
void warm_fft(const Driver& driver);

// A cuBLAS handle, for one thread.
class Blas {
 public:
  explicit Blas(const Driver& driver);
  Blas(const Blas&) = delete;
  Blas& operator=(const Blas&) = delete;
  ~Blas();

  static uint64_t scratch_bytes(const Job& job);
  void run(CUstream stream, const Job& job, std::byte* scratch);

 private:
  const Driver& driver_;
  cublasContext* handle_ = nullptr;
};

}  // namespace gp::cuda
