// The *general kernels* run any elementwise job or reduction while that job's own, faster kernel is being compiled.
// There is one module of them for each loop dtype. They are compiled on the user's machine and not shipped, because
// only the same compiler is sure to give the same bits.
#pragma once

#include <array>
#include <optional>

#include "daemon/backend/cuda/variant.hpp"
#include "daemon/backend/job.hpp"

namespace gp::cuda::general_kernels {

enum Entry : uint8_t { kElementwise, kReduce };

// The commonest come first.
inline constexpr auto kLoops = [] {
  using enum DType;
  return std::array{kFloat32,   kInt64,    kBool,       kUInt8, kFloat64, kInt32,  kFloat16, kUInt32,
                    kComplex64, kBFloat16, kComplex128, kInt8,  kInt16,   kUInt16, kUInt64};
}();
static_assert(kLoops.size() == kDTypes.size());

inline ModuleSource source(DType loop) {
  std::string kernels = cat("General<", type_name(loop));
  for (const DTypeInfo& each : kDTypes) kernels += cat(", ", each.storage);
  return {{kernel_header("general")},
          {{"GeneralElementwiseArgs", cat("general_elementwise<", kernels, ">>(args)")},
           {"GeneralReduceArgs", cat("general_reduce<", kernels, ">>(args)")}}};
}

// The loop dtype whose module can run the job, if any can.
inline std::optional<DType> loop_of(CheckedJob job) {
  if (const auto* elementwise = job->as<ops::Elementwise>()) return elementwise->loop;
  if (const auto* reduce = job->as<ops::Reduce>()) return reduce->loop;
  return std::nullopt;
}

}  // namespace gp::cuda::general_kernels
