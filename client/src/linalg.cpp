// The daemon's libraries factorise contiguous column-major matrices in place. This file handles the copies, dtypes and
// shapes around that. It also handles NaNs, since a library may drop one when it picks a pivot, or take it for a
// failure. Small real matrices go to small_linalg.hpp instead.

#include "client/src/linalg.hpp"

#include <algorithm>
#include <limits>

#include "client/src/compose.hpp"
#include "client/src/fold.hpp"
#include "client/src/generate.hpp"
#include "client/src/indexing.hpp"
#include "client/src/small_linalg.hpp"
#include "client/src/transfer.hpp"
#include "proto/ops/solver.hpp"

namespace gp::client {
namespace {

using ops::Function;
using enum ops::Factorisation;

DType solver_dtype(DType dtype) { return is_inexact(dtype) ? promote(dtype, DType::kFloat32) : DType::kFloat64; }

Array checked_matrices(const Array& a) {
  if (a.rank() < 2) fail(Code::kLinAlg, a.rank(), "-dimensional array given. Array must be at least two-dimensional");
  return a;
}

Array conjugate(const Array& a) { return is_complex(a.dtype) ? apply(Function::kConjugate, a) : a; }
Array adjoint(const Array& a) { return conjugate(checked_matrices(a)).swap_last_axes(); }

void check_finite(const Array& a) {
  if (read_integer(reduce(Function::kLogicalAnd, apply(Function::kIsFinite, a))) == 0) {
    ops::fail_on_non_finite_element();
  }
}

Array diagonal_of(const Array& matrices) {
  Array diagonal = matrices;
  diagonal.shape.resize(matrices.rank() - 1);
  diagonal.strides.resize(matrices.rank() - 1);
  diagonal.shape.back() = std::min(matrices.rows(), matrices.columns());
  diagonal.strides.back() += matrices.strides.back();
  return diagonal;
}

void assign_identity(const Array& matrices) {
  assign(matrices, integer(0));
  assign(diagonal_of(matrices), integer(1));
}

// Whether there is a NaN along `axes`. The result keeps those axes, with length 1.
Array has_nan(const Array& a, const Dims& axes) {
  return reduce(Function::kLogicalOr, apply(Function::kIsNan, a), {axes, true});
}

Array nan_where(const Array& condition, const Array& values) {
  constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
  return apply(Function::kWhere, condition, number(kNan, is_complex(values.dtype) ? kNan : 0), values);
}

Array identity_beside(const Array& a, DType dtype) {
  Array identity = a.empty_beside(dtype, {checked_matrices(a).rows(), a.columns()});
  assign_identity(identity);
  return identity;
}

// Submits the solver's job, and returns its operands (see proto/ops/solver.hpp) as (..., rows, columns) or (...,
// values). `b` is for kSolve.
std::vector<Array> factorise(const ops::Solver& solver, const Array& a, DType dtype, const Array* b = nullptr) {
  const Dims batch = checked_matrices(a).batch_shape();
  const Layout stack = Layout::contiguous(dtype, {checked_count(batch), a.columns(), a.rows()});
  std::vector<Layout> layouts = ops::other_operands(solver, stack, b != nullptr ? b->columns() : 0);
  layouts.insert(layouts.begin(), stack);

  std::vector<Array> operands;
  wire::RecordBuilder record(solver);
  for (const Layout& layout : layouts) {
    const Array stored = empty_with_batch_of(a, layout);
    const Array* initial = operands.empty() ? &a : b;
    operands.push_back(layout.rank() == 3 ? stored.swap_last_axes() : stored);
    if (initial != nullptr) assign(operands.back(), *initial);
    // A square factor of an empty matrix may still have elements.
    if (initial == nullptr && a.count() == 0 && layout.rank() == 3) assign_identity(operands.back());
    record.view(stored.buffer->handle, layout, initial != nullptr ? wire::Access::kReadWrite : wire::Access::kWrite);
  }
  if (a.count() != 0 && operands.back().count() != 0) {
    a.session().submit(record);
    if (solver.factorisation != kLu && solver.factorisation != kQr) Future::of(operands.back()).wait();
  }
  return operands;
}

std::vector<Array> factorise(ops::Factorisation which, const Array& a, bool vectors = false, bool complete = false) {
  if (which >= kSvd) check_finite(a);
  return factorise({which, static_cast<uint8_t>(vectors), static_cast<uint8_t>(complete)}, a, solver_dtype(a.dtype));
}

// L and U in one matrix, and the rows that were swapped, counted from 1.
std::vector<Array> factors_and_pivots(const Array& a) {
  if (auto small = factorise_if_small(kLu, checked_matrices(a), solver_dtype(a.dtype))) return std::move(*small);
  return factorise(kLu, a);
}

// U's diagonal, with an element negated for each swap of rows. The result is all NaN if the matrix has a NaN.
Array signed_pivots(const Array& a) {
  const std::vector<Array> lu = factors_and_pivots(a);
  const Array diagonal = diagonal_of(lu[0]);
  Dims one_per_matrix = diagonal.shape;
  one_per_matrix.back() = 1;
  const Array unmoved = apply(Function::kEqual, lu[1], count_from(a, 1, a.rows()));
  const Array pivots = apply(Function::kWhere, unmoved, diagonal, apply(Function::kNegative, diagonal));
  return nan_where(reshape(has_nan(a, {-2, -1}), one_per_matrix), pivots);
}

// A NaN spoils the rest of its row of the factor, and every column from that row's on. The other elements do not depend
// on those columns, so a diagonal that is sure to be positive definite stands in for them.
Array cholesky_around_nans(const Array& lower) {
  const Array rest_of_row = scan(Function::kLogicalOr, apply(Function::kIsNan, lower), -1);
  const Array later_columns = scan(Function::kLogicalOr, has_nan(lower, {-1}), -2).swap_last_axes();
  const Array spoiled = apply(Function::kLogicalOr, rest_of_row, later_columns);
  const double huge = real_of(lower.dtype) == DType::kFloat32 ? 0x1p126 : 0x1p1022;
  const Array stand_in = apply(Function::kMultiply, identity_beside(lower, lower.dtype), number(huge));
  return nan_where(spoiled, factorise(kCholesky, apply(Function::kWhere, spoiled, stand_in, lower))[0]);
}

Array lower_cholesky(const Array& a) {
  if (read_integer(reduce(Function::kLogicalOr, apply(Function::kIsNan, a))) == 0) return factorise(kCholesky, a)[0];
  return cholesky_around_nans(as_dtype(triangle(a, false, 0), solver_dtype(a.dtype)));
}

// With no `columns`, it gives the inverses.
Array solve_columns(const Array& a, const Array* columns) {
  const Array& right = columns != nullptr ? *columns : a;
  Dims shape = broadcast_shapes(a.batch_shape(), right.batch_shape());
  shape.push_back(a.rows());
  shape.push_back(a.columns());
  const DType dtype = promote(solver_dtype(a.dtype), solver_dtype(right.dtype));
  if (const auto small = factorise_if_small(kSolve, a.broadcast(shape), dtype, right.columns(), columns)) {
    return small->front();
  }
  // The identity stands in for each matrix that has a NaN, whose solution is then all NaN.
  const Array identity = identity_beside(a, columns != nullptr ? DType::kBool : dtype);
  const Array spoiled = has_nan(a, {-2, -1});
  const Array usable = apply(Function::kWhere, spoiled, identity, a).broadcast(shape);
  return nan_where(spoiled, factorise({kSolve, 0, 0}, usable, dtype, columns != nullptr ? columns : &identity)[1]);
}

// A conjugate pair's columns hold the real and the imaginary part of the first one's vector.
Array unpack_vectors(const Array& values, const Array& columns) {
  Dims row_shape = columns.shape;
  row_shape[row_shape.size() - 2] = 1;
  const Array side = reshape(apply(Function::kSign, values.part(1)), row_shape);
  const Array own = count_from(values, 0, columns.columns());
  const Array partner = apply(Function::kAdd, own, cast(side, DType::kInt64));
  const auto pick = [&](Function which) {
    return take_along_axis(columns, apply(which, own, partner), -1, Bounds::kWrap);
  };
  Array vectors = values.empty_beside(values.dtype, columns.shape);
  assign(vectors.part(0), pick(Function::kMinimum));
  assign(vectors.part(1), apply(Function::kMultiply, pick(Function::kMaximum), side));
  return vectors;
}

}  // namespace

Array cholesky(const Array& a, bool upper) {
  // The transpose of U is the lower factor of the transpose.
  checked_matrices(a);
  const auto turned = [&](const Array& matrices) { return upper ? matrices.swap_last_axes() : matrices; };
  if (const auto small = factorise_if_small(kCholesky, turned(a), solver_dtype(a.dtype))) {
    return contiguous(turned(small->front()));
  }
  return triangle(turned(lower_cholesky(turned(a))), upper, 0);
}

Array solve(const Array& a, const Array& b) {
  a.check_same_session(b);
  checked_matrices(a);
  if (b.rank() == 0) fail(Code::kInvalidValue, "b has no dimensions");
  const Array columns = b.rank() == 1 ? reshape(b, {b.shape[0], 1}) : b;
  if (a.rows() == a.columns() && columns.rows() != a.rows()) {
    fail(Code::kInvalidValue, "a has ", a.rows(), " rows but b has ", columns.rows());
  }
  const Array x = solve_columns(a, &columns);
  return b.rank() == 1 ? reshape(x, x.shape.part(0, x.rank() - 1)) : x;
}

Array inverse(const Array& a) { return solve_columns(checked_matrices(a), nullptr); }

// Multiplies in double precision, where a product of floats hardly ever overflows on its way to a result that fits.
Array determinant(const Array& a) {
  const Array pivots = signed_pivots(a);
  return as_dtype(reduce(Function::kMultiply, pivots, {Dims{-1}, false, promote(pivots.dtype, DType::kFloat64)}),
                  pivots.dtype);
}

std::vector<Array> log_determinant(const Array& a) {
  const Array pivots = signed_pivots(a);
  return {reduce(Function::kMultiply, apply(Function::kSign, pivots), {Dims{-1}}),
          reduce(Function::kAdd, apply(Function::kLog, apply(Function::kAbsolute, pivots)), {Dims{-1}})};
}

std::vector<Array> lu(const Array& a) {
  const std::vector<Array> factors = factors_and_pivots(a);
  return {factors[0], apply(Function::kSubtract, factors[1], integer(1))};
}

std::vector<Array> qr(const Array& a, bool complete) {
  const int64_t rows = checked_matrices(a).rows();
  const int64_t columns_of_q = complete ? rows : std::min(rows, a.columns());
  if (const auto small = factorise_if_small(kQr, a, solver_dtype(a.dtype), columns_of_q)) {
    return {small->back(), small->front()};
  }
  const std::vector<Array> factors = factorise(kQr, a, false, complete);
  const Array r = factors[0].slice(a.rank() - 2, 0, columns_of_q);
  return {contiguous(factors[1]), triangle(nan_where(has_nan(a, {-2}), r), true, 0)};
}

std::vector<Array> svd(const Array& a, bool vectors, bool complete) {
  const bool wide = checked_matrices(a).rows() < a.columns();
  const Array tall = wide ? adjoint(a) : a;
  const ops::Jacobi jacobi{kSvd, static_cast<uint8_t>(vectors), static_cast<uint8_t>(complete)};
  const auto results = [&](const Array& values, const Array& u, const Array& v) {
    return std::vector{values, contiguous(wide ? v : u), contiguous(adjoint(wide ? u : v))};
  };
  if (const auto small = diagonalise_if_small(jacobi, tall, solver_dtype(a.dtype))) {
    return vectors ? results((*small)[0], (*small)[2], adjoint((*small)[1])) : *small;
  }
  const std::vector<Array> factors = factorise(kSvd, tall, vectors, complete);
  return vectors ? results(factors[1], factors[2], factors[3]) : std::vector{factors[1]};
}

std::vector<Array> hermitian_eig(const Array& a, bool vectors, bool upper) {
  const Array lower = upper ? adjoint(a) : checked_matrices(a);
  const ops::Jacobi jacobi{kHermitianEig, static_cast<uint8_t>(vectors)};
  if (auto small = diagonalise_if_small(jacobi, lower, solver_dtype(a.dtype))) return std::move(*small);
  // The other triangle may hold anything, a NaN too.
  const std::vector<Array> factors = factorise(kHermitianEig, triangle(lower, false, 0), vectors);
  if (!vectors) return {factors[1]};
  return {factors[1], contiguous(factors[0])};
}

std::vector<Array> eig(const Array& a, bool vectors) {
  const std::vector<Array> factors = factorise(kEig, a, vectors);
  if (!vectors) return {factors[1]};
  return {factors[1], is_complex(a.dtype) ? contiguous(factors[2]) : unpack_vectors(factors[1], factors[2])};
}

}  // namespace gp::client
