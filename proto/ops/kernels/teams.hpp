// A portable kernel is written once, for both backends. Built by the host compiler and by NVRTC.
//
// Such a kernel is a struct of its arguments, with this member:
//
//   template <class T, class Real, class Team> void run(const Team& team) const;
//
// T is the type of the input's elements, and Real the type to compute in. A team is the threads that share one piece of
// the work, such as one row: some threads of a block on a GPU, and a single thread on the CPU. It has:
//
//   index                   which piece of the work is the team's
//   lane, lanes             this thread's place in the team, and the team's size
//   reduce(value, combine)  all the threads' values, combined. `combine` must not depend on the order of its two
//                           arguments
//   memory()                fast memory of the team's own: Teams::kDoublesPerLane doubles for each lane that the launch
//                           asks for
//   sync()                  waits for the team's other threads, whose writes to that memory can then be read
//   any_in_block(condition) as sync(), and returns whether the condition holds for any thread of any team in the block.
//                           With it, teams whose work differs in length can all repeat a loop equally often
//
// Every thread of every team must make the same calls of `reduce`, `sync` and `any_in_block`. Two teams may be given
// the same index, so a kernel must not read its outputs.
#pragma once

#include "proto/ops/divisor.hpp"

namespace gp::ops {

struct Teams {
  static constexpr UInt32 kMostLanes = 256;
  // An odd number, so that neighbouring teams' memories begin in different banks of a GPU's shared memory.
  static constexpr UInt32 kDoublesPerLane = 17;
  static constexpr UInt32 kMostDoubles = kMostLanes * kDoublesPerLane;

  // The size of a team that gives each thread a few elements.
  static UInt32 lanes_for(UInt64 elements) {
    UInt32 lanes = 1;
    while (lanes < kMostLanes && UInt64{8} * lanes <= elements) lanes *= 2;
    return lanes;
  }

  UInt32 count;  // below 2^31
  UInt32 lanes;  // on a GPU: a power of two, up to kMostLanes
  // On a GPU, neighbouring threads should read neighbouring addresses. Neighbouring threads are in the same team,
  // unless this is set.
  UInt32 interleaved;
};

template <class Real, class T>
Real load(const void* array, UInt64 position) {
  return static_cast<Real>(widen(static_cast<const T*>(array)[position]));
}

template <class T, class Real>
void store(void* array, UInt64 position, Real value) {
  static_cast<T*>(array)[position] = convert<T>(value);
}

template <class Team, class Real>
Real sum_over(const Team& team, Real value) {
  return team.reduce(value, [](Real a, Real b) { return a + b; });
}

template <class Team, class Real>
Real greatest_over(const Team& team, Real value) {
  return team.reduce(value, [](Real a, Real b) { return a < b ? b : a; });
}

}  // namespace gp::ops
