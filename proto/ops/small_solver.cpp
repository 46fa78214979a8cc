#include "proto/ops/small_solver.hpp"

#include <algorithm>

#include "proto/ops/small_matrices.hpp"

namespace gp::ops {
namespace {

using enum Factorisation;

// The matrix, the further columns, and a weight for each of QR's reflections.
int64_t doubles_needed(int64_t rows, int64_t columns, int64_t more_columns) {
  return rows * (columns + more_columns) + std::min(rows, columns);
}

}  // namespace

bool SmallSolver::fits(int64_t rows, int64_t columns, int64_t more_columns) {
  return std::max({rows, columns, more_columns}) <= Teams::kMostDoubles &&
         doubles_needed(rows, columns, more_columns) <= Teams::kMostDoubles;
}

std::array<Layout, 2> SmallSolver::outputs(const Layout& a, int64_t more_columns) const {
  const int64_t batch = a.shape[0];
  const int64_t rows = a.shape[1];
  const auto matrices = [&](int64_t height, int64_t width) {
    return Layout::contiguous(a.dtype, {batch, height, width});
  };
  if (factorisation == kQr) return {matrices(more_columns, a.shape[2]), matrices(rows, more_columns)};
  if (factorisation == kLu) return {matrices(rows, rows), Layout::contiguous(DType::kInt32, {batch, rows})};
  return {matrices(rows, factorisation == kSolve ? more_columns : rows), Layout::contiguous(DType::kInt64, {batch})};
}

int64_t SmallSolver::more_columns_of(Operands operands) const {
  return factorisation == kSolve ? operands[0].shape[2] : factorisation == kQr ? operands[0].shape[1] : 0;
}

void SmallSolver::check(Operands operands) const {
  require(factorisation <= kQr, operands, "there is no such factorisation of small matrices");
  const bool has_b = factorisation == kSolve && operands.size() == 4;
  require(has_b || operands.size() == 3, operands, "wrong number of operands");
  const Operand& a = checked_stack(operands);
  require(operands[0].rank() == 3, operands, "an operand has the wrong rank");
  const int64_t rows = a.shape[1];
  const int64_t columns = a.shape[2];
  const int64_t more_columns = more_columns_of(operands);
  require(fits(rows, columns, more_columns), operands, "the matrices are too large");
  require(factorisation == kQr ? more_columns == rows || more_columns == std::min(rows, columns) : rows == columns,
          operands, "the shapes do not match");
  require_outputs(operands, outputs(a, more_columns));
  if (!has_b) return;
  require_operand(operands, 3, wire::Access::kRead);
  require(operands[3].dtype == a.dtype && operands[3].shape == operands[0].shape, operands,
          "b must be like the solution");
}

Cost SmallSolver::cost(Operands operands) {
  // The threads wait for each other at every step, so this takes far longer than its arithmetic would in a matmul.
  constexpr double kSlowdown = 50;
  const Operand& a = operands[1];
  const auto steps = static_cast<double>(std::min(a.shape[1], a.shape[2]));
  return {.flops = kSlowdown * steps * (count_of(operands[0]) + count_of(a) + count_of(operands[2]))};
}

SmallSolverKernel SmallSolver::kernel_for(Operands operands) const {
  using Task = SmallSolverKernel::Task;
  constexpr std::array kTasks{Task::kCholesky, Task::kLu, Task::kSolve, Task::kQr};  // in Factorisation's order
  const Operand& a = operands[1];
  return {operands[0].data,
          operands[2].data,
          stack_of(a),
          operands.size() == 4 ? stack_of(operands[3]) : MatrixStack{},
          static_cast<UInt32>(a.shape[1]),
          static_cast<UInt32>(a.shape[2]),
          static_cast<UInt32>(more_columns_of(operands)),
          kTasks.at(static_cast<size_t>(factorisation))};
}

Teams SmallSolver::teams_for(Operands operands) const {
  const Dims& shape = operands[1].shape;
  return teams_for_matrices(shape[0], doubles_needed(shape[1], shape[2], more_columns_of(operands)));
}

}  // namespace gp::ops
