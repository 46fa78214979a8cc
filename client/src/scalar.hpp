#pragma once

#include <gpupool/gpupool.h>

#include "proto/base/dtype.hpp"
#include "proto/wire/record.hpp"

namespace gp::client {

using Scalar = gpupool_scalar;

// These make weak scalars, which promote as Python's numbers do.
Scalar number(double real, double imaginary = 0);
inline Scalar integer(int64_t value) { return {GPUPOOL_INT64, 1, {.integer = value}}; }

inline DType dtype_of(const Scalar& scalar) { return checked_dtype(scalar.dtype); }

// Computes numpy.result_type. Promoting pair by pair would depend on the order: float16 holds int8 and uint8, but not
// their promotion.
class Promotion {
 public:
  void add(DType dtype) {
    any_ = promote(any_, dtype);
    inexact_ = promote(inexact_, dtype);
  }
  DType result() const { return is_inexact(any_) && any_ != DType::kBFloat16 ? inexact_ : any_; }

 private:
  DType any_ = DType::kBool;
  DType inexact_ = DType::kFloat16;
};

// NumPy 2's promotion of a dtype with a Python number.
DType promote_weak(DType strong, DType weak);

// False only for an integer that is outside an integer dtype's range.
bool fits(const Scalar& scalar, DType dtype);
// Throws kOverflow unless the scalar fits the dtype.
void check_fits(const Scalar& scalar, DType dtype);

// Casts as arrays' elements are cast.
wire::Scalar encode(const Scalar& scalar, DType dtype);

}  // namespace gp::client
