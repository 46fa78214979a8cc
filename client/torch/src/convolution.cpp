// Convolution and its gradients. PyTorch has checked the shapes, and given the input a batch axis.

#include <ATen/Context.h>

#include "kernel.hpp"
#include "per_axis.hpp"
#include "registration.hpp"

namespace gpupool_torch {
namespace {

namespace nn = gpupool::nn;
using at::IntArrayRef;

nn::ConvOptions conv_options(IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation, int64_t groups) {
  return {per_axis(stride), per_axis(padding), per_axis(dilation), groups,
          at::globalContext().allowTF32CuDNN(at::Float32Op::CONV)};
}

nn::PerAxis spatial_lengths(const Array& array) {
  const Shape shape = array.shape();
  return per_axis(IntArrayRef(shape).slice(2));
}

Array convolution(const Array& input, const Array& weights, const Array& bias, IntArrayRef stride, IntArrayRef padding,
                  IntArrayRef dilation, bool transposed, IntArrayRef output_padding, int64_t groups) {
  for (const Array& each : {weights, bias}) {
    TORCH_CHECK(each.handle() == nullptr || each.dtype() == input.dtype(), "Input type (",
                scalar_type_of(input.dtype()), ") and weight or bias type (", scalar_type_of(each.dtype()),
                ") should be the same");
  }
  const nn::ConvOptions options = conv_options(stride, padding, dilation, groups);
  return transposed ? nn::conv_transpose(input, weights, bias, options, per_axis(output_padding))
                    : nn::conv(input, weights, bias, options);
}

// A transposed convolution's gradients are a plain one's, with the input and the output exchanged. Output padding can
// make the plain convolution of the gradient longer than the input, by elements that stand for none of the input's.
std::array<Array, 2> transposed_gradients(const Array& gradient, const Array& input, const Array& weights,
                                          const nn::ConvOptions& options, std::array<bool, 3> wanted) {
  const Shape shape = input.shape();
  const Shape of_gradient = gradient.shape();
  const Shape of_weights = weights.shape();
  std::vector<gpupool::Padding> extra(shape.size());
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    const int64_t reach = options.dilation.values[axis - 2] * (of_weights[axis] - 1) + 1;
    const int64_t padded = of_gradient[axis] + 2 * options.padding.values[axis - 2];
    extra[axis].after = (padded - reach) / options.stride.values[axis - 2] + 1 - shape[axis];
  }
  const bool is_longer = std::ranges::any_of(extra, &gpupool::Padding::after);
  std::array<Array, 2> gradients;
  if (wanted[0]) {
    Array whole = nn::conv(gradient, weights, {}, options);
    for (size_t axis = 2; axis < shape.size(); ++axis) whole = whole.slice(static_cast<int64_t>(axis), 0, shape[axis]);
    gradients[0] = is_longer ? whole.copy() : whole;
  }
  if (wanted[1]) {
    gradients[1] = nn::conv_weight_gradient(is_longer ? gpupool::pad(input, extra) : input, gradient,
                                            spatial_lengths(weights), options);
  }
  return gradients;
}

std::array<Array, 3> convolution_gradients(const Array& gradient, const Array& input, const Array& weights,
                                           IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
                                           bool transposed, IntArrayRef /*output_padding*/, int64_t groups,
                                           std::array<bool, 3> wanted) {
  TORCH_CHECK(input.rank() > 2 && gradient.rank() == input.rank() && weights.rank() == input.rank() &&
                  stride.size() == input.rank() - 2 && std::ranges::min(stride) > 0,
              "the gradient, the input, the weights and the stride of a convolution do not match");
  const nn::ConvOptions options = conv_options(stride, padding, dilation, groups);
  std::array<Array, 3> gradients;
  if (transposed) {
    std::ranges::copy(transposed_gradients(gradient, input, weights, options, wanted), gradients.begin());
  } else {
    if (wanted[0]) gradients[0] = nn::conv_input_gradient(gradient, weights, spatial_lengths(input), options);
    if (wanted[1]) gradients[1] = nn::conv_weight_gradient(gradient, input, spatial_lengths(weights), options);
  }
  if (wanted[2]) {
    Shape others{0};
    for (int64_t axis = 2; std::cmp_less(axis, gradient.rank()); ++axis) others.push_back(axis);
    gradients[2] = gpupool::sum(gradient, {.axes = others});
  }
  return gradients;
}

}  // namespace

void register_convolution() {
  implement("convolution_overrideable", convolution);
  implement("convolution_backward_overrideable", convolution_gradients);
}

}  // namespace gpupool_torch
