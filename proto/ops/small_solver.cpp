#include "proto/ops/small_solver.hpp"

#include <algorithm>
#include <bit>

namespace gp::ops {
namespace {

using enum Factorisation;

// With fewer threads than this in all, a GPU has idle room, and a larger team finishes its matrix sooner.
constexpr int64_t kWantedThreads = 1 << 16;

// The matrix, the further columns, and a weight for each of QR's reflections.
int64_t doubles_needed(int64_t rows, int64_t columns, int64_t more_columns) {
  return rows * (columns + more_columns) + std::min(rows, columns);
}

SmallSolverKernel::Stack stack_of(const Operand& matrices) {
  const int64_t item = itemsize(matrices.dtype);
  return {matrices.data, matrices.strides[0] / item, matrices.strides[1] / item, matrices.strides[2] / item};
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
  for (size_t i = 0; i < operands.size(); ++i) {
    const bool is_output = i % 2 == 0;
    require_operand(operands, i, is_output ? wire::Access::kWrite : wire::Access::kRead);
    if (is_output) require_packed_and_apart(operands, i);
  }
  require_float(operands, 1);
  const Operand& a = operands[1];
  require(a.rank() == 3 && operands[0].rank() == 3, operands, "an operand has the wrong rank");
  const int64_t rows = a.shape[1];
  const int64_t columns = a.shape[2];
  const int64_t more_columns = more_columns_of(operands);
  require(a.shape[0] <= INT32_MAX && fits(rows, columns, more_columns), operands, "the matrices are too large");
  require(factorisation == kQr ? more_columns == rows || more_columns == std::min(rows, columns) : rows == columns,
          operands, "the shapes do not match");
  const auto is_like = [&](size_t i, const Layout& wanted) {
    return operands[i].dtype == wanted.dtype && operands[i].shape == wanted.shape;
  };
  const auto [first, second] = outputs(a, more_columns);
  require(is_like(0, first) && is_like(2, second) && (!has_b || is_like(3, first)), operands,
          "the shapes or dtypes do not match");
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
          operands.size() == 4 ? stack_of(operands[3]) : SmallSolverKernel::Stack{},
          static_cast<UInt32>(a.shape[1]),
          static_cast<UInt32>(a.shape[2]),
          static_cast<UInt32>(more_columns_of(operands)),
          kTasks.at(static_cast<size_t>(factorisation))};
}

Teams SmallSolver::teams_for(Operands operands) const {
  const Dims& shape = operands[1].shape;
  const int64_t doubles = doubles_needed(shape[1], shape[2], more_columns_of(operands));
  const auto for_memory = static_cast<UInt32>((doubles + Teams::kDoublesPerLane - 1) / Teams::kDoublesPerLane);
  const UInt32 for_speed = Teams::lanes_for(std::min(2 * doubles, 4 * kWantedThreads / shape[0]));
  return {static_cast<UInt32>(shape[0]), std::max(std::bit_ceil(for_memory), for_speed), 0};
}

}  // namespace gp::ops
