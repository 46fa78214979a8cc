// Image jobs in the form that proto/ops/image.hpp works on. A task's layout is the same for either T.
#pragma once

#include "daemon/backend/job.hpp"

namespace gp {

// In elements, of a contiguous array. Unlike Layout's strides, it also holds for an axis of length 1.
inline int stride_of(const Dims& shape, size_t axis) {
  return static_cast<int>(checked_bytes(shape.part(axis + 1, shape.size() - axis - 1), DType::kUInt8));
}

template <class T>
ops::FilterTask<T> filter_task(const Job& job) {
  const Operand& in = job.operands[1];
  const Operand& weights = job.operands[2];
  ops::FilterTask<T> task{reinterpret_cast<T*>(job.operands[0].data),
                          reinterpret_cast<const T*>(in.data),
                          reinterpret_cast<const T*>(weights.data),
                          static_cast<uint64_t>(in.count()),
                          job.filter,
                          {}};
  for (size_t i = 0; i < weights.rank(); ++i) {
    const int axis = job.filter.axes[i];
    task.axes[i] = {static_cast<int>(in.shape[axis]), stride_of(in.shape, axis), static_cast<int>(weights.shape[i]),
                    job.filter.centres[i]};
  }
  return task;
}

template <class T>
ops::SamplingTask<T> sampling_task(const Job& job) {
  const Operand& out = job.operands[0];
  const Operand& in = job.operands[1];
  const size_t axes = job.sampling.axes;
  ops::SamplingTask<T> task{};
  task.out = reinterpret_cast<T*>(out.data);
  task.in = reinterpret_cast<const T*>(in.data);
  task.map = job.operands[2].data;
  task.narrow_map = job.operands[2].dtype == DType::kFloat32;
  task.count = out.count();
  task.sampling = job.sampling;
  task.channels = stride_of(in.shape, axes - 1);
  task.points = out.count() / task.channels;
  task.out_axes = job.sampling.affine != 0 ? out.rank() + axes - in.rank() : 0;
  for (size_t axis = 0; axis < axes; ++axis) {
    task.lengths[axis] = in.shape[axis];
    task.strides[axis] = stride_of(in.shape, axis);
  }
  for (size_t axis = 0; axis < task.out_axes; ++axis)
    task.out_strides[axis] = stride_of(out.shape, axis) / task.channels;
  return task;
}

}  // namespace gp
