// Image jobs in the form that proto/ops/image.hpp works on. A task's layout is the same for any T.
#pragma once

#include "daemon/backend/job.hpp"

namespace gp {

// The stride, in elements, of one axis of a contiguous array. Unlike Layout's strides, it is also right for an axis of
// length 1.
inline int stride_of(const Dims& shape, size_t axis) {
  return static_cast<int>(checked_count(shape.part(axis + 1, shape.size() - axis - 1)));
}

template <class T>
ops::FilterTask<T> filter_task(const Checked<ops::ImageFilter>& job) {
  const Operand& in = job.operands[1];
  const Operand& weights = job.operands[2];
  ops::FilterTask<T> task{reinterpret_cast<T*>(job.operands[0].data),
                          reinterpret_cast<const T*>(in.data),
                          reinterpret_cast<const T*>(weights.data),
                          static_cast<uint64_t>(in.count()),
                          0,
                          0,
                          job.op.settings,
                          {}};
  for (size_t i = 0; i < weights.rank(); ++i) {
    const int axis = job.op.settings.axes[i];
    auto& each = task.axes[i];
    each.length = static_cast<int>(in.shape[axis]);
    each.stride = stride_of(in.shape, axis);
    each.taps = static_cast<int>(weights.shape[i]);
    each.centre = job.op.settings.centres[i];
    each.by_length = ops::Divisor::of(each.length);
    each.by_stride = ops::Divisor::of(each.stride);
    task.reach_before += static_cast<uint64_t>(each.centre) * each.stride;
    task.reach_after += static_cast<uint64_t>(each.taps - 1 - each.centre) * each.stride;
  }
  return task;
}

inline ops::MapForm map_form(const Checked<ops::Resample>& job) {
  const Operand& map = job.operands[2];
  return {job.op.settings.affine != 0 ? static_cast<unsigned>(map.shape[1] - 1) : 0, map.dtype == DType::kFloat32};
}

template <class T>
ops::SamplingTask<T> sampling_task(const Checked<ops::Resample>& job) {
  const Operand& out = job.operands[0];
  const Operand& in = job.operands[1];
  const size_t axes = job.op.settings.axes;
  ops::SamplingTask<T> task{};
  task.out = reinterpret_cast<T*>(out.data);
  task.in = reinterpret_cast<const T*>(in.data);
  task.map = job.operands[2].data;
  task.form = map_form(job);
  task.sampling = job.op.settings;
  task.channels = stride_of(in.shape, axes - 1);
  task.points = out.count() / task.channels;
  for (size_t axis = 0; axis < axes; ++axis) {
    task.lengths[axis] = in.shape[axis];
    task.strides[axis] = stride_of(in.shape, axis);
  }
  for (size_t axis = 0; axis < task.form.out_axes; ++axis)
    task.out_strides[axis] = ops::Divisor::of(stride_of(out.shape, axis) / task.channels);
  return task;
}

}  // namespace gp
