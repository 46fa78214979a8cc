// Interpolation on a rectilinear grid. It follows ndimage_common.cuh.
//
// A method interpolates along one axis. `place` finds a coordinate among that axis's knots, of which there are
// kExtraKnots more than values. `combine` then takes the kTaps values from `first` on.

// The last index in [low, high] whose knot is not above x, or else `low`.
__device__ inline int interval_of(const double* knots, int low, int high, double x) {
  while (low < high) {
    const int middle = (low + high + 1) / 2;
    if (knots[middle] <= x) {
      low = middle;
    } else {
      high = middle - 1;
    }
  }
  return low;
}

struct Linear {
  static constexpr int kTaps = 2, kExtraKnots = 0;

  __device__ void place(const double* knots, int length, double x, int) {
    first = interval_of(knots, 0, length - 2, x);
    fraction = length == 1 ? 0 : (x - knots[first]) / (knots[first + 1] - knots[first]);
  }

  __device__ double combine(const double* values) const { return values[0] * (1 - fraction) + values[1] * fraction; }

  int first;
  double fraction;
};

struct Nearest {
  static constexpr int kTaps = 1, kExtraKnots = 0;

  __device__ void place(const double* knots, int length, double x, int) {
    Linear linear;
    linear.place(knots, length, x, 0);
    first = linear.first + (linear.fraction > 0.5 ? 1 : 0);
  }

  __device__ double combine(const double* values) const { return values[0]; }

  int first;
};

// A B-spline or one of its derivatives. The values are its coefficients.
template <int kDegree>
struct Spline {
  static constexpr int kTaps = kDegree + 1, kExtraKnots = kDegree + 1;

  // The Cox-de Boor recurrence. Each of the last `derivative` steps differentiates.
  __device__ void place(const double* knots, int length, double x, int derivative) {
    const int interval = interval_of(knots, kDegree, length - 1, x);
    first = interval - kDegree;
    weights[0] = derivative > kDegree ? 0 : 1;
#pragma unroll
    for (int degree = 1; degree <= kDegree; ++degree) {
      const bool differentiates = degree > kDegree - derivative;
      double rising = 0;
#pragma unroll
      for (int tap = 0; tap < degree; ++tap) {
        const double left = knots[interval + tap + 1 - degree], right = knots[interval + tap + 1];
        const double share = weights[tap] / (right - left);
        weights[tap] = rising + share * (differentiates ? -degree : right - x);
        rising = share * (differentiates ? degree : x - left);
      }
      weights[degree] = rising;
    }
  }

  __device__ double combine(const double* values) const {
    double sum = 0;
#pragma unroll
    for (int tap = 0; tap < kTaps; ++tap) sum += weights[tap] * values[tap];
    return sum;
  }

  int first;
  double weights[kTaps];
};

// The monotone cubic of Fritsch and Butland, with Moler's slopes at the ends. An axis has at least three knots.
struct Pchip {
  static constexpr int kTaps = 4, kExtraKnots = 0;

  __device__ void place(const double* knots, int length, double x, int) {
    const int interval = interval_of(knots, 0, length - 2, x);
    first = interval - 1;
    width_before = interval > 0 ? knots[interval] - knots[interval - 1] : 0;
    width = knots[interval + 1] - knots[interval];
    width_after = interval + 2 < length ? knots[interval + 2] - knots[interval + 1] : 0;
    fraction = (x - knots[interval]) / width;
  }

  __device__ double combine(const double* values) const {
    const double before = (values[1] - values[0]) / width_before;
    const double secant = (values[2] - values[1]) / width;
    const double after = (values[3] - values[2]) / width_after;
    const double left = width_before == 0 ? end_slope(secant, after, width_after) : slope(secant, before, width_before);
    const double right = width_after == 0 ? end_slope(secant, before, width_before) : slope(secant, after, width_after);
    const double t = fraction;
    return values[1] + width * t * (left + t * (3 * secant - 2 * left - right + t * (left + right - 2 * secant)));
  }

  __device__ static int sign(double x) { return (x > 0) - (x < 0); }

  // The slope where this interval meets another.
  __device__ double slope(double secant, double other, double other_width) const {
    if (sign(secant) * sign(other) <= 0) return 0;
    return 3 * (width + other_width) / ((2 * other_width + width) / secant + (2 * width + other_width) / other);
  }

  // The slope at the end of the axis. The other interval is this one's only neighbour.
  __device__ double end_slope(double secant, double other, double other_width) const {
    const double estimate = ((2 * width + other_width) * secant - width * other) / (width + other_width);
    if (sign(estimate) != sign(secant)) return 0;
    return sign(secant) != sign(other) && fabs(estimate) > 3 * fabs(secant) ? 3 * secant : estimate;
  }

  int first;
  double width_before, width, width_after;  // of three intervals; 0 for one that is beyond the end
  double fraction;
};

// Interpolates along the last axis first. `outer` numbers the place among the axes that come before kAxis.
template <int kAxis, int kAxes, class Method, class T>
__device__ __forceinline__ double interpolated(const Method* methods, const T* values, const Shape& grid, int channels,
                                               int outer) {
  if constexpr (kAxis == kAxes) {
    return values[outer * channels];
  } else {
    const int length = grid.lengths[kAxis];
    double line[Method::kTaps];
#pragma unroll(kAxes - kAxis <= (Method::kTaps <= 2 ? 5 : 2) ? Method::kTaps : 1)
    for (int tap = 0; tap < Method::kTaps; ++tap) {
      const int position = min(max(methods[kAxis].first + tap, 0), length - 1);
      line[tap] = interpolated<kAxis + 1, kAxes>(methods, values, grid, channels, outer * length + position);
    }
    return methods[kAxis].combine(line);
  }
}

struct Derivatives {
  int along[kMaxRank];
};

// Each of `count` points has kAxes coordinates, and `channels` results. `knots` holds one axis's after another's.
// A point's entry in `outside` is the first axis along which it is off the grid, or kAxes if there is none. A point
// with a NaN gives NaN, and counts as off the grid only with `nan_is_outside`.
template <class Method, class T, int kAxes>
__global__ void interpolate(double* out, unsigned char* outside, const double* points, int count, const T* values,
                            Shape grid, int channels, const double* knots, Derivatives derivatives,
                            bool nan_is_outside) {
  const int element = thread_number();
  if (element >= count * channels) return;
  int point = element;
  const int channel = channels == 1 ? 0 : split_last(point, channels);
  Method methods[kAxes];
  int first_outside = kAxes;
  bool has_nan = false;
#pragma unroll
  for (int axis = 0; axis < kAxes; ++axis) {
    const double x = points[point * kAxes + axis];
    const int knot_count = grid.lengths[axis] + Method::kExtraKnots;
    if (!(x >= knots[0] && x <= knots[knot_count - 1])) first_outside = min(first_outside, axis);
    has_nan = has_nan || x != x;
    methods[axis].place(knots, grid.lengths[axis], x, derivatives.along[axis]);
    knots += knot_count;
  }
  if (channel == 0) outside[point] = has_nan && !nan_is_outside ? kAxes : first_outside;
  out[element] = has_nan ? sqrt(-1.0) : interpolated<0, kAxes>(methods, values + channel, grid, channels, 0);
}

// The matrix that takes a spline's coefficients to its values at the grid's points is banded. Rows are stored with
// 2 * kDegree + 1 elements, and the diagonal in the middle.
template <int kDegree>
__device__ inline long long in_band(int row, int column) {
  return static_cast<long long>(row) * (2 * kDegree + 1) + kDegree + column - row;
}

// Writes the matrix into a band of zeros, and factors it as LU. The matrix is totally positive, so it needs no
// pivoting. One block runs this.
template <int kDegree>
__global__ void factor_band(double* band, const double* points, const double* knots, int length) {
  for (int row = threadIdx.x; row < length; row += kThreads) {
    Spline<kDegree> spline;
    spline.place(knots, length, points[row], 0);
#pragma unroll
    for (int tap = 0; tap <= kDegree; ++tap) band[in_band<kDegree>(row, spline.first + tap)] = spline.weights[tap];
  }
  __syncthreads();
  for (int pivot = 0; threadIdx.x == 0 && pivot < length; ++pivot) {
    const int end = min(pivot + kDegree + 1, length);
    for (int row = pivot + 1; row < end; ++row) {
      const double factor = band[in_band<kDegree>(row, pivot)] /= band[in_band<kDegree>(pivot, pivot)];
      for (int column = pivot + 1; factor != 0 && column < end; ++column) {
        band[in_band<kDegree>(row, column)] -= factor * band[in_band<kDegree>(pivot, column)];
      }
    }
  }
}

// Replaces each line of values along an axis with its spline's coefficients.
template <int kDegree>
__global__ void solve_band(double* values, int lines, int length, int stride, const double* band) {
  int outer = thread_number();
  if (outer >= lines) return;
  const int inner = split_last(outer, stride);
  double* const line = values + outer * length * stride + inner;
  for (int row = 1; row < length; ++row) {
    double rest = line[row * stride];
    for (int column = max(row - kDegree, 0); column < row; ++column) {
      rest -= band[in_band<kDegree>(row, column)] * line[column * stride];
    }
    line[row * stride] = rest;
  }
  for (int row = length - 1; row >= 0; --row) {
    double rest = line[row * stride];
    for (int column = min(row + kDegree, length - 1); column > row; --column) {
      rest -= band[in_band<kDegree>(row, column)] * line[column * stride];
    }
    line[row * stride] = rest / band[in_band<kDegree>(row, row)];
  }
}
