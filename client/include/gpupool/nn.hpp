// The C++ API's layers of neural networks. Include <gpupool/gpupool.hpp>. An optional array may be {}.
#ifndef GPUPOOL_NN_HPP_
#define GPUPOOL_NN_HPP_

#include <cmath>
#include <gpupool/core.hpp>

namespace gpupool::nn {

// One value for all spatial axes, or one for each. With none, the setting has its default.
struct PerAxis : gpupool_per_axis {
  PerAxis() : gpupool_per_axis{} {}
  PerAxis(int64_t all) : gpupool_per_axis{1, {all}} {}
  PerAxis(int64_t height, int64_t width) : gpupool_per_axis{2, {height, width}} {}
  PerAxis(int64_t depth, int64_t height, int64_t width) : gpupool_per_axis{3, {depth, height, width}} {}
};

struct ConvOptions {
  PerAxis stride = {}, padding = {}, dilation = {};
  int64_t groups = 1;
  bool tf32 = false;

  gpupool_conv_options plain() const { return {stride, padding, dilation, groups, static_cast<int>(tf32)}; }
};

inline Array conv(const Array& input, const Array& weights, const Array& bias = {}, const ConvOptions& options = {}) {
  return Array(std::in_place, gpupool_nn_conv, input.handle(), weights.handle(), bias.handle(), options.plain());
}
inline Array conv_transpose(const Array& input, const Array& weights, const Array& bias = {},
                            const ConvOptions& options = {}, PerAxis output_padding = {}) {
  return Array(std::in_place, gpupool_nn_conv_transpose, input.handle(), weights.handle(), bias.handle(),
               output_padding, options.plain());
}
inline Array conv_input_gradient(const Array& output_gradient, const Array& weights, PerAxis input_lengths,
                                 const ConvOptions& options = {}) {
  return Array(std::in_place, gpupool_nn_conv_input_gradient, output_gradient.handle(), weights.handle(), input_lengths,
               options.plain());
}
inline Array conv_weight_gradient(const Array& output_gradient, const Array& input, PerAxis weight_lengths,
                                  const ConvOptions& options = {}) {
  return Array(std::in_place, gpupool_nn_conv_weight_gradient, output_gradient.handle(), input.handle(), weight_lengths,
               options.plain());
}

struct MatmulOptions {
  bool tf32 = false;
};

inline Array matmul(const Array& a, const Array& b, const MatmulOptions& options) {
  return Array(std::in_place, gpupool_nn_matmul, a.handle(), b.handle(), static_cast<int>(options.tf32));
}

struct MaxPoolOptions {
  PerAxis stride = {}, padding = {}, dilation = {};
  bool ceil_mode = false;
  bool indices = false;
};

struct AvgPoolOptions {
  PerAxis stride = {}, padding = {};
  bool ceil_mode = false;
  bool count_include_pad = true;
  int64_t divisor = 0;
};

inline Array max_pool(const Array& input, int64_t axes, PerAxis size, const MaxPoolOptions& options = {}) {
  return Array(std::in_place, gpupool_nn_max_pool, input.handle(), axes, size, options.stride, options.padding,
               options.dilation, static_cast<int>(options.ceil_mode), static_cast<int>(options.indices));
}
inline Array avg_pool(const Array& input, int64_t axes, PerAxis size, const AvgPoolOptions& options = {}) {
  return Array(std::in_place, gpupool_nn_avg_pool, input.handle(), axes, size, options.stride, options.padding,
               static_cast<int>(options.ceil_mode), static_cast<int>(options.count_include_pad), options.divisor);
}
inline Array adaptive_max_pool(const Array& input, int64_t axes, PerAxis lengths, bool indices = false) {
  return Array(std::in_place, gpupool_nn_adaptive_max_pool, input.handle(), axes, lengths, static_cast<int>(indices));
}
inline Array adaptive_avg_pool(const Array& input, int64_t axes, PerAxis lengths) {
  return Array(std::in_place, gpupool_nn_adaptive_avg_pool, input.handle(), axes, lengths);
}

struct NormOptions {
  Array weights = {}, biases = {};
  double epsilon = 1e-5;
};

struct BatchNormOptions {
  Array weights = {}, biases = {};
  bool training = false;
  double momentum = 0.1;
  double epsilon = 1e-5;
};

inline Array layer_norm(const Array& input, int64_t axes, const NormOptions& options = {}) {
  return Array(std::in_place, gpupool_nn_layer_norm, input.handle(), axes, options.weights.handle(),
               options.biases.handle(), options.epsilon);
}
inline Array group_norm(const Array& input, int64_t groups, const NormOptions& options = {}) {
  return Array(std::in_place, gpupool_nn_group_norm, input.handle(), groups, options.weights.handle(),
               options.biases.handle(), options.epsilon);
}
inline Array batch_norm(const Array& input, const Array& running_mean, const Array& running_variance,
                        const BatchNormOptions& options = {}) {
  return Array(std::in_place, gpupool_nn_batch_norm, input.handle(), running_mean.handle(), running_variance.handle(),
               options.weights.handle(), options.biases.handle(), static_cast<int>(options.training), options.momentum,
               options.epsilon);
}

struct AttentionOptions {
  std::optional<double> scale = {};  // by default 1 / sqrt(features)
  bool causal = false;
  bool tf32 = false;
};

inline Array attention(const Array& queries, const Array& keys, const Array& values,
                       const AttentionOptions& options = {}) {
  const double features = queries.rank() != 0 ? static_cast<double>(queries.shape().back()) : 1;
  return Array(std::in_place, gpupool_nn_attention, queries.handle(), keys.handle(), values.handle(),
               options.scale.value_or(1 / std::sqrt(features)), static_cast<int>(options.causal),
               static_cast<int>(options.tf32));
}

inline Array softmax(const Array& input, int64_t axis) {
  return Array(std::in_place, gpupool_nn_softmax, input.handle(), axis);
}
inline Array log_softmax(const Array& input, int64_t axis) {
  return Array(std::in_place, gpupool_nn_log_softmax, input.handle(), axis);
}

}  // namespace gpupool::nn

#endif  // GPUPOOL_NN_HPP_
