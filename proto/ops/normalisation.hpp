// Layer, group and batch norm: (x - mean) / sqrt(variance + epsilon) * weight + bias.
#pragma once

#include "proto/ops/kernels/normalisation.hpp"
#include "proto/ops/operation.hpp"

namespace gp::ops {

// Layer norm has one group, whose channels have one element each. Batch norm has one channel in each group.
//
// Operands, all contiguous:
//   the output and the input    (batch, groups, channels in a group, elements in a channel)
//   the weights, if it has any  (groups, channels in a group)
//   the biases, if it has any   likewise
//   the means, the variances    (groups); or for Statistics::kOfEachSample, either none or (batch, groups)
// The variances are the biased ones. All except the first two may be float32 where the input has half precision.
struct Normalise {
  static constexpr Properties kProperties{.workspace = Workspace::kByJob};
  static constexpr const char* kKernel = "NormaliseKernel";
  static constexpr const char* kKernelHeader = "proto/ops/kernels/normalisation.hpp";

  enum class Statistics : uint8_t {
    kOfEachSample,  // of each group in each sample; they may be written to the last two operands
    kOfTheBatch,    // of each group in all samples; they are written to the last two operands
    kGiven,         // they are read from the last two operands
  };

  Statistics statistics = Statistics::kOfEachSample;
  uint8_t has_weights = 0;
  uint8_t has_biases = 0;
  std::array<uint8_t, 5> unused{};
  double epsilon = 0;

  static std::string_view name() { return "normalise"; }
  void check(Operands operands) const;
  static Cost cost(Operands /*operands*/) { return {.passes = 2}; }
  uint64_t workspace_bytes(Operands operands) const;

  template <class Launch>
  void launch(Operands operands, std::byte* scratch, const Launch& launch) const {
    NormaliseKernel kernel = kernel_for(operands, scratch);
    const Teams teams = teams_for(operands, kernel);
    if (kernel.writes_partials != 0) launch(kernel, teams);
    kernel.writes_partials = 0;
    launch(kernel, teams);
  }

 private:
  int64_t count_sets(const Dims& shape) const;
  // The kernel's arguments for the first launch.
  NormaliseKernel kernel_for(Operands operands, std::byte* scratch) const;
  Teams teams_for(Operands operands, const NormaliseKernel& kernel) const;
};

}  // namespace gp::ops
