// The portable kernel for the Cholesky, LU and QR factorisations of small real matrices. The methods and the signs are
// LAPACK's.
#pragma once

#include "proto/ops/kernels/householder.hpp"

namespace gp::ops {

// Turns the lower triangle into Cholesky's factor. False if the matrix is not positive definite. A NaN only spreads.
template <class Team>
bool factorise_cholesky(const Team& team, const TeamMatrix& a) {
  bool is_definite = true;
  for (UInt32 step = 0; step < a.width; ++step) {
    if (a(step, step) <= 0) is_definite = false;
    const double root = sqrt(a(step, step));
    for (UInt32 row = step + 1 + team.lane; row < a.height; row += team.lanes) a(row, step) /= root;
    team.sync();
    if (team.lane == 0) a(step, step) = root;
    for_each_from(team, a, step + 1, step + 1, [&](UInt32 i, UInt32 j) {
      if (j <= i) a(i, j) -= a(i, step) * a(j, step);
    });
    team.sync();
  }
  return is_definite;
}

// The first row, from the diagonal down, whose element in that column is the largest.
template <class Team>
UInt32 pivot_row(const Team& team, const TeamMatrix& a, UInt32 column) {
  double largest = 0;
  UInt32 found = column;
  for (UInt32 row = column + team.lane; row < a.height; row += team.lanes) {
    if (fabs(a(row, column)) > largest) {
      largest = fabs(a(row, column));
      found = row;
    }
  }
  const bool is_largest = largest == greatest_over(team, largest);
  return team.reduce(is_largest ? found : a.height, [](UInt32 x, UInt32 y) { return x < y ? x : y; });
}

// Turns the leading square into L and U, and applies the same steps to any further columns. Unless `pivots` is null, it
// gets the rows that were swapped, counted from 1. False if the square is singular.
template <class Team>
bool factorise_lu(const Team& team, const TeamMatrix& a, Int32* pivots) {
  bool is_regular = true;
  for (UInt32 step = 0; step < a.height; ++step) {
    const UInt32 other = pivot_row(team, a, step);
    if (pivots != nullptr && team.lane == 0) pivots[step] = static_cast<Int32>(other + 1);
    team.sync();
    for (UInt32 column = team.lane; column < a.width; column += team.lanes) {
      swap_elements(a(step, column), a(other, column));
    }
    team.sync();
    const double pivot = a(step, step);
    if (pivot == 0) is_regular = false;
    for (UInt32 row = step + 1 + team.lane; row < a.height && pivot != 0; row += team.lanes) a(row, step) /= pivot;
    team.sync();
    for_each_from(team, a, step + 1, step + 1,
                  [&](UInt32 row, UInt32 column) { a(row, column) -= a(row, step) * a(step, column); });
    team.sync();
  }
  return is_regular;
}

// After factorise_lu(), turns the further columns into the solution.
template <class Team>
void substitute_back(const Team& team, const TeamMatrix& a) {
  const UInt32 side = a.height;
  for (UInt32 step = side; step-- > 0;) {
    for (UInt32 column = side + team.lane; column < a.width; column += team.lanes) a(step, column) /= a(step, step);
    team.sync();
    for_each_from(team, {a.elements, step, a.width}, 0, side,
                  [&](UInt32 row, UInt32 column) { a(row, column) -= a(row, step) * a(step, column); });
    team.sync();
  }
}

struct SmallSolverKernel {
  enum class Task : UInt8 { kCholesky, kLu, kSolve, kQr };

  template <class T, class Real, class Team>
  void run(const Team& team) const {
    const TeamMatrix work{team.memory(), rows, task == Task::kSolve ? columns + more_columns : columns};
    const TeamMatrix q{work.end(), rows, task == Task::kQr ? more_columns : 0};
    double nans = 0;  // becomes NaN if `a` has one
    for_each_from(team, work, 0, 0, [&](UInt32 row, UInt32 column) {
      work(row, column) = column < columns ? a.at<T>(team.index, row, column) : right_side<T>(team, row, column);
      if (column < columns && isnan(work(row, column))) nans = work(row, column);
    });
    assign_identity(team, q);
    team.sync();

    const auto report = [&](bool has_succeeded) {
      if (team.lane == 0) static_cast<Int64*>(second)[team.index] = has_succeeded ? 0 : 1;
    };
    if (task == Task::kCholesky) {
      report(factorise_cholesky(team, work));
      store_matrix<T>(team, out, rows, rows,
                      [&](UInt32 row, UInt32 column) { return column <= row ? work(row, column) : 0; });
    } else if (task == Task::kQr) {
      factorise_qr(team, work, q);
      store_matrix<T>(team, out, q.width, columns,
                      [&](UInt32 row, UInt32 column) { return column >= row ? work(row, column) : 0; });
      store_matrix<T>(team, second, rows, q.width, q);
    } else if (task == Task::kLu) {
      factorise_lu(team, work, static_cast<Int32*>(second) + UInt64{team.index} * rows);
      store_matrix<T>(team, out, rows, rows, work);
    } else {
      nans = sum_over(team, nans);
      report(factorise_lu(team, work, nullptr) || isnan(nans));
      substitute_back(team, work);
      store_matrix<T>(team, out, rows, more_columns,
                      [&](UInt32 row, UInt32 column) { return isnan(nans) ? nans : work(row, columns + column); });
    }
  }

  // An element of `b`, or of the identity if there is no `b`. The columns are counted on from those of `a`.
  template <class T, class Team>
  double right_side(const Team& team, UInt32 row, UInt32 column) const {
    if (b.data != nullptr) return b.at<T>(team.index, row, column - columns);
    return row == column - columns ? 1 : 0;
  }

  void* out;
  void* second;  // the second output
  MatrixStack a, b;
  UInt32 rows, columns;  // of `a`
  UInt32 more_columns;   // of the solution, or of Q
  Task task;
};

}  // namespace gp::ops
