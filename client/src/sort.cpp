#include "client/src/sort.hpp"

#include "client/src/elementwise.hpp"
#include "client/src/fold.hpp"
#include "client/src/indexing.hpp"
#include "client/src/transfer.hpp"

namespace gp::client {
namespace {

using ops::Function;
using wire::Access;

// The sorted values, or their positions.
Array sort_real(const Array& array, size_t axis, bool descending, bool positions) {
  const Array moved = contiguous(array.swap_axes(axis, array.rank() - 1));
  const Array sorted = array.empty_beside(array.dtype, moved.shape);
  const Array result = positions ? array.empty_beside(DType::kInt64, moved.shape) : sorted;
  if (array.count() != 0) {
    const Dims rows{-1, moved.shape.back()};
    wire::RecordBuilder record(ops::Sort{descending ? 1U : 0U});
    reshape(sorted, rows).add_to(record, Access::kWrite);
    reshape(moved, rows).add_to(record, Access::kRead);
    if (positions) reshape(result, rows).add_to(record, Access::kWrite);
    const uint64_t ticket = array.session().submit(record);
    if (positions) result.remember_range(Range{0, moved.shape.back() - 1}, ticket);
  }
  return contiguous(result.swap_axes(axis, array.rank() - 1));
}

// NumPy's order: by real part, then imaginary, with whatever holds a NaN last.
Array argsort_complex(const Array& array, size_t axis, bool descending) {
  const auto along = static_cast<int64_t>(axis);
  Array order = sort_real(array.part(1), axis, descending, true);
  const auto refine = [&](const Array& key, bool reverse) {
    const Array step = sort_real(take_along_axis(key, order, along, Bounds::kWrap), axis, reverse, true);
    order = take_along_axis(order, step, along, Bounds::kWrap);
  };
  refine(array.part(0), descending);
  refine(apply(Function::kIsNan, array.part(1)), false);
  refine(apply(Function::kIsNan, array.part(0)), false);
  return order;
}

}  // namespace

Array argsort(const Array& array, int64_t axis, bool descending) {
  const size_t which = checked_axis(axis, array.rank());
  return is_complex(array.dtype) ? argsort_complex(array, which, descending)
                                 : sort_real(array, which, descending, true);
}

Array sort(const Array& array, int64_t axis, bool descending) {
  if (is_complex(array.dtype)) return take_along_axis(array, argsort(array, axis, descending), axis, Bounds::kWrap);
  return sort_real(array, checked_axis(axis, array.rank()), descending, false);
}

Array search_sorted(const Array& sorted, const Array& values, bool after_equals) {
  sorted.check_same_session(values);
  if (sorted.rank() != 1)
    fail(Code::kInvalidValue, "the sorted array must have one dimension, but has shape ", sorted.shape);
  const DType dtype = promote(sorted.dtype, values.dtype);
  if (is_complex(dtype)) fail(Code::kUnsupported, "complex arrays cannot be searched");
  Array out = values.empty_beside(DType::kInt64, values.shape);
  if (out.count() == 0 || sorted.count() == 0) {
    assign(out, integer(0));
    return out;
  }
  const Array wanted = reshape(packed(values, dtype), {-1});
  const Array table = packed(sorted, dtype);
  wire::RecordBuilder record(ops::Search{after_equals ? 1U : 0U});
  reshape(out, {-1}).add_to(record, Access::kWrite);
  wanted.add_to(record, Access::kRead);
  table.add_to(record, Access::kRead);
  out.remember_range(Range{0, sorted.count()}, out.session().submit(record));
  return out;
}

Array flat_nonzero(const Array& array) {
  if (array.count() == 0) return array.empty_beside(DType::kInt64, {0});
  const DType dtype = array.count() <= INT32_MAX ? DType::kInt32 : DType::kInt64;
  const Array counts = scan(Function::kAdd, reshape(as_dtype(array, DType::kBool), {-1}), 0, dtype);
  const int64_t found = read_integer(counts.slice(0, array.count() - 1, 1));
  Array positions = array.empty_beside(DType::kInt64, {found});
  if (found == 0) return positions;
  wire::RecordBuilder record(ops::Nonzero{});
  positions.add_to(record, Access::kWrite);
  counts.add_to(record, Access::kRead);
  positions.remember_range(Range{0, array.count() - 1}, array.session().submit(record));
  return positions;
}

}  // namespace gp::client
