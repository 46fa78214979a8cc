// The portable kernel of linear interpolation. A team takes kPlacesPerTeam of the places.
#pragma once

#include "proto/ops/kernels/teams.hpp"
#include "proto/ops/order.hpp"

namespace gp::ops {

struct InterpolationKernel {
  static constexpr UInt32 kPlacesPerTeam = 4 * Teams::kMostLanes;

  template <class T, class Real, class Team>
  void run(const Team& team) const {
    const UInt64 first = UInt64{team.index} * kPlacesPerTeam;
    for (UInt64 i = first + team.lane; i < first + kPlacesPerTeam && i < count; i += team.lanes) {
      out[i] = value_at(load<double, T>(places, i));
    }
  }

  double value_at(double x) const {
    if (x < xs[0]) return *left;
    if (x > xs[points - 1]) return *right;
    if (points == 1) return ys[0];
    if (isnan(x)) return x;
    // If the points are out of order, the search may end anywhere.
    const Int64 after = count_leading(xs, points, [&](double each) { return each <= x; });
    if (after == 0 || after == points) return ys[after == 0 ? 0 : points - 1];
    const double x0 = xs[after - 1];
    const double x1 = xs[after];
    const double y0 = ys[after - 1];
    const double y1 = ys[after];
    if (x == x0) return y0;
    // An infinity can make the line NaN from its left end, or from both ends where y0 equals y1.
    const double slope = (y1 - y0) / (x1 - x0);
    const double from_left = slope * (x - x0) + y0;
    if (!isnan(from_left)) return from_left;
    const double from_right = slope * (x - x1) + y1;
    return isnan(from_right) && y0 == y1 ? y0 : from_right;
  }

  double* out;
  const void* places;
  const double* xs;
  const double* ys;
  const double* left;
  const double* right;
  UInt64 count;
  Int64 points;
};

}  // namespace gp::ops
