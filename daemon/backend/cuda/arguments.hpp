// The built-in kernels' arguments and block sizes. Built by the host compiler and by NVRTC, which has no std::array.
// NOLINTBEGIN(modernize-avoid-c-arrays)
#pragma once

#include "proto/ops/divisor.hpp"
#include "proto/ops/kernels/teams.hpp"
#include "proto/ops/sequence.hpp"

namespace gp::cuda {

using ops::Int64, ops::UInt64;

inline constexpr unsigned kWarp = 32;
inline constexpr unsigned kBlockThreads = 256;
inline constexpr unsigned kElementsPerThread = 4;
// In a resampling, where a thread computes that many channels of each point.
constexpr unsigned points_per_thread(unsigned channels) { return channels == 1 ? kElementsPerThread : 2; }
inline constexpr unsigned kFewChannels = 4;
// In a resampling with more channels. A thread computes the point's coordinates once, for up to 32 of them.
constexpr unsigned threads_per_point(unsigned channels) { return (channels + 31) / 32; }
constexpr unsigned resampling_blocks(unsigned points, unsigned channels) {
  const unsigned each = points_per_thread(channels);
  const unsigned threads = channels <= kFewChannels ? (points + each - 1) / each : points * threads_per_point(channels);
  return (threads + kBlockThreads - 1) / kBlockThreads;
}
inline constexpr unsigned kMaxOperands = 4;
inline constexpr unsigned kSmallRank = 4;
inline constexpr unsigned kGreatestRank = 32;

// For kernels that visit each element of some arrays of one shape.
// kRank 0: every array is contiguous. Otherwise the axes are listed fastest first.
template <unsigned kRank>
struct ElementwiseArgs {
  static constexpr bool kFlat = kRank == 0;

  struct alignas(16) Operand {
    UInt64 value[2];  // an address, or the scalar itself; after those of a gather or scatter, a length and a stride
  };
  struct Axis {
    UInt64 length;
    Int64 strides[kMaxOperands];
    ops::Divisor divisor;  // the length as a Divisor; only for TunedArgs
  };

  Operand operands[kMaxOperands];
  UInt64 count;
  unsigned rank;
  Axis axes[kRank == 0 ? 1 : kRank];
};

// The arguments of a kernel that is tuned for exactly kAxes axes, fewer than 2^31 elements, and 32-bit strides.
template <unsigned kAxes>
struct TunedArgs : ElementwiseArgs<kSmallRank> {};

// The arguments of a FusedKernel, with its axes listed fastest first. The host packs these fields one after another.
template <unsigned kAxes, unsigned kOperands, unsigned kScalars>
struct FusedKernelArgs {
  UInt64 addresses[kOperands];
  UInt64 scalars[kScalars == 0 ? 1 : kScalars][2];
  unsigned count;
  ops::Divisor lengths[kAxes];
  int strides[kOperands][kAxes];
};

// A word that a kernel stores once it has finished, unless the address is 0.
struct Notice {
  UInt64 address, value;
};

// The two notices that make up a fence, which are stored in this order.
struct Notices {
  Notice client, worker;
};

// The most members in one batched launch. A launch of batchable fused kernels takes the address of kMaxBatch arrival
// counters, which are all 0 between launches, and then each member's Notices and FusedKernelArgs.
inline constexpr unsigned kMaxBatch = 16;

// How many members of this size one launch takes. Long arguments make a launch slow.
constexpr unsigned batch_capacity(UInt64 member_bytes) {
  const UInt64 fit = 2048 / member_bytes;
  return fit < 1 ? 1 : fit > kMaxBatch ? kMaxBatch : static_cast<unsigned>(fit);
}

// Small transfers that one kernel makes, each followed by its notices. Addresses are multiples of kVectorBytes.
struct CopyArgs {
  struct Copy {
    Notices notices;
    UInt64 to, from, bytes;
  };

  UInt64 arrivals;  // the address of kMaxBatch arrival counters. Only the first kMaxBatch copies may have notices
  Copy copies[2 * kMaxBatch];
};
// An undo copy. Addresses are multiples of kVectorBytes.
struct SaveArgs {
  Notice receipt;
  UInt64 arrivals;  // the address of one arrival counter, which is 0 between launches
  UInt64 to, from, bytes;
};
inline constexpr unsigned kCopyTileBytes = 8192;

constexpr unsigned transpose_tile(UInt64 item_bytes) { return item_bytes <= 4 ? 64 : 32; }

// A reduction or scan works on lines, which it may cut into parts.
struct FoldArgs {
  struct Lines {
    UInt64 address;
    Int64 outer_stride, stride, inner_stride;
  };

  Lines in, out;
  Lines carries;  // for a scan: each part's running total, up to the part's end
  UInt64 lines, inner, length, part_length;
  unsigned parts;
  unsigned lanes;  // for a reduction: how many threads share a part of a line; a power of two
};
inline constexpr unsigned kVectorBytes = 16;

// For the general kernels. Functions and dtypes are given by their numbers.
inline constexpr ops::UInt8 kScalarInput = 0xff;  // in place of a dtype
struct GeneralElementwiseArgs : ElementwiseArgs<kGreatestRank> {
  ops::UInt8 function;
  ops::UInt8 dtypes[kMaxOperands];  // an input that the function lacks counts as a scalar
};
struct GeneralReduceArgs : FoldArgs {
  ops::UInt8 function, in_dtype, out_dtype;
  ops::UInt8 vector;  // how many neighbouring elements are combined before they join a thread's total
  bool is_along, finds_index;
  bool reads_totals;  // the input is the totals of the parts
};

// The length of a scan's part is a multiple of this step, and so of the number of elements in any vector.
inline constexpr unsigned kScanStep = 512;

struct SortArgs {
  UInt64 in, out;
  UInt64 in_positions;  // 0 if each element's position is just its index
  UInt64 out_positions;
  UInt64 rows, length;
  UInt64 counts;    // for each row, pass and digit
  UInt64 statuses;  // for each tile and digit
  UInt64 tickets;   // for each pass
  unsigned blocks_per_row;
  unsigned pass;
  unsigned descending;
};
inline constexpr unsigned kShortSortTile = 2048;
inline constexpr unsigned kSortThreads = 384;
inline constexpr unsigned kDigits = 256;
constexpr unsigned sort_items(UInt64 item_bytes, bool positions) { return item_bytes <= 4 && !positions ? 16 : 10; }

struct SearchArgs {
  UInt64 out, values, sorted;
  UInt64 count, sorted_count;
  unsigned after_equals;
};

struct NonzeroArgs {
  UInt64 positions, counts;
  UInt64 found, count;
};

struct GenerateArgs {
  UInt64 out, count;
  ops::Sequence sequence;
};

inline constexpr unsigned kMaxWindowBytesInRegisters = 512;

// For a portable kernel.
template <class Kernel>
struct TeamArgs {
  Kernel kernel;
  ops::Teams teams;
};
static_assert(ops::Teams::kMostLanes <= kBlockThreads);

struct MatmulArgs {
  struct Matrices {
    UInt64 address;
    Int64 batch_stride, row_stride, column_stride;
  };

  Matrices c, a, b;
  UInt64 rows, columns, depth;
};
inline constexpr unsigned kMatmulTile = 16;
inline constexpr unsigned kThinLength = 4;

}  // namespace gp::cuda
// NOLINTEND(modernize-avoid-c-arrays)
