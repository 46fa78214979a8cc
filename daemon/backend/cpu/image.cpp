#include <algorithm>

#include "daemon/backend/cpu/operations.hpp"
#include "daemon/backend/image_tasks.hpp"

namespace gp::cpu {
namespace {

using Kind = ops::Filter::Kind;

// Calls `visitor` with `zero`, and with the count of axes as a constant.
template <class T, class Visitor>
void visit_axes(T zero, size_t axes, const Visitor& visitor) {
  switch (axes) {
    case 1: return visitor(zero, std::integral_constant<unsigned, 1>());
    case 2: return visitor(zero, std::integral_constant<unsigned, 2>());
    case 3: return visitor(zero, std::integral_constant<unsigned, 3>());
    default: return visitor(zero, std::integral_constant<unsigned, ops::kMaxImageAxes>());
  }
}

// The same, with a zero of float32 or float64.
template <class Visitor>
void visit_image(DType dtype, size_t axes, const Visitor& visitor) {
  dtype == DType::kFloat32 ? visit_axes(0.0F, axes, visitor) : visit_axes(0.0, axes, visitor);
}

// The value of the given rank in a window. NaNs sort last, and a rank past the footprint gives NaN.
template <class T, unsigned kAxes>
T ranked(const ops::Window<T, kAxes>& window, int64_t rank, T* values) {
  T* end = values;
  window.for_each([&](T value, T weight) {
    if (!std::isnan(weight) && !std::isnan(value)) *end++ = value;
  });
  if (rank >= end - values) return std::numeric_limits<T>::quiet_NaN();
  std::nth_element(values, values + rank, end);
  return values[rank];
}

template <unsigned kTaps, class T, unsigned kAxes>
void sample_all(const ops::SamplingTask<T>& task) {
  T* out = task.out;
  for (unsigned point = 0; point < task.points; ++point) {
    const ops::Sampler<kTaps, T, kAxes> sampler(task, {task, task.form, point});
    for (unsigned channel = 0; channel < task.channels; ++channel) *out++ = sampler.at(channel);
  }
}

}  // namespace

uint64_t workspace_bytes(const Checked<ops::ImageFilter>& job) {
  return job.op.settings.kind == Kind::kRank ? job.operands[2].bytes() : 0;
}

void run(const Checked<ops::ImageFilter>& job, const Prepared& prepared) {
  visit_image(job.operands[0].dtype, job.operands[2].rank(), [&]<class T, class Axes>(T, Axes) {
    const auto task = filter_task<T>(job);
    for (uint64_t i = 0; i < task.count; ++i) {
      const ops::Window<T, Axes::value> window(task, i);
      task.out[i] = task.filter.kind == Kind::kRank
                        ? ranked(window, task.filter.rank, reinterpret_cast<T*>(prepared.scratch))
                        : ops::filtered(window, task.filter.kind);
    }
  });
}

void run(const Checked<ops::Resample>& job, const Prepared& /*prepared*/) {
  const auto resample = [&]<class T, class Axes>(T, Axes) {
    const auto task = sampling_task<T>(job);
    const unsigned taps = ops::taps_of(task.sampling.kernel);
    const auto sample = taps == 1   ? sample_all<1, T, Axes::value>
                        : taps == 2 ? sample_all<2, T, Axes::value>
                                    : sample_all<4, T, Axes::value>;
    sample(task);
  };
  const DType dtype = job.operands[0].dtype;
  const size_t axes = job.op.settings.axes;
  dtype == DType::kUInt8 ? visit_axes(uint8_t{0}, axes, resample) : visit_image(dtype, axes, resample);
}

}  // namespace gp::cpu
