// Runs a portable kernel on the CPU: one team after another, each of one thread, in double precision.
#pragma once

#include <array>

#include "proto/base/dtype.hpp"
#include "proto/ops/kernels/teams.hpp"

namespace gp::cpu {

struct TeamOfOne {
  template <class T, class Combine>
  T reduce(T value, const Combine& /*combine*/) const {
    return value;
  }

  double* memory() const { return doubles; }
  static void sync() {}
  static bool any_in_block(bool condition) { return condition; }

  ops::UInt32 index;
  double* doubles;
  ops::UInt32 lane = 0;
  ops::UInt32 lanes = 1;
};

template <class Kernel>
void run_teams(const Kernel& kernel, DType dtype, const ops::Teams& teams) {
  std::array<double, ops::Teams::kMostDoubles> memory;
  const auto run_as = [&]<class T>(T) {
    for (ops::UInt32 index = 0; index < teams.count; ++index)
      kernel.template run<T, double>(TeamOfOne{index, memory.data()});
  };
  if (is_half(dtype)) return dtype == DType::kFloat16 ? run_as(ops::Half{}) : run_as(ops::BFloat16{});
  dtype == DType::kFloat32 ? run_as(0.0F) : run_as(0.0);
}

}  // namespace gp::cpu
