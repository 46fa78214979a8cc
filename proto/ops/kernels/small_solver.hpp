// The portable kernel that factorises small real matrices. A team takes one matrix, and works on a copy of it in the
// team's memory, in double precision. The methods and the signs are LAPACK's.
#pragma once

#include "proto/ops/kernels/teams.hpp"

namespace gp::ops {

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

template <class Team>
double greatest_over(const Team& team, double value) {
  return team.reduce(value, [](double a, double b) { return a < b ? b : a; });
}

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
      const double moved = a(step, column);
      a(step, column) = a(other, column);
      a(other, column) = moved;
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

// Applies the Householder reflection I - weight v v' to the target's columns from `left` on. The vector v is 1 on the
// diagonal of `vectors`, in the column `step`, and has its other elements below that.
template <class Team>
void reflect(const Team& team, const TeamMatrix& vectors, UInt32 step, double weight, const TeamMatrix& target,
             UInt32 left) {
  for (UInt32 column = left + team.lane; column < target.width && weight != 0; column += team.lanes) {
    double product = target(step, column);
    for (UInt32 row = step + 1; row < target.height; ++row) product += vectors(row, step) * target(row, column);
    product *= weight;
    target(step, column) -= product;
    for (UInt32 row = step + 1; row < target.height; ++row) target(row, column) -= product * vectors(row, step);
  }
  team.sync();
}

// Puts R's element on the diagonal of the column `step`, and the reflection's vector below it. Returns its weight.
template <class Team>
double make_reflection(const Team& team, const TeamMatrix& a, UInt32 step) {
  const double diagonal = a(step, step);
  const auto for_each_below = [&](const auto& visit) {
    for (UInt32 row = step + 1 + team.lane; row < a.height; row += team.lanes) visit(a(row, step));
  };
  // The elements are divided by the largest, so that their squares neither overflow nor vanish.
  double largest = 0;
  for_each_below([&](double value) { largest = largest < fabs(value) ? fabs(value) : largest; });
  largest = greatest_over(team, largest);
  double squares = 0;
  for_each_below([&](double value) { squares += value == 0 ? 0 : (value / largest) * (value / largest); });
  const double below = largest * sqrt(sum_over(team, squares));
  team.sync();
  double weight = 0;
  if (below != 0) {
    const double reflected = -copysign(hypot(diagonal, below), diagonal);
    weight = 1 - diagonal / reflected;
    for_each_below([&](double& value) { value = -(value / reflected) / weight; });
    if (team.lane == 0) a(step, step) = reflected;
  }
  team.sync();
  return weight;
}

// Turns the upper triangle of `a` into R, and the identity `q` into Q. The reflections' weights are kept after `q`.
template <class Team>
void factorise_qr(const Team& team, const TeamMatrix& a, const TeamMatrix& q) {
  const UInt32 steps = a.height < a.width ? a.height : a.width;
  double* weights = q.end();
  for (UInt32 step = 0; step < steps; ++step) {
    const double weight = make_reflection(team, a, step);
    if (team.lane == 0) weights[step] = weight;
    reflect(team, a, step, weight, a, step + 1);
  }
  for (UInt32 step = steps; step-- > 0;) reflect(team, a, step, weights[step], q, step);
}

struct SmallSolverKernel {
  enum class Task : UInt8 { kCholesky, kLu, kSolve, kQr };

  // A stack of matrices. The strides count elements.
  struct Stack {
    template <class T>
    double at(UInt32 matrix, UInt32 row, UInt32 column) const {
      return widen(static_cast<const T*>(data)[matrix * matrix_stride + row * row_stride + column * column_stride]);
    }

    const void* data;
    Int64 matrix_stride, row_stride, column_stride;
  };

  template <class T, class Real, class Team>
  void run(const Team& team) const {
    const TeamMatrix work{team.memory(), rows, task == Task::kSolve ? columns + more_columns : columns};
    const TeamMatrix q{work.end(), rows, task == Task::kQr ? more_columns : 0};
    double nans = 0;  // the sum of those in `a`
    for_each_from(team, work, 0, 0, [&](UInt32 row, UInt32 column) {
      work(row, column) = column < columns ? a.at<T>(team.index, row, column) : right_side<T>(team, row, column);
      if (column < columns && isnan(work(row, column))) nans = work(row, column);
    });
    for_each_from(team, q, 0, 0, [&](UInt32 row, UInt32 column) { q(row, column) = row == column ? 1 : 0; });
    team.sync();

    const auto write = [&](void* to, UInt32 height, UInt32 width, const auto& value_at) {
      for_each_from(team, {nullptr, height, width}, 0, 0, [&](UInt32 row, UInt32 column) {
        store<T>(to, (UInt64{team.index} * height + row) * width + column, value_at(row, column));
      });
    };
    const auto report = [&](bool has_succeeded) {
      if (team.lane == 0) static_cast<Int64*>(second)[team.index] = has_succeeded ? 0 : 1;
    };
    if (task == Task::kCholesky) {
      report(factorise_cholesky(team, work));
      write(out, rows, rows, [&](UInt32 row, UInt32 column) { return column <= row ? work(row, column) : 0; });
    } else if (task == Task::kQr) {
      factorise_qr(team, work, q);
      write(out, q.width, columns, [&](UInt32 row, UInt32 column) { return column >= row ? work(row, column) : 0; });
      write(second, rows, q.width, q);
    } else if (task == Task::kLu) {
      factorise_lu(team, work, static_cast<Int32*>(second) + UInt64{team.index} * rows);
      write(out, rows, rows, work);
    } else {
      nans = sum_over(team, nans);
      report(factorise_lu(team, work, nullptr) || isnan(nans));
      substitute_back(team, work);
      write(out, rows, more_columns,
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
  Stack a, b;
  UInt32 rows, columns;  // of `a`
  UInt32 more_columns;   // of the solution, or of Q
  Task task;
};

}  // namespace gp::ops
