// The argument of the elementwise kernels. Built by the host compiler and by NVRTC, which has no std::array.
// NOLINTBEGIN(modernize-avoid-c-arrays)
#pragma once

#include "proto/ops/numbers.hpp"

namespace gp::cuda {

inline constexpr unsigned kBlockThreads = 256;
inline constexpr unsigned kElementsPerThread = 4;
inline constexpr unsigned kMaxOperands = 3;  // the output, then the inputs

// kRank 0: every array is contiguous. Otherwise the axes are listed fastest first.
template <unsigned kRank>
struct ElementwiseArgs {
  struct alignas(16) Operand {
    ops::UInt64 value[2];  // an address, or the scalar itself
  };
  struct Axis {
    ops::UInt64 length;
    ops::Int64 strides[kMaxOperands];
  };

  Operand operands[kMaxOperands];
  ops::UInt64 count;
  unsigned rank;
  Axis axes[kRank == 0 ? 1 : kRank];
};

}  // namespace gp::cuda
// NOLINTEND(modernize-avoid-c-arrays)
