#include "client/src/small_linalg.hpp"

#include "client/src/elementwise.hpp"
#include "client/src/fold.hpp"
#include "client/src/transfer.hpp"
#include "proto/ops/small_solver.hpp"

namespace gp::client {
namespace {

using enum ops::Factorisation;

void throw_if_any_failed(ops::Factorisation which, const Array& failures) {
  constexpr auto kMaximum = ops::Function::kMaximum;
  if (read_integer(failures.count() == 1 ? failures : reduce(kMaximum, failures)) == 0) return;
  ops::fail_on_matrix(which, read_integer(find_extreme(kMaximum, failures, {})), failures.count());
}

}  // namespace

std::optional<std::vector<Array>> factorise_if_small(ops::Factorisation which, const Array& a, DType dtype,
                                                     int64_t more_columns, const Array* b) {
  const bool is_empty = a.count() == 0 || (which == kSolve && more_columns == 0);
  if (is_empty || is_complex(dtype) || (which != kQr && a.rows() != a.columns()) ||
      !ops::SmallSolver::fits(a.rows(), a.columns(), more_columns) ||
      a.count() / (a.rows() * a.columns()) > INT32_MAX) {
    return std::nullopt;
  }
  const auto with_batch = [&](const Dims& stacked) {
    Dims shape = a.batch_shape();
    for (size_t axis = 1; axis < stacked.size(); ++axis) shape.push_back(stacked[axis]);
    return shape;
  };
  const ops::SmallSolver solver{which};
  const Array stack = reshape(as_dtype(a, dtype), {-1, a.rows(), a.columns()});
  const auto [first_layout, second_layout] = solver.outputs(stack, more_columns);
  const Array first = a.empty_beside(first_layout.dtype, with_batch(first_layout.shape));
  const Array second = a.empty_beside(second_layout.dtype, with_batch(second_layout.shape));
  std::optional<Array> right_sides;
  if (b != nullptr) right_sides = reshape(as_dtype(*b, dtype).broadcast(first.shape), first_layout.shape);

  wire::RecordBuilder record(solver);
  record.view(first.buffer->handle, first_layout, wire::Access::kWrite);
  stack.add_to(record, wire::Access::kRead);
  record.view(second.buffer->handle, second_layout, wire::Access::kWrite);
  if (right_sides) right_sides->add_to(record, wire::Access::kRead);
  a.session().submit(record);
  if (which == kCholesky || which == kSolve) throw_if_any_failed(which, second);
  return std::vector{first, second};
}

}  // namespace gp::client
