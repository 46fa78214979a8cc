// How the CPU backend goes through strided arrays: row by row, in runs that it casts into a buffer.
#pragma once

#include <algorithm>
#include <array>
#include <span>

#include "proto/base/dims.hpp"
#include "proto/ops/numbers.hpp"

namespace gp::cpu {

inline constexpr int64_t kRun = 512;

struct alignas(64) RunBuffer {
  std::array<std::byte, kRun * sizeof(ops::Complex128)> bytes;

  std::byte* data() { return bytes.data(); }
};

struct Cursor {
  std::byte* place;
  const int64_t* strides;  // one per axis of the shape walked
};

// Calls `visit(count)` for each run along the last axis, with every cursor at the run's first element.
template <class Visit>
void for_each_run(const Dims& shape, std::span<Cursor> cursors, const Visit& visit) {
  const size_t last = shape.size() - 1;
  const auto move = [&](size_t axis, int64_t steps) {
    for (Cursor& cursor : cursors) cursor.place += cursor.strides[axis] * steps;
  };
  Dims index(shape.size(), 0);
  for (;;) {
    visit(std::min(kRun, shape[last] - index[last]));
    size_t axis = last;
    int64_t step = kRun;
    for (; index[axis] + step >= shape[axis]; --axis, step = 1) {
      if (axis == 0) return;
      move(axis, -index[axis]);
      index[axis] = 0;
    }
    move(axis, step);
    index[axis] += step;
  }
}

}  // namespace gp::cpu
