// The matrix factorisations, and the operands of each.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "proto/ops/operation.hpp"

namespace gp::ops {

// Each factorisation works in place on `a`, a stack of m by n matrices. Every operand is contiguous with the batch
// first, and matrices are column-major: their shape is (batch, columns, rows). Append only.
enum class Factorisation : uint8_t {
  kCholesky,      // a: its lower triangle becomes L
  kLu,            // a: L and U; pivots: the rows swapped, counted from 1
  kSolve,         // a: destroyed; b: becomes the solution
  kQr,            // a: its upper triangle becomes R; q
  kSvd,           // a (m >= n): destroyed; s; perhaps u and v
  kHermitianEig,  // a, of which the lower triangle is read: becomes the vectors, if asked for; w
  kEig,           // a: destroyed; w; perhaps v, where a real matrix's conjugate pair is a real and an imaginary column
};
inline constexpr Factorisation kLastFactorisation = Factorisation::kEig;

std::string_view name_of(Factorisation factorisation);

struct Solver {
  static constexpr Properties kProperties{.workspace = Workspace::kByJob, .loads_library = true, .blocks = true};

  Factorisation factorisation = Factorisation::kCholesky;
  uint8_t vectors = 0;   // whether to compute the vectors, for kSvd and the two kinds of eig
  uint8_t complete = 0;  // whether q or u is square
  std::array<uint8_t, 5> unused{};

  std::string_view name() const { return name_of(factorisation); }
  void check(Operands operands) const;
  Cost cost(Operands operands) const;
};

// The layouts of the operands after `a`, at offset 0. `right_sides` counts the columns of b. Throws if `a` does not
// suit.
std::vector<Layout> other_operands(const Solver& solver, const Layout& a, int64_t right_sides);

// Throws kLinAlg: this matrix of the batch is singular, is not positive definite, or did not converge.
[[noreturn]] void fail_on_matrix(Factorisation factorisation, int64_t matrix, int64_t batch);
// Throws kLinAlg for an infinity or a NaN, on which the iterative factorisations might never end.
[[noreturn]] void fail_on_non_finite_element();

}  // namespace gp::ops
