// Runs a portable kernel on a GPU. A block holds one team, or several.
#pragma once

#include "daemon/backend/cuda/arguments.hpp"

namespace gp::cuda {

struct BlockTeam {
  // At each step every thread combines with the one whose number differs in one bit. So all end with the same value.
  template <class T, class Combine>
  T reduce(T value, const Combine& combine) const {
    __shared__ T exchanged[kBlockThreads];
    for (unsigned bit = lane_stride; bit < lane_stride * lanes; bit *= 2) {
      if (bit < kWarp) {
        value = combine(value, __shfl_xor_sync(~0U, value, bit));
        continue;
      }
      exchanged[threadIdx.x] = value;
      __syncthreads();
      value = combine(value, exchanged[threadIdx.x ^ bit]);
      __syncthreads();
    }
    return value;
  }

  double* memory() const {
    __shared__ double of_all_teams[kBlockThreads * ops::Teams::kDoublesPerLane];
    return of_all_teams + place_in_block * lanes * ops::Teams::kDoublesPerLane;
  }

  static void sync() { __syncthreads(); }
  static bool any_in_block(bool condition) { return __syncthreads_or(condition ? 1 : 0) != 0; }

  unsigned index, lane, lanes;
  unsigned lane_stride;     // the difference in threadIdx between neighbouring lanes of the team
  unsigned place_in_block;  // among the block's teams
};

template <class T, class Kernel>
void run_teams(const TeamArgs<Kernel>& args) {
  const unsigned lanes = args.teams.lanes;
  const unsigned teams_in_block = kBlockThreads / lanes;
  const bool interleaved = args.teams.interleaved != 0;
  const unsigned team = interleaved ? threadIdx.x % teams_in_block : threadIdx.x / lanes;
  const unsigned lane = interleaved ? threadIdx.x / teams_in_block : threadIdx.x % lanes;
  // The last block's surplus threads must take part in the reductions, so they repeat the last team's work.
  const unsigned index = min(blockIdx.x * teams_in_block + team, args.teams.count - 1);
  using Real = ops::If<ops::kSame<T, double>, double, float>;
  args.kernel.template run<T, Real>(BlockTeam{index, lane, lanes, interleaved ? teams_in_block : 1, team});
}

}  // namespace gp::cuda
