// What BLAS can take as it lies. The client copies anything else; the worker refuses it.
#pragma once

#include <optional>

#include "proto/base/layout.hpp"

namespace gp::ops {

constexpr bool is_blas_dtype(DType dtype) { return is_inexact(dtype) && dtype != DType::kFloat16; }

struct MatrixOrder {
  bool by_columns;
  int64_t leading;  // elements from one row (or column) to the next
};

// How the last two axes are stored.
inline std::optional<MatrixOrder> matrix_order(const Layout& matrix) {
  const int64_t item = itemsize(matrix.dtype);
  const auto lines_of = [&](size_t outer, size_t inner) -> std::optional<int64_t> {
    if (matrix.shape[inner] != 1 && matrix.strides[inner] != item) return std::nullopt;
    const int64_t leading = matrix.shape[outer] == 1 ? matrix.shape[inner] : matrix.strides[outer] / item;
    return leading >= matrix.shape[inner] ? std::optional(leading) : std::nullopt;
  };
  const size_t rows = matrix.rank() - 2;
  if (const auto leading = lines_of(rows, rows + 1)) return MatrixOrder{false, *leading};
  if (const auto leading = lines_of(rows + 1, rows)) return MatrixOrder{true, *leading};
  return std::nullopt;
}

// The step of a one-dimensional view in elements. BLAS needs it positive.
inline int64_t increment(const Layout& vector) {
  return vector.shape[0] == 1 ? 1 : vector.strides[0] / itemsize(vector.dtype);
}

}  // namespace gp::ops
