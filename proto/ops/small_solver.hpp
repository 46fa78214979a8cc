// Factorisations of real matrices that fit a team's memory. Unlike Solver, this is one launch on a stream, and needs no
// library.
#pragma once

#include "proto/ops/kernels/small_solver.hpp"
#include "proto/ops/solver.hpp"

namespace gp::ops {

// Every operand has the batch first. The outputs are contiguous and row-major, and the inputs have any strides.
//
//               operand 0   1   2          3
//   kCholesky   L           a   failures
//   kLu         L and U     a   pivots
//   kSolve      solution    a   failures   b; without it, the solution is the inverse
//   kQr         R           a   Q
//
// A failure is an int64 for each matrix: 1 if it is singular or not positive definite, and otherwise 0. The pivots are
// int32, and counted from 1. If a matrix has a NaN, its solution is all NaN.
struct SmallSolver {
  static constexpr Properties kProperties{};
  static constexpr const char* kKernel = "SmallSolverKernel";
  static constexpr const char* kKernelHeader = "proto/ops/kernels/small_solver.hpp";

  // Whether the operation takes matrices of this size. `more_columns` are those of the solution, or of Q.
  static bool fits(int64_t rows, int64_t columns, int64_t more_columns);
  // The layouts of operands 0 and 2. `a` has three axes.
  std::array<Layout, 2> outputs(const Layout& a, int64_t more_columns) const;

  Factorisation factorisation = Factorisation::kCholesky;
  std::array<uint8_t, 7> unused{};

  std::string_view name() const { return name_of(factorisation); }
  void check(Operands operands) const;
  static Cost cost(Operands operands);

  template <class Launch>
  void launch(Operands operands, std::byte* /*scratch*/, const Launch& launch) const {
    launch(kernel_for(operands), teams_for(operands));
  }

 private:
  int64_t more_columns_of(Operands operands) const;
  SmallSolverKernel kernel_for(Operands operands) const;
  Teams teams_for(Operands operands) const;
};

}  // namespace gp::ops
