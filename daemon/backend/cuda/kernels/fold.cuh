// Reductions and scans. The order in which elements are combined depends on the layout alone, so results repeat to the
// last bit. No identity is needed: a total starts as its first element.
//
// kAlong: neighbours in a line are neighbours in memory, so neighbouring threads share a line. Otherwise they take
// neighbouring lines.
#pragma once

#include "daemon/backend/cuda/arguments.hpp"
#include "proto/ops/functors.hpp"
#include "proto/ops/order.hpp"

namespace gp::cuda {

template <class Functor, class Loop>
struct Combining {
  using Total = Loop;
  static Total start(auto element, UInt64 /*index*/) { return ops::convert<Loop>(element); }
  static Total combine(Total a, Total b) { return ops::evaluate<Functor>(a, b); }
  static Total extend(Total a, Total b) { return combine(a, b); }
  static Loop finish(Total total) { return total; }
};

template <class Functor, class Loop>
struct Finding {
  using Total = ops::Candidate<Loop>;
  static Total start(Loop element, UInt64 index) { return {element, static_cast<Int64>(index)}; }
  static Total start(Total partial, UInt64 /*index*/) { return partial; }
  static Total combine(Total a, Total b) { return a.index < b.index ? extend(a, b) : extend(b, a); }
  // `b` comes later in the line.
  static Total extend(Total a, Total b) { return ops::beats<ops::kSame<Functor, ops::Maximum>>(b, a) ? b : a; }
  static Int64 finish(Total total) { return total.index; }
};

// One line of an array.
struct Line {
  Line(const FoldArgs::Lines& lines, UInt64 outer, UInt64 inner)
      : address(lines.address + outer * lines.outer_stride + inner * lines.inner_stride), stride(lines.stride) {}

  template <class T>
  T& at(UInt64 index) const {
    return *reinterpret_cast<T*>(address + index * stride);
  }

  UInt64 address;
  UInt64 stride;
};

template <class T, unsigned kCount>
struct Vector {
  T elements[kCount];
};

// What one thread of a reduction does. It takes every `lanes`th vector of one part of one line, from number `lane`.
struct ReductionShare {
  ReductionShare(const FoldArgs& args, bool is_along, unsigned vector_length) {
    const unsigned block_lines = kBlockThreads / args.lanes;
    lane = is_along ? threadIdx.x % args.lanes : threadIdx.x / block_lines;
    lane_distance = is_along ? 1 : block_lines;
    part = blockIdx.x % args.parts;
    const UInt64 line = UInt64{blockIdx.x / args.parts} * block_lines +
                        (is_along ? threadIdx.x / args.lanes : threadIdx.x % block_lines);
    outer = args.inner == 1 ? line : line / args.inner;
    inner = line - outer * args.inner;
    first = part * args.part_length;
    vectors = static_cast<unsigned>(line < args.lines ? min(args.part_length, args.length - first) / vector_length : 0);
  }

  unsigned lane, part, vectors;
  unsigned lane_distance;  // in threads
  UInt64 outer, inner;
  UInt64 first;  // the part's first element
};

// Combines the lanes' totals. Writes the part's total or, through `store(line, result)`, the line's result.
template <class Rule, class Store>
void finish_reduction(const Rule& rule, const FoldArgs& args, const ReductionShare& share, typename Rule::Total total,
                      const Store& store) {
  using Total = typename Rule::Total;
  __shared__ Total totals[kBlockThreads];
  const unsigned lane = share.lane;
  for (unsigned step = args.lanes / 2; step != 0; step /= 2) {
    if (lane >= step && lane < 2 * step) totals[threadIdx.x] = total;
    __syncthreads();
    if (lane < step && lane + step < share.vectors) {
      total = rule.combine(total, totals[threadIdx.x + step * share.lane_distance]);
    }
  }
  if (lane != 0 || share.vectors == 0) return;
  const Line out(args.out, share.outer, share.inner);
  if (args.parts > 1) {
    out.at<Total>(share.part) = total;
  } else {
    store(out, rule.finish(total));
  }
}

struct InMemory {};

// Reduces each line. If lines have several parts, the kernel writes each part's Total, and is then run again on those
// totals. Unless Source is InMemory, `source(address)` computes an element of the input.
template <class Rule, class In, class Out, bool kAlong, bool kVector, class Source = InMemory>
void reduce(const FoldArgs& args, const Source& source = {}) {
  using Total = typename Rule::Total;
  constexpr bool kInMemory = ops::kSame<Source, InMemory>;
  constexpr unsigned kCount = kVector ? kVectorBytes / sizeof(In) : 1;
  constexpr unsigned kInFlight = sizeof(In) * kCount >= kVectorBytes || !kInMemory ? 4 : 8;
  const ReductionShare share(args, kAlong, kCount);
  const unsigned lanes = args.lanes;
  const unsigned lane = share.lane;
  const unsigned vectors = share.vectors;
  const UInt64 first = share.first;

  const Line in(args.in, share.outer, share.inner);
  Total total{};
  const UInt64 step_bytes = (kVector ? kVectorBytes : in.stride) * lanes;
  UInt64 address = in.address + (first + lane * kCount) * in.stride;
  for (unsigned next = lane; next < vectors; next += kInFlight * lanes) {
    using Words = ops::If<kVector, uint4, In>;  // narrow elements stay packed in their registers until they are used
    Words loaded[kInFlight];
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      if constexpr (!kInMemory) {
        loaded[i] = source(next + i * lanes < vectors ? address : in.address);
      } else if (next + i * lanes < vectors) {
        loaded[i] = *reinterpret_cast<const Words*>(address);
      }
      address += step_bytes;
    }
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      if (next + i * lanes >= vectors) break;
      const UInt64 index = first + (next + i * lanes) * kCount;
      Vector<In, kCount> vector;
      memcpy(&vector, &loaded[i], sizeof vector);
      Total some = Rule::start(vector.elements[0], index);
#pragma unroll
      for (unsigned j = 1; j < kCount; ++j) some = Rule::extend(some, Rule::start(vector.elements[j], index + j));
      total = i == 0 && next == lane ? some : Rule::extend(total, some);
    }
  }
  finish_reduction(Rule{}, args, share, total,
                   [](const Line& out, auto result) { out.at<Out>(0) = ops::convert<Out>(result); });
}

template <class T>
T from_lane(T value, unsigned lane) {
  unsigned words[(sizeof(T) + 3) / 4] = {};
  memcpy(words, &value, sizeof value);
#pragma unroll
  for (unsigned& word : words) word = __shfl_sync(~0U, word, lane);
  memcpy(&value, words, sizeof value);
  return value;
}

// Scans each of kCount elements across kLanes threads. The scans are independent, so their shuffles overlap.
template <class Rule, unsigned kLanes, unsigned kCount, class In>
void scan_across_lanes(const In* elements, typename Rule::Total* totals) {
  const unsigned lane = threadIdx.x % kLanes;
#pragma unroll
  for (unsigned i = 0; i < kCount; ++i) totals[i] = Rule::start(elements[i], 0);
#pragma unroll
  for (unsigned distance = 1; distance < kLanes; distance *= 2) {
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) {
      const auto earlier = from_lane(totals[i], lane - distance);
      if (lane >= distance) totals[i] = Rule::combine(earlier, totals[i]);
    }
  }
}

// A warp (kAlong) or a thread scans one part of a line. The output may be the input.
template <class Rule, class In, class Out, bool kAlong>
void scan(const FoldArgs& args) {
  using Total = typename Rule::Total;
  constexpr unsigned kLanes = kAlong ? kWarp : 1;
  constexpr unsigned kInFlight = kAlong && sizeof(Total) <= 4 ? 16 : 8;
  constexpr unsigned kAtOnce = kAlong ? 4 : 1;
  const unsigned lane = threadIdx.x % kLanes;
  const UInt64 task = (UInt64{blockIdx.x} * kBlockThreads + threadIdx.x) / kLanes;
  const UInt64 part = task / args.lines;
  if (part >= args.parts) return;
  const UInt64 line = task - part * args.lines;
  const UInt64 outer = line / args.inner;
  const UInt64 inner = line - outer * args.inner;
  const UInt64 end = min(args.length, (part + 1) * args.part_length);
  const Line in(args.in, outer, inner);
  const Line out(args.out, outer, inner);

  Total carry = part != 0 ? Line(args.carries, outer, inner).at<Total>(part - 1) : Total{};
  for (UInt64 first = part * args.part_length; first < end; first += kInFlight * kLanes) {
    In loaded[kInFlight];
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      const UInt64 index = first + i * kLanes + lane;
      loaded[i] = index < end ? in.at<In>(index) : In{};
    }
    Total totals[kInFlight];
#pragma unroll
    for (unsigned i = 0; i < kInFlight; ++i) {
      if (first + i * kLanes >= end) break;
      if (i % kAtOnce == 0) scan_across_lanes<Rule, kLanes, kAtOnce>(&loaded[i], &totals[i]);
      Total total = totals[i];
      if (first + i != 0) total = Rule::combine(carry, total);
      if constexpr (kAlong) {
        carry = from_lane(total, kWarp - 1);
      } else {
        carry = total;
      }
      const UInt64 index = first + i * kLanes + lane;
      if (index < end) out.at<Out>(index) = ops::convert<Out>(total);
    }
  }
}

}  // namespace gp::cuda
