// Linear interpolation between points, as numpy.interp does it.
#pragma once

#include "proto/ops/kernels/interpolation.hpp"
#include "proto/ops/operation.hpp"

namespace gp::ops {

// Operands, all contiguous vectors: the output; as many places; the points' x; as many y; and one value each for the
// places before and after all points. The places have any real floating-point dtype, and the others are float64.
struct Interpolation {
  static constexpr Properties kProperties{};
  static constexpr const char* kKernel = "InterpolationKernel";
  static constexpr const char* kKernelHeader = "proto/ops/kernels/interpolation.hpp";

  uint64_t unused = 0;

  static std::string_view name() { return "interp"; }

  static void check(Operands operands) {
    require_ranks(operands, {1, 1, 1, 1, 1, 1}, wire::Access::kWrite);
    require_float(operands, 1);
    for (const size_t i : {0, 2, 3, 4, 5}) {
      require(operands[i].dtype == DType::kFloat64, operands, "all but the places must be float64");
    }
    require(operands[0].shape == operands[1].shape && operands[2].shape == operands[3].shape, operands,
            "the shapes do not match");
    require(operands[0].count() / InterpolationKernel::kPlacesPerTeam < INT32_MAX, operands,
            "there are too many places");
    require_packed_and_apart(operands);
  }

  static Cost cost(Operands /*operands*/) { return {.passes = 2}; }

  template <class Launch>
  static void launch(Operands operands, std::byte* /*scratch*/, const Launch& launch) {
    const auto doubles = [&](size_t i) { return reinterpret_cast<double*>(operands[i].data); };
    const auto count = static_cast<UInt64>(operands[0].count());
    launch(InterpolationKernel{doubles(0), operands[1].data, doubles(2), doubles(3), doubles(4), doubles(5), count,
                               operands[2].count()},
           Teams{static_cast<UInt32>((count - 1) / InterpolationKernel::kPlacesPerTeam + 1), Teams::kMostLanes, 0});
  }
};

}  // namespace gp::ops
