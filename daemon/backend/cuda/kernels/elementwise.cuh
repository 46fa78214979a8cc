// The kernels that visit each element of some arrays: elementwise functions, gather, scatter, and a transposing copy.
#pragma once

#include "daemon/backend/cuda/arguments.hpp"
#include "proto/ops/functors.hpp"
#include "proto/ops/order.hpp"

namespace gp::cuda {

// Used in place of an input's type, to say that the input is a scalar of the loop's type.
struct Scalar {};

template <unsigned... kValues>
struct Positions {};

template <class T, class Operand>
T& at(const Operand& operand, Int64 offset) {
  return *reinterpret_cast<T*>(operand.value[0] + offset);
}

template <class Loop, class In, class Operand>
Loop load(const Operand& operand, Int64 offset) {
  if constexpr (ops::kSame<In, Scalar>) {
    Loop value;
    memcpy(&value, operand.value, sizeof value);
    return value;
  } else {
    return ops::convert<Loop>(at<In>(operand, offset));
  }
}

// Adds each operand's offset for an element, counted over the axes from kFirst. With few axes there are fewer than 2^32
// elements, and 32-bit division is several times as fast.
template <unsigned kFirst = 0, unsigned kRank, unsigned kCount>
void locate(const ElementwiseArgs<kRank>& args, UInt64 element, Int64 (&offsets)[kCount]) {
  using Index = ops::If<kRank == kSmallRank, ops::UInt32, UInt64>;
  auto rest = static_cast<Index>(element);
#pragma unroll(kRank <= kSmallRank ? kSmallRank : 1)
  for (unsigned axis = kFirst; axis < kRank && axis < args.rank; ++axis) {
    const auto length = static_cast<Index>(args.axes[axis].length);
    const Index outer = axis + 1 < args.rank ? rest / length : 0;
    const Int64 position = rest - outer * length;
    rest = outer;
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) offsets[i] += position * args.axes[axis].strides[i];
  }
}

template <unsigned kAxes, unsigned kCount>
void locate(const TunedArgs<kAxes>& args, UInt64 element, Int64 (&offsets)[kCount]) {
  auto rest = static_cast<unsigned>(element);
#pragma unroll
  for (unsigned axis = 0; axis < kAxes; ++axis) {
    const auto& each = args.axes[axis];
    const unsigned outer = axis + 1 < kAxes ? each.divisor.quotient(rest) : 0;
    const auto position = static_cast<int>(rest - outer * each.divisor.value);
    rest = outer;
#pragma unroll
    for (unsigned i = 0; i < kCount; ++i) {
      // Left to itself, the compiler multiplies in 64 bits, which takes five instructions.
      asm("mad.wide.s32 %0, %1, %2, %0;" : "+l"(offsets[i]) : "r"(position), "r"(static_cast<int>(each.strides[i])));
    }
  }
}

template <class T>
struct Pending {
  T value;
  T* place;
};

// For each element, `write` stores what follows from `read(element)`. A thread's reads all come before its writes,
// since the compiler must assume that the output overlaps the inputs.
template <class Read, class Write>
void for_each_element(UInt64 count, const Read& read, const Write& write) {
  constexpr UInt64 kTile = kBlockThreads * kElementsPerThread;
  for (UInt64 first = blockIdx.x * kTile + threadIdx.x; first < count; first += gridDim.x * kTile) {
    decltype(read(first)) results[kElementsPerThread];
#pragma unroll
    for (unsigned step = 0; step < kElementsPerThread; ++step) {
      // Past the end, repeat this thread's first element: a branch here would keep the loads from overlapping.
      const UInt64 wanted = first + step * kBlockThreads;
      results[step] = read(wanted < count ? wanted : first);
    }
#pragma unroll
    for (unsigned step = 0; step < kElementsPerThread; ++step) {
      if (first + step * kBlockThreads < count) write(results[step]);
    }
  }
}

template <class Read>
void for_each_element(UInt64 count, const Read& read) {
  for_each_element(count, read, [](auto result) { *result.place = result.value; });
}

// kInput counts from 1. The function is applied only after all of a thread's loads: a branch in it, such as a
// division's, would keep the next element's loads from starting.
template <class Functor, class Loop, class Out, class... In, class Args, unsigned... kInput>
void elementwise(const Args& args, Positions<kInput...>) {
  struct Loaded {
    Loop inputs[sizeof...(In)];
    Out* place;
  };
  const auto read = [&](UInt64 element) {
    Int64 offsets[] = {static_cast<Int64>(Args::kFlat ? element * sizeof(Out) : 0),
                       static_cast<Int64>(Args::kFlat ? element * sizeof(In) : 0)...};
    if constexpr (!Args::kFlat) locate(args, element, offsets);
    return Loaded{{load<Loop, In>(args.operands[kInput], offsets[kInput])...}, &at<Out>(args.operands[0], offsets[0])};
  };
  for_each_element(args.count, read, [](const Loaded& loaded) {
    *loaded.place = ops::convert<Out>(ops::evaluate<Functor>(loaded.inputs[kInput - 1]...));
  });
}

// Axis 0 is the output's fastest and axis 1 the input's. A tile goes through shared memory, so that both are coalesced.
template <class Loop, class Out, class In>
void transpose(const ElementwiseArgs<kSmallRank>& args) {
  constexpr unsigned kTile = transpose_tile(sizeof(Out));
  constexpr unsigned kRows = kBlockThreads / kTile;
  __shared__ Out tile[kTile][kTile + (sizeof(Out) < 4 ? 4 / sizeof(Out) : 1)];
  const auto& x = args.axes[0];
  const auto& y = args.axes[1];
  const auto across = static_cast<unsigned>((x.length + kTile - 1) / kTile);
  const auto down = static_cast<unsigned>((y.length + kTile - 1) / kTile);
  const UInt64 x0 = UInt64{blockIdx.x % across} * kTile;
  const UInt64 y0 = UInt64{blockIdx.x / across % down} * kTile;
  Int64 offsets[2] = {};
  locate<2>(args, blockIdx.x / across / down, offsets);
  const unsigned fast = threadIdx.x % kTile;
  const unsigned slow = threadIdx.x / kTile;

  // Threads past an edge of the array read the edge again.
  Out values[kTile / kRows];
  const Int64 column = offsets[1] + static_cast<Int64>(min(y0 + fast, y.length - 1)) * y.strides[1];
#pragma unroll
  for (unsigned i = 0; i < kTile / kRows; ++i) {
    const auto row = static_cast<Int64>(min(x0 + slow + i * kRows, x.length - 1));
    values[i] = ops::convert<Out>(load<Loop, In>(args.operands[1], column + row * x.strides[1]));
  }
#pragma unroll
  for (unsigned i = 0; i < kTile / kRows; ++i) tile[slow + i * kRows][fast] = values[i];
  __syncthreads();
  if (x0 + fast >= x.length) return;
#pragma unroll
  for (unsigned i = 0; i < kTile / kRows; ++i) {
    const UInt64 row = y0 + slow + i * kRows;
    const Int64 offset =
        offsets[0] + static_cast<Int64>(x0 + fast) * x.strides[0] + static_cast<Int64>(row) * y.strides[0];
    if (row < y.length) at<Out>(args.operands[0], offset) = tile[fast][slow + i * kRows];
  }
}

template <class T>
struct Pair {
  T* dense;
  T* indexed;
};

template <class T, class Index, class Args>
Pair<T> pair_at(const Args& args, UInt64 element) {
  Int64 offsets[3] = {};
  locate(args, element, offsets);
  const auto& axis = args.operands[3].value;
  const Int64 index = ops::wrap_index(static_cast<Int64>(at<Index>(args.operands[1], offsets[1])), axis[0]);
  return {&at<T>(args.operands[0], offsets[0]),
          &at<T>(args.operands[2], offsets[2] + index * static_cast<Int64>(axis[1]))};
}

template <class T, class Index, class Args>
void gather(const Args& args) {
  for_each_element(args.count, [&](UInt64 element) {
    const Pair<T> pair = pair_at<T, Index>(args, element);
    return Pending<T>{*pair.indexed, pair.dense};
  });
}

template <class Functor, class T>
void combine_atomically(T* place, T value) {
  // The hardware's single-precision add flushes subnormals, which is close enough for a sum in no particular order.
  if constexpr (ops::kSame<Functor, ops::Add> && sizeof(T) >= 4) {
    using Word = ops::If<ops::kIsFloat<T>, T, ops::Bits<T>>;
    atomicAdd(reinterpret_cast<Word*>(place), static_cast<Word>(value));
  } else {
    // A narrow element is swapped together with its neighbours in the word, which is inside the same block of memory.
    using Word = ops::If<sizeof(T) == 8, UInt64, ops::UInt32>;
    const auto address = reinterpret_cast<UInt64>(place);
    auto* word = reinterpret_cast<Word*>(address - address % sizeof(Word));
    const unsigned shift = 8 * (address % sizeof(Word));
    for (Word seen = *word;;) {
      const auto before = static_cast<ops::Bits<T>>(seen >> shift);
      T element;
      memcpy(&element, &before, sizeof element);
      element = ops::evaluate<Functor>(element, value);
      ops::Bits<T> after;
      memcpy(&after, &element, sizeof after);
      const Word expected = seen;
      seen = atomicCAS(word, expected, expected ^ static_cast<Word>(before ^ after) << shift);
      if (seen == expected) return;
    }
  }
}

template <class Functor, class T, class Index, class Args>
void scatter(const Args& args) {
  const auto read = [&](UInt64 element) {
    const Pair<T> pair = pair_at<T, Index>(args, element);
    return Pending<T>{*pair.dense, pair.indexed};
  };
  if constexpr (ops::kSame<Functor, ops::Copy>) {
    for_each_element(args.count, read);
  } else {
    for_each_element(args.count, read,
                     [](Pending<T> result) { combine_atomically<Functor>(result.place, result.value); });
  }
}

// A deterministic scatter. Every warp goes through all the indices, and applies the values whose target places it owns.
template <class Functor, class T, class Index, class Args>
void scatter_in_order(const Args& args) {
  const unsigned warps = gridDim.x * (kBlockThreads / kWarp);
  const unsigned warp = (blockIdx.x * kBlockThreads + threadIdx.x) / kWarp;
  const unsigned lane = threadIdx.x % kWarp;
  for (UInt64 first = 0; first < args.count; first += kWarp) {
    const Pair<T> pair = pair_at<T, Index>(args, min(first + lane, args.count - 1));
    const auto place = static_cast<unsigned>(reinterpret_cast<UInt64>(pair.indexed) / sizeof(T));
    for (unsigned left = __ballot_sync(~0U, first + lane < args.count && place % warps == warp); left != 0;
         left &= left - 1) {
      if (lane + 1 == __ffs(left)) {
        if constexpr (ops::kSame<Functor, ops::Copy>) {
          *pair.indexed = *pair.dense;
        } else {
          *pair.indexed = ops::evaluate<Functor>(*pair.indexed, *pair.dense);
        }
      }
      __syncwarp();
    }
  }
}

template <class T>
void search(const SearchArgs& args) {
  using Bits = ops::Bits<T>;
  for_each_element(args.count, [&](UInt64 element) {
    return Pending<Int64>{
        ops::search_sorted<T>(reinterpret_cast<const Bits*>(args.sorted), args.sorted_count,
                              reinterpret_cast<const Bits*>(args.values)[element], args.after_equals != 0),
        reinterpret_cast<Int64*>(args.out) + element};
  });
}

template <class Count>
void nonzero(const NonzeroArgs& args) {
  const auto read = [&](UInt64 element) {
    const Int64 place = ops::place_among_nonzero(reinterpret_cast<const Count*>(args.counts), element, args.found);
    return Pending<UInt64>{element, place >= 0 ? reinterpret_cast<UInt64*>(args.positions) + place : nullptr};
  };
  for_each_element(args.count, read, [](Pending<UInt64> result) {
    if (result.place != nullptr) *result.place = result.value;
  });
}

template <class T, unsigned kNumber>
void generate(const GenerateArgs& args) {
  constexpr auto kKind = static_cast<ops::Sequence::Kind>(kNumber);
  for_each_element(args.count, [&](UInt64 element) {
    T* place = reinterpret_cast<T*>(args.out) + element;
    if constexpr (kKind == ops::Sequence::Kind::kClock) {
      UInt64 now;
      asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
      return Pending<T>{ops::convert<T>(now), place};
    } else {
      return Pending<T>{ops::element_of<T>(args.sequence, kKind, element), place};
    }
  });
}

}  // namespace gp::cuda
