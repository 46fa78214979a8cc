// The BLAS operations, and the layouts that BLAS can take. The client copies any other layout; the worker refuses it.
#pragma once

#include <optional>

#include "proto/ops/operation.hpp"

namespace gp::ops {

constexpr bool is_blas_dtype(DType dtype) { return is_inexact(dtype) && !is_half(dtype); }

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

// The real part and the imaginary part.
using Coefficient = std::array<double, 2>;
inline constexpr Coefficient kZeroCoefficient{0, 0};
inline constexpr Coefficient kUnitCoefficient{1, 0};

// c = alpha a b + beta c, for a stack of matrices. With a beta of 0, c is not read.
// Operands: c (batch, m, n), a (batch, m, k), b (batch, k, n).
struct Gemm {
  static constexpr Properties kProperties{.workspace = Workspace::kByLayout};

  Coefficient alpha = kUnitCoefficient;
  Coefficient beta = kZeroCoefficient;
  uint64_t allows_tf32 = 0;

  static std::string_view name() { return "gemm"; }
  void check(Operands operands) const;
  static Cost cost(Operands operands);
};

// y = alpha a x + beta y. Operands: y (m), a (m, n), x (n).
struct Gemv {
  static constexpr Properties kProperties{.workspace = Workspace::kByLayout};

  Coefficient alpha = kUnitCoefficient;
  Coefficient beta = kZeroCoefficient;

  static std::string_view name() { return "gemv"; }
  void check(Operands operands) const;
  static Cost cost(Operands /*operands*/) { return {}; }
};

// y += alpha x. Operands: y, x.
struct Axpy {
  static constexpr Properties kProperties{.workspace = Workspace::kByLayout};

  Coefficient alpha = kUnitCoefficient;

  static std::string_view name() { return "axpy"; }
  static void check(Operands operands);
  static Cost cost(Operands /*operands*/) { return {}; }
};

// x *= alpha. Operand: x.
struct Scal {
  static constexpr Properties kProperties{.workspace = Workspace::kByLayout};

  Coefficient alpha = kUnitCoefficient;

  static std::string_view name() { return "scal"; }
  static void check(Operands operands);
  static Cost cost(Operands /*operands*/) { return {}; }
};

// The inner product. Operands: the result, which has no axes; x; y.
struct Dot {
  static constexpr Properties kProperties{.workspace = Workspace::kByLayout};

  uint64_t conjugates_x = 0;

  static std::string_view name() { return "dot"; }
  static void check(Operands operands);
  static Cost cost(Operands /*operands*/) { return {}; }
};

// The Euclidean norm. Operands: the result, which is real and has no axes; x.
struct Nrm2 {
  static constexpr Properties kProperties{.workspace = Workspace::kByLayout};

  uint64_t unused = 0;

  static std::string_view name() { return "nrm2"; }
  static void check(Operands operands);
  static Cost cost(Operands /*operands*/) { return {}; }
};

}  // namespace gp::ops
