// One element of a filtered or resampled array, with SciPy's borders. Built by the host compiler and by NVRTC.
// Arrays are contiguous, and have fewer than kMaxImageElements elements.
// NOLINTBEGIN(modernize-avoid-c-arrays)
#pragma once

#include "proto/ops/arithmetic.hpp"

namespace gp::ops {

inline constexpr unsigned kMaxImageAxes = 4;
inline constexpr int kMaxImageElements = 1 << 30;

// What lies beyond an axis of a b c d. In the C API's order.
enum class Border : UInt32 {  // NOLINT(performance-enum-size): it is on the wire, and leaves no padding
  kReflect,                   // d c b a
  kMirror,                    // c b a
  kNearest,                   // d d d d
  kWrap,                      // a b c d
  kConstant,                  // the fill value
  // These two are for resampling, and interpolate only between the ends.
  kCutOff,   // the fill value
  kOverlap,  // b c d, where d stands for a
};

// The position inside that stands for one outside, or -1 for the fill value.
inline int inside(int position, int length, Border border) {
  if (position >= 0 && position < length) return position;
  if (border == Border::kConstant) return -1;
  if (border == Border::kNearest || length == 1) return position < 0 ? 0 : length - 1;
  const int period = border == Border::kWrap ? length : border == Border::kReflect ? 2 * length : 2 * length - 2;
  const int place = floor_division(position, period).remainder;
  return place < length ? place : period - place - (border == Border::kReflect ? 1 : 0);
}

// The weights have an axis for each of `axes`.
struct Filter {
  enum class Kind : UInt32 {  // NOLINT(performance-enum-size)
    kCorrelate,               // the sum of the products, but for weights of 0
    kMinimum,  // of the elements plus their weights. In these three, a weight of NaN leaves its element out
    kMaximum,
    kRank,  // the element that has `rank` before it in sorted order
  };

  Kind kind;
  Border border;
  double fill;
  Int64 rank;
  int axes[kMaxImageAxes];
  int centres[kMaxImageAxes];  // the weight that lies on the element itself
};

template <class T>
struct FilterTask {
  struct Axis {
    int length, stride, taps, centre;
  };

  T* out;
  const T* in;
  const T* weights;
  UInt64 count;
  Filter filter;
  Axis axes[kMaxImageAxes];
};

// The elements around one, along kAxes axes.
template <class T, unsigned kAxes>
class Window {
 public:
  Window(const FilterTask<T>& task, int element) : task_(task), base_(element) {
    for (unsigned axis = 0; axis < kAxes; ++axis) {
      const auto& each = task.axes[axis];
      const auto position = static_cast<int>(static_cast<unsigned>(element) / each.stride % each.length);
      base_ -= position * each.stride;
      firsts_[axis] = position - each.centre;
      interior_ = interior_ && firsts_[axis] >= 0 && firsts_[axis] + each.taps <= each.length;
    }
  }

  // Whether it reaches no border. Members given kInterior rely on that, and take a fraction of the time.
  bool interior() const { return interior_; }

  // Calls `visit(value, weight)` for each, in the weights' order.
  void for_each(const auto& visit) const { interior_ ? walk<true, 0>(visit, 0, 0) : walk<false, 0>(visit, 0, 0); }

  // An offset moved to a tap of an axis. Once it is -1, for the fill value, it stays so.
  template <bool kInterior>
  int step(unsigned axis, int tap, int offset) const {
    if (kInterior) return offset + (firsts_[axis] + tap) * task_.axes[axis].stride;
    const int position = inside(firsts_[axis] + tap, task_.axes[axis].length, task_.filter.border);
    return (offset | position) < 0 ? -1 : offset + position * task_.axes[axis].stride;
  }

  template <bool kInterior>
  T value_at(int offset) const {
    return !kInterior && offset < 0 ? static_cast<T>(task_.filter.fill) : task_.in[base_ + offset];
  }

 private:
  template <bool kInterior, unsigned kAxis>
  void walk(const auto& visit, int offset, int weight) const {
    if constexpr (kAxis == kAxes) {
      visit(value_at<kInterior>(offset), task_.weights[weight]);
    } else {
      const int taps = task_.axes[kAxis].taps;
      for (int tap = 0; tap < taps; ++tap)
        walk<kInterior, kAxis + 1>(visit, step<kInterior>(kAxis, tap, offset), weight * taps + tap);
    }
  }

  const FilterTask<T>& task_;
  int base_;
  int firsts_[kAxes];
  bool interior_ = true;
};

// Not for kRank, which each backend does its own way.
template <class T, unsigned kAxes>
T filtered(const Window<T, kAxes>& window, Filter::Kind kind) {
  T result = 0;
  if (kind == Filter::Kind::kCorrelate) {
    window.for_each([&](T value, T weight) { result += weight != 0 ? value * weight : 0; });
    return result;
  }
  bool found = false;
  window.for_each([&](T value, T weight) {
    const T sum = value + weight;
    if (!isnan(weight) && (!found || (kind == Filter::Kind::kMinimum ? sum < result : sum > result))) result = sum;
    found = found || !isnan(weight);
  });
  return result;
}

// The input's first `axes` axes are interpolated, and any others are carried along, as are as many of the output's
// last. The map holds either the coordinates (axes, the output's others), or an affine matrix (axes, others +
// 1).
struct Sampling {
  enum class Kernel : UInt32 { kNearest, kLinear, kBSpline, kKeys };  // NOLINT(performance-enum-size)

  Kernel kernel;
  Border border;
  UInt32 axes;
  UInt32 affine;
  double fill;
  double least, greatest;  // unless they are equal, results are rounded to integers in this range
};

template <class T>
struct SamplingTask {
  T* out;
  const T* in;
  const void* map;
  UInt64 count;
  Sampling sampling;
  int lengths[kMaxImageAxes], strides[kMaxImageAxes];
  unsigned out_strides[kMaxImageAxes];  // in points
  unsigned out_axes, points, channels;
  bool narrow_map;

  double map_at(UInt64 index) const {
    return narrow_map ? static_cast<const float*>(map)[index] : static_cast<const double*>(map)[index];
  }
};

// A coordinate brought between the ends, or as near as the border's symmetry allows; NaN for the fill value.
inline double folded(double x, int length, Border border) {
  const double last = length - 1;
  if (x >= 0 && x <= last) return x;
  if (border == Border::kCutOff || !(fabs(x) < 0x1p62)) return sqrt(-1.0);
  if (border == Border::kConstant || border == Border::kNearest) return x < -8 ? -8 : x > last + 8 ? last + 8 : x;
  if (length == 1) return 0;
  const auto rest = [](double a, double period) { return a - period * floor(a / period); };
  if (border == Border::kOverlap) return x < 0 ? last - rest(-x, last) : rest(x, last);
  if (border == Border::kWrap) return rest(x, length);
  if (border == Border::kMirror) return last - fabs(rest(x, 2 * last) - last);
  return length - 0.5 - fabs(rest(x + 0.5, 2.0 * length) - length);
}

template <class T, unsigned kTaps>
struct Taps {
  Taps() = default;
  Taps(double x, int length, int stride, const Sampling& sampling) {
    const double whole = floor(kTaps == 1 ? x + 0.5 : x);
    const auto t = static_cast<T>(x - whole);
    for (unsigned tap = 0; tap < kTaps; ++tap) {
      const int shift = static_cast<int>(tap) - (kTaps == 4 ? 1 : 0);
      const Border border = sampling.border >= Border::kCutOff ? Border::kMirror : sampling.border;
      const int position = inside(static_cast<int>(whole) + shift, length, border);
      offsets[tap] = position < 0 ? -1 : position * stride;
      weights[tap] = weight(fabs(t - static_cast<T>(shift)), sampling.kernel);
    }
  }

  static T weight(T d, Sampling::Kernel kernel) {
    if (kTaps != 4) return kTaps == 1 ? 1 : 1 - d;
    if (kernel == Sampling::Kernel::kBSpline)
      return (d < 1 ? d * d * (3 * d - 6) + 4 : (2 - d) * (2 - d) * (2 - d)) / 6;
    constexpr T kSlope = -0.75;  // OpenCV's
    return d < 1 ? ((kSlope + 2) * d - (kSlope + 3)) * d * d + 1 : kSlope * (d - 1) * (d - 2) * (d - 2);
  }

  int offsets[kTaps];
  T weights[kTaps];
};

template <unsigned kAxis, class T, unsigned kTaps, unsigned kAxes>
T interpolated(const Taps<T, kTaps> (&taps)[kAxes], const T* in, int offset, T fill) {
  if constexpr (kAxis == kAxes) {
    return offset < 0 ? fill : in[offset];
  } else {
    T sum = 0;
    for (unsigned tap = 0; tap < kTaps; ++tap) {
      const int step = taps[kAxis].offsets[tap];
      sum +=
          taps[kAxis].weights[tap] * interpolated<kAxis + 1>(taps, in, (offset | step) < 0 ? -1 : offset + step, fill);
    }
    return sum;
  }
}

constexpr unsigned taps_of(Sampling::Kernel kernel) {
  return kernel == Sampling::Kernel::kNearest ? 1 : kernel == Sampling::Kernel::kLinear ? 2 : 4;
}

template <class T, unsigned kAxes, unsigned kTaps>
T sampled(const SamplingTask<T>& task, unsigned element) {
  const Sampling& sampling = task.sampling;
  const unsigned point = task.channels == 1 ? element : element / task.channels;
  double coordinates[kAxes];
  for (unsigned axis = 0; axis < kAxes; ++axis) {
    coordinates[axis] = sampling.affine != 0 ? 0 : task.map_at(static_cast<UInt64>(axis) * task.points + point);
  }
  // In SciPy's order, since a last bit can decide which side of an end a point is on.
  for (unsigned from = 0, rest = point; sampling.affine != 0 && from <= task.out_axes; ++from) {
    const unsigned position = from + 1 < task.out_axes ? rest / task.out_strides[from]
                              : from < task.out_axes   ? rest
                                                       : 1;
    if (from + 1 < task.out_axes) rest -= position * task.out_strides[from];
    for (unsigned axis = 0; axis < kAxes; ++axis)
      coordinates[axis] += task.map_at(axis * (task.out_axes + 1) + from) * position;
  }
  Taps<T, kTaps> taps[kAxes];
  bool outside = false;
  for (unsigned axis = 0; axis < kAxes; ++axis) {
    const double x = folded(coordinates[axis], task.lengths[axis], sampling.border);
    outside = outside || isnan(x);
    taps[axis] = Taps<T, kTaps>(isnan(x) ? 0 : x, task.lengths[axis], task.strides[axis], sampling);
  }
  const auto fill = static_cast<T>(sampling.fill);
  const T value = outside ? fill : interpolated<0>(taps, task.in + (element - point * task.channels), 0, fill);
  if (sampling.least == sampling.greatest) return value;
  const T whole = trunc(value + copysign(T{0.5}, value));
  return whole < sampling.least      ? static_cast<T>(sampling.least)
         : whole > sampling.greatest ? static_cast<T>(sampling.greatest)
                                     : whole;
}

}  // namespace gp::ops
// NOLINTEND(modernize-avoid-c-arrays)
