#include "client/src/blas.hpp"

#include <algorithm>
#include <initializer_list>

#include "client/src/elementwise.hpp"
#include "proto/ops/blas.hpp"

namespace gp::client {
namespace {

using wire::Access;

constexpr Coefficient kZero = ops::kZeroCoefficient;

struct Named {
  const char* name;
  const Array& array;
  size_t rank;  // 0: two or more
};

void check_operands(std::initializer_list<Named> operands, std::initializer_list<Coefficient> coefficients,
                    bool allow_half = false) {
  const Named& first = *operands.begin();
  const DType dtype = first.array.dtype;
  for (const auto& [name, array, rank] : operands) {
    first.array.check_same_session(array);
    if (rank != 0 ? array.rank() != rank : array.rank() < 2) {
      fail(Code::kInvalidValue, name, " must have ",
           rank == 1   ? "one dimension"
           : rank == 2 ? "two dimensions"
                       : "two or more dimensions",
           " but has shape ", array.shape);
    }
    if (array.dtype != dtype) fail(Code::kInvalidType, first.name, " is ", dtype, " but ", name, " is ", array.dtype);
  }
  if (!(allow_half ? is_inexact(dtype) : ops::is_blas_dtype(dtype))) {
    fail(Code::kInvalidType, "takes ", allow_half ? "float16, " : "", "float32, float64, complex64 or complex128, not ",
         dtype);
  }
  if (!is_complex(dtype) && std::ranges::any_of(coefficients, [](Coefficient value) { return value[1] != 0; })) {
    fail(Code::kInvalidType, "a coefficient is complex but the arrays are ", dtype);
  }
}

void check_lengths(const Array& x, const Array& y) {
  if (x.shape != y.shape) fail(Code::kInvalidValue, "x has ", x.shape[0], " elements but y has ", y.shape[0]);
}

bool blas_can_read(const Array& array) {
  if (array.rank() == 1) return ops::increment(array) > 0;
  return ops::matrix_order(array) && (array.rank() == 2 || array.strides[0] >= 0);
}

Array readable(const Array& input, const Array& output) {
  return blas_can_read(input) && !input.overlaps(output) ? input : copy(input);
}

template <class Op>
void submit(const Op& op, const Array& out, Access access, std::initializer_list<const Array*> inputs) {
  wire::RecordBuilder record(op);
  out.add_to(record, access);
  for (const Array* input : inputs) input->add_to(record, Access::kRead);
  out.session().submit(record);
}

// Submits a job that updates the vector `out` in place, by way of a packed copy if BLAS cannot read its strides.
template <class Op>
void update(const Op& op, const Array& out, Access access, std::initializer_list<const Array*> inputs) {
  if (blas_can_read(out)) return submit(op, out, access, inputs);
  const Array packed = copy(out);
  submit(op, packed, access, inputs);
  assign(out, packed);
}

// Multiplies `out` by beta, which is all that a product over no terms does.
void scale(const Array& out, Coefficient beta) {
  if (beta == kZero) return assign(out, number(0));
  compute_into(ops::Function::kMultiply, std::array<Input, 2>{out, number(beta[0], beta[1])}, out);
}

Dims with_matrix(Dims batch, int64_t row_count, int64_t column_count) {
  batch.push_back(row_count);
  batch.push_back(column_count);
  return batch;
}

void check_inner(const Array& a, const Array& b) {
  if (a.columns() != b.rows())
    fail(Code::kInvalidValue, "a has ", a.columns(), " columns but b has ", b.rows(), " rows");
}

// An input as (batch, rows, columns), broadcast over the batches of `c`.
Array stacked(const Array& input, const Array& c, const Dims& shape) {
  const Dims whole = with_matrix(c.batch_shape(), input.rows(), input.columns());
  const auto as_stack = [&](const Array& source) {
    auto stack = source.broadcast(whole).try_reshape(shape);
    return stack && blas_can_read(*stack) && !stack->overlaps(c) ? stack : std::nullopt;
  };
  if (auto stack = as_stack(input)) return std::move(*stack);
  if (auto stack = as_stack(copy(input))) return std::move(*stack);
  return reshape(copy(input.broadcast(whole)), shape);
}

// The shapes must agree, and no array may be empty.
void multiply(const ops::Gemm& op, const Array& a, const Array& b, const Array& c) {
  const int64_t batch = c.count() / (c.rows() * c.columns());
  const auto out = c.try_reshape({batch, c.rows(), c.columns()});
  const auto order = out ? ops::matrix_order(*out) : std::nullopt;
  const int64_t extent = order ? order->leading * (c.rows() - 1) + c.columns() : 0;
  if (!out || !order || order->by_columns || (batch != 1 && out->strides[0] < extent * itemsize(c.dtype))) {
    const Array packed = op.beta == kZero ? c.empty_beside(c.dtype, c.shape) : copy(c);
    multiply(op, a, b, packed);
    return assign(c, packed);
  }
  const Access access = op.beta == kZero ? Access::kWrite : Access::kReadWrite;
  const Array left = stacked(a, c, {batch, a.rows(), a.columns()});
  const Array right = stacked(b, c, {batch, b.rows(), b.columns()});
  // Many matrices times one is a single tall product.
  if (batch != 1 && right.strides[0] == 0 && left.is_contiguous() && out->is_contiguous()) {
    const Array tall = reshape(left, {1, -1, a.columns()});
    const Array one = right.slice(0, 0, 1);
    return submit(op, reshape(*out, {1, -1, c.columns()}), access, {&tall, &one});
  }
  submit(op, *out, access, {&left, &right});
}

}  // namespace

Array transposed(const Array& matrix, Transposition how) {
  if (how == Transposition::kAsIs || matrix.rank() < 2) return matrix;
  if (how == Transposition::kTransposed || !is_complex(matrix.dtype)) return matrix.swap_last_axes();
  return apply(ops::Function::kConjugate, matrix).swap_last_axes();
}

void gemm(Coefficient alpha, const Array& a, const Array& b, Coefficient beta, const Array& c, bool allows_tf32) {
  check_operands({{"a", a, 0}, {"b", b, 0}, {"c", c, 0}}, {alpha, beta}, true);
  check_inner(a, b);
  const Dims product = with_matrix(broadcast_shapes(a.batch_shape(), b.batch_shape()), a.rows(), b.columns());
  if (c.rows() != a.rows() || c.columns() != b.columns() || broadcast_shapes(product, c.shape) != c.shape) {
    fail(Code::kInvalidValue, "the product has shape ", product, " but c has ", c.shape);
  }
  c.check_writable();
  if (c.count() == 0 || a.columns() == 0 || alpha == kZero) return scale(c, beta);
  multiply({alpha, beta, allows_tf32 ? 1U : 0U}, a, b, c);
}

Array matmul(const Array& a, const Array& b, bool allows_tf32) {
  const ops::Gemm op{.allows_tf32 = allows_tf32 ? 1U : 0U};
  a.check_same_session(b);
  if (a.rank() == 0 || b.rank() == 0)
    fail(Code::kInvalidValue, "an operand has no dimensions; multiply with * instead");
  const DType dtype = promote(a.dtype, b.dtype);
  if (a.rank() == 2 && b.rank() == 2 && a.dtype == b.dtype && a.count() != 0 && b.count() != 0 && blas_can_read(a) &&
      blas_can_read(b)) {
    // The usual case, which needs none of the stacking below.
    check_inner(a, b);
    Array c = a.empty_beside(dtype, {a.rows(), b.columns()});
    wire::RecordBuilder record(op);
    for (const Array* m : {static_cast<const Array*>(&c), &a, &b}) {
      record.view(m->buffer->handle,
                  {dtype, m->offset_bytes, {1, m->shape[0], m->shape[1]}, {0, m->strides[0], m->strides[1]}},
                  m == &c ? Access::kWrite : Access::kRead);
    }
    c.session().submit(record);
    return c;
  }

  const Array left = a.rank() == 1 ? reshape(a, {1, a.shape[0]}) : a;
  const Array right = b.rank() == 1 ? reshape(b, {b.shape[0], 1}) : b;
  check_inner(left, right);
  Dims shape = broadcast_shapes(left.batch_shape(), right.batch_shape());
  const Array c = a.empty_beside(dtype, with_matrix(shape, left.rows(), right.columns()));
  if (c.count() == 0 || left.columns() == 0) {
    scale(c, kZero);
  } else {
    multiply(op, as_dtype(left, dtype), as_dtype(right, dtype), c);
  }
  if (a.rank() != 1) shape.push_back(left.rows());
  if (b.rank() != 1) shape.push_back(right.columns());
  return reshape(c, shape);
}

void gemv(Coefficient alpha, const Array& a, const Array& x, Coefficient beta, const Array& y) {
  check_operands({{"a", a, 2}, {"x", x, 1}, {"y", y, 1}}, {alpha, beta});
  if (a.shape != Dims{y.shape[0], x.shape[0]}) {
    fail(Code::kInvalidValue, "a has shape ", a.shape, " but x has ", x.shape[0], " elements and y has ", y.shape[0]);
  }
  y.check_writable();
  if (a.count() == 0 || alpha == kZero) return scale(y, beta);
  const Array matrix = readable(a, y);
  const Array vector = readable(x, y);
  update(ops::Gemv{alpha, beta}, y, beta == kZero ? Access::kWrite : Access::kReadWrite, {&matrix, &vector});
}

void axpy(Coefficient alpha, const Array& x, const Array& y) {
  check_operands({{"x", x, 1}, {"y", y, 1}}, {alpha});
  check_lengths(x, y);
  y.check_writable();
  if (y.count() == 0 || alpha == kZero) return;
  const Array vector = readable(x, y);
  update(ops::Axpy{alpha}, y, Access::kReadWrite, {&vector});
}

void scal(Coefficient alpha, const Array& x) {
  check_operands({{"x", x, 1}}, {alpha});
  x.check_writable();
  if (x.count() != 0) update(ops::Scal{alpha}, x, Access::kReadWrite, {});
}

Array dot(const Array& x, bool conjugate_x, const Array& y) {
  check_operands({{"x", x, 1}, {"y", y, 1}}, {});
  check_lengths(x, y);
  Array result = x.empty_beside(x.dtype, {});
  if (x.count() == 0) {
    scale(result, kZero);
  } else {
    const Array left = readable(x, result);
    const Array right = readable(y, result);
    submit(ops::Dot{conjugate_x ? 1U : 0U}, result, Access::kWrite, {&left, &right});
  }
  return result;
}

Array nrm2(const Array& x) {
  check_operands({{"x", x, 1}}, {});
  Array result = x.empty_beside(real_of(x.dtype), {});
  if (x.count() == 0) {
    scale(result, kZero);
  } else {
    const Array vector = readable(x, result);
    submit(ops::Nrm2{}, result, Access::kWrite, {&vector});
  }
  return result;
}

}  // namespace gp::client
