// Matmuls are Eigen's (OpenBLAS's, where the build found it), on packed copies in scratch. Packing gives every
// layout, and half precision, the same path.

#include <Eigen/Core>
#include <complex>

#include "daemon/backend/cpu/convert.hpp"
#include "daemon/backend/cpu/operations.hpp"

namespace gp::cpu {
namespace {

// The dtype in which a matmul is computed. uint64 serves all integers, which wrap alike at any width, and also bools: a
// sum of products is nonzero if any product is true.
DType working_dtype(DType dtype) {
  return !is_inexact(dtype) ? DType::kUInt64 : is_half(dtype) ? DType::kFloat32 : dtype;
}

template <class T>
using Packed = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>>;
template <class T>
using Vector = Eigen::Map<Eigen::Matrix<T, Eigen::Dynamic, 1>, 0, Eigen::InnerStride<>>;

// One matrix of a gemm's operand, or a gemv's matrix or vector (as a column).
struct Plane {
  Plane(const Operand& operand, int64_t item) : dtype(operand.dtype), data(operand.data) {
    const size_t first = operand.rank() == 3 ? 1 : 0;
    if (first == 1) data += item * operand.strides[0];
    rows = operand.shape[first];
    row_stride = operand.strides[first];
    if (operand.rank() > 1) {
      columns = operand.shape.back();
      column_stride = operand.strides.back();
    }
  }

  DType dtype;
  std::byte* data;
  int64_t rows, row_stride, columns = 1, column_stride = 0;
};

template <class T>
T coefficient(const ops::Coefficient& value) {
  if constexpr (Eigen::NumTraits<T>::IsComplex) {
    return T(std::complex(value[0], value[1]));
  } else {
    return static_cast<T>(value[0]);
  }
}

template <class T>
void pack(Packed<T>& packed, const Plane& plane) {
  const Converter convert = converter(working_dtype(plane.dtype), plane.dtype);
  for (int64_t row = 0; row < plane.rows; ++row) {
    convert(reinterpret_cast<std::byte*>(&packed(row, 0)), sizeof(T), plane.data + row * plane.row_stride,
            plane.column_stride, plane.columns);
  }
}

template <class T>
void multiply_as(T alpha, T beta, Operands operands, T* scratch) {
  const int64_t batch = operands[0].rank() == 3 ? operands[0].shape[0] : 1;
  for (int64_t item = 0; item < batch; ++item) {
    const Plane out(operands[0], item);
    const Plane left(operands[1], item);
    const Plane right(operands[2], item);
    Packed<T> a(scratch, left.rows, left.columns);
    Packed<T> b(a.data() + a.size(), right.rows, right.columns);
    Packed<T> c(b.data() + b.size(), out.rows, out.columns);
    pack(a, left);
    pack(b, right);
    if (beta == T{}) {
      c.setZero();  // discards the old values, even NaNs
    } else {
      pack(c, out);
      c *= beta;
    }
    c.noalias() += alpha * a * b;
    const Converter store = converter(out.dtype, working_dtype(out.dtype));
    for (int64_t row = 0; row < out.rows; ++row) {
      store(out.data + row * out.row_stride, out.column_stride, reinterpret_cast<const std::byte*>(&c(row, 0)),
            sizeof(T), out.columns);
    }
  }
}

// Combines terms in halves, so that the rounding error grows only with the logarithm of their count.
template <class Combine, class Term>
auto reduce(int64_t first, int64_t count, const Combine& combine, const Term& term) -> decltype(term(0)) {
  const int64_t half = count / 2;
  if (count > 32) return combine(reduce(first, half, combine, term), reduce(first + half, count - half, combine, term));
  decltype(term(0)) total{};
  for (int64_t i = first; i < first + count; ++i) total = combine(total, term(i));
  return total;
}

// Calls `visitor` with a zero of a single or double dtype.
template <class Visitor>
void visit_blas(DType dtype, const Visitor& visitor) {
  if (is_complex(dtype)) {
    dtype == DType::kComplex64 ? visitor(std::complex<float>()) : visitor(std::complex<double>());
  } else {
    dtype == DType::kFloat32 ? visitor(0.0F) : visitor(0.0);
  }
}

template <class T>
using Wide = std::conditional_t<Eigen::NumTraits<T>::IsComplex, std::complex<double>, double>;

template <class T>
Vector<T> vector_of(const Operand& operand) {
  return {reinterpret_cast<T*>(operand.data), operand.shape[0],
          Eigen::InnerStride<>(operand.strides[0] / itemsize(operand.dtype))};
}

uint64_t packed_bytes(Operands operands) {
  uint64_t elements = 0;
  for (const Operand& operand : operands) {
    const Plane plane(operand, 0);
    elements += plane.rows * plane.columns;
  }
  return elements * itemsize(working_dtype(operands[0].dtype));
}

void multiply(const ops::Coefficient& alpha, const ops::Coefficient& beta, Operands operands, std::byte* scratch) {
  const auto as = [&]<class T>(T) {
    multiply_as(coefficient<T>(alpha), coefficient<T>(beta), operands, reinterpret_cast<T*>(scratch));
  };
  const DType dtype = working_dtype(operands[0].dtype);
  dtype == DType::kUInt64 ? as(uint64_t{}) : visit_blas(dtype, as);
}

}  // namespace

uint64_t workspace_bytes(const Checked<ops::Gemm>& job) { return packed_bytes(job.operands); }
uint64_t workspace_bytes(const Checked<ops::Gemv>& job) { return packed_bytes(job.operands); }

void run(const Checked<ops::Gemm>& job, const Prepared& prepared) {
  multiply(job.op.alpha, job.op.beta, job.operands, prepared.scratch);
}

void run(const Checked<ops::Gemv>& job, const Prepared& prepared) {
  multiply(job.op.alpha, job.op.beta, job.operands, prepared.scratch);
}

void run(const Checked<ops::Axpy>& job, const Prepared& /*prepared*/) {
  visit_blas(job.operands[0].dtype, [&]<class T>(T) {
    vector_of<T>(job.operands[0]) += coefficient<T>(job.op.alpha) * vector_of<T>(job.operands[1]);
  });
}

void run(const Checked<ops::Scal>& job, const Prepared& /*prepared*/) {
  visit_blas(job.operands[0].dtype, [&]<class T>(T) { vector_of<T>(job.operands[0]) *= coefficient<T>(job.op.alpha); });
}

void run(const Checked<ops::Dot>& job, const Prepared& /*prepared*/) {
  visit_blas(job.operands[0].dtype, [&]<class T>(T) {
    const Vector<T> x = vector_of<T>(job.operands[1]);
    const Vector<T> y = vector_of<T>(job.operands[2]);
    *reinterpret_cast<T*>(job.operands[0].data) = static_cast<T>(reduce(0, x.size(), std::plus(), [&](int64_t i) {
      return Wide<T>(job.op.conjugates_x != 0 ? Eigen::numext::conj(x[i]) : x[i]) * Wide<T>(y[i]);
    }));
  });
}

void run(const Checked<ops::Nrm2>& job, const Prepared& /*prepared*/) {
  visit_blas(job.operands[1].dtype, [&]<class T>(T) {
    using Real = typename Eigen::NumTraits<T>::Real;
    const Vector<T> x = vector_of<T>(job.operands[1]);
    const auto hypot = [](double a, double b) { return std::hypot(a, b); };
    const double norm = reduce(0, x.size(), hypot, [&](int64_t i) { return std::abs(Wide<T>(x[i])); });
    *reinterpret_cast<Real*>(job.operands[0].data) = static_cast<Real>(norm);
  });
}

}  // namespace gp::cpu
