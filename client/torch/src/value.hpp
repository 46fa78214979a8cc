// Elementwise formulas. Each operation in one is a job, and the daemon fuses those jobs.
#pragma once

#include <c10/core/Scalar.h>

#include <variant>

#include "tensors.hpp"

namespace gpupool_torch {

// An array, a number, or an operation that has not been submitted yet. Putting off the submission lets the last
// operation of a formula write straight to the output. Every other operation computes in at least float32.
class Value {
 public:
  Value(Array array);
  // A constant, which takes the precision of the other operands.
  template <class T>
    requires std::is_arithmetic_v<T>
  Value(T constant) : Value(gpupool::Operand(constant).scalar) {}

  // A number of exactly this dtype. An integer that does not fit wraps around.
  static Value number(const at::Scalar& number, at::ScalarType type);
  // A tensor's values as this dtype. A tensor on the CPU must have no dimensions, and becomes a number.
  static Value of(const Tensor& tensor, at::ScalarType type);
  // `function` is a name that gpupool_apply takes.
  static Value apply(const char* function, std::initializer_list<Value> inputs);

  // Submits the operation, once.
  Array array() const;
  // Valid for as long as this value is.
  gpupool::Operand operand() const;
  void write_to(const Array& out) const;
  // A new array of this dtype, unless the value is an array of that dtype already.
  Array to(DType dtype) const;
  bool is_number(double number) const;

  friend Value operator-(const Value& a) { return apply("negative", {a}); }
  friend Value operator+(const Value& a, const Value& b) { return apply("add", {a, b}); }
  friend Value operator-(const Value& a, const Value& b) { return apply("subtract", {a, b}); }
  friend Value operator*(const Value& a, const Value& b) { return apply("multiply", {a, b}); }
  friend Value operator/(const Value& a, const Value& b) { return apply("divide", {a, b}); }
  friend Value operator==(const Value& a, const Value& b) { return apply("equal", {a, b}); }
  friend Value operator!=(const Value& a, const Value& b) { return apply("not_equal", {a, b}); }
  friend Value operator<(const Value& a, const Value& b) { return apply("less", {a, b}); }
  friend Value operator<=(const Value& a, const Value& b) { return apply("less_equal", {a, b}); }
  friend Value operator>(const Value& a, const Value& b) { return apply("greater", {a, b}); }
  friend Value operator>=(const Value& a, const Value& b) { return apply("greater_equal", {a, b}); }
  friend Value operator&(const Value& a, const Value& b) { return apply("bitwise_and", {a, b}); }
  friend Value operator|(const Value& a, const Value& b) { return apply("bitwise_or", {a, b}); }

 private:
  struct Operation {
    const char* function;
    std::vector<Value> inputs;
  };
  using State = std::variant<Array, gpupool_scalar, Operation>;

  explicit Value(gpupool_scalar number);
  explicit Value(Operation operation);

  std::shared_ptr<State> state_;  // shared, so that copies submit the operation once between them
};

inline Value where(const Value& condition, const Value& a, const Value& b) {
  return Value::apply("where", {condition, a, b});
}
inline Value multiply_add(const Value& a, const Value& b, const Value& c) {
  return Value::apply("multiply_add", {a, b, c});
}
inline Value exp(const Value& a) { return Value::apply("exp", {a}); }
inline Value tanh(const Value& a) { return Value::apply("tanh", {a}); }
inline Value sigmoid(const Value& a) { return Value::apply("sigmoid", {a}); }
inline Value rsqrt(const Value& a) { return Value::apply("rsqrt", {a}); }

// The number as this dtype. Throws, as PyTorch's fill does, if it does not fit.
Value checked_number(const at::Scalar& number, at::ScalarType type);

}  // namespace gpupool_torch
