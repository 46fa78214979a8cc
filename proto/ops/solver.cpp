#include "proto/ops/solver.hpp"

#include <algorithm>

#include "proto/base/error.hpp"
#include "proto/ops/blas.hpp"

namespace gp::ops {

std::string_view name_of(Factorisation factorisation) {
  constexpr std::array kNames{"cholesky", "lu", "solve", "qr", "svd", "eigh", "eig"};
  return factorisation <= kLastFactorisation ? kNames[static_cast<size_t>(factorisation)] : "linalg";
}

std::vector<Layout> other_operands(const Solver& solver, const Layout& a, int64_t right_sides) {
  using enum Factorisation;
  const int64_t batch = a.shape[0];
  const int64_t n = a.shape[1];
  const int64_t m = a.shape[2];
  const Factorisation which = solver.factorisation;
  if (!is_blas_dtype(a.dtype)) fail(Code::kInvalidType, "not defined for ", a.dtype);
  if (which != kQr && (which == kSvd ? m < n : m != n))
    fail(Code::kLinAlg, "a matrix of ", m, " by ", n, " is not square");
  if (std::max({m, n, right_sides}) > INT32_MAX) fail(Code::kUnsupported, "a matrix's sides must be below 2^31");

  const auto square = Layout::contiguous(a.dtype, {batch, n, n});
  const auto left = Layout::contiguous(a.dtype, {batch, solver.complete != 0 ? m : std::min(m, n), m});
  const auto values = [&](DType dtype) { return Layout::contiguous(dtype, {batch, n}); };
  const Layout real_values = values(real_of(a.dtype));
  const Layout complex_values = values(promote(a.dtype, DType::kComplex64));
  switch (which) {
    case kCholesky: return {};
    case kLu: return {values(DType::kInt32)};
    case kSolve: return {Layout::contiguous(a.dtype, {batch, right_sides, n})};
    case kQr: return {left};
    case kSvd: return solver.vectors != 0 ? std::vector{real_values, left, square} : std::vector{real_values};
    case kHermitianEig: return {real_values};
    case kEig: return solver.vectors != 0 ? std::vector{complex_values, square} : std::vector{complex_values};
  }
  fail(Code::kUnsupported, "there is no factorisation ", static_cast<unsigned>(which));
}

void fail_on_matrix(Factorisation factorisation, int64_t matrix, int64_t batch) {
  fail(Code::kLinAlg, batch == 1 ? "the matrix" : cat("matrix ", matrix, " of the stack"),
       factorisation == Factorisation::kCholesky ? " is not positive definite"
       : factorisation == Factorisation::kSolve  ? " is singular"
                                                 : " did not converge");
}

void fail_on_non_finite_element() { fail(Code::kLinAlg, "the array must not contain infinities or NaNs"); }

void Solver::check(Operands operands) const {
  require_operand(operands, 0, wire::Access::kReadWrite);
  require(operands[0].rank() == 3, operands, "an operand has the wrong rank");
  const bool solves = factorisation == Factorisation::kSolve;
  const int64_t right_sides = operands.back().rank() == 3 ? operands.back().shape[1] : 0;
  const std::vector<Layout> wanted = other_operands(*this, operands[0], right_sides);
  require(operands.size() == 1 + wanted.size(), operands, "wrong number of operands");
  for (size_t i = 1; i < operands.size(); ++i) {
    require_operand(operands, i, solves ? wire::Access::kReadWrite : wire::Access::kWrite);
    require(operands[i].dtype == wanted[i - 1].dtype && operands[i].shape == wanted[i - 1].shape, operands,
            "the shapes or dtypes do not match");
  }
  require_packed_and_apart(operands);
}

Cost Solver::cost(Operands operands) const {
  // The iterative factorisations take far longer than their arithmetic would in a matmul.
  const double slowdown = factorisation >= Factorisation::kSvd ? 1000 : 10;
  return {.flops = slowdown * count_of(operands[0]) * static_cast<double>(operands[0].shape[1])};
}

}  // namespace gp::ops
