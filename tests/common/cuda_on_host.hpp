// Lets the host run gpupool's own GPU kernels, with a fiber for each thread of a block. Include it before them.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <deque>
#include <functional>
#include <mutex>
#include <utility>

#include "daemon/backend/cuda/arguments.hpp"
#include "proto/os/fiber.hpp"

// NOLINTBEGIN(bugprone-reserved-identifier, cert-*, readability-identifier-naming)
namespace gp::cuda {

struct Index {
  unsigned x;
};
inline Index threadIdx, blockIdx, gridDim{1};
inline os::Fiber* running_fiber = nullptr;
inline bool waits_for_warp = false;
using std::max;
using std::min;

inline int __ffs(unsigned bits) { return std::countr_zero(bits) + 1; }
inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline void __syncthreads() { running_fiber->yield(); }
inline int __syncthreads_or(int condition) {
  static std::array<int, kBlockThreads> conditions;
  conditions[threadIdx.x] = condition;
  __syncthreads();
  const int greatest = std::ranges::max(conditions);
  __syncthreads();
  return greatest;
}
inline void wait_for_warp() {
  waits_for_warp = true;
  running_fiber->yield();
}

template <class T>
T __shfl_xor_sync(unsigned /*mask*/, T value, unsigned bit) {
  static std::array<T, kBlockThreads> offered;
  offered[threadIdx.x] = value;
  wait_for_warp();
  const T taken = offered[threadIdx.x ^ bit % kWarp];
  wait_for_warp();
  return taken;
}

// As in fused_linear.cuh, but with no rounding.
// NOLINTNEXTLINE(modernize-avoid-c-arrays)
inline void multiply_add_tf32(float (&sums)[4], const float (&a)[4], const float (&b)[2]) {
  static std::array<std::array<float, 8>, 16> left;
  static std::array<std::array<float, 8>, 8> right;
  const unsigned g = threadIdx.x % kWarp / 4;
  const unsigned t = threadIdx.x % 4;
  for (unsigned i = 0; i < 4; ++i) left[g + i % 2 * 8][t + i / 2 * 4] = a[i];
  for (unsigned i = 0; i < 2; ++i) right[t + i * 4][g] = b[i];
  wait_for_warp();
  for (unsigned i = 0; i < 4; ++i) {
    for (unsigned k = 0; k < 8; ++k) sums[i] += left[g + i / 2 * 8][k] * right[k][2 * t + i % 2];
  }
  wait_for_warp();
}

// Runs one block at a time. In each, the warps take turns to run as far as the block's next barrier.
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
        if (threadIdx.x % kWarp == kWarp - 1 && std::exchange(waits_for_warp, false)) threadIdx.x -= kWarp;
      }
    }
  }
  running_fiber = nullptr;
}

}  // namespace gp::cuda

#define __shared__ static
// NOLINTEND(bugprone-reserved-identifier, cert-*, readability-identifier-naming)
