// Lets the host run gpupool's own GPU kernels, with a fiber for each thread of a block. Include it before them.
// A shuffle waits for the whole block, so all of a block's warps must make the same shuffles.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>

#include "daemon/backend/cuda/arguments.hpp"
#include "proto/os/fiber.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, cert-*, readability-identifier-naming)
namespace gp::cuda {

struct Index {
  unsigned x;
};
inline Index threadIdx, blockIdx, gridDim{1};
inline os::Fiber* running_fiber = nullptr;
using std::max;
using std::min;

inline int __ffs(unsigned bits) { return std::countr_zero(bits) + 1; }
inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline void __syncthreads() { running_fiber->yield(); }

template <class T>
T __shfl_xor_sync(unsigned /*mask*/, T value, unsigned bit) {
  static std::array<T, kBlockThreads> offered;
  offered[threadIdx.x] = value;
  __syncthreads();
  const T taken = offered[threadIdx.x ^ bit % kWarp];
  __syncthreads();
  return taken;
}

// Runs one block at a time. In each, the threads take turns to run as far as their next barrier.
inline void launch_on_host(Int64 blocks, unsigned threads, const std::function<void()>& kernel) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  std::deque<bool> has_ended(threads);
  std::deque<os::Fiber> fibers;
  for (bool& each : has_ended) {
    fibers.emplace_back([&] {
      for (;; running_fiber->yield()) {
        kernel();
        each = true;
      }
    });
  }
  for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
    std::ranges::fill(has_ended, false);
    while (std::ranges::count(has_ended, false) != 0) {
      for (threadIdx.x = 0; threadIdx.x < threads; ++threadIdx.x) {
        running_fiber = &fibers[threadIdx.x];
        if (!has_ended[threadIdx.x]) running_fiber->resume();
      }
    }
  }
  running_fiber = nullptr;
}

}  // namespace gp::cuda

#define __shared__ static
// NOLINTEND(bugprone-reserved-identifier, cert-*, readability-identifier-naming)
