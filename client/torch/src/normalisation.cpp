// Layer, group and batch norm, and their gradients.
//
// gpupool sees the input of each as (batch, groups, channels in a group, elements in a channel). A group has a mean and
// a variance in each sample or, in batch norm, one of each in the whole batch.

#include <c10/util/accumulate.h>

#include <gpupool/nn.hpp>

#include "kernel.hpp"
#include "registration.hpp"

namespace gpupool_torch {
namespace {

using Wanted = std::array<bool, 3>;  // which gradients: of the input, of the weights and of the biases

bool is_given(const Array& array) { return array.handle() != nullptr; }

class Norm {
 public:
  static Norm of_layer(const Array& input, at::IntArrayRef normalised) {
    const Shape shape = input.shape();
    TORCH_CHECK(!normalised.empty() && normalised.size() <= shape.size() &&
                    at::IntArrayRef(shape).slice(shape.size() - normalised.size()) == normalised,
                "Given normalized_shape=", normalised,
                ", expected an input that ends in that shape, but got one of size ", at::IntArrayRef(shape));
    const int64_t rows = c10::multiply_integers(shape.begin(), shape.end() - normalised.size());
    return {{rows, 1, c10::multiply_integers(normalised), 1}, false};
  }
  static Norm of_groups(int64_t batch, int64_t channels, int64_t elements, int64_t groups) {
    TORCH_CHECK(groups > 0, "Expected num groups to be greater than 0, got ", groups);
    return {{batch, groups, channels / groups, elements}, false};
  }
  static Norm of_batch(const Array& input) {
    const Shape shape = input.shape();
    TORCH_CHECK(shape.size() >= 2, "batch norm needs an input of two or more dimensions");
    return {{shape[0], shape[1], 1, c10::multiply_integers(shape.begin() + 2, shape.end())}, true};
  }

  int64_t count_in_statistic() const { return shape_[2] * shape_[3] * (across_batch_ ? shape_[0] : 1); }

  // Returns the result, the means and the variances.
  std::array<Array, 3> forward(const Array& input, const Array& weights, const Array& biases, double epsilon) const {
    gpupool_array* result = nullptr;
    const auto coefficients = [&](const Array& each) {
      return is_given(each) ? each.reshape({shape_[1], shape_[2]}) : each;
    };
    const auto [means, variances] =
        gpupool::detail::two_of(gpupool_normalise, input.reshape(shape_).handle(), coefficients(weights).handle(),
                                coefficients(biases).handle(), static_cast<int>(across_batch_), epsilon, &result);
    return {Array::adopt(result).reshape(input.shape()), means, variances};
  }

  // With `are_constants`, the statistics did not come from the input. The gradients of the weights and the biases have
  // the shape `coefficients`.
  std::array<Array, 3> backward(const Array& output_gradient, const Array& input, const Array& means,
                                const Array& inverse_deviations, bool are_constants, const Array& weights,
                                const Shape& coefficients, Wanted wanted) const {
    const DType wide = widened(input.dtype());
    const Shape of_statistics{across_batch_ ? 1 : shape_[0], shape_[1], 1, 1};
    const Value gradient = output_gradient.reshape(shape_);
    const Value scale = inverse_deviations.reshape(of_statistics);
    // Each use computes this anew, so that the daemon can fuse it and never store it.
    const auto normalised = [&] { return (Value(input.reshape(shape_)) - means.reshape(of_statistics)) * scale; };
    const auto weighted = [&](const Value& x) {
      return is_given(weights) ? x * weights.reshape({1, shape_[1], shape_[2], 1}) : x;
    };
    const auto sum = [&](const Value& x, const Shape& axes) { return gpupool::sum(x.array(), {axes, true, wide}); };

    // Where a channel has many elements, these two sums serve all three gradients.
    const Shape within_channel = across_batch_ ? Shape{0, 3} : Shape{3};
    const auto per_channel = [&](const Value& x) {
      return shape_[3] != 1 || across_batch_ ? sum(x, within_channel) : x;
    };
    const Value plain = per_channel(gradient);
    const Value correlated = per_channel(gradient * normalised());

    std::array<Array, 3> gradients;
    if (wanted[0]) {
      Value centred = weighted(gradient);
      if (!are_constants) {
        const auto mean = [&](const Value& x) { return Value(sum(weighted(x), {2})) / count_in_statistic(); };
        const Value slope = mean(correlated).array();
        const Value offset = mean(plain).array();
        centred = centred - multiply_add(normalised(), slope, offset);
      }
      gradients[0] = (centred * scale).to(input.dtype()).reshape(input.shape());
    }
    const DType dtype = is_given(weights) ? weights.dtype() : input.dtype();
    if (wanted[1]) gradients[1] = as_dtype(sum(correlated, {0}), dtype).reshape(coefficients);
    if (wanted[2]) gradients[2] = as_dtype(sum(plain, {0}), dtype).reshape(coefficients);
    return gradients;
  }

 private:
  Norm(Shape shape, bool across_batch) : shape_(std::move(shape)), across_batch_(across_batch) {}

  Shape shape_;
  bool across_batch_;
};

Array inverse_deviation(const Array& variances, double epsilon) { return rsqrt(Value(variances) + epsilon).array(); }

void check_coefficients(std::initializer_list<Array> coefficients, at::IntArrayRef shape) {
  for (const Array& each : coefficients) {
    TORCH_CHECK(!is_given(each) || at::IntArrayRef(each.shape()) == shape, "Expected weight and bias to have shape ",
                shape, ", but got ", at::IntArrayRef(each.shape()));
  }
}

std::array<Array, 3> layer_norm(const Array& input, at::IntArrayRef normalised, const Array& weights,
                                const Array& biases, double epsilon) {
  const Norm norm = Norm::of_layer(input, normalised);
  check_coefficients({weights, biases}, normalised);
  const auto [result, means, variances] = norm.forward(input, weights, biases, epsilon);
  Shape shape = input.shape();
  std::fill(shape.end() - normalised.size(), shape.end(), 1);
  return {result, means.reshape(shape), inverse_deviation(variances, epsilon).reshape(shape)};
}

// Without a gradient, nothing needs the statistics.
Tensor layer_norm_alone(const Array& input, at::IntArrayRef normalised, const Array& weights, const Array& biases,
                        double epsilon) {
  Norm::of_layer(input, normalised);
  check_coefficients({weights, biases}, normalised);
  return tensor_of(gpupool::nn::layer_norm(input, static_cast<int64_t>(normalised.size()), {weights, biases, epsilon}));
}

std::array<Array, 3> layer_norm_gradients(const Array& gradient, const Array& input, at::IntArrayRef normalised,
                                          const Array& means, const Array& inverse_deviations, const Array& weights,
                                          const Tensor& /*biases*/, Wanted wanted) {
  return Norm::of_layer(input, normalised)
      .backward(gradient, input, means, inverse_deviations, false, weights, normalised.vec(), wanted);
}

std::array<Array, 3> group_norm(const Array& input, const Array& weights, const Array& biases, int64_t batch,
                                int64_t channels, int64_t elements, int64_t groups, double epsilon) {
  const auto [result, means, variances] =
      Norm::of_groups(batch, channels, elements, groups).forward(input, weights, biases, epsilon);
  return {result, means, inverse_deviation(variances, epsilon)};
}

std::array<Array, 3> group_norm_gradients(const Array& gradient, const Array& input, const Array& means,
                                          const Array& inverse_deviations, const Array& weights, int64_t batch,
                                          int64_t channels, int64_t elements, int64_t groups, Wanted wanted) {
  return Norm::of_groups(batch, channels, elements, groups)
      .backward(gradient, input, means, inverse_deviations, false, weights, {channels}, wanted);
}

std::array<Array, 3> batch_norm(const Array& input, const Array& weights, const Array& biases,
                                const Tensor& running_mean, const Tensor& running_variance, bool training,
                                double momentum, double epsilon) {
  const Norm norm = Norm::of_batch(input);
  if (!training) {
    const Array none = Array::empty(widened(input.dtype()), {0});
    return {gpupool::nn::batch_norm(input, read(running_mean), read(running_variance),
                                    {.weights = weights, .biases = biases, .epsilon = epsilon}),
            none, none};
  }
  const auto [result, means, variances] = norm.forward(input, weights, biases, epsilon);
  const auto blend = [&](const Tensor& running, const Array& fresh, double weight) {
    if (running.defined()) multiply_add(fresh, weight, Value(read(running)) * (1 - momentum)).write_to(write(running));
  };
  const auto count = static_cast<double>(norm.count_in_statistic());
  blend(running_mean, means, momentum);
  blend(running_variance, variances, momentum * count / (count - 1));
  return {result, means, inverse_deviation(variances, epsilon)};
}

std::array<Array, 3> batch_norm_gradients(const Array& gradient, const Array& input, const Array& weights,
                                          const Array& running_mean, const Array& running_variance, const Array& means,
                                          const Array& inverse_deviations, bool training, double epsilon,
                                          Wanted wanted) {
  const Norm norm = Norm::of_batch(input);
  return norm.backward(gradient, input, training ? means : running_mean,
                       training ? inverse_deviations : inverse_deviation(running_variance, epsilon), !training, weights,
                       {input.shape()[1]}, wanted);
}

}  // namespace

void register_normalisation() {
  implement("native_layer_norm", layer_norm);
  implement_without_gradient("layer_norm", layer_norm_alone);
  implement("native_layer_norm_backward", layer_norm_gradients);
  implement("native_group_norm", group_norm);
  implement("native_group_norm_backward", group_norm_gradients);
  implement("native_batch_norm", batch_norm);
  implement("_native_batch_norm_legit", batch_norm);
  implement(
      "_native_batch_norm_legit.no_stats",
      +[](const Array& input, const Array& weights, const Array& biases, bool training, double momentum,
          double epsilon) { return batch_norm(input, weights, biases, {}, {}, training, momentum, epsilon); });
  implement("native_batch_norm_backward", batch_norm_gradients);
}

}  // namespace gpupool_torch
