// How a kernel visits each element of some arrays of one shape. Elementwise jobs, gathers and scatters all do so.
#pragma once

#include <algorithm>
#include <cstdlib>

#include "daemon/backend/cuda/arguments.hpp"
#include "daemon/backend/cuda/launcher.hpp"

namespace gp::cuda {

// A job of fewer elements takes no longer than its launch, so it is not worth a compile of its own.
inline constexpr int64_t kWorthTuning = 1 << 16;

// Whether the strides fit 32 bits.
inline bool has_narrow_strides(const Operand& operand) {
  return std::ranges::all_of(operand.strides, [](int64_t stride) { return std::abs(stride) <= INT32_MAX; });
}

// The kernels loop if there are fewer blocks than tiles.
inline uint64_t blocks_for(uint64_t count) {
  return std::min<uint64_t>(divide_up(count, uint64_t{kBlockThreads} * kElementsPerThread), INT32_MAX);
}

template <unsigned kRank>
void set_shape(ElementwiseArgs<kRank>& args, const Operand& first) {
  args.count = first.count();
  args.rank = kRank == 0 ? 0 : first.rank();
  for (unsigned axis = 0; axis < args.rank; ++axis) args.axes[axis].length = first.shape[args.rank - 1 - axis];
}

struct Walk {
  enum class Form : uint8_t {
    kFlat,      // every array is contiguous
    kFewAxes,   // up to kSmallRank axes, and 32-bit indices
    kTuned,     // the same, with many elements and 32-bit strides; the kernel is compiled for the rank
    kManyAxes,  // anything
  };

  // Chooses the form for operands that are addressed through their strides. Never gives kFlat.
  static Walk through_strides(Operands operands) {
    const Operand& first = operands[0];
    if (first.rank() > kSmallRank || first.count() > UINT32_MAX) return {Form::kManyAxes};
    const bool is_tuned = first.count() >= kWorthTuning && first.count() <= INT32_MAX &&
                          std::ranges::all_of(operands, has_narrow_strides);
    return is_tuned ? Walk{Form::kTuned, static_cast<uint8_t>(first.rank())} : Walk{Form::kFewAxes};
  }

  // The type of the kernel's parameter.
  std::string arguments() const {
    if (form == Form::kTuned) return cat("TunedArgs<", rank, ">");
    return cat("ElementwiseArgs<", form == Form::kFlat ? 0 : form == Form::kFewAxes ? kSmallRank : kMaxRank, ">");
  }

  // Launches the module's first kernel. `fill` is given its ElementwiseArgs, to put the operands in.
  template <class Fill>
  void launch(const Launcher& launcher, uint64_t blocks, const Operand& first, const Fill& fill) const {
    const auto with = [&](auto args) {
      set_shape(args, first);
      for (unsigned axis = 0; form == Form::kTuned && axis < args.rank; ++axis) {
        args.axes[axis].divisor = ops::Divisor::of(args.axes[axis].length);
      }
      fill(args);
      launcher(0, blocks, kBlockThreads, args);
    };
    switch (form) {
      case Form::kFlat: return with(ElementwiseArgs<0>{});
      case Form::kFewAxes:
      case Form::kTuned: return with(ElementwiseArgs<kSmallRank>{});
      case Form::kManyAxes: return with(ElementwiseArgs<kMaxRank>{});
    }
  }

  Form form;
  uint8_t rank = 0;  // for kTuned
};

template <unsigned kRank>
void set_operand(ElementwiseArgs<kRank>& args, size_t position, const Operand& operand) {
  args.operands[position].value[0] = device_pointer(operand.data);
  for (unsigned axis = 0; axis < args.rank; ++axis) {
    args.axes[axis].strides[position] = operand.strides[args.rank - 1 - axis];
  }
}

}  // namespace gp::cuda
