#include "client/src/small_linalg.hpp"

#include "client/src/elementwise.hpp"
#include "client/src/fold.hpp"
#include "client/src/transfer.hpp"
#include "proto/ops/small_solver.hpp"

namespace gp::client {
namespace {

using enum ops::Factorisation;

// Jacobi's kernel gives a matrix one block of threads. A larger matrix that has the GPU to itself is faster in
// cuSOLVER.
constexpr int64_t kMostElementsAlone = 1024;

// Whether the kernels take these matrices at all, whatever their size.
bool are_real_and_countable(const Array& a, DType dtype) {
  return a.count() != 0 && !is_complex(dtype) && a.count() / (a.rows() * a.columns()) <= INT32_MAX;
}

Array as_stack(const Array& a, DType dtype) { return reshape(as_dtype(a, dtype), {-1, a.rows(), a.columns()}); }

// Starts the record of an operation of proto/ops/small_matrices.hpp. Returns its outputs, with the batch axes of `a`.
std::vector<Array> add_operands(wire::RecordBuilder& record, const Array& a, const Array& stack,
                                std::span<const Layout> layouts) {
  std::vector<Array> outputs;
  for (const Layout& layout : layouts) {
    outputs.push_back(empty_with_batch_of(a, layout));
    record.view(outputs.back().buffer->handle, layout, wire::Access::kWrite);
    if (outputs.size() == 1) stack.add_to(record, wire::Access::kRead);
  }
  return outputs;
}

void throw_if_any_failed(ops::Factorisation which, const Array& failures) {
  constexpr auto kMaximum = ops::Function::kMaximum;
  const int64_t worst = read_integer(failures.count() == 1 ? failures : reduce(kMaximum, failures));
  if (worst == 0) return;
  if (worst == ops::JacobiKernel::kNotFinite) ops::fail_on_non_finite_element();
  ops::fail_on_matrix(which, read_integer(find_extreme(kMaximum, failures, {})), failures.count());
}

}  // namespace

Array empty_with_batch_of(const Array& a, const Layout& stacked) {
  Dims shape = a.batch_shape();
  for (size_t axis = 1; axis < stacked.rank(); ++axis) shape.push_back(stacked.shape[axis]);
  return a.empty_beside(stacked.dtype, shape);
}

std::optional<std::vector<Array>> factorise_if_small(ops::Factorisation which, const Array& a, DType dtype,
                                                     int64_t more_columns, const Array* b) {
  if (!are_real_and_countable(a, dtype) || (which == kSolve && more_columns == 0) ||
      (which != kQr && a.rows() != a.columns()) || !ops::SmallSolver::fits(a.rows(), a.columns(), more_columns)) {
    return std::nullopt;
  }
  const ops::SmallSolver solver{which};
  const Array stack = as_stack(a, dtype);
  const std::array layouts = solver.outputs(stack, more_columns);
  wire::RecordBuilder record(solver);
  std::vector<Array> outputs = add_operands(record, a, stack, layouts);
  std::optional<Array> right_sides;
  if (b != nullptr) {
    right_sides = reshape(as_dtype(*b, dtype).broadcast(outputs[0].shape), layouts[0].shape);
    right_sides->add_to(record, wire::Access::kRead);
  }
  a.session().submit(record);
  if (which == kCholesky || which == kSolve) throw_if_any_failed(which, outputs[1]);
  return outputs;
}

std::optional<std::vector<Array>> diagonalise_if_small(const ops::Jacobi& jacobi, const Array& a, DType dtype) {
  // The two methods choose different signs for vectors. Unless there is a stack, they are the library's, as in CuPy.
  const bool needs_librarys_signs = jacobi.vectors != 0 && a.rank() == 2;
  const bool is_large_and_alone = a.count() > kMostElementsAlone && a.count() == a.rows() * a.columns();
  if (needs_librarys_signs || is_large_and_alone || !are_real_and_countable(a, dtype) ||
      !jacobi.fits(a.rows(), a.columns())) {
    return std::nullopt;
  }
  const Array stack = as_stack(a, dtype);
  wire::RecordBuilder record(jacobi);
  std::vector<Array> outputs = add_operands(record, a, stack, jacobi.outputs(stack));
  a.session().submit(record);
  throw_if_any_failed(jacobi.factorisation, outputs[1]);
  outputs.erase(outputs.begin() + 1);
  return outputs;
}

}  // namespace gp::client
