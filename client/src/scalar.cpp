#include "client/src/scalar.hpp"

#include <cstring>

#include "proto/base/error.hpp"

namespace gp::client {

Scalar number(double real, double imaginary) {
  return {imaginary == 0 ? GPUPOOL_FLOAT64 : GPUPOOL_COMPLEX128, 1, {.parts = {real, imaginary}}};
}

DType promote_weak(DType strong, DType weak) {
  if (is_complex(weak)) return is_inexact(strong) ? promote(strong, DType::kComplex64) : DType::kComplex128;
  if (is_inexact(weak)) return is_inexact(strong) ? strong : DType::kFloat64;
  return is_integer(weak) && strong == DType::kBool ? DType::kInt64 : strong;
}

bool fits(const Scalar& scalar, DType dtype) {
  if (!is_integer(dtype_of(scalar)) || !is_integer(dtype)) return true;
  const bool is_signed = kind(dtype) == Kind::kSigned;
  const uint64_t largest = ~uint64_t{0} >> (64 - 8 * itemsize(dtype) + (is_signed ? 1 : 0));
  if (kind(dtype_of(scalar)) == Kind::kSigned && scalar.value.integer < 0) {
    return is_signed && ~scalar.value.unsigned_integer <= largest;
  }
  return scalar.value.unsigned_integer <= largest;
}

void check_fits(const Scalar& scalar, DType dtype) {
  if (fits(scalar, dtype)) return;
  const bool is_signed = kind(dtype_of(scalar)) == Kind::kSigned;
  fail(Code::kOverflow, "the integer ", is_signed ? cat(scalar.value.integer) : cat(scalar.value.unsigned_integer),
       " is out of bounds for ", dtype);
}

wire::Scalar encode(const Scalar& scalar, DType dtype) {
  const Kind from = kind(dtype_of(scalar));
  return visit(dtype, [&]<class T>(T) {
    const auto& value = scalar.value;
    const T element = from == Kind::kComplex    ? ops::convert<T>(ops::Complex128{value.parts[0], value.parts[1]})
                      : from == Kind::kFloat    ? ops::convert<T>(value.parts[0])
                      : from == Kind::kUnsigned ? ops::convert<T>(ops::UInt64{value.unsigned_integer})
                                                : ops::convert<T>(ops::Int64{value.integer});
    wire::Scalar encoded{};
    std::memcpy(encoded.bytes.data(), &element, sizeof element);
    return encoded;
  });
}

}  // namespace gp::client
