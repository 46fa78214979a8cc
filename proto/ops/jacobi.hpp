// The SVD of small real matrices, and the eigenvalues of symmetric ones. Like SmallSolver, this is one launch on a
// stream, and needs no library.
#pragma once

#include <vector>

#include "proto/ops/kernels/jacobi.hpp"
#include "proto/ops/solver.hpp"

namespace gp::ops {

// Every operand has the batch first. The outputs are contiguous and row-major, and `a` has any strides.
//
//                   operand 0   1   2          3, with `vectors`      4, with `vectors`
//   kSvd            values      a   failures   the transpose of V     U, which is square with `complete`
//   kHermitianEig   values      a   failures   the eigenvectors
//
// For kSvd, `a` has at least as many rows as columns. For kHermitianEig, only its lower triangle is read. A failure is
// an int64 for each matrix: 0, or one of JacobiKernel's constants.
struct Jacobi {
  static constexpr Properties kProperties{};
  static constexpr const char* kKernel = "JacobiKernel";
  static constexpr const char* kKernelHeader = "proto/ops/kernels/jacobi.hpp";

  // Whether the operation takes matrices of this size.
  bool fits(int64_t rows, int64_t columns) const;
  // The layouts of all operands but `a`, which has three axes.
  std::vector<Layout> outputs(const Layout& a) const;

  Factorisation factorisation = Factorisation::kSvd;
  uint8_t vectors = 0;
  uint8_t complete = 0;
  std::array<uint8_t, 5> unused{};

  std::string_view name() const { return name_of(factorisation); }
  void check(Operands operands) const;
  static Cost cost(Operands operands);

  template <class Launch>
  void launch(Operands operands, std::byte* /*scratch*/, const Launch& launch) const {
    launch(kernel_for(operands), teams_for(operands[1].shape));
  }

 private:
  int64_t columns_of_u(int64_t rows, int64_t columns) const;
  int64_t doubles_needed(int64_t rows, int64_t columns) const;
  JacobiKernel kernel_for(Operands operands) const;
  Teams teams_for(const Dims& shape) const;
};

}  // namespace gp::ops
