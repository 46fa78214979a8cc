// Evaluates a B-spline of any order, along any number of axes. The borders are those of proto/ops/image.hpp.

enum Border { kReflect, kMirror, kNearest, kWrap, kConstant, kCutOff, kOverlap };  // with the C API's values

// Maps a position outside the axis to the position inside that stands for it, or to -1 for the fill value.
__device__ inline int inside(int position, int length, int border) {
  if (position >= 0 && position < length) return position;
  if (border == kConstant) return -1;
  if (border == kNearest || length == 1) return position < 0 ? 0 : length - 1;
  const int period = border == kWrap ? length : border == kReflect ? 2 * length : 2 * length - 2;
  int place = position % period;
  if (place < 0) place += period;
  return place < length ? place : period - place - (border == kReflect ? 1 : 0);
}

// Brings a coordinate that lies beyond the ends between them, or near enough for `inside` to do the rest. Returns NaN
// if it has no place.
__device__ __noinline__ double folded(double x, int length, int border) {
  constexpr double kFar = 8;  // no tap of a point this far out reaches the array
  const double last = length - 1;
  if (border == kCutOff) return sqrt(-1.0);
  if (border == kConstant || border == kNearest) return x < -kFar ? -kFar : x > last + kFar ? last + kFar : x;
  if (length == 1) return 0;
  if (border == kOverlap) return x < 0 ? last - fmod(-x, last) : fmod(x, last);
  const double period = border == kWrap ? length : border == kMirror ? 2 * last : 2.0 * length;
  double place = fmod(x, period);
  if (place < 0) place += period;
  // The rest matters only to order 0, where SciPy's choice of reflection decides which way a half rounds.
  if (border == kMirror) return place < (x > 0 ? length : last) ? place : period - place;
  return border == kWrap || place < length - 0.5 ? place : period - 1 - place;
}

// The elements along one axis that a point's value depends on. An offset of -1 stands for the fill value.
template <class T, int kOrder>
struct Taps {
  __device__ void place(double x, int length, int stride, int border) {
    const double start = x - (kOrder - 1) / 2.0;
    const double whole = floor(start);
    const T t = static_cast<T>(start - whole);
    // The Cox-de Boor recurrence, for knots at the integers.
    weights[0] = 1;
#pragma unroll
    for (int degree = 1; degree <= kOrder; ++degree) {
#pragma unroll
      for (int tap = degree; tap >= 0; --tap) {
        const T rising = tap > 0 ? (t + (degree - tap)) * weights[tap - 1] : 0;
        const T falling = tap < degree ? ((tap + 1) - t) * weights[tap] : 0;
        weights[tap] = (rising + falling) * (T(1) / degree);
      }
    }
#pragma unroll
    for (int tap = 0; tap <= kOrder; ++tap) {
      const int position = inside(static_cast<int>(whole) + tap, length, border);
      offsets[tap] = position < 0 ? -1 : position * stride;
    }
  }

  int offsets[kOrder + 1];
  T weights[kOrder + 1];
};

template <int kAxes, class T, int kOrder>
__device__ __forceinline__ T interpolated(const Taps<T, kOrder>* taps, const T* in, int offset, T fill) {
  if constexpr (kAxes == 0) {
    return offset < 0 ? fill : in[offset];
  } else {
    T sum = 0;
#pragma unroll(kAxes <= 3 ? kOrder + 1 : 1)
    for (int tap = 0; tap <= kOrder; ++tap) {
      const int step = taps->offsets[tap];
      sum += taps->weights[tap] * interpolated<kAxes - 1>(taps + 1, in, (offset | step) < 0 ? -1 : offset + step, fill);
    }
    return sum;
  }
}

// Interpolates along the input's first kAxes axes. Its other axes hold `channels` elements, and are the output's last.
// The map holds either each axis's coordinates of all the points, or a matrix whose last column is the offset.
// `lanes` neighbouring threads share a point, and take its channels in turn: only the coordinates are doubles.
template <class T, class Map, int kAxes, int kOrder>
__global__ void sample_spline(T* out, const T* in, Shape shape, const Map* map, bool is_affine, Shape points,
                              int channels, int lanes, int border, T fill) {
  int point = thread_number();
  if (point >= points.size * lanes) return;
  const int lane = lanes == 1 ? 0 : split_last(point, lanes);
  out += point * channels;

  double coordinates[kAxes];
  const int columns = points.rank + 1;
#pragma unroll
  for (int axis = 0; axis < kAxes; ++axis) {
    coordinates[axis] = is_affine ? 0 : map[static_cast<long long>(axis) * points.size + point];
  }
  for (int from = points.rank - 1; is_affine && from >= 0; --from) {
    const double position = from == 0 ? point : split_last(point, points.lengths[from]);
#pragma unroll
    for (int axis = 0; axis < kAxes; ++axis) coordinates[axis] += map[axis * columns + from] * position;
  }

  bool is_lost = false;
#pragma unroll
  for (int axis = 0; axis < kAxes; ++axis) {
    double& x = coordinates[axis];
    if (is_affine) x += map[axis * columns + points.rank];
    if (!(x >= 0 && x <= shape.lengths[axis] - 1)) x = folded(x, shape.lengths[axis], border);
    is_lost = is_lost || x != x;
  }
  if (is_lost) {  // as in SciPy, a coordinate of NaN gives NaN where it is interpolated without being folded
    const T value = kOrder > 0 && (border == kConstant || border == kNearest) ? static_cast<T>(sqrt(-1.0)) : fill;
    for (int channel = lane; channel < channels; channel += lanes) out[channel] = value;
    return;
  }

  Taps<T, kOrder> taps[kAxes];
  int stride = channels;
#pragma unroll
  for (int axis = kAxes - 1; axis >= 0; --axis) {
    taps[axis].place(coordinates[axis], shape.lengths[axis], stride, border >= kCutOff ? kMirror : border);
    stride *= shape.lengths[axis];
  }
#pragma unroll 1
  for (int channel = lane; channel < channels; channel += lanes) {
    out[channel] = interpolated<kAxes>(taps, in + channel, 0, fill);
  }
}
