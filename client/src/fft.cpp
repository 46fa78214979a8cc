// The daemon transforms the last one to three axes of a contiguous array, or the first, and nothing else. Other axes,
// padding, cropping, casts and scaling are composed here from copies.

#include "client/src/fft.hpp"

#include <algorithm>
#include <boost/container/static_vector.hpp>
#include <cmath>

#include "client/src/elementwise.hpp"

namespace gp::client {
namespace {

constexpr size_t kMaxAxesAtOnce = 3;

struct Transform {
  size_t axis;
  int64_t length;  // of the signal
};
using Transforms = boost::container::static_vector<Transform, kMaxRank>;

// `array` cropped or padded with zeros to `shape`, contiguous, and aligned as cuFFT needs.
Array fitted(const Array& array, DType dtype, const Dims& shape, bool must_copy) {
  if (!must_copy && array.dtype == dtype && array.shape == shape && array.is_contiguous() &&
      array.offset_bytes % (2 * itemsize(real_of(dtype))) == 0) {
    return array;
  }
  Array result = array.empty_beside(dtype, shape);
  Array from = array;
  Array to = result;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    from.shape[axis] = to.shape[axis] = std::min(shape[axis], from.shape[axis]);
  if (to.shape != shape) assign(result, number(0));
  assign(to, from);
  return result;
}

// A real signal has no imaginary part at frequency 0 or at the highest. NumPy ignores them; cuFFT does not.
void drop_impossible_parts(const Array& spectrum, int64_t length) {
  const int64_t last = spectrum.shape.back() - 1;
  const Array ends =
      length % 2 == 0 ? spectrum.slice(spectrum.rank() - 1, 0, 2, last) : spectrum.slice(spectrum.rank() - 1, 0, 1);
  assign(ends.part(1), number(0));
}

Layout batched(const Array& array, size_t axes) {
  Dims shape{1};
  for (size_t axis = 0; axis < array.rank(); ++axis) {
    if (axis + axes < array.rank()) {
      shape[0] *= array.shape[axis];
    } else {
      shape.push_back(array.shape[axis]);
    }
  }
  Layout layout = Layout::contiguous(array.dtype, shape);
  layout.offset_bytes = array.offset_bytes;
  return layout;
}

// Whether every axis before the step's has length 1, and the axes after it make rows of whole cache lines. On other
// rows cuFFT is slower than transposing there and back.
bool suits_columns(const Array& array, const Transform& step, DType dtype) {
  const int64_t row_bytes = checked_bytes(array.shape.part(step.axis + 1, array.rank() - step.axis - 1), dtype);
  return array.count() != 0 && checked_count(array.shape.part(0, step.axis)) == 1 && row_bytes % 128 == 0;
}

Array transform_columns(const Array& array, const Transform& step, DType dtype, bool inverse) {
  Dims shape = array.shape;
  shape[step.axis] = step.length;
  const Array in = fitted(array, dtype, shape, false);
  Array out = array.empty_beside(dtype, shape);
  wire::RecordBuilder record(ops::Fft{inverse ? 1U : 0U});
  reshape(out, {step.length, -1}).swap_last_axes().add_to(record, wire::Access::kWrite);
  reshape(in, {step.length, -1}).swap_last_axes().add_to(record, wire::Access::kRead);
  out.session().submit(record);
  return out;
}

// Does the steps as one job. In a real transform, the last step is the real one. The result may be a transposed view.
// If `spare`, the input may be destroyed.
Array transform(const Array& array, const Transforms& steps, DType from, DType to, bool inverse, bool spare = false) {
  if (steps.size() == 1 && from == to && suits_columns(array, steps[0], to)) {
    return transform_columns(array, steps[0], to, inverse);
  }
  Dims order;
  for (size_t axis = 0; axis < array.rank(); ++axis) {
    if (std::ranges::count(steps, axis, &Transform::axis) == 0) order.push_back(static_cast<int64_t>(axis));
  }
  for (const Transform& step : steps) order.push_back(static_cast<int64_t>(step.axis));
  const Array moved = array.transpose(order);
  Dims signal = moved.shape;
  std::ranges::transform(steps, signal.end() - std::ssize(steps), &Transform::length);
  Dims spectrum = signal;
  if (from != to) spectrum.back() = signal.back() / 2 + 1;

  const bool to_real = !is_complex(to);
  const Array in = fitted(moved, from, to_real ? spectrum : signal, to_real && !spare);
  Array out = array.empty_beside(to, to_real ? signal : spectrum);
  if (out.count() != 0) {
    if (to_real) drop_impossible_parts(in, signal.back());
    wire::RecordBuilder record(ops::Fft{inverse ? 1U : 0U});
    record.view(out.buffer->handle, batched(out, steps.size()), wire::Access::kWrite)
        .view(in.buffer->handle, batched(in, steps.size()), to_real ? wire::Access::kReadWrite : wire::Access::kRead);
    out.session().submit(record);
  }
  if (std::ranges::is_sorted(order)) return out;
  Dims back = order;
  for (size_t axis = 0; axis < order.size(); ++axis) back[order[axis]] = static_cast<int64_t>(axis);
  return out.transpose(back);
}

// Takes from the end of `steps` as many distinct axes as one job can do, and orders them to need the least transposing.
Transforms take_group(Transforms& steps, bool keep_last) {
  Transforms group;
  while (!steps.empty() && group.size() < kMaxAxesAtOnce &&
         std::ranges::count(group, steps.back().axis, &Transform::axis) == 0) {
    const auto place = std::find_if(group.begin(), group.end() - (keep_last && !group.empty() ? 1 : 0),
                                    [&](const Transform& step) { return step.axis > steps.back().axis; });
    group.insert(place, steps.back());
    steps.pop_back();
  }
  return group;
}

Transforms checked_steps(FftKind kind, const Array& array, const Dims& axes, const std::optional<Dims>& lengths) {
  Transforms steps;
  for (size_t i = 0; i < axes.size(); ++i) {
    const size_t axis = checked_axis(axes[i], array.rank());
    const bool from_half = kind == FftKind::kRealInverse && i + 1 == axes.size() && !lengths;
    const int64_t whole = from_half ? 2 * (array.shape[axis] - 1) : array.shape[axis];
    const int64_t length = lengths && (*lengths)[i] != -1 ? (*lengths)[i] : whole;
    if (length < 1) fail(Code::kInvalidValue, "invalid number of FFT data points (", length, ") for axis ", axis);
    steps.push_back({axis, length});
  }
  if (steps.empty() && kind >= FftKind::kRealForward) fail(Code::kInvalidAxis, "a real transform needs an axis");
  return steps;
}

}  // namespace

Array fft(FftKind kind, const Array& array, const Dims& axes, const std::optional<Dims>& lengths, FftNorm norm) {
  Transforms steps = checked_steps(kind, array, axes, lengths);
  if (steps.empty()) return copy(array);
  if (kind == FftKind::kRealForward && is_complex(array.dtype))
    fail(Code::kInvalidType, "the input must be real, not ", array.dtype);
  const bool inverse = kind == FftKind::kInverse || kind == FftKind::kRealInverse;
  const DType complex = promote_weak(array.dtype, DType::kComplex128);
  double points = 1;
  for (const Transform& step : steps) points *= static_cast<double>(step.length);

  // The steps go in NumPy's order, which matters only where an axis is repeated.
  Array result = array;
  const Transform last = steps.back();
  if (kind == FftKind::kRealForward)
    result = transform(result, take_group(steps, true), real_of(complex), complex, false);
  if (kind == FftKind::kRealInverse) {
    steps.pop_back();
    std::ranges::reverse(steps);
  }
  while (!steps.empty()) result = transform(result, take_group(steps, false), complex, complex, inverse);
  if (kind == FftKind::kRealInverse)
    result = transform(result, {last}, complex, real_of(complex), true, axes.size() > 1);

  const double divisor = norm == FftNorm::kOrtho                   ? std::sqrt(points)
                         : inverse == (norm == FftNorm::kBackward) ? points
                                                                   : 1;
  if (divisor != 1) return apply(ops::Function::kMultiply, result, number(1 / divisor));
  if (!result.is_contiguous()) return copy(result);
  result.strides = Layout::contiguous(result.dtype, result.shape).strides;  // unit axes may have any stride
  return result;
}

}  // namespace gp::client
