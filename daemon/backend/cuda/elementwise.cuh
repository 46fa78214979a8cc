// The body of every elementwise kernel. NVRTC builds one kernel per functor, dtypes and kind of layout.
#pragma once

#include "daemon/backend/cuda/elementwise_args.hpp"
#include "proto/ops/functors.hpp"

namespace gp::cuda {

// In place of an input's type: the input is a scalar of the loop's.
struct Scalar {};

template <unsigned... kValues>
struct Positions {};

template <class Loop, class In, class Operand>
Loop load(const Operand& operand, ops::Int64 offset) {
  if constexpr (ops::kSame<In, Scalar>) {
    Loop value;
    memcpy(&value, operand.value, sizeof value);
    return value;
  } else {
    return ops::convert<Loop>(*reinterpret_cast<const In*>(operand.value[0] + offset));
  }
}

// `Index` can hold the number of elements; 32-bit division is several times as fast. kInput counts from 1.
template <class Functor, unsigned kRank, class Index, class Loop, class Out, class... In, unsigned... kInput>
void elementwise(const ElementwiseArgs<kRank>& args, Positions<kInput...>) {
  constexpr ops::UInt64 kTile = kBlockThreads * kElementsPerThread;
  for (ops::UInt64 tile = blockIdx.x * kTile; tile < args.count; tile += gridDim.x * kTile) {
    // All loads come before any store, since the compiler must assume that the output overlaps the inputs.
    Out results[kElementsPerThread];
    ops::Int64 places[kElementsPerThread];
#pragma unroll
    for (unsigned step = 0; step < kElementsPerThread; ++step) {
      // Past the end, repeat this thread's first element: a branch here would keep the loads from overlapping.
      const ops::UInt64 first = tile + threadIdx.x;
      if (first >= args.count) return;
      const ops::UInt64 wanted = first + step * kBlockThreads;
      const ops::UInt64 element = wanted < args.count ? wanted : first;

      ops::Int64 offsets[] = {static_cast<ops::Int64>(kRank == 0 ? element * sizeof(Out) : 0),
                              static_cast<ops::Int64>(kRank == 0 ? element * sizeof(In) : 0)...};
      if constexpr (kRank != 0) {
        auto rest = static_cast<Index>(element);
#pragma unroll(kRank <= 4 ? kRank : 1)
        for (unsigned axis = 0; axis < kRank && axis < args.rank; ++axis) {
          const auto length = static_cast<Index>(args.axes[axis].length);
          const Index outer = axis + 1 < args.rank ? rest / length : 0;
          const ops::Int64 position = rest - outer * length;
          rest = outer;
          offsets[0] += position * args.axes[axis].strides[0];
          ((offsets[kInput] += position * args.axes[axis].strides[kInput]), ...);
        }
      }
      places[step] = offsets[0];
      results[step] =
          ops::convert<Out>(ops::evaluate<Functor>(load<Loop, In>(args.operands[kInput], offsets[kInput])...));
    }
#pragma unroll
    for (unsigned step = 0; step < kElementsPerThread; ++step) {
      *reinterpret_cast<Out*>(args.operands[0].value[0] + places[step]) = results[step];
    }
  }
}

}  // namespace gp::cuda
