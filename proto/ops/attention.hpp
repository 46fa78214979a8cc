// Attention in one pass, which never stores the scores: softmax(scale * queries * transposed keys) * values.
#pragma once

#include "proto/ops/operation.hpp"

namespace gp::ops {

// Operands: the output, the queries, the keys and the values. Each is (batch, heads, length, features). The limits
// below are those of cuDNN's fused kernels. The client composes every other case from matmuls and a softmax.
struct Attention {
  static constexpr Properties kProperties{.workspace = Workspace::kByPlan, .loads_library = true};
  static constexpr int64_t kAlignmentBytes = 16;
  static constexpr int64_t kMostFeatures = 128;

  double scale = 1;
  uint64_t is_causal = 0;  // a query attends only to the keys up to its own position

  // Whether an array has the dtype, the features and the layout that an operand needs.
  static bool takes(const Layout& array);

  static std::string_view name() { return "attention"; }
  static void check(Operands operands);
  static Cost cost(Operands operands) {
    const Operand& queries = operands[1];
    return {.flops = 4 * count_of(queries) * static_cast<double>(operands[2].shape[2]), .uses_half_precision = true};
  }
};

}  // namespace gp::ops
