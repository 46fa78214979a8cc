// The basic random draws. The other distributions are made of these, in Python.

#include <ATen/MemoryOverlap.h>
#include <ATen/ops/view_as_real.h>

#include <numbers>

#include "generator.hpp"
#include "kernel.hpp"
#include "registration.hpp"

namespace gpupool_torch {
namespace {

Array draw(const gpupool_distribution& from, DType dtype, at::IntArrayRef shape) {
  return Array(std::in_place, gpupool_random, nullptr, &from, dtype, shape.size(), shape.data());
}

// Numbers from 0 to below 1, for a tensor to be computed from.
Value uniform_like(const Tensor& tensor, OptionalGenerator generator) {
  const DType dtype = tensor.scalar_type() == at::kDouble ? GPUPOOL_FLOAT64 : GPUPOOL_FLOAT32;
  return draw(next_draw(GPUPOOL_UNIFORM, generator), dtype, tensor.sizes());
}

Array writable_floats(const Tensor& tensor, const char* name) {
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.is_floating_point(), name, " is not implemented for ", tensor.scalar_type());
  at::assert_no_internal_overlap(tensor);
  return write(tensor);
}

void fill_uniform(const Tensor& tensor, double low, double high, OptionalGenerator generator) {
  if (tensor.is_complex()) return fill_uniform(at::view_as_real(tensor), low, high, generator);
  TORCH_CHECK(low <= high, "uniform_ expects to return a [from, to) range, but found from=", low, " > to=", high);
  const Array out = writable_floats(tensor, "uniform_");
  const Value unit = uniform_like(tensor, generator);
  if (low == 0 && high == 1 && !is_half(out.dtype())) return unit.write_to(out);
  // Rounding can reach the upper bound, which is excluded.
  const Value rounded = multiply_add(unit, high - low, low).to(out.dtype());
  const auto bound = [&](double number) { return checked_number(number, tensor.scalar_type()); };
  where(rounded >= bound(high), bound(low), rounded).write_to(out);
}

void fill_normal(const Tensor& tensor, double mean, double deviation, OptionalGenerator generator) {
  TORCH_CHECK(deviation >= 0, "normal expects std >= 0.0, but found std ", deviation);
  if (tensor.is_complex())
    return fill_normal(at::view_as_real(tensor), mean, deviation / std::numbers::sqrt2, generator);
  const Array out = writable_floats(tensor, "normal_");
  const Array standard = draw(next_draw(GPUPOOL_NORMAL, generator), widened(out.dtype()), tensor.sizes());
  multiply_add(standard, deviation, mean).write_to(out);
}

// The least and the greatest of the consecutive integers that a dtype holds.
std::pair<int64_t, int64_t> integer_range(at::ScalarType type) {
  if (type == at::kBool) return {0, 1};
  if (c10::isIntegralType(type, false)) {
    const size_t unused_bits = 64 - 8 * c10::elementSize(type);
    if (at::isSignedType(type)) return {INT64_MIN >> unused_bits, INT64_MAX >> unused_bits};
    return {0, std::min<uint64_t>(UINT64_MAX >> unused_bits, INT64_MAX)};
  }
  TORCH_CHECK_NOT_IMPLEMENTED(c10::isFloatingType(type), "random_ is not implemented for ", type);
  const int digits = type == at::kDouble ? 53 : type == at::kFloat ? 24 : type == at::kHalf ? 11 : 8;
  return {-(int64_t{1} << digits), int64_t{1} << digits};
}

// `end` is excluded. Without it, the range goes as far as the dtype's does.
void fill_integers(const Tensor& tensor, int64_t first, std::optional<int64_t> end, OptionalGenerator generator) {
  const auto [least, greatest] = integer_range(tensor.scalar_type());
  TORCH_CHECK(!end || first < *end, "random_ expects 'from' to be less than 'to', but got from=", first,
              " >= to=", end.value_or(0));
  const int64_t last = end ? *end - 1 : greatest;
  TORCH_CHECK(tensor.is_floating_point() || (first >= least && last <= greatest), "the range from ", first, " to ",
              last, " is out of bounds for ", tensor.dtype());
  at::assert_no_internal_overlap(tensor);
  gpupool_distribution from = next_draw(GPUPOOL_INTEGERS, generator);
  from.least = gpupool::Operand(first).scalar;
  from.greatest = gpupool::Operand(last).scalar;
  write(tensor).assign(draw(from, GPUPOOL_INT64, tensor.sizes()));
}

void fill_bernoulli(const Tensor& tensor, double probability, OptionalGenerator generator) {
  TORCH_CHECK(0 <= probability && probability <= 1, "bernoulli_ expects p to be in [0, 1], but got p=", probability);
  at::assert_no_internal_overlap(tensor);
  (uniform_like(tensor, generator) < probability).write_to(write(tensor));
}

void fill_bernoulli_of_each(const Tensor& tensor, const Tensor& probabilities, OptionalGenerator generator) {
  TORCH_CHECK(probabilities.is_floating_point(), "expected probabilities tensor to have floating type, got ",
              probabilities.scalar_type());
  at::assert_no_internal_overlap(tensor);
  (uniform_like(tensor, generator) < read(probabilities.to(tensor.device()))).write_to(write(tensor));
}

// Returns the result and the mask.
std::array<Array, 2> dropout(const Tensor& tensor, double probability, std::optional<bool> training) {
  const Array x = read(tensor);
  if (training == false) return {x.copy(), gpupool::ones(GPUPOOL_BOOL, x.shape())};
  TORCH_CHECK_NOT_IMPLEMENTED(tensor.is_floating_point(), "dropout is not implemented for ", tensor.scalar_type());
  const Value kept = uniform_like(tensor, {}) >= probability;
  return {(x * kept * (probability < 1 ? 1 / (1 - probability) : 0)).to(x.dtype()), kept.array()};
}

Array dropout_gradient(const Array& gradient, const Array& kept, double scale) {
  return (Value(gradient) * kept * scale).to(gradient.dtype());
}

}  // namespace

void register_random() {
  implement("uniform_", fill_uniform);
  implement("normal_", fill_normal);
  implement("random_.from", fill_integers);
  implement(
      "random_.to",
      +[](const Tensor& tensor, int64_t end, OptionalGenerator from) { fill_integers(tensor, 0, end, from); });
  implement("random_", +[](const Tensor& tensor, OptionalGenerator from) { fill_integers(tensor, 0, {}, from); });
  implement("bernoulli_.float", fill_bernoulli);
  implement("bernoulli_.Tensor", fill_bernoulli_of_each);
  implement("native_dropout", dropout);
  implement("native_dropout_backward", dropout_gradient);
}

}  // namespace gpupool_torch
