#include "client/src/selection.hpp"

#include "client/src/range_check.hpp"
#include "client/src/range_rules.hpp"

namespace gp::client {

using ops::Function;
using wire::Access;

void fail_out_of_bounds(int64_t index, size_t axis, int64_t length) {
  fail(Code::kInvalidIndex, "index ", index, " is out of bounds for axis ", axis, " with size ", length);
}

void check_bounds(std::span<const Pick> picks) {
  std::vector<RangeCheck> checks;
  checks.reserve(picks.size());
  for (const Pick& pick : picks) checks.emplace_back(pick.indices, Range{-pick.length, pick.length - 1});
  for (size_t i = 0; i < picks.size(); ++i) {
    if (const auto index = checks[i].find_outlier()) fail_out_of_bounds(*index, picks[i].axis, picks[i].length);
  }
}

Selection::Selection(Array rest, std::span<const Pick> picks) : shape_(rest.shape), indexed_(std::move(rest)) {
  for (const Pick& pick : picks) indexed_.check_same_session(pick.indices);
  if (indexed_.count() == 0) return;
  for (const Pick& pick : picks) {
    if (pick.length == 0) fail(Code::kInvalidIndex, "cannot take from axis ", pick.axis, ", which is empty");
  }
  if (picks.size() == 1) {
    indexed_.add_axis(picks[0].length, picks[0].stride);
    indices_ = picks[0].indices;
    return;
  }
  // Several axes become one, which runs through every element from the lowest address of theirs to the highest.
  const int64_t item = itemsize(indexed_.dtype);
  int64_t lowest = 0;
  int64_t span = 0;
  for (const Pick& pick : picks) {
    lowest += std::min<int64_t>(pick.stride / item * (pick.length - 1), 0);
    span += std::abs(pick.stride / item) * (pick.length - 1);
  }
  for (const Pick& pick : picks) {
    Array steps = as_dtype(pick.indices, DType::kInt64);
    if (!Range{0, pick.length - 1}.contains(range_of(steps))) {
      steps = apply(Function::kRemainder, steps, integer(pick.length));
    }
    if (pick.stride != item) steps = apply(Function::kMultiply, steps, integer(pick.stride / item));
    if (indices_.buffer) {
      indices_ = apply(Function::kAdd, indices_, steps);
    } else {
      indices_ = lowest != 0 ? apply(Function::kSubtract, steps, integer(lowest)) : steps;
    }
  }
  indexed_.offset_bytes += lowest * item;
  indexed_.add_axis(span + 1, item);
}

void Selection::submit(wire::RecordBuilder& record, const Array& dense, Access dense_access, const Array& indexed,
                       Access indexed_access) const {
  const Array indices = wire::writes(indexed_access) && indices_.overlaps(indexed) ? copy(indices_) : indices_;
  dense.add_to(record, dense_access);
  indices.broadcast(shape_).add_to(record, Access::kRead);
  indexed.add_to(record, indexed_access);
  indexed.session().submit(record);
}

Array Selection::gather() const {
  Array out = indexed_.empty_beside(indexed_.dtype, shape_);
  wire::RecordBuilder record(ops::Gather{});
  if (out.count() != 0) submit(record, out, Access::kWrite, indexed_, Access::kRead);
  return out;
}

void Selection::scatter(const Input& values, Function function) const {
  const DType dtype = indexed_.dtype;
  const bool by_parts = is_complex(dtype) && function == Function::kAdd;
  if (function != Function::kCopy && !by_parts && (is_complex(dtype) || !ops::can_fold(ops::traits(function), dtype))) {
    fail(Code::kUnsupported, ops::traits(function).name, " cannot combine ", dtype, " at indices");
  }
  Array source = as_array(values, indexed_, dtype);
  if (source.overlaps(indexed_)) source = copy(source);
  source = trimmed_to(source, shape_.size()).broadcast(shape_);
  if (source.count() == 0) return;
  for (int part = 0; part < (by_parts ? 2 : 1); ++part) {
    const Array target = by_parts ? indexed_.part(part) : indexed_;
    wire::RecordBuilder record(ops::Scatter{function});
    submit(record, by_parts ? source.part(part) : source, Access::kRead, target, Access::kReadWrite);
  }
}

}  // namespace gp::client
