#include "proto/ops/jacobi.hpp"

#include "proto/ops/small_matrices.hpp"

namespace gp::ops {
namespace {

using enum Factorisation;

// For wider matrices cuSOLVER is faster, even with the hand-over to a library thread.
constexpr int64_t kMostColumns = 16;

}  // namespace

int64_t Jacobi::columns_of_u(int64_t rows, int64_t columns) const {
  if (factorisation != kSvd || vectors == 0) return 0;
  return complete != 0 ? rows : columns;
}

// The matrix, V, U, and for each column its value, half a rotation, and the weight of a reflection.
int64_t Jacobi::doubles_needed(int64_t rows, int64_t columns) const {
  return (rows + (vectors != 0 ? columns : 0) + 3) * columns + rows * columns_of_u(rows, columns);
}

bool Jacobi::fits(int64_t rows, int64_t columns) const {
  const bool has_right_shape = factorisation == kSvd ? rows >= columns : rows == columns;
  return has_right_shape && columns <= kMostColumns && rows <= Teams::kMostDoubles &&
         doubles_needed(rows, columns) <= Teams::kMostDoubles;
}

std::vector<Layout> Jacobi::outputs(const Layout& a) const {
  const int64_t batch = a.shape[0];
  const int64_t rows = a.shape[1];
  const int64_t columns = a.shape[2];
  std::vector layouts{Layout::contiguous(a.dtype, {batch, columns}), Layout::contiguous(DType::kInt64, {batch})};
  if (vectors == 0) return layouts;
  layouts.push_back(Layout::contiguous(a.dtype, {batch, columns, columns}));
  if (factorisation == kSvd) layouts.push_back(Layout::contiguous(a.dtype, {batch, rows, columns_of_u(rows, columns)}));
  return layouts;
}

void Jacobi::check(Operands operands) const {
  require(factorisation == kSvd || factorisation == kHermitianEig, operands,
          "Jacobi's method has no such factorisation");
  const Operand& a = checked_stack(operands);
  require(fits(a.shape[1], a.shape[2]), operands, "the matrices are too large, or of the wrong shape");
  const std::vector<Layout> wanted = outputs(a);
  require(operands.size() == 1 + wanted.size(), operands, "wrong number of operands");
  require_outputs(operands, wanted);
}

Cost Jacobi::cost(Operands operands) {
  // There are about ten sweeps, and the threads wait for each other at every round.
  constexpr double kSlowdown = 2000;
  return {.flops = kSlowdown * static_cast<double>(operands[1].shape[2]) * count_of(operands[1])};
}

JacobiKernel Jacobi::kernel_for(Operands operands) const {
  const auto data_of = [&](size_t i) { return i < operands.size() ? operands[i].data : nullptr; };
  const Operand& a = operands[1];
  return {data_of(0),
          reinterpret_cast<Int64*>(data_of(2)),
          data_of(3),
          data_of(4),
          stack_of(a),
          static_cast<UInt32>(a.shape[1]),
          static_cast<UInt32>(a.shape[2]),
          static_cast<UInt32>(columns_of_u(a.shape[1], a.shape[2])),
          factorisation == kHermitianEig};
}

Teams Jacobi::teams_for(const Dims& shape) const {
  return teams_for_matrices(shape[0], doubles_needed(shape[1], shape[2]));
}

}  // namespace gp::ops
