// The QR factorisation of a matrix in a team's memory, by Householder's reflections. The signs are LAPACK's.
#pragma once

#include "proto/ops/kernels/team_matrix.hpp"

namespace gp::ops {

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
  // The length of a subnormal column would have too few digits to give an orthogonal reflection.
  const double scale = fmax(fabs(diagonal), largest) < 0x1p-900 ? 0x1p200 : 1;
  const double below = largest * scale * sqrt(sum_over(team, squares));
  team.sync();
  double weight = 0;
  if (below != 0) {
    const double reflected = -copysign(hypot(diagonal * scale, below), diagonal);
    weight = 1 - diagonal * scale / reflected;
    for_each_below([&](double& value) { value = -(value * scale / reflected) / weight; });
    if (team.lane == 0) a(step, step) = reflected / scale;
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

}  // namespace gp::ops
