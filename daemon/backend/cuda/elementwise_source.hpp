#pragma once

#include <array>
#include <string>

#include "daemon/backend/job.hpp"

namespace gp::cuda {

inline constexpr const char* kElementwiseEntry = "gpupool_elementwise";
inline constexpr unsigned kSmallRank = 4;

// All that one compiled elementwise kernel is specific to. Shapes, strides and scalars are its arguments.
struct ElementwiseVariant {
  static constexpr uint8_t kScalar = 0xff;

  explicit ElementwiseVariant(const Job& job);
  std::string source() const;

  ops::Function function;
  uint8_t rank;  // 0 if all is contiguous; kSmallRank, with 32-bit indices; or kMaxRank
  DType loop;
  DType out;
  std::array<uint8_t, ops::kMaxInputs> inputs{};  // dtypes, or kScalar
};

}  // namespace gp::cuda
