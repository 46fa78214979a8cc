// The image operations, and the shapes and settings that they take. image.hpp has their arithmetic.
#pragma once

#include "proto/ops/image.hpp"
#include "proto/ops/operation.hpp"

namespace gp::ops {

// Each throws unless the job is valid. Empty outputs pass.
void check_filter(const Filter& filter, const Dims& shape, const Dims& weights);
void check_sampling(const Sampling& sampling, const Dims& output, const Dims& input, const Dims& map);

// Operands: the output, the input, the weights. All are contiguous, and all float32 or all float64.
struct ImageFilter {
  static constexpr Properties kProperties{.workspace = Workspace::kByJob};

  Filter settings{};

  static std::string_view name() { return "filter"; }
  void check(Operands operands) const;
  static Cost cost(Operands operands) { return {.flops = 4 * count_of(operands[0]) * count_of(operands[2])}; }
};

// Operands: the output and the input, as for a filter or both uint8; the map, contiguous, and float32 or float64.
struct Resample {
  static constexpr Properties kProperties{};

  Sampling settings{};

  static std::string_view name() { return "resample"; }
  void check(Operands operands) const;
  static Cost cost(Operands /*operands*/) { return {}; }
};

}  // namespace gp::ops
