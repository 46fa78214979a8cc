#include "client/src/elementwise.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "client/src/range_check.hpp"
#include "client/src/range_rules.hpp"

namespace gp::client {
namespace {

using ops::Function;

bool is_weak(const Input& input) { return input.array == nullptr && input.scalar.weak != 0; }
DType dtype_of(const Input& input) {
  return input.array != nullptr ? input.array->dtype : client::dtype_of(input.scalar);
}
bool compares(Function function) { return function >= Function::kEqual && function <= Function::kGreaterEqual; }

// Whether an integer input has a negative value. May wait if the input is an array of a signed dtype.
bool has_negative(const Input& input) {
  if (input.array == nullptr) return !fits(input.scalar, DType::kUInt64);
  return kind(input.array->dtype) == Kind::kSigned && RangeCheck(*input.array, {0, INT64_MAX}).find_outlier();
}

// Throws unless an integer dtype holds the whole part of a real number.
void check_whole_part(double value, DType dtype) {
  if (std::isnan(value)) fail(Code::kInvalidValue, "cannot store NaN in an array of ", dtype);
  const bool is_signed = kind(dtype) == Kind::kSigned;
  const double past = std::ldexp(1, static_cast<int>(8 * itemsize(dtype)) - (is_signed ? 1 : 0));
  if (value >= past || std::trunc(value) < (is_signed ? -past : 0)) {
    std::array<char, 32> text{};  // long enough for any double, and a terminator
    std::to_chars(text.data(), text.data() + text.size(), value);
    fail(Code::kOverflow, "the number ", text.data(), " is out of bounds for ", dtype);
  }
}

// A function's inputs as the daemon needs them, and the dtype of its loop.
class Step {
 public:
  Step(Function function, std::span<const Input> given) : count_(given.size()) {
    std::ranges::copy(given, inputs_.begin());
    if (function == Function::kWhere && dtype_of(inputs_[0]) != DType::kBool) replace_by_truth(inputs_[0]);
    loop_ = loop_for(function);
    if (compares(function)) compare_exactly();
    for (const Input& input : inputs()) {
      if (is_weak(input)) check_fits(input.scalar, loop_);
    }
    if (function == Function::kPower && is_integer(loop_) && has_negative(inputs_[1])) {
      fail(Code::kInvalidValue, "integers to negative integer powers are not allowed");
    }
  }
  Step(const Step&) = delete;
  Step& operator=(const Step&) = delete;

  DType loop() const { return loop_; }
  std::span<const Input> inputs() const { return std::span(inputs_).first(count_); }

 private:
  DType loop_for(Function function) const {
    Promotion strong;
    for (const Input& input : inputs()) {
      if (!is_weak(input)) strong.add(dtype_of(input));
    }
    DType common = strong.result();
    for (const Input& input : inputs()) {
      if (is_weak(input)) common = promote_weak(common, dtype_of(input));
    }
    DType loop = ops::loop_dtype(function, common);
    if (loop == common || std::ranges::any_of(inputs(), is_weak)) return loop;
    // The loop's dtype need only hold each operand: float16 holds int8 and uint8, though not their promotion.
    loop = DType::kBool;
    for (const Input& input : inputs()) loop = promote(loop, ops::loop_dtype(function, dtype_of(input)));
    return loop;
  }

  void replace_by_truth(Input& input) {
    if (input.array == nullptr) {
      input.scalar = {GPUPOOL_BOOL, 0, {.integer = static_cast<int64_t>(encode(input.scalar, DType::kBool).bytes[0])}};
    } else {
      input.array = &made_.emplace(cast(*input.array, DType::kBool));
    }
  }

  // Integers compare exactly even where no integer dtype holds both sides.
  void compare_exactly() {
    Input& a = inputs_[0];
    Input& b = inputs_[1];
    if (is_inexact(dtype_of(a)) || is_inexact(dtype_of(b))) return;
    if (a.array == nullptr || b.array == nullptr) {
      Scalar& scalar = (a.array == nullptr ? a : b).scalar;
      const DType other = dtype_of(a.array == nullptr ? b : a);
      if (is_inexact(loop_)) loop_ = other;
      if (fits(scalar, loop_)) return;
      const double infinity = std::numeric_limits<double>::infinity();
      scalar = number(fits(scalar, DType::kUInt64) ? infinity : -infinity);
      loop_ = DType::kFloat64;
    } else if (is_inexact(loop_)) {
      // Compare the sign of their difference with 0 instead.
      const bool a_is_signed = kind(dtype_of(a)) == Kind::kSigned;
      const Array negative = apply(Function::kLess, *(a_is_signed ? a : b).array, integer(0));
      const Array x = as_dtype(*a.array, DType::kUInt64);
      const Array y = as_dtype(*b.array, DType::kUInt64);
      const Array sign =
          apply(Function::kSubtract, cast(apply(Function::kGreater, x, y), DType::kInt8), apply(Function::kLess, x, y));
      a = made_.emplace(apply(Function::kWhere, negative, integer(a_is_signed ? -1 : 1), sign));
      b = integer(0);
      loop_ = DType::kInt8;
    }
  }

  std::array<Input, ops::kMaxInputs> inputs_;
  size_t count_;
  DType loop_;
  std::optional<Array> made_;
};

// Whether writing `out` could change an element of `input` that has yet to be read.
bool is_hazard(const Array& input, const Array& out) {
  if (!input.overlaps(out)) return false;
  const Array read = input.broadcast(out.shape);
  for (size_t axis = 0; axis < out.rank(); ++axis) {
    if (out.shape[axis] != 1 && read.strides[axis] != out.strides[axis]) return true;
  }
  return read.offset_bytes != out.offset_bytes || itemsize(read.dtype) != itemsize(out.dtype);
}

void submit(Function function, DType loop, std::span<const Input> inputs, const Array& out) {
  ops::Elementwise op{function, loop};
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].array != nullptr) continue;
    op.scalar_mask |= 1U << i;
    op.scalars[i] = encode(inputs[i].scalar, loop);
  }
  wire::RecordBuilder record(op);
  out.add_to(record, wire::Access::kWrite);
  std::vector<Array> snapshots;
  for (const Input& input : inputs) {
    if (input.array == nullptr) continue;
    out.check_same_session(*input.array);
    const Array& source = is_hazard(*input.array, out) ? snapshots.emplace_back(copy(*input.array)) : *input.array;
    if (source.shape == out.shape) {
      source.add_to(record, wire::Access::kRead);
    } else {
      source.broadcast(out.shape).add_to(record, wire::Access::kRead);
    }
  }
  if (out.count() == 0) return;
  const auto range = range_of_results(op, inputs, out.dtype);
  out.remember_range(range, out.session().submit(record));
}

}  // namespace

Array compute(Function function, std::span<const Input> inputs) {
  const Step step(function, inputs);
  const Array* first = nullptr;
  Dims shape;
  for (const Input& input : inputs) {
    if (input.array == nullptr) continue;
    if (first == nullptr) first = input.array;
    if (shape != input.array->shape) shape = broadcast_shapes(shape, input.array->shape);
  }
  if (first == nullptr) fail(Code::kInvalidType, "at least one input must be an array");
  Array out = first->empty_beside(ops::result_dtype(function, step.loop()), shape);
  submit(function, step.loop(), step.inputs(), out);
  return out;
}

void compute_into(Function function, std::span<const Input> inputs, const Array& out) {
  const Step step(function, inputs);
  const DType result = ops::result_dtype(function, step.loop());
  if (kind(out.dtype) < kind(result)) {
    fail(Code::kInvalidType, "cannot cast the result from ", result, " to ", out.dtype,
         " with casting rule 'same_kind'");
  }
  out.check_writable();
  submit(function, step.loop(), step.inputs(), out);
}

void assign(const Array& to, const Input& from) {
  to.check_writable();
  if (from.array == nullptr && from.scalar.weak != 0) {
    if (is_complex(dtype_of(from)) && !is_complex(to.dtype) && to.dtype != DType::kBool) {
      fail(Code::kInvalidType, "cannot store a complex number in an array of ", to.dtype);
    }
    if (is_inexact(dtype_of(from)) && is_integer(to.dtype)) check_whole_part(from.scalar.value.parts[0], to.dtype);
    check_fits(from.scalar, to.dtype);
  }
  // `a[key] += b` ends by assigning a view to itself.
  if (from.array != nullptr && from.array->is_same_view(to)) return to.session().check_open();
  if (from.array == nullptr || from.array->rank() <= to.rank()) {
    submit(Function::kCopy, to.dtype, {&from, 1}, to);
    return;
  }
  submit(Function::kCopy, to.dtype, std::array{Input(trimmed_to(*from.array, to.rank()))}, to);
}

Array trimmed_to(Array source, size_t rank) {
  while (source.rank() > rank && source.shape[0] == 1) {
    source.strides = source.strides.part(1, source.rank() - 1);
    source.shape = source.shape.part(1, source.rank() - 1);
  }
  return source;
}

Array as_array(const Input& input, const Array& beside, DType dtype) {
  if (input.array != nullptr) {
    beside.check_same_session(*input.array);
    return as_dtype(*input.array, dtype);
  }
  Array single = beside.empty_beside(dtype, {});
  assign(single, input);
  return single;
}

Array cast(const Array& array, DType dtype) {
  Array result = array.empty_beside(dtype, array.shape);
  submit(Function::kCopy, dtype, std::array{Input(array)}, result);
  return result;
}

Array reshape(const Array& array, Dims shape) {
  const Dims asked = shape;
  const auto unknown = std::ranges::find(shape, -1);
  if (unknown != shape.end()) *unknown = 1;
  const int64_t known = checked_count(shape);
  if (unknown != shape.end() && known != 0) *unknown = array.count() / known;
  if (checked_count(shape) != array.count() || (unknown != shape.end() && known == 0)) {
    fail(Code::kInvalidValue, "cannot reshape array of size ", array.count(), " into shape ", asked);
  }
  if (auto view = array.try_reshape(shape)) return std::move(*view);
  return copy(array).view(Layout::contiguous(array.dtype, shape));
}

}  // namespace gp::client
