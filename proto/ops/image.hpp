// One element of a filtered or resampled array, with SciPy's borders. Built by the host compiler and by NVRTC.
// Arrays are contiguous, and have fewer than kMaxImageElements elements.
// NOLINTBEGIN(modernize-avoid-c-arrays)
#pragma once

#include "proto/ops/arithmetic.hpp"
#include "proto/ops/divisor.hpp"

namespace gp::ops {

inline constexpr unsigned kMaxImageAxes = 4;
inline constexpr int kMaxImageElements = 1 << 30;

// What lies beyond the end of an axis whose elements are a b c d. The order is the C API's.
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

// Maps a position outside the axis to the position inside that stands for it, or to -1 for the fill value.
inline int inside(int position, int length, Border border) {
  if (position >= 0 && position < length) return position;
  if (border == Border::kConstant) return -1;
  if (border == Border::kNearest || length == 1) return position < 0 ? 0 : length - 1;
  const int period = border == Border::kWrap ? length : border == Border::kReflect ? 2 * length : 2 * length - 2;
  const int place = floor_division(position, period).remainder;
  return place < length ? place : period - place - (border == Border::kReflect ? 1 : 0);
}

// A filter's settings. The weights have an axis for each of `axes`.
struct Filter {
  enum class Kind : UInt32 {  // NOLINT(performance-enum-size)
    kCorrelate,               // the sum of the products. Over several axes, a weight of 0 leaves its element out
    kMinimum,  // of the elements plus their weights. In these three, a weight of NaN leaves its element out
    kMaximum,
    kRank,  // the element that has `rank` others before it in sorted order
  };

  Kind kind;
  Border border;
  double fill;
  Int64 rank;
  int axes[kMaxImageAxes];
  int centres[kMaxImageAxes];  // for each axis, the index of the weight that lies on the element itself
};

template <class T>
struct FilterTask {
  struct Axis {
    int length, stride, taps, centre;
    Divisor by_length, by_stride;
  };

  T* out;
  const T* in;
  const T* weights;
  UInt64 count;
  UInt64 reach_before, reach_after;  // how many elements a window reaches in memory, ignoring borders
  Filter filter;
  Axis axes[kMaxImageAxes];
};

// The input elements around one element, along kAxes axes.
template <class T, unsigned kAxes>
class Window {
 public:
  Window(const FilterTask<T>& task, int element) : task_(task), base_(element) {
    for (unsigned axis = 0; axis < kAxes; ++axis) {
      const auto& each = task.axes[axis];
      const auto position = static_cast<int>(each.by_length.remainder(each.by_stride.quotient(element)));
      base_ -= position * each.stride;
      firsts_[axis] = position - each.centre;
      interior_ = interior_ && firsts_[axis] >= 0 && firsts_[axis] + each.taps <= each.length;
    }
  }

  // Whether the window reaches no border. Members called with kInterior rely on that, and take a fraction of the time.
  bool interior() const { return interior_; }

  // Calls `visit(value, weight)` for each element of the window, in the weights' order.
  void for_each(const auto& visit) const { interior_ ? walk<true, 0>(visit, 0, 0) : walk<false, 0>(visit, 0, 0); }

  // Moves an offset to one tap of an axis. An offset of -1, which means the fill value, stays -1.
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

// The result of a filter, so far. Not for kRank, which each backend does its own way.
template <class T, unsigned kAxes>
struct Filtered {
  // As in SciPy, a NaN under a weight of 0 shows in a correlation along one axis, and not in one along several.
  static bool leaves_out(Filter::Kind kind, T weight) {
    return kind == Filter::Kind::kCorrelate ? kAxes > 1 && weight == 0 : isnan(weight);
  }

  void add(Filter::Kind kind, T value, T weight) {
    const T sum = value + weight;
    if (kind == Filter::Kind::kCorrelate) {
      result += value * weight;
    } else if (!found || (kind == Filter::Kind::kMinimum ? sum < result : sum > result)) {
      result = sum;
    }
    found = true;
  }

  T result = 0;
  bool found = false;
};

template <class T, unsigned kAxes>
T filtered(const Window<T, kAxes>& window, Filter::Kind kind) {
  Filtered<T, kAxes> total;
  window.for_each([&](T value, T weight) {
    if (!total.leaves_out(kind, weight)) total.add(kind, value, weight);
  });
  return total.result;
}

// A resampling's settings. The input's first `axes` axes are interpolated. Its remaining axes are carried along, and
// are the output's last axes too; the output's axes before those index its points. The map holds either coordinates, of
// shape (axes, the points' shape...), or an affine matrix, of shape (axes, the points' rank + 1).
struct Sampling {
  enum class Kernel : UInt32 { kNearest, kLinear, kBSpline, kKeys };  // NOLINT(performance-enum-size)

  Kernel kernel;
  Border border;
  UInt32 axes;
  UInt32 affine;
  double fill;
  double least, greatest;  // unless they are equal, results are rounded to integers in this range
};

struct MapForm {
  unsigned out_axes;  // the rank of an affine map's points; 0 if the map holds coordinates
  bool narrow;        // the map is float32
};

// T is float or double, or unsigned char, which is interpolated in float.
template <class T>
struct SamplingTask {
  using Work = decltype(T{} * 1.0F);

  T* out;
  const T* in;
  const void* map;
  Sampling sampling;
  int lengths[kMaxImageAxes], strides[kMaxImageAxes];
  Divisor out_strides[kMaxImageAxes];  // in points
  unsigned channels, points;
  MapForm form;
};

// Where in the input a point of the output comes from. `form` is the task's, which a caller may know as a constant.
template <unsigned kAxes>
struct Point {
  Point() = default;
  template <class T>
  Point(const SamplingTask<T>& task, MapForm form, unsigned number) {
    const auto map = [&](UInt64 index) -> double {
      return form.narrow ? static_cast<const float*>(task.map)[index] : static_cast<const double*>(task.map)[index];
    };
    unsigned rest = number;
    for (unsigned axis = 0; axis < kAxes; ++axis) {
      coordinates[axis] = form.out_axes != 0 ? 0 : map(static_cast<UInt64>(axis) * task.points + rest);
    }
    // The terms are added in SciPy's order, since the last bit can decide which side of an axis's end a point is on.
    for (unsigned from = 0; form.out_axes != 0 && from <= form.out_axes; ++from) {
      const bool divides = from + 1 < form.out_axes;
      const unsigned position = divides ? task.out_strides[from].quotient(rest) : from < form.out_axes ? rest : 1;
      if (divides) rest -= position * task.out_strides[from].value;
      for (unsigned axis = 0; axis < kAxes; ++axis)
        coordinates[axis] += map(axis * (form.out_axes + 1) + from) * position;
    }
  }

  double coordinates[kAxes];
};

// Subtracts whole periods from a coordinate, exactly, until one to two periods are left. Using fmod would cost every
// kernel registers.
inline double fewer_periods(double x, double period) {
  double left = fabs(x);
  double multiple = period;
  while (multiple <= left / 2 && multiple < 0x1p1023) multiple *= 2;
  while (multiple >= period) {
    left -= left >= multiple ? multiple : 0;
    multiple /= 2;
  }
  return copysign(left + period, x);
}

// A coordinate brought between the ends, or as near as the border's symmetry allows; NaN if it has no place.
inline double folded(double x, int length, Border border) {
  const double last = length - 1;
  if (x >= 0 && x <= last) return x;
  if (border == Border::kCutOff) return sqrt(-1.0);
  if (border == Border::kConstant || border == Border::kNearest) return x < -8 ? -8 : x > last + 8 ? last + 8 : x;
  if (length == 1) return 0;
  if (fabs(x) > 0x1p40) {  // the arithmetic below would round
    x = fewer_periods(x, 2 * (border == Border::kWrap || border == Border::kReflect ? length : last));
  }
  const auto rest = [](double a, double period) { return a - period * floor(a / period); };
  if (border == Border::kOverlap) return x < 0 ? last - rest(-x, last) : rest(x, last);
  if (border == Border::kWrap) return rest(x, length);
  if (border == Border::kMirror) {
    // As in SciPy, a coordinate just past the far end stays there, and so half a step rounds outwards.
    const double place = rest(x, 2 * last);
    return place < (x > 0 ? length : last) ? place : 2 * last - place;
  }
  return length - 0.5 - fabs(rest(x + 0.5, 2.0 * length) - length);
}

template <class T, unsigned kTaps>
struct Taps {
  static constexpr int kBefore = kTaps == 4 ? 1 : 0;

  Taps() = default;
  // `offset_of(position)` is -1 for the fill value.
  Taps(double x, Sampling::Kernel kernel, const auto& offset_of) {
    const double whole = floor(kTaps == 1 ? x + 0.5 : x);
    const auto t = static_cast<T>(x - whole);
    for (unsigned tap = 0; tap < kTaps; ++tap) {
      const int shift = static_cast<int>(tap) - kBefore;
      offsets[tap] = offset_of(static_cast<int>(whole) + shift);
      weights[tap] = weight(fabs(t - static_cast<T>(shift)), kernel);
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

// With kInterior, no tap is the fill value.
template <bool kInterior, unsigned kAxis = 0, class T, unsigned kTaps, unsigned kAxes, class Stored>
T interpolated(const Taps<T, kTaps> (&taps)[kAxes], const Stored* in, int offset, T fill) {
  if constexpr (kAxis == kAxes) {
    return !kInterior && offset < 0 ? fill : static_cast<T>(in[offset]);
  } else {
    T sum = 0;
    for (unsigned tap = 0; tap < kTaps; ++tap) {
      const int step = taps[kAxis].offsets[tap];
      const int next = !kInterior && (offset | step) < 0 ? -1 : offset + step;
      sum += taps[kAxis].weights[tap] * interpolated<kInterior, kAxis + 1>(taps, in, next, fill);
    }
    return sum;
  }
}

constexpr unsigned taps_of(Sampling::Kernel kernel) {
  return kernel == Sampling::Kernel::kNearest ? 1 : kernel == Sampling::Kernel::kLinear ? 2 : 4;
}

// Turns interpolated values into results. It holds the settings in the working precision, so that float32 work needs no
// double arithmetic for each channel, which a GeForce does 64 times slower.
template <class Stored>
struct Results {
  using T = typename SamplingTask<Stored>::Work;

  explicit Results(const Sampling& sampling)
      : fill(static_cast<T>(sampling.fill)),
        least(static_cast<T>(sampling.least)),
        greatest(static_cast<T>(sampling.greatest)) {}

  // Bytes are always rounded and kept in range, and a NaN gives 0.
  Stored of(T value) const {
    if constexpr (sizeof(Stored) == 1) {
      return static_cast<Stored>(value >= 255 ? T{255} : value > 0 ? value + T{0.5} : T{0});
    } else {
      if (least == greatest) return value;
      const T whole = trunc(value + copysign(T{0.5}, value));
      return whole < least ? least : whole > greatest ? greatest : whole;
    }
  }

  T fill, least, greatest;
};

// Whether a coordinate is so far out that the result is the fill value.
inline bool is_beyond(double x, int length, Border border) {
  const double margin = border == Border::kCutOff ? 0 : 2;
  return (border == Border::kCutOff || border == Border::kConstant) && (x < -margin || x > length - 1 + margin);
}

// Samples the channels of one point, wherever it lies. Only the constructor works on coordinates, which are doubles.
template <unsigned kTaps, class Stored, unsigned kAxes>
class Sampler {
 public:
  using T = typename SamplingTask<Stored>::Work;

  Sampler(const SamplingTask<Stored>& task, const Point<kAxes>& point) : in_(task.in), results_(task.sampling) {
    const Sampling& sampling = task.sampling;
    const Border border = sampling.border >= Border::kCutOff ? Border::kMirror : sampling.border;
    // As in SciPy, a coordinate of NaN gives NaN where it is interpolated without being folded, and else the fill
    // value.
    const bool keeps_nan = kTaps > 1 && (sampling.border == Border::kConstant || sampling.border == Border::kNearest);
    bool outside = false;
    bool unknown = false;
    double places[kAxes];  // computed before any taps, so that the taps stay in registers
    for (unsigned axis = 0; axis < kAxes; ++axis)
      places[axis] = folded(point.coordinates[axis], task.lengths[axis], sampling.border);
    for (unsigned axis = 0; axis < kAxes; ++axis) {
      const double x = places[axis];
      unknown = unknown || isnan(x);
      outside = outside || is_beyond(x, task.lengths[axis], sampling.border);
      taps_[axis] = Taps<T, kTaps>(isnan(x) ? 0 : x, sampling.kernel, [&](int position) {
        const int place = inside(position, task.lengths[axis], border);
        return place < 0 ? -1 : place * task.strides[axis];
      });
    }
    reads_input_ = !outside && !unknown;
    if (unknown && keeps_nan && !outside) results_.fill = sqrt(T{-1});
  }

  Stored at(unsigned channel) const {
    return results_.of(reads_input_ ? interpolated<false>(taps_, in_ + channel, 0, results_.fill) : results_.fill);
  }

 private:
  const Stored* in_;
  Results<Stored> results_;
  Taps<T, kTaps> taps_[kAxes];
  bool reads_input_;
};

}  // namespace gp::ops
// NOLINTEND(modernize-avoid-c-arrays)
