// The daemon folds (reduces or scans) the middle one of three axes. Other cases are brought to that form by merging
// axes, by folding twice, or at worst by a copy.

#include "client/src/fold.hpp"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <limits>

namespace gp::client {
namespace {

using ops::Function;

// An array's axes, sorted into those that are kept and those that are folded.
struct Split {
  Split(const Array& array, const Reduction& how) : kept{array.dtype, 0, {}, {}}, folded(kept) {
    std::bitset<kMaxRank> goes;
    for (const int64_t axis : how.axes.value_or(Dims())) {
      const size_t which = checked_axis(axis, array.rank());
      if (goes[which]) fail(Code::kInvalidValue, "duplicate value in 'axis'");
      goes[which] = true;
    }
    for (size_t axis = 0; axis < array.rank(); ++axis) {
      const bool stays = how.axes && !goes[axis];
      (stays ? kept : folded).add_axis(array.shape[axis], array.strides[axis]);
      if (stays || how.keep_axes) result_shape.push_back(stays ? array.shape[axis] : 1);
    }
  }

  Layout kept, folded;
  Dims result_shape;
};

Layout merged(Layout layout) {
  merge_axes(std::array{&layout});
  return layout;
}

Layout in_memory_order(Layout layout) {
  sort_axes(std::array{&layout});
  return layout;
}

template <class Op>
void submit_fold(const Op& op, const Array& out, const Dims& out_shape, const Array& in) {
  wire::RecordBuilder record(op);
  record.view(out.buffer->handle, Layout::contiguous(out.dtype, out_shape), wire::Access::kWrite);
  in.add_to(record, wire::Access::kRead);
  in.session().submit(record);
}

struct Fold {
  Function function;
  DType loop;
  bool find_index = false;

  // `out` must be a new array, and no array may be empty.
  void reduce(const Array& out, const Array& in, const Layout& kept, const Layout& folded_axes) const {
    const Layout folded = merged(find_index ? folded_axes : in_memory_order(folded_axes));
    const size_t longest = std::ranges::max_element(folded.shape) - folded.shape.begin();
    Layout others = kept;
    for (size_t axis = 0; axis < folded.rank(); ++axis) {
      if (axis != longest) others.add_axis(folded.shape[axis], folded.strides[axis]);
    }
    others = merged(others);

    const auto finish_from_rows = [&](const Array& rows) {
      const int64_t length = rows.count() / out.count();
      const int64_t item = itemsize(rows.dtype);
      reduce(out, rows, {rows.dtype, 0, {out.count()}, {length * item}}, {rows.dtype, 0, {length}, {item}});
    };
    if (others.rank() > 2 || (find_index && folded.rank() > 1)) {
      Array arranged{merged(kept), in.buffer};
      arranged.offset_bytes = in.offset_bytes;
      for (size_t axis = 0; axis < folded.rank(); ++axis) arranged.add_axis(folded.shape[axis], folded.strides[axis]);
      return finish_from_rows(copy(arranged));
    }
    const int64_t outer = others.rank() == 2 ? others.shape[0] : 1;
    const Array lines{{in.dtype,
                       in.offset_bytes,
                       {outer, folded.shape[longest], others.shape.back()},
                       {others.strides[0], folded.strides[longest], others.strides.back()}},
                      in.buffer};
    const Array totals = folded.rank() == 1 ? out : in.empty_beside(loop, others.shape);
    submit_fold(ops::Reduce{function, loop, static_cast<uint8_t>(find_index)}, totals, {outer, 1, others.shape.back()},
                lines);
    if (folded.rank() != 1) finish_from_rows(totals);
  }
};

DType result_dtype(Function function, DType dtype, const std::optional<DType>& asked) {
  if (ops::traits(function).folds == ops::Folds::kNo) {
    fail(Code::kUnsupported, ops::traits(function).name,
         " cannot reduce or accumulate: its result depends on the order");
  }
  const bool widens = (function == Function::kAdd || function == Function::kMultiply) && !is_inexact(dtype);
  const DType natural = !widens ? dtype : kind(dtype) == Kind::kUnsigned ? DType::kUInt64 : DType::kInt64;
  return ops::loop_dtype(function, asked.value_or(natural));
}

// A total in half precision would soon stop growing.
DType working_dtype(DType dtype) { return is_half(dtype) ? DType::kFloat32 : dtype; }

Scalar identity_of(Function function) {
  switch (ops::traits(function).folds) {
    case ops::Folds::kFromZero: return number(0);
    case ops::Folds::kFromOne: return number(1);
    case ops::Folds::kFromAllBits: return {GPUPOOL_INT64, 0, {.integer = -1}};  // not weak, so that it wraps
    case ops::Folds::kFromMinusInfinity: return number(-std::numeric_limits<double>::infinity());
    default:
      fail(Code::kInvalidValue, "zero-size array to reduction operation ", ops::traits(function).name,
           " which has no identity");
  }
}

DType mean_dtype(const Array& array, const Reduction& how) {
  return how.dtype.value_or(is_inexact(array.dtype) ? array.dtype : DType::kFloat64);
}

// The sum over the axes, divided by their elements' count less `correction`.
Array average(const Array& array, const Reduction& how, DType dtype, double correction) {
  const double count = static_cast<double>(Split(array, how).folded.count());
  const Array sum = reduce(Function::kAdd, array, {how.axes, how.keep_axes, working_dtype(dtype)});
  return as_dtype(apply(Function::kDivide, sum, number(std::max(count - correction, 0.0))), dtype);
}

}  // namespace

Array reduce(Function function, const Array& array, const Reduction& how) {
  const Split split(array, how);
  const DType dtype = result_dtype(function, array.dtype, how.dtype);
  Array out = array.empty_beside(dtype, split.result_shape);
  if (split.folded.count() == 0) {
    assign(out, identity_of(function));
  } else if (out.count() != 0) {
    Fold{function, working_dtype(dtype)}.reduce(out, array, split.kept, split.folded);
  }
  return out;
}

Array mean(const Array& array, const Reduction& how) { return average(array, how, mean_dtype(array, how), 0); }

Array variance(const Array& array, const Reduction& how, double correction) {
  const DType dtype = mean_dtype(array, how);
  const DType working = working_dtype(is_complex(array.dtype) ? promote(dtype, DType::kComplex64) : dtype);
  const Array centre = mean(array, {how.axes, true, working});
  return average(apply(Function::kSquaredDistance, array, centre), how, how.dtype.value_or(real_of(dtype)), correction);
}

Array find_extreme(Function function, const Array& array, const Reduction& how) {
  const Split split(array, how);
  if (split.folded.count() == 0) fail(Code::kInvalidValue, "an empty sequence has no extreme");
  Array out = array.empty_beside(DType::kInt64, split.result_shape);
  if (out.count() != 0) Fold{function, array.dtype, true}.reduce(out, array, split.kept, split.folded);
  out.remember_range(Range{0, split.folded.count() - 1}, out.session().last_ticket());
  return out;
}

Array scan(Function function, const Array& array, int64_t axis, std::optional<DType> dtype) {
  const size_t which = checked_axis(axis, array.rank());
  Array out = array.empty_beside(result_dtype(function, array.dtype, dtype), array.shape);
  if (out.count() == 0) return out;
  const Dims shape{-1, array.shape[which], out.strides[which] / itemsize(out.dtype)};
  const Array lines = reshape(array, shape);
  submit_fold(ops::Scan{function, working_dtype(out.dtype)}, out, lines.shape, lines);
  return out;
}

}  // namespace gp::client
