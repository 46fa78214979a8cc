#include "client/src/nn/common.hpp"

namespace gp::client {
namespace {

using Statistics = ops::Normalise::Statistics;

// What the three norms take besides their input.
struct Affine {
  const Array* weights;
  const Array* biases;
  double epsilon;
};

void check_beside(const Array& input, const Array* array, const char* name, const Dims& shape) {
  if (array == nullptr) return;
  input.check_same_session(*array);
  if (array->shape != shape) fail(Code::kInvalidValue, name, " must have shape ", shape, ", not ", array->shape);
  if (is_complex(array->dtype)) fail(Code::kInvalidType, name, " must be real, not ", array->dtype);
}

void check_affine(const Array& input, const Affine& affine, const Dims& shape) {
  checked_float(input.dtype);
  check_beside(input, affine.weights, "the weights", shape);
  check_beside(input, affine.biases, "the biases", shape);
}

// Packs the coefficients. With a float16 input, float32 coefficients stay float32, and so keep their precision.
Array as_coefficients(const Array& array, const Array& input) {
  return packed(array, array.dtype == input.dtype ? input.dtype : promote(input.dtype, DType::kFloat32));
}

// `shape` is the input's, as the operation sees it.
Array normalise(const Array& input, const Dims& shape, const Affine& affine, Statistics which,
                std::initializer_list<Array> statistics = {}) {
  Array out = input.empty_beside(input.dtype, input.shape);
  if (out.count() == 0) return out;
  std::vector<Array> inputs{reshape(contiguous(input), shape)};
  for (const Array* each : {affine.weights, affine.biases}) {
    if (each != nullptr) inputs.push_back(reshape(as_coefficients(*each, input), shape.part(1, 2)));
  }
  wire::RecordBuilder record(ops::Normalise{.statistics = which,
                                            .has_weights = static_cast<uint8_t>(affine.weights != nullptr),
                                            .has_biases = static_cast<uint8_t>(affine.biases != nullptr),
                                            .epsilon = affine.epsilon});
  reshape(out, shape).add_to(record, wire::Access::kWrite);
  for (const Array& each : inputs) each.add_to(record, wire::Access::kRead);
  for (const Array& each : statistics) {
    each.add_to(record, which == Statistics::kGiven ? wire::Access::kRead : wire::Access::kWrite);
  }
  out.session().submit(record);
  return out;
}

int64_t channels_of(const Array& input) {
  if (input.rank() < 2) fail(Code::kInvalidValue, "the input must be (batch, channels, ...), not ", input.shape);
  return input.shape[1];
}

Array layer_norm(const Array& input, int64_t axes, const Affine& affine) {
  if (axes < 1 || std::cmp_greater(axes, input.rank())) {
    fail(Code::kInvalidValue, "an input of shape ", input.shape, " cannot be normalised over ", axes, " axes");
  }
  const size_t first = input.rank() - axes;
  check_affine(input, affine, input.shape.part(first, axes));
  return normalise(input, {volume_of(input.shape, 0, first), 1, volume_of(input.shape, first, input.rank()), 1}, affine,
                   Statistics::kOfEachSample);
}

Array group_norm(const Array& input, int64_t groups, const Affine& affine) {
  const int64_t channels = channels_of(input);
  if (groups < 1 || channels % groups != 0) {
    fail(Code::kInvalidValue, channels, " channels do not divide into ", groups, " groups");
  }
  check_affine(input, affine, {channels});
  return normalise(input, {input.shape[0], groups, channels / groups, volume_of(input.shape, 2, input.rank())}, affine,
                   Statistics::kOfEachSample);
}

// Returns the result, the means and the variances. `shape` is the input's, in four axes. A set of no elements has a
// mean and a variance of 0.
std::array<Array, 3> normalise_with_statistics(const Array& input, const Dims& shape, const Affine& affine,
                                               bool across_batch) {
  const DType wide = promote(input.dtype, DType::kFloat32);
  const Dims sets = across_batch ? shape.part(1, 1) : shape.part(0, 2);
  const Array mean = input.empty_beside(wide, sets);
  const Array variance = input.empty_beside(wide, sets);
  if (input.count() == 0) {
    for (const Array& each : {mean, variance}) assign(each, number(0));
  }
  const Statistics which = across_batch ? Statistics::kOfTheBatch : Statistics::kOfEachSample;
  return {normalise(input, shape, affine, which, {mean, variance}), mean, variance};
}

struct Running {
  const Array* mean;
  const Array* variance;
  double momentum;
};

// Both new values are computed before either is stored, so that a lack of memory changes neither.
void update_running(const Running& running, const Array& mean, const Array& biased_variance, int64_t count) {
  using enum ops::Function;
  const auto blended = [&](const Array& old, const Array& fresh, double weight) {
    return apply(kAdd, apply(kMultiply, as_dtype(old, promote(old.dtype, fresh.dtype)), number(1 - running.momentum)),
                 apply(kMultiply, fresh, number(weight)));
  };
  const double unbiased = static_cast<double>(count) / static_cast<double>(count - 1);
  const Array new_mean = blended(*running.mean, mean, running.momentum);
  const Array new_variance = blended(*running.variance, biased_variance, running.momentum * unbiased);
  assign(*running.mean, new_mean);
  assign(*running.variance, new_variance);
}

Array batch_norm(const Array& input, const Running& running, const Affine& affine, bool training) {
  const int64_t channels = channels_of(input);
  check_affine(input, affine, {channels});
  check_beside(input, running.mean, "the running mean", {channels});
  check_beside(input, running.variance, "the running variance", {channels});
  const bool has_running = running.mean != nullptr && running.variance != nullptr;
  if (!has_running && (!training || running.mean != running.variance)) {
    fail(Code::kInvalidValue, "the running mean and variance are both needed", training ? ", or neither" : "");
  }
  const Dims shape{input.shape[0], channels, 1, volume_of(input.shape, 2, input.rank())};
  if (!training) {
    return normalise(input, shape, affine, Statistics::kGiven,
                     {as_coefficients(*running.mean, input), as_coefficients(*running.variance, input)});
  }
  const int64_t count = shape[0] * shape[3];
  if (count == 1) fail(Code::kInvalidValue, "training needs more than one value per channel, not shape ", input.shape);
  for (const Array* each : {running.mean, running.variance}) {
    if (each == nullptr) continue;
    checked_float(each->dtype);
    each->check_writable();
  }
  const auto [out, mean, variance] = normalise_with_statistics(input, shape, affine, true);
  if (has_running && out.count() != 0) update_running(running, mean, variance, count);
  return out;
}

}  // namespace
}  // namespace gp::client

using namespace gp::client;

gpupool_status gpupool_nn_layer_norm(const gpupool_array* input, int64_t axes, const gpupool_array* weights,
                                     const gpupool_array* biases, double epsilon, gpupool_array** result) {
  return guarded("layer_norm", result, [&] {
    return layer_norm(array_of(input), axes, {optional_array(weights), optional_array(biases), epsilon});
  });
}

gpupool_status gpupool_nn_group_norm(const gpupool_array* input, int64_t groups, const gpupool_array* weights,
                                     const gpupool_array* biases, double epsilon, gpupool_array** result) {
  return guarded("group_norm", result, [&] {
    return group_norm(array_of(input), groups, {optional_array(weights), optional_array(biases), epsilon});
  });
}

gpupool_status gpupool_normalise(const gpupool_array* input, const gpupool_array* weights, const gpupool_array* biases,
                                 int across_batch, double epsilon, gpupool_array** result, gpupool_array** means,
                                 gpupool_array** variances) {
  return guarded("normalise", [&] {
    auto results = std::tie(required(result), required(means), required(variances));
    const Array& values = array_of(input);
    const Affine affine{optional_array(weights), optional_array(biases), epsilon};
    if (values.rank() != 4)
      gp::fail(gp::Code::kInvalidValue, "the input needs four dimensions, not shape ", values.shape);
    check_affine(values, affine, values.shape.part(1, 2));
    auto [out, mean, variance] = normalise_with_statistics(values, values.shape, affine, across_batch != 0);
    results = std::tuple(new gpupool_array{std::move(out)}, new gpupool_array{std::move(mean)},
                         new gpupool_array{std::move(variance)});
  });
}

gpupool_status gpupool_nn_batch_norm(const gpupool_array* input, const gpupool_array* running_mean,
                                     const gpupool_array* running_variance, const gpupool_array* weights,
                                     const gpupool_array* biases, int training, double momentum, double epsilon,
                                     gpupool_array** result) {
  return guarded("batch_norm", result, [&] {
    return batch_norm(array_of(input), {optional_array(running_mean), optional_array(running_variance), momentum},
                      {optional_array(weights), optional_array(biases), epsilon}, training != 0);
  });
}
