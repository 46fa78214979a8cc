// The portable kernel of layer, group and batch norm. A set is the elements that share one mean and variance. A large
// set is cut into parts, and a team takes one part. There are then two launches: the first writes each part's moments,
// and in the second every team combines those of its set.
#pragma once

#include "proto/ops/kernels/teams.hpp"

namespace gp::ops {

struct NormaliseKernel {
  // A small array beside the input, such as the weights. It has the input's dtype, or float32.
  struct Coefficients {
    template <class T, class Real>
    Real at(UInt64 position, Real if_missing) const {
      if (data == nullptr) return if_missing;
      return is_float32 != 0 ? load<Real, float>(data, position) : load<Real, T>(data, position);
    }
    template <class T, class Real>
    void set(UInt64 position, Real value) const {
      is_float32 != 0 ? store<float>(data, position, value) : store<T>(data, position, value);
    }

    void* data;
    UInt64 is_float32;
  };

  template <class Real>
  struct Moments {
    Real mean;
    Real squares;  // the sum of the squared distances from the mean
  };

  struct Part {
    UInt32 set, first, end;
  };

  template <class T, class Real, class Team>
  void run(const Team& team) const {
    const UInt32 set = parts.quotient(team.index);
    const Part part = part_of(set, team.index - set * parts.value);
    if (writes_partials != 0) {
      const Moments<Real> own = moments_of<T, Real>(team, part);
      if (team.lane == 0) partials[team.index] = {own.mean, own.squares};
      return;
    }
    const UInt32 group = groups.remainder(set);
    if (are_given != 0) {
      return apply<T>(team, part, group, means.at<T>(group, Real{0}), variances.at<T>(group, Real{0}));
    }
    const Moments<Real> whole = parts.value == 1 ? moments_of<T, Real>(team, part) : combined<Real>(team, set);
    const Real variance = whole.squares / static_cast<Real>(set_length);
    if (means.data != nullptr && part.first == 0 && team.lane == 0) {
      means.set<T>(set, whole.mean);
      variances.set<T>(set, variance);
    }
    apply<T>(team, part, group, whole.mean, variance);
  }

  Part part_of(UInt32 set, UInt32 number) const {
    const UInt32 first = number * part_length;
    return {set, first, set_length - first < part_length ? set_length : first + part_length};
  }

  // A set is one run of contiguous elements; or, across a batch, one run in each sample.
  UInt64 position_of(UInt32 set, UInt32 element) const {
    const UInt32 sample = run_length.quotient(element);
    return (UInt64{sample} * groups.value + set) * run_length.value + (element - sample * run_length.value);
  }

  // Computes the moments in two passes, so that a large mean does not swallow a small variance.
  template <class T, class Real, class Team>
  Moments<Real> moments_of(const Team& team, const Part& part) const {
    Real total = 0;
    for (UInt32 i = part.first + team.lane; i < part.end; i += team.lanes) {
      total += load<Real, T>(in, position_of(part.set, i));
    }
    const Real mean = sum_over(team, total) / static_cast<Real>(part.end - part.first);
    Real squares = 0;
    for (UInt32 i = part.first + team.lane; i < part.end; i += team.lanes) {
      const Real distance = load<Real, T>(in, position_of(part.set, i)) - mean;
      squares += distance * distance;
    }
    return {mean, sum_over(team, squares)};
  }

  template <class Real, class Team>
  Moments<Real> combined(const Team& team, UInt32 set) const {
    const Moments<double>* each = partials + UInt64{set} * parts.value;
    const auto length_of = [&](UInt32 number) {
      const Part part = part_of(set, number);
      return static_cast<Real>(part.end - part.first);
    };
    Real total = 0;
    for (UInt32 i = team.lane; i < parts.value; i += team.lanes)
      total += length_of(i) * static_cast<Real>(each[i].mean);
    const Real mean = sum_over(team, total) / static_cast<Real>(set_length);
    Real squares = 0;
    for (UInt32 i = team.lane; i < parts.value; i += team.lanes) {
      const Real distance = static_cast<Real>(each[i].mean) - mean;
      squares += static_cast<Real>(each[i].squares) + length_of(i) * distance * distance;
    }
    return {mean, sum_over(team, squares)};
  }

  template <class T, class Real, class Team>
  void apply(const Team& team, const Part& part, UInt32 group, Real mean, Real variance) const {
    const Real scale = 1 / sqrt(variance + static_cast<Real>(epsilon));
    for (UInt32 i = part.first + team.lane; i < part.end; i += team.lanes) {
      const UInt64 position = position_of(part.set, i);
      const UInt64 channel = UInt64{group} * channels + channel_length.quotient(run_length.remainder(i));
      const Real standard = (load<Real, T>(in, position) - mean) * scale;
      store<T>(out, position, standard * weights.at<T>(channel, Real{1}) + biases.at<T>(channel, Real{0}));
    }
  }

  void* out;
  const void* in;
  Coefficients weights, biases, means, variances;
  Moments<double>* partials;
  double epsilon;
  Divisor groups, run_length, channel_length, parts;
  UInt32 channels;  // in a group
  UInt32 set_length, part_length;
  UInt32 are_given;        // the means and variances are read, not computed
  UInt32 writes_partials;  // this is the first of two launches
};

}  // namespace gp::ops
