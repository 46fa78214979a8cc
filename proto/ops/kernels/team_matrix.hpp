// What the portable kernels for small matrices share. A team takes one matrix of a stack, and works on a copy of it in
// the team's memory, in double precision.
#pragma once

#include "proto/ops/kernels/teams.hpp"

namespace gp::ops {

// A stack of matrices in device memory. The strides count elements.
struct MatrixStack {
  template <class T>
  double at(UInt32 matrix, UInt32 row, UInt32 column) const {
    return widen(static_cast<const T*>(data)[matrix * matrix_stride + row * row_stride + column * column_stride]);
  }

  const void* data;
  Int64 matrix_stride, row_stride, column_stride;
};

// A row-major matrix in a team's memory.
struct TeamMatrix {
  double& operator()(UInt32 row, UInt32 column) const { return elements[row * width + column]; }
  double* end() const { return elements + UInt64{height} * width; }

  double* elements;
  UInt32 height, width;
};

// Shares out the elements from the given row and column on, and calls `visit(row, column)` for this thread's.
template <class Team, class Visit>
void for_each_from(const Team& team, const TeamMatrix& matrix, UInt32 top, UInt32 left, const Visit& visit) {
  // The threads form a grid that is about square, and whose width is a power of two.
  const UInt32 log_across = team.lanes > 64 ? 4 : team.lanes > 16 ? 3 : team.lanes > 1 ? 1 : 0;
  const UInt32 across = 1U << log_across;
  for (UInt32 row = top + (team.lane >> log_across); row < matrix.height; row += team.lanes >> log_across) {
    for (UInt32 column = left + (team.lane & (across - 1)); column < matrix.width; column += across) visit(row, column);
  }
}

inline void swap_elements(double& first, double& second) {
  const double moved = first;
  first = second;
  second = moved;
}

template <class Team>
void assign_identity(const Team& team, const TeamMatrix& matrix) {
  for_each_from(team, matrix, 0, 0, [&](UInt32 row, UInt32 column) { matrix(row, column) = row == column ? 1 : 0; });
}

// Writes the team's matrix of a contiguous, row-major stack, whose elements are `value_at(row, column)`.
template <class T, class Team, class ValueAt>
void store_matrix(const Team& team, void* stack, UInt32 height, UInt32 width, const ValueAt& value_at) {
  for_each_from(team, {nullptr, height, width}, 0, 0, [&](UInt32 row, UInt32 column) {
    store<T>(stack, (UInt64{team.index} * height + row) * width + column, value_at(row, column));
  });
}

}  // namespace gp::ops
