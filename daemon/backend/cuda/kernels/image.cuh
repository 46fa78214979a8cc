// Filters and resampling. A thread takes one element of a rank filter's output, and several elements of any other
// output. It first computes those elements side by side as if there were no borders, and then recomputes the few that
// are near a border.
#pragma once

#include "daemon/backend/cuda/arguments.hpp"
#include "proto/ops/image.hpp"
#include "proto/ops/order.hpp"

namespace gp::cuda {

// A tap's sort key. Taps outside the footprint sort last, with the NaNs.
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

// A rank filter with the whole window in registers, sorted by Batcher's merge exchange (Knuth's algorithm 5.2.2 M).
template <unsigned kTaps, class T, unsigned kAxes>
T ranked_few(const ops::FilterTask<T>& task, const ops::Window<T, kAxes>& window) {
  ops::Bits<T> keys[kTaps];
  window.interior() ? load_keys<true>(keys, task, window) : load_keys<false>(keys, task, window);
  constexpr int kLevels = 7;
  static_assert(kTaps <= 1 << kLevels && kMaxWindowBytesInRegisters / sizeof(T) <= 1 << kLevels);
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

// A rank filter for larger windows. Finds the result's key two bits at a time, going through the window again for each
// pair of bits.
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

constexpr unsigned kImageTile = kBlockThreads * kElementsPerThread;

// Calls `visit(place, weight)` for each tap, where a window with no border would have it.
template <unsigned kAxis, unsigned kAxes, class T>
void for_each_tap(const ops::FilterTask<T>& task, const T* place, const T*& weight, const auto& visit) {
  if constexpr (kAxis == kAxes) {
    visit(place, *weight++);
  } else {
    for (int tap = 0; tap < task.axes[kAxis].taps; ++tap, place += task.axes[kAxis].stride) {
      for_each_tap<kAxis + 1, kAxes>(task, place, weight, visit);
    }
  }
}

template <unsigned kAxes, ops::Filter::Kind kKind, class T>
void filter_several(const ops::FilterTask<T>& task) {
  // Blocks take tiles from both ends inwards, since the tiles at the ends are the slow ones.
  const unsigned start = (blockIdx.x % 2 == 0 ? blockIdx.x / 2 : gridDim.x - 1 - blockIdx.x / 2) * kImageTile;
  const unsigned first = start + threadIdx.x;
  const bool within_memory = start >= task.reach_before && start + kImageTile + task.reach_after <= task.count;
  if (within_memory) {
    ops::Filtered<T, kAxes> totals[kElementsPerThread];
    const T* weights = task.weights;
    for_each_tap<0, kAxes>(task, task.in + (first - task.reach_before), weights, [&](const T* place, T weight) {
      if (ops::Filtered<T, kAxes>::leaves_out(kKind, weight)) return;
#pragma unroll
      for (unsigned i = 0; i < kElementsPerThread; ++i) totals[i].add(kKind, place[i * kBlockThreads], weight);
    });
#pragma unroll
    for (unsigned i = 0; i < kElementsPerThread; ++i) task.out[first + i * kBlockThreads] = totals[i].result;
  }
#pragma unroll 1
  for (unsigned element = first; element < min(UInt64{start} + kImageTile, task.count); element += kBlockThreads) {
    const ops::Window<T, kAxes> window(task, element);
    if (!within_memory || !window.interior()) task.out[element] = ops::filtered(window, kKind);
  }
}

// kTaps is the window's size for a rank filter whose window fits in registers, and otherwise 0.
template <unsigned kAxes, unsigned kNumber, unsigned kTaps, class T>
void filter(const ops::FilterTask<T>& task) {
  constexpr auto kKind = static_cast<ops::Filter::Kind>(kNumber);
  if constexpr (kKind != ops::Filter::Kind::kRank) {
    filter_several<kAxes, kKind>(task);
  } else if (const unsigned element = blockIdx.x * kBlockThreads + threadIdx.x; element < task.count) {
    const ops::Window<T, kAxes> window(task, element);
    if constexpr (kTaps != 0) {
      task.out[element] = ranked_few<kTaps>(task, window);
    } else {
      task.out[element] = ranked_many(task, window);
    }
  }
}

// Samples kChannels channels of one point, and returns whether the values are valid: near a border they are not. The
// function has no branch, so that several points' loads overlap.
template <unsigned kTaps, unsigned kChannels, class Stored, unsigned kAxes>
bool sample_quickly(const ops::SamplingTask<Stored>& task, const ops::Point<kAxes>& point,
                    Stored (&values)[kChannels]) {
  using T = typename ops::SamplingTask<Stored>::Work;
  using Taps = ops::Taps<T, kTaps>;
  bool interior = true;
  bool beyond = false;
#pragma unroll
  for (unsigned axis = 0; axis < kAxes; ++axis) {
    const double x = point.coordinates[axis];
    interior &= x >= Taps::kBefore && x < task.lengths[axis] - 1 - Taps::kBefore;
    beyond |= ops::is_beyond(x, task.lengths[axis], task.sampling.border);
  }
  Taps taps[kAxes];
#pragma unroll
  for (unsigned axis = 0; axis < kAxes; ++axis) {
    const int stride = interior ? task.strides[axis] : 0;
    taps[axis] = Taps(interior ? point.coordinates[axis] : 0, task.sampling.kernel,
                      [&](int position) { return position * stride; });
  }
  const ops::Results<Stored> results(task.sampling);
#pragma unroll
  for (unsigned channel = 0; channel < kChannels; ++channel) {
    const T value = ops::interpolated<true>(taps, task.in + channel, 0, T{});
    values[channel] = results.of(interior ? value : results.fill);
  }
  return interior || beyond;
}

// For points of up to kFewChannels channels. A thread takes whole points, whose channels share their taps.
template <unsigned kAxes, unsigned kTaps, unsigned kOutAxes, unsigned kChannels, class Map, class Stored>
void resample(const ops::SamplingTask<Stored>& task) {
  constexpr unsigned kEach = points_per_thread(kChannels);
  const auto number = [](unsigned i) { return (blockIdx.x * kEach + i) * kBlockThreads + threadIdx.x; };
  const auto point = [&](unsigned i) {
    return ops::Point<kAxes>(task, {kOutAxes, sizeof(Map) == sizeof(float)}, min(number(i), task.points - 1));
  };
  unsigned left = ~0U;
  if constexpr (kAxes <= 2 || kTaps <= 2) {  // larger windows would not fit the registers
    Stored values[kEach][kChannels];
#pragma unroll
    for (unsigned i = 0; i < kEach; ++i) {
      if (sample_quickly<kTaps>(task, point(i), values[i])) left &= ~(1U << i);
    }
#pragma unroll
    for (unsigned i = 0; i < kEach; ++i) {
#pragma unroll
      for (unsigned channel = 0; channel < kChannels; ++channel) {
        if (number(i) < task.points) task.out[number(i) * kChannels + channel] = values[i][channel];
      }
    }
  }
#pragma unroll 1
  for (left %= 1U << kEach; left != 0; left &= left - 1) {
    const unsigned i = __ffs(left) - 1;
    if (number(i) >= task.points) break;
    const ops::Sampler<kTaps, Stored, kAxes> sampler(task, point(i));
#pragma unroll 1
    for (unsigned channel = 0; channel < kChannels; ++channel) {
      task.out[number(i) * kChannels + channel] = sampler.at(channel);
    }
  }
}

// For points of more channels. Neighbouring threads share a point, and take its channels in turn.
template <unsigned kAxes, unsigned kTaps, unsigned kOutAxes, class Map, class Stored>
void resample_many_channels(const ops::SamplingTask<Stored>& task) {
  const unsigned lanes = threads_per_point(task.channels);
  const unsigned thread = blockIdx.x * kBlockThreads + threadIdx.x;
  const unsigned number = thread / lanes;
  if (number >= task.points) return;
  const ops::Sampler<kTaps, Stored, kAxes> sampler(task, {task, {kOutAxes, sizeof(Map) == sizeof(float)}, number});
#pragma unroll 1
  for (unsigned channel = thread % lanes; channel < task.channels; channel += lanes) {
    task.out[number * task.channels + channel] = sampler.at(channel);
  }
}

}  // namespace gp::cuda
