// The portable kernel for the singular values of small real matrices, or the eigenvalues of symmetric ones, and their
// vectors.
//
// Jacobi's method rotates pairs of columns. For an SVD, a rotation makes its two columns orthogonal. For a symmetric
// matrix it is applied to the two rows as well, and zeroes the elements where they cross off the diagonal. A *sweep*
// rotates every pair once, in *rounds* of pairs that share no column and so can be rotated at the same time.
#pragma once

#include "proto/ops/kernels/householder.hpp"

namespace gp::ops {

// The schedule of a round-robin tournament among the columns.
struct RoundRobin {
  struct Pair {
    UInt32 first, second;
  };

  UInt32 rounds() const { return columns - 1 + columns % 2; }
  UInt32 pairs_per_round() const { return columns / 2; }

  // The columns stand in a ring, and those that are equally far from the column `round` meet. That column meets the
  // last one, which is outside the ring if the number of columns is even, and otherwise it rests.
  Pair pair(UInt32 round, UInt32 which) const {
    const UInt32 ring = rounds();
    const UInt32 distance = which + columns % 2;
    if (distance == 0) return {round, ring};
    const auto wrapped = [&](UInt32 place) { return place < ring ? place : place - ring; };
    return {wrapped(round + distance), wrapped(round + ring - distance)};
  }

  UInt32 columns;
};

struct Rotation {
  // The smaller of the rotations that make the symmetric matrix [[first, coupling], [coupling, second]] diagonal. It is
  // the identity if the coupling is within the relative tolerance already.
  static Rotation that_decouples(double first, double second, double coupling, double tolerance) {
    // Beside the matrix's largest element, which is about 1. Without this bound, the rounding errors that are left of a
    // dependent column would be rotated until they underflow.
    constexpr double kNegligible = 1e-60;
    const double square = coupling * coupling;
    if (fabs(coupling) < kNegligible || square <= tolerance * tolerance * fabs(first * second)) return {1, 0};
    const double half_gap = (second - first) / 2;
    const double tangent = coupling / (half_gap + copysign(sqrt(half_gap * half_gap + square), half_gap));
    const double cosine = 1 / sqrt(1 + tangent * tangent);
    return {cosine, cosine * tangent};
  }

  bool is_identity() const { return sine == 0; }

  void apply(double& first, double& second) const {
    const double rotated_first = cosine * first - sine * second;
    second = sine * first + cosine * second;
    first = rotated_first;
  }

  double cosine, sine;
};

// One team's matrices. `a`, `v` and `values` are consecutive rows of `all`, so that their columns can move together.
template <class Team>
struct JacobiWork {
  // `v` is empty unless the vectors are wanted.
  JacobiWork(const Team& own_team, UInt32 rows, UInt32 columns, bool has_vectors, bool symmetric)
      : team(own_team),
        a{team.memory(), rows, columns},
        v{a.end(), has_vectors ? columns : 0, columns},
        values{v.end(), 1, columns},
        all{a.elements, rows + v.height + 1, columns},
        rotations{all.end(), columns / 2, 2},
        schedule{columns},
        is_symmetric(symmetric) {}

  // Repeats sweeps until one rotates nothing. False if that never happens. A matrix that is done stays as it is while
  // the block's other teams go on, so its bits do not depend on its neighbours in the stack.
  bool converge() const {
    constexpr UInt32 kMostSweeps = 60;  // about ten are usual
    bool has_rotated = true;
    for (UInt32 sweep = 0; sweep < kMostSweeps && team.any_in_block(has_rotated); ++sweep) {
      has_rotated = false;
      for (UInt32 round = 0; round < schedule.rounds(); ++round) {
        if (choose_rotations(round)) has_rotated = true;
        rotate_columns(round);
        if (is_symmetric) rotate_rows(round);
      }
    }
    return greatest_over(team, has_rotated ? 1 : 0) == 0;
  }

  // After converge(): eigenvalues rise, and singular values fall.
  void find_and_sort_values() const {
    for (UInt32 column = team.lane; column < a.width; column += team.lanes) {
      values(0, column) = is_symmetric ? a(column, column) : length_of(column);
    }
    team.sync();
    for (UInt32 place = 0; place + 1 < a.width; ++place) {
      UInt32 next = place;
      for (UInt32 column = place + 1; column < a.width; ++column) {
        if (is_symmetric ? values(0, column) < values(0, next) : values(0, column) > values(0, next)) next = column;
      }
      team.sync();
      for (UInt32 row = team.lane; row < all.height; row += team.lanes) swap_elements(all(row, place), all(row, next));
      team.sync();
    }
  }

  // True if this thread has chosen a rotation that is not the identity.
  bool choose_rotations(UInt32 round) const {
    bool rotates = false;
    for (UInt32 which = team.lane; which < schedule.pairs_per_round(); which += team.lanes) {
      const Rotation rotation = rotation_for(schedule.pair(round, which));
      rotations(which, 0) = rotation.cosine;
      rotations(which, 1) = rotation.sine;
      if (!rotation.is_identity()) rotates = true;
    }
    team.sync();
    return rotates;
  }

  Rotation rotation_for(RoundRobin::Pair pair) const {
    constexpr double kEpsilon = 0x1p-52;
    const auto [p, q] = pair;
    if (is_symmetric) return Rotation::that_decouples(a(p, p), a(q, q), (a(p, q) + a(q, p)) / 2, kEpsilon);
    double first = 0;
    double second = 0;
    double coupling = 0;
    for (UInt32 row = 0; row < a.height; ++row) {
      first += a(row, p) * a(row, p);
      second += a(row, q) * a(row, q);
      coupling += a(row, p) * a(row, q);
    }
    return Rotation::that_decouples(first, second, coupling, kEpsilon * sqrt(static_cast<double>(a.height)));
  }

  // Calls `visit(line, pair, rotation)` for this thread's share of `lines` rows or columns and the round's rotations.
  template <class Visit>
  void for_each_rotation(UInt32 round, UInt32 lines, const Visit& visit) const {
    for_each_from(team, {nullptr, lines, schedule.pairs_per_round()}, 0, 0, [&](UInt32 line, UInt32 which) {
      const Rotation rotation{rotations(which, 0), rotations(which, 1)};
      if (!rotation.is_identity()) visit(line, schedule.pair(round, which), rotation);
    });
    team.sync();
  }

  void rotate_columns(UInt32 round) const {
    for_each_rotation(round, a.height + v.height, [&](UInt32 row, RoundRobin::Pair pair, Rotation rotation) {
      rotation.apply(all(row, pair.first), all(row, pair.second));
    });
  }

  void rotate_rows(UInt32 round) const {
    for_each_rotation(round, a.width, [&](UInt32 column, RoundRobin::Pair pair, Rotation rotation) {
      rotation.apply(a(pair.first, column), a(pair.second, column));
      // Only rounding errors are left of the coupling.
      if (column == pair.second) a(pair.first, column) = 0;
      if (column == pair.first) a(pair.second, column) = 0;
    });
  }

  double length_of(UInt32 column) const {
    double length = 0;
    for (UInt32 row = 0; row < a.height; ++row) length = hypot(length, a(row, column));
    return length;
  }

  const Team& team;
  TeamMatrix a, v, values, all;
  TeamMatrix rotations;  // the cosine and the sine of each of a round's rotations
  RoundRobin schedule;
  bool is_symmetric;
};

struct JacobiKernel {
  // The values of `failures`, besides 0.
  static constexpr Int64 kDidNotConverge = 1;
  static constexpr Int64 kNotFinite = 2;

  template <class T, class Real, class Team>
  void run(const Team& team) const {
    const JacobiWork<Team> work(team, rows, columns, v != nullptr, is_symmetric);
    double largest = 0;
    bool is_finite = true;
    for_each_from(team, work.a, 0, 0, [&](UInt32 row, UInt32 column) {
      const bool is_mirrored = is_symmetric && column > row;
      work.a(row, column) = a.at<T>(team.index, is_mirrored ? column : row, is_mirrored ? row : column);
      largest = fmax(largest, fabs(work.a(row, column)));
      if (!isfinite(work.a(row, column))) is_finite = false;
    });
    largest = greatest_over(team, largest);
    is_finite = greatest_over(team, is_finite ? 0 : 1) == 0;

    // A power of two brings the largest element near 1, so that no square overflows.
    const int exponent = is_finite && largest != 0 ? ilogb(largest) : 0;
    for_each_from(team, work.a, 0, 0, [&](UInt32 row, UInt32 column) {
      work.a(row, column) = is_finite ? ldexp(work.a(row, column), -exponent) : 0;
    });
    assign_identity(team, work.v);

    const bool has_converged = work.converge();
    if (team.lane == 0) failures[team.index] = !is_finite ? kNotFinite : has_converged ? 0 : kDidNotConverge;
    work.find_and_sort_values();
    store_matrix<T>(team, values, 1, columns,
                    [&](UInt32 row, UInt32 column) { return ldexp(work.values(row, column), exponent); });
    if (v == nullptr) return;
    if (is_symmetric) return store_matrix<T>(team, v, columns, columns, work.v);
    store_matrix<T>(team, v, columns, columns, [&](UInt32 i, UInt32 j) { return work.v(j, i); });
    store_left_vectors<T>(team, work.a, {work.rotations.end(), rows, columns_of_u});
  }

  // The rotated columns are those of U, times the singular values. Dividing by those would fail where one is zero.
  // A QR factorisation gives the same columns, and orthonormal ones for all that are missing.
  template <class T, class Team>
  void store_left_vectors(const Team& team, const TeamMatrix& rotated, const TeamMatrix& q) const {
    assign_identity(team, q);
    team.sync();
    factorise_qr(team, rotated, q);
    store_matrix<T>(team, u, rows, columns_of_u, [&](UInt32 row, UInt32 column) {
      return column < columns && rotated(column, column) < 0 ? -q(row, column) : q(row, column);
    });
  }

  void* values;
  Int64* failures;
  void* v;  // the eigenvectors, or for an SVD the transpose of V; null if no vectors are wanted
  void* u;
  MatrixStack a;
  UInt32 rows, columns;  // of `a`
  UInt32 columns_of_u;
  bool is_symmetric;
};

}  // namespace gp::ops
