// The optimisations that the settings can turn off, and the modes that change them.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace gp {

// In the same order as kOptimisationNames.
enum class Optimisation : uint8_t { kFusion, kDirect, kBatching, kReplay, kGeneral };
inline constexpr std::array<std::string_view, 5> kOptimisationNames{"fusion", "direct", "batching", "replay",
                                                                    "general"};

// How far a worker may depart from running each job by itself.
struct Optimisations {
  uint32_t disabled = 0;       // one bit for each Optimisation
  bool deterministic = false;  // no result's bits depend on timing
  bool eager = false;          // optimise at the first use, not once work recurs; a job then waits for its fused kernel

  bool has(Optimisation which) const { return (disabled >> static_cast<unsigned>(which) & 1U) == 0; }
};

}  // namespace gp
