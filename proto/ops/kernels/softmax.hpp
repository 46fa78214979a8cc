// The portable kernel of softmax. A team takes one line of the input.
#pragma once

#include "proto/ops/kernels/teams.hpp"

namespace gp::ops {

struct SoftmaxKernel {
  template <class T, class Real, class Team>
  void run(const Team& team) const {
    const UInt32 outer = inner.quotient(team.index);
    const UInt64 first = UInt64{outer} * length * inner.value + (team.index - outer * inner.value);
    const auto position = [&](UInt32 i) { return first + UInt64{i} * inner.value; };

    // The largest element is subtracted, so that no exponential overflows. A NaN spreads through the sum.
    Real top = load<Real, T>(in, first);
    for (UInt32 i = team.lane; i < length; i += team.lanes) top = fmax(top, load<Real, T>(in, position(i)));
    top = greatest_over(team, top);

    Real total = 0;
    for (UInt32 i = team.lane; i < length; i += team.lanes) total += exp(load<Real, T>(in, position(i)) - top);
    total = sum_over(team, total);

    const Real log_total = log(total);
    for (UInt32 i = team.lane; i < length; i += team.lanes) {
      const Real shifted = load<Real, T>(in, position(i)) - top;
      store<T>(out, position(i), gives_logarithm != 0 ? shifted - log_total : exp(shifted) / total);
    }
  }

  void* out;
  const void* in;
  UInt32 length;
  Divisor inner;
  UInt32 gives_logarithm;
};

}  // namespace gp::ops
