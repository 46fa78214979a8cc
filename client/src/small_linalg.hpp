// The factorisations of real matrices that are small enough for ops::SmallSolver or ops::Jacobi.
#pragma once

#include <optional>
#include <vector>

#include "client/src/array.hpp"
#include "proto/ops/jacobi.hpp"

namespace gp::client {

// A new array like `stacked`, with the batch axes of `a` in place of its first axis.
Array empty_with_batch_of(const Array& a, const Layout& stacked);

// Returns the outputs that proto/ops/small_solver.hpp lists, with the batch axes of `a`. Returns nullopt if the
// matrices are large, complex, empty or of a shape that the factorisation refuses. Throws kLinAlg if a matrix fails;
// so kCholesky and kSolve wait.
//
// `more_columns` are those of the solution, or of Q. `b` is for kSolve, and must broadcast to the batch of `a`.
std::optional<std::vector<Array>> factorise_if_small(ops::Factorisation which, const Array& a, DType dtype,
                                                     int64_t more_columns = 0, const Array* b = nullptr);

// Likewise returns the outputs that proto/ops/jacobi.hpp lists, except the failures. It waits.
std::optional<std::vector<Array>> diagonalise_if_small(const ops::Jacobi& jacobi, const Array& a, DType dtype);

}  // namespace gp::client
