// Stable sorts of rows. Short rows go through a bitonic network in shared memory. Long ones get a radix sort with one
// sweep per byte, after Adinets and Merrill, "Onesweep: a faster least significant digit radix sort for GPUs".
#pragma once

#include "daemon/backend/cuda/arguments.hpp"
#include "proto/ops/order.hpp"

namespace gp::cuda {

// A block takes as many rows as fit its tile, once each is padded to a power of two.
template <class T, bool kPositions>
void sort_short(const SortArgs& args) {
  using Bits = ops::Bits<T>;
  __shared__ Bits keys[kShortSortTile];
  __shared__ unsigned short positions[kShortSortTile];
  const auto length = static_cast<unsigned>(args.length);
  const unsigned width = length == 1 ? 1 : 1U << (32 - __clz(length - 1));
  const UInt64 first_row = UInt64{blockIdx.x} * (kShortSortTile / width);
  const auto* in = reinterpret_cast<const Bits*>(args.in);

  for (unsigned slot = threadIdx.x; slot < kShortSortTile; slot += kBlockThreads) {
    const UInt64 row = first_row + slot / width;
    const unsigned position = slot % width;
    const bool real = row < args.rows && position < length;
    keys[slot] = real ? ops::sort_key<T>(in[row * length + position], args.descending != 0) : static_cast<Bits>(~0ULL);
    positions[slot] = position;
  }
  for (unsigned size = 2; size <= width; size *= 2) {
    for (unsigned distance = size / 2; distance != 0; distance /= 2) {
      __syncthreads();
      for (unsigned pair = threadIdx.x; pair < kShortSortTile / 2; pair += kBlockThreads) {
        const unsigned low = 2 * pair - (pair & (distance - 1));
        const unsigned high = low ^ (distance == size / 2 ? size - 1 : distance);
        const Bits a = keys[low];
        const Bits b = keys[high];
        if (a < b || (a == b && positions[low] < positions[high])) continue;
        const unsigned short moved = positions[low];
        positions[low] = positions[high];
        positions[high] = moved;
        keys[low] = b;
        keys[high] = a;
      }
    }
  }
  __syncthreads();
  for (unsigned slot = threadIdx.x; slot < kShortSortTile; slot += kBlockThreads) {
    const UInt64 row = first_row + slot / width;
    if (row >= args.rows || slot % width >= length) continue;
    const UInt64 place = row * length + slot % width;
    reinterpret_cast<Bits*>(args.out)[place] = in[row * length + positions[slot]];
    if constexpr (kPositions) reinterpret_cast<Int64*>(args.out_positions)[place] = positions[slot];
  }
}

template <class T>
unsigned digit_of(ops::Bits<T> bits, unsigned pass, const SortArgs& args) {
  return static_cast<unsigned>(ops::sort_key<T>(bits, args.descending != 0) >> (8 * pass)) & (kDigits - 1);
}

// Counts the digits of every pass at once.
template <class T>
void count_digits(const SortArgs& args) {
  constexpr unsigned kInFlight = 8;
  __shared__ unsigned counts[sizeof(T) * kDigits];
  for (unsigned i = threadIdx.x; i < sizeof(T) * kDigits; i += kBlockThreads) counts[i] = 0;
  __syncthreads();
  const UInt64 row = blockIdx.x / args.blocks_per_row;
  const auto* in = reinterpret_cast<const ops::Bits<T>*>(args.in) + row * args.length;
  const UInt64 step = UInt64{args.blocks_per_row} * kBlockThreads;
  for (UInt64 next = blockIdx.x % args.blocks_per_row * kBlockThreads + threadIdx.x; next < args.length;
       next += kInFlight * step) {
    ops::Bits<T> loaded[kInFlight];
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) loaded[i] = next + i * step < args.length ? in[next + i * step] : 0;
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      if (next + i * step >= args.length) break;
#pragma unroll
      for (unsigned pass = 0; pass < sizeof(T); ++pass)
        atomicAdd(&counts[pass * kDigits + digit_of<T>(loaded[i], pass, args)], 1U);
    }
  }
  __syncthreads();
  auto* totals = reinterpret_cast<UInt64*>(args.counts) + row * sizeof(T) * kDigits;
  for (unsigned i = threadIdx.x; i < sizeof(T) * kDigits; i += kBlockThreads) {
    if (counts[i] != 0) atomicAdd(totals + i, UInt64{counts[i]});
  }
}

// The sum of the values of the threads before this one. Every thread of the block calls it.
template <class T>
T sum_before(T value, T (&warp_sums)[kSortThreads / kWarp]) {
  const unsigned lane = threadIdx.x % kWarp;
  T sum = value;
#pragma unroll
  for (unsigned distance = 1; distance < kWarp; distance *= 2) {
    const T earlier = __shfl_up_sync(~0U, sum, distance);
    if (lane >= distance) sum += earlier;
  }
  if (lane == kWarp - 1) warp_sums[threadIdx.x / kWarp] = sum;
  __syncthreads();
  for (unsigned warp = 0; warp < threadIdx.x / kWarp; ++warp) sum += warp_sums[warp];
  return sum - value;
}

// The lanes of this warp that have the same digit. With __match_any_sync instead, a sort takes 1.5 times as long.
inline unsigned peers_of(unsigned digit) {
  unsigned peers = ~0U;
#pragma unroll
  for (unsigned bit = 1; bit < kDigits; bit *= 2) {
    unsigned alike;
    asm("{ .reg .pred set; setp.ne.u32 set, %1, 0; vote.sync.ballot.b32 %0, set, 0xffffffff; @!set not.b32 %0, %0; }"
        : "=r"(alike)
        : "r"(digit & bit));
    peers &= alike;
  }
  return peers;
}

// An element that nothing sorts after. As padding, it stays at the end of its tile.
template <class T>
ops::Bits<T> last_element(const SortArgs& args) {
  using Bits = ops::Bits<T>;
  constexpr auto kAllBits = static_cast<Bits>(~0ULL);
  const Bits candidates[] = {kAllBits, kAllBits / 2, kAllBits / 2 + 1};
  Bits last = 0;
#pragma unroll
  for (const Bits each : candidates) {
    if (ops::sort_key<T>(each, args.descending != 0) > ops::sort_key<T>(last, args.descending != 0)) last = each;
  }
  return last;
}

// What a tile tells later tiles about one digit. It is a single word, so that it needs no memory fence. The word holds
// the pass that wrote it, and either the tile's own count or, once the tile knows it, where the next element with that
// digit goes.
struct Status {
  static constexpr UInt64 kFinal = UInt64{1} << 59;
  static UInt64 of(unsigned pass, UInt64 number) { return UInt64{pass + 1} << 60 | number; }
  static bool is_from(unsigned pass, UInt64 word) { return word >> 60 == pass + 1; }
};

// How many blocks of a pass should fit a multiprocessor together. One of Turing's holds only 1,024 threads, and the
// assembler ignores launch bounds that ask for more.
constexpr unsigned resident_sort_blocks(unsigned wanted) {
  constexpr unsigned kMost = (__CUDA_ARCH__ == 750 ? 1024 : 1536) / kSortThreads;
  return wanted < kMost ? wanted : kMost;
}

// One pass over one tile. Tiles are handed out by ticket, so every tile that this one waits for is already running.
template <class T, bool kPositions>
void sort_pass(const SortArgs& args) {
  using Bits = ops::Bits<T>;
  constexpr unsigned kItems = sort_items(sizeof(T), kPositions);
  constexpr unsigned kTile = kSortThreads * kItems;
  constexpr unsigned kWarps = kSortThreads / kWarp;
  __shared__ ops::If<kPositions, UInt64, Bits> exchange[kTile];
  __shared__ unsigned counts[kWarps][kDigits];
  __shared__ UInt64 destinations[kDigits];
  __shared__ UInt64 row_sums[kWarps];
  __shared__ unsigned tile_sums[kWarps];
  __shared__ unsigned ticket;

  const unsigned thread = threadIdx.x;
  const unsigned lane = thread % kWarp;
  const unsigned warp = thread / kWarp;
  if (thread == 0) ticket = atomicAdd(reinterpret_cast<unsigned*>(args.tickets) + args.pass, 1U);
#pragma unroll
  for (unsigned i = 0; i < kDigits / kWarp; ++i) counts[warp][i * kWarp + lane] = 0;
  __syncthreads();
  const unsigned tile = ticket;
  const UInt64 row = tile / args.blocks_per_row;
  const UInt64 first = UInt64{tile % args.blocks_per_row} * kTile;
  const UInt64 row_start = row * args.length;
  const auto size = static_cast<unsigned>(min(UInt64{kTile}, args.length - first));
  const auto slot = [&](unsigned item) { return (warp * kItems + item) * kWarp + lane; };

  // Rank each key among its warp's keys that have the same digit.
  const Bits padding = last_element<T>(args);
  Bits keys[kItems];
  unsigned places[kItems];
  const auto* in = reinterpret_cast<const Bits*>(args.in) + row_start + first;
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i) keys[i] = slot(i) < size ? in[slot(i)] : padding;
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i) {
    const unsigned digit = digit_of<T>(keys[i], args.pass, args);
    const unsigned peers = peers_of(digit);
    const unsigned before = __popc(peers & ((1U << lane) - 1));
    const unsigned earlier = counts[warp][digit];
    __syncwarp();
    if (before == 0) counts[warp][digit] = earlier + __popc(peers);
    __syncwarp();
    places[i] = (earlier + before) * kDigits + digit;  // the rank and the digit, in one register
  }
  __syncthreads();

  // From here, each of the first threads looks after one digit.
  const bool has_digit = thread < kDigits;
  volatile UInt64* status = reinterpret_cast<UInt64*>(args.statuses) + UInt64{tile} * kDigits + thread;
  unsigned count = 0;
  if (has_digit) {
#pragma unroll
    for (unsigned w = 0; w < kWarps; ++w) count += counts[w][thread];
    if (first != 0) *status = Status::of(args.pass, count);
  }
  UInt64 destination = 0;
  if (first == 0) {
    const auto* totals = reinterpret_cast<const UInt64*>(args.counts) + (row * sizeof(T) + args.pass) * kDigits;
    destination = sum_before(has_digit ? totals[thread] : 0, row_sums);
  }
  const unsigned start = sum_before(count, tile_sums);
  if (has_digit) {
    unsigned next = start;
#pragma unroll
    for (unsigned w = 0; w < kWarps; ++w) {
      const unsigned own = counts[w][thread];
      counts[w][thread] = next;
      next += own;
    }
  }
  __syncthreads();
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i) {
    places[i] = places[i] / kDigits + counts[warp][places[i] % kDigits];
    exchange[places[i]] = keys[i];
  }
  if (has_digit) {
    UInt64 word = first == 0 ? Status::kFinal : 0;
    for (const volatile UInt64* other = status; (word & Status::kFinal) == 0;) {
      other -= kDigits;
      do {
        word = *other;
      } while (!Status::is_from(args.pass, word));
      destination += word & (Status::kFinal - 1);
    }
    *status = Status::of(args.pass, Status::kFinal | (destination + count));
    destinations[thread] = row_start + destination - start;
  }
  __syncthreads();

  // The tile is now in order, so neighbouring threads write neighbouring places.
  unsigned digits[kItems];
#pragma unroll
  for (unsigned i = 0; i < kItems; ++i) {
    const unsigned place = i * kSortThreads + thread;
    const auto key = static_cast<Bits>(exchange[place]);
    digits[i] = digit_of<T>(key, args.pass, args);
    if (place < size) reinterpret_cast<Bits*>(args.out)[destinations[digits[i]] + place] = key;
  }
  if constexpr (kPositions) {
    __syncthreads();
    const auto* positions = reinterpret_cast<const UInt64*>(args.in_positions);
#pragma unroll
    for (unsigned i = 0; i < kItems; ++i) {
      exchange[places[i]] =
          positions != nullptr && slot(i) < size ? positions[row_start + first + slot(i)] : first + slot(i);
    }
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < kItems; ++i) {
      const unsigned place = i * kSortThreads + thread;
      if (place < size)
        reinterpret_cast<UInt64*>(args.out_positions)[destinations[digits[i]] + place] = exchange[place];
    }
  }
}

}  // namespace gp::cuda
