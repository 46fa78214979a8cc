#include "value.hpp"

#include <ATen/Dispatch_v2.h>
#include <c10/util/TypeCast.h>

namespace gpupool_torch {
namespace {

// The inputs of one job.
class Operands {
 public:
  Operands(const std::vector<Value>& inputs, bool widens) {
    for (const Value& input : inputs) add(input.operand(), input, widens);
    if (std::ranges::none_of(operands_, &gpupool_operand::array)) {  // a job needs one array
      operands_.front() = gpupool::Operand(kept_.emplace_back(inputs.front().array()));
    }
    if (!has_half_) return;
    for (gpupool_operand& each : operands_) {  // a constant must not be rounded to half precision
      if (each.array != nullptr || each.scalar.weak == 0 || each.scalar.dtype != GPUPOOL_FLOAT64) continue;
      each.scalar.dtype = GPUPOOL_FLOAT32;
      each.scalar.weak = 0;
    }
  }

  size_t size() const { return operands_.size(); }
  const gpupool_operand* data() const { return operands_.data(); }

 private:
  void add(gpupool_operand operand, const Value& input, bool widens) {
    if (operand.array != nullptr && is_half(gpupool_array_layout(operand.array).dtype)) {
      if (widens) operand.array = kept_.emplace_back(input.array().astype(GPUPOOL_FLOAT32)).handle();
      has_half_ = true;
    }
    operands_.push_back(operand);
  }

  c10::SmallVector<gpupool_operand, 3> operands_;
  c10::SmallVector<Array, 3> kept_;
  bool has_half_ = false;
};

// Calls `body` with a value of the C++ type that goes with a dtype.
template <class Body>
at::Scalar with_type(at::ScalarType type, const Body& body) {
  return AT_DISPATCH_V2(type, "a number on gpupool", AT_WRAP([&] { return at::Scalar(body(scalar_t{})); }),
                        AT_EXPAND(AT_ALL_TYPES_AND_COMPLEX), AT_EXPAND(AT_BAREBONES_UNSIGNED_TYPES), at::kBool,
                        at::kHalf, at::kBFloat16);
}

template <class T>
T converted(const at::Scalar& number) {
  if (number.isComplex()) return c10::convert<T>(number.toComplexDouble());
  if (number.isFloatingPoint()) return c10::convert<T>(number.toDouble());
  return number.type() == at::kUInt64 ? c10::convert<T>(number.toUInt64()) : c10::convert<T>(number.toLong());
}

}  // namespace

Value::Value(Array array) : state_(std::make_shared<State>(std::move(array))) {}
Value::Value(gpupool_scalar number) : state_(std::make_shared<State>(number)) {}
Value::Value(Operation operation) : state_(std::make_shared<State>(std::move(operation))) {}

Value Value::number(const at::Scalar& number, at::ScalarType type) {
  const at::Scalar exact = with_type(type, [&]<class T>(T) { return converted<T>(number); });
  gpupool_scalar scalar{dtype_of(type), 0, {}};
  if (type == at::kUInt64) {
    scalar.value.unsigned_integer = exact.toUInt64();
  } else if (c10::isIntegralType(type, true)) {
    scalar.value.integer = exact.toLong();
  } else {
    scalar.value = {.parts = {exact.toComplexDouble().real(), exact.toComplexDouble().imag()}};
  }
  return Value(scalar);
}

Value checked_number(const at::Scalar& number, at::ScalarType type) {
  return Value::number(with_type(type, [&]<class T>(T) { return number.to<T>(); }), type);
}

Value Value::of(const Tensor& tensor, at::ScalarType type) {
  if (tensor.is_cpu() && tensor.dim() == 0) return number(tensor.item(), type);
  return as_dtype(read(tensor), dtype_of(type));
}

Value Value::apply(const char* function, std::initializer_list<Value> inputs) {
  return Value(Operation{function, inputs});
}

Array Value::array() const {
  if (const auto* number = std::get_if<gpupool_scalar>(state_.get())) return Array::full(number->dtype, {}, operand());
  if (const auto* operation = std::get_if<Operation>(state_.get())) {
    const Operands operands(operation->inputs, true);
    *state_ = Array(std::in_place, gpupool_apply, operation->function, operands.size(), operands.data());
  }
  return std::get<Array>(*state_);
}

gpupool::Operand Value::operand() const {
  const auto* number = std::get_if<gpupool_scalar>(state_.get());
  if (number == nullptr) return array();
  gpupool::Operand operand(0);
  operand.scalar = *number;
  return operand;
}

void Value::write_to(const Array& out) const {
  if (const auto* operation = std::get_if<Operation>(state_.get())) {
    const Operands operands(operation->inputs, false);
    gpupool::detail::check(gpupool_apply_into(operation->function, operands.size(), operands.data(), out.handle()));
  } else {
    out.assign(operand());
  }
}

Array Value::to(DType dtype) const { return as_dtype(array(), dtype); }

bool Value::is_number(double number) const {
  const auto* own = std::get_if<gpupool_scalar>(state_.get());
  if (own == nullptr) return false;
  if (own->dtype < GPUPOOL_FLOAT16) return static_cast<double>(own->value.integer) == number;
  return own->value.parts[0] == number && own->value.parts[1] == 0;
}

}  // namespace gpupool_torch
