// Filters and resampling, with a thread for each element of the output.
#pragma once

#include "daemon/backend/cuda/arguments.hpp"
#include "proto/ops/image.hpp"
#include "proto/ops/order.hpp"

namespace gp::cuda {

// What is outside the footprint sorts last, with the NaNs.
template <class T>
ops::Bits<T> rank_key(T value, T weight) {
  ops::Bits<T> bits;
  memcpy(&bits, isnan(weight) ? &weight : &value, sizeof bits);
  return ops::sort_key<T>(bits, false);
}

template <class T>
T value_of_key(ops::Bits<T> key) {
  constexpr auto kSign = ops::Bits<T>{1} << (8 * sizeof(T) - 1);
  const ops::Bits<T> bits = key >= kSign ? key ^ kSign : ~key;
  T value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <bool kInterior, unsigned kTaps, class T, unsigned kAxes>
void load_keys(ops::Bits<T> (&keys)[kTaps], const ops::FilterTask<T>& task, const ops::Window<T, kAxes>& window) {
  int taps[kAxes] = {};
#pragma unroll
  for (unsigned i = 0; i < kTaps; ++i) {
    int offset = 0;
    bool carry = true;
#pragma unroll
    for (unsigned axis = kAxes; axis-- > 0;) {
      offset = window.template step<kInterior>(axis, taps[axis], offset);
      taps[axis] += carry;
      carry = taps[axis] == task.axes[axis].taps;
      if (carry) taps[axis] = 0;
    }
    keys[i] = rank_key(window.template value_at<kInterior>(offset), task.weights[i]);
  }
}

// With the whole window in registers: Batcher's merge exchange, as in Knuth's algorithm 5.2.2 M.
template <unsigned kTaps, class T, unsigned kAxes>
T ranked_few(const ops::FilterTask<T>& task, const ops::Window<T, kAxes>& window) {
  ops::Bits<T> keys[kTaps];
  window.interior() ? load_keys<true>(keys, task, window) : load_keys<false>(keys, task, window);
  constexpr int kLevels = 6;
  static_assert(kTaps <= 1 << kLevels && kMaxTapsInRegisters <= 1 << kLevels);
#pragma unroll
  for (int level = kLevels - 1; level >= 0; --level) {
#pragma unroll
    for (int round = kLevels; round > level; --round) {
      const unsigned bit = 1U << level;
      const unsigned distance = round == kLevels ? bit : (1U << round) - bit;
#pragma unroll
      for (unsigned i = 0; i < kTaps; ++i) {
        if (i + distance >= kTaps || (i & bit) != (round == kLevels ? 0 : bit)) continue;
        const auto least = min(keys[i], keys[i + distance]);
        keys[i + distance] = max(keys[i], keys[i + distance]);
        keys[i] = least;
      }
    }
  }
  auto key = keys[0];
#pragma unroll
  for (unsigned i = 1; i < kTaps; ++i) key = task.filter.rank == i ? keys[i] : key;
  return value_of_key<T>(key);
}

// Finds the key two bits at a time, going through the window again for each pair.
template <class T, unsigned kAxes>
T ranked_many(const ops::FilterTask<T>& task, const ops::Window<T, kAxes>& window) {
  using Bits = ops::Bits<T>;
  Bits found = 0;
  for (int shift = 8 * sizeof(T) - 2; shift >= 0; shift -= 2) {
    int below[3] = {};
    window.for_each([&](T value, T weight) {
      const Bits key = rank_key(value, weight);
#pragma unroll
      for (unsigned i = 0; i < 3; ++i) below[i] += key < (found | Bits{i + 1} << shift);
    });
    const auto rank = static_cast<int>(task.filter.rank);
    found |= static_cast<Bits>((below[0] <= rank) + (below[1] <= rank) + (below[2] <= rank)) << shift;
  }
  return value_of_key<T>(found);
}

// kTaps is that of a rank filter which fits the registers, and otherwise 0.
template <unsigned kAxes, unsigned kNumber, unsigned kTaps, class T>
void filter(const ops::FilterTask<T>& task) {
  constexpr auto kKind = static_cast<ops::Filter::Kind>(kNumber);
  const unsigned element = blockIdx.x * kBlockThreads + threadIdx.x;
  if (element >= task.count) return;
  const ops::Window<T, kAxes> window(task, element);
  if constexpr (kKind != ops::Filter::Kind::kRank) {
    task.out[element] = ops::filtered(window, kKind);
  } else if constexpr (kTaps != 0) {
    task.out[element] = ranked_few<kTaps>(task, window);
  } else {
    task.out[element] = ranked_many(task, window);
  }
}

template <unsigned kAxes, unsigned kTaps, class T>
void resample(const ops::SamplingTask<T>& task) {
  const unsigned element = blockIdx.x * kBlockThreads + threadIdx.x;
  if (element < task.count) task.out[element] = ops::sampled<T, kAxes, kTaps>(task, element);
}

}  // namespace gp::cuda
