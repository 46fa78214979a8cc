#include "proto/ops/blas.hpp"

namespace gp::ops {
namespace {

wire::Access access_for(const Coefficient& beta) {
  return beta == kZeroCoefficient ? wire::Access::kWrite : wire::Access::kReadWrite;
}

void require_vectors(Operands operands) {
  for (const Operand& operand : operands) {
    require(is_blas_dtype(operand.dtype) && operand.dtype == operands[0].dtype, operands,
            "one single or double dtype is needed");
    require(operand.rank() != 1 || increment(operand) > 0, operands, "BLAS cannot take these strides");
  }
}

}  // namespace

void Gemm::check(Operands operands) const {
  require_ranks(operands, {3, 3, 3}, access_for(beta));
  const Operand& c = operands[0];
  const Operand& a = operands[1];
  const Operand& b = operands[2];
  require(a.dtype == c.dtype && b.dtype == c.dtype, operands, "one dtype is needed");
  require(is_inexact(c.dtype) || (alpha == kUnitCoefficient && beta == kZeroCoefficient), operands,
          "integers are not scaled");
  require(a.shape == Dims{c.shape[0], c.shape[1], a.shape[2]} && b.shape == Dims{c.shape[0], a.shape[2], c.shape[2]},
          operands, "the shapes do not match");
  for (const Operand& matrix : operands) {
    const auto order = matrix_order(matrix);
    require(order && matrix.strides[0] >= 0 && (&matrix != &c || !order->by_columns), operands,
            "BLAS cannot take these strides");
  }
}

Cost Gemm::cost(Operands operands) {
  const DType dtype = operands[0].dtype;
  return {.flops = (is_complex(dtype) ? 8 : 2) * count_of(operands[0]) * static_cast<double>(operands[1].shape[2]),
          .uses_half_precision = is_half(dtype)};
}

void Gemv::check(Operands operands) const {
  require_ranks(operands, {1, 2, 1}, access_for(beta));
  require(operands[1].shape == Dims{operands[0].shape[0], operands[2].shape[0]}, operands, "the shapes do not match");
  require(matrix_order(operands[1]).has_value(), operands, "BLAS cannot take these strides");
  require_vectors(operands);
}

void Axpy::check(Operands operands) {
  require_ranks(operands, {1, 1}, wire::Access::kReadWrite);
  require(operands[0].shape == operands[1].shape, operands, "the shapes do not match");
  require_vectors(operands);
}

void Scal::check(Operands operands) {
  require_ranks(operands, {1}, wire::Access::kReadWrite);
  require_vectors(operands);
}

void Dot::check(Operands operands) {
  require_ranks(operands, {0, 1, 1}, wire::Access::kWrite);
  require(operands[1].shape == operands[2].shape, operands, "the shapes do not match");
  require_vectors(operands);
}

void Nrm2::check(Operands operands) {
  require_ranks(operands, {0, 1}, wire::Access::kWrite);
  require(operands[0].dtype == real_of(operands[1].dtype), operands, "the norm has the real dtype of its vector");
  require_vectors(operands.last(1));
}

}  // namespace gp::ops
