// BLAS on any strides. An array whose layout the daemon cannot take is copied first. The C API's comments apply.
#pragma once

#include "client/src/array.hpp"

namespace gp::client {

using ops::Coefficient;

// In the C API's order.
enum class Transposition : uint8_t { kAsIs, kTransposed, kConjugateTransposed };
Array transposed(const Array& matrix, Transposition how);

Array matmul(const Array& a, const Array& b, bool allows_tf32 = false);
void gemm(Coefficient alpha, const Array& a, const Array& b, Coefficient beta, const Array& c,
          bool allows_tf32 = false);
void gemv(Coefficient alpha, const Array& a, const Array& x, Coefficient beta, const Array& y);
void axpy(Coefficient alpha, const Array& x, const Array& y);
void scal(Coefficient alpha, const Array& x);
Array dot(const Array& x, bool conjugate_x, const Array& y);
Array nrm2(const Array& x);

}  // namespace gp::client
