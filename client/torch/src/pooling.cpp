// Pooling, and the gradients of max pooling. Those of average pooling are in Python.

#include <ATen/ops/adaptive_max_pool2d_meta.h>
#include <ATen/ops/adaptive_max_pool3d_meta.h>
#include <ATen/ops/avg_pool2d_meta.h>
#include <ATen/ops/avg_pool3d_meta.h>

#include "per_axis.hpp"
#include "registration.hpp"
#include "structured.hpp"

namespace gpupool_torch {
namespace {

namespace nn = gpupool::nn;
using at::IntArrayRef;

template <int64_t kAxes, bool kIndices = false>
Array max_pool(const Array& input, IntArrayRef size, IntArrayRef stride, IntArrayRef padding, IntArrayRef dilation,
               bool ceil_mode) {
  return nn::max_pool(input, kAxes, per_axis(size),
                      {per_axis(stride), per_axis(padding), per_axis(dilation), ceil_mode, kIndices});
}

template <int64_t kAxes>
std::array<Array, 2> max_pool_and_indices(const Array& input, IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
                                          IntArrayRef dilation, bool ceil_mode) {
  return {max_pool<kAxes>(input, size, stride, padding, dilation, ceil_mode),
          max_pool<kAxes, true>(input, size, stride, padding, dilation, ceil_mode)};
}

template <int64_t kAxes>
void adaptive_max_pool(Outputs& out, const Array& input, IntArrayRef lengths) {
  out.set(nn::adaptive_max_pool(input, kAxes, per_axis(lengths)));
  out.set(nn::adaptive_max_pool(input, kAxes, per_axis(lengths), true), 1);
}

// Each index is a position among the elements of its channel.
template <int64_t kAxes>
Array route_to_maxima(const Array& gradient, const Tensor& input, const Array& indices) {
  TORCH_CHECK(input.dim() > kAxes && gradient.shape() == indices.shape(), "the gradient and the indices do not match");
  const Array result = gpupool::zeros(gradient.dtype(), input.sizes().vec());
  if (result.size() == 0 || gradient.size() == 0) return result;
  const Shape by_channel{c10::multiply_integers(input.sizes().slice(0, input.dim() - kAxes)), -1};
  const Array values = gradient.reshape(by_channel);
  const gpupool::Operand operand(values);
  gpupool::detail::check(gpupool_put_along_axis(
      result.reshape(by_channel).handle(), indices.reshape(by_channel).handle(), 1, GPUPOOL_WRAP, "add", &operand));
  return result;
}

template <int64_t kAxes>
Array max_pool_gradient(const Array& gradient, const Tensor& input, IntArrayRef /*size*/, IntArrayRef /*stride*/,
                        IntArrayRef /*padding*/, IntArrayRef /*dilation*/, bool /*ceil_mode*/, const Array& indices) {
  return route_to_maxima<kAxes>(gradient, input, indices);
}

template <int64_t kAxes>
void avg_pool(Outputs& out, const Array& input, IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
              bool ceil_mode, bool counts_padding, std::optional<int64_t> divisor) {
  out.set(nn::avg_pool(input, kAxes, per_axis(size),
                       {per_axis(stride), per_axis(padding), ceil_mode, counts_padding, divisor.value_or(0)}));
}

template <int64_t kAxes>
Array adaptive_avg_pool(const Array& input, IntArrayRef lengths) {
  return nn::adaptive_avg_pool(input, kAxes, per_axis(lengths));
}

// Without a gradient, nothing needs the indices.
template <int64_t kAxes>
Tensor max_pool_alone(const Array& input, IntArrayRef size, IntArrayRef stride, IntArrayRef padding,
                      IntArrayRef dilation, bool ceil_mode) {
  return tensor_of(max_pool<kAxes>(input, size, stride, padding, dilation, ceil_mode));
}

}  // namespace

void register_pooling() {
  using namespace at::meta;
  implement("max_pool2d_with_indices", max_pool_and_indices<2>);
  implement("max_pool3d_with_indices", max_pool_and_indices<3>);
  implement_without_gradient("max_pool2d", max_pool_alone<2>);
  implement_without_gradient("max_pool3d", max_pool_alone<3>);
  implement("max_pool2d_with_indices_backward", max_pool_gradient<2>);
  implement("max_pool3d_with_indices_backward", max_pool_gradient<3>);
  structured<structured_adaptive_max_pool2d>("adaptive_max_pool2d", adaptive_max_pool<2>);
  structured<structured_adaptive_max_pool3d>("adaptive_max_pool3d", adaptive_max_pool<3>);
  implement("adaptive_max_pool2d_backward", route_to_maxima<2>);
  implement("adaptive_max_pool3d_backward", route_to_maxima<3>);
  structured<structured_avg_pool2d>("avg_pool2d", avg_pool<2>);
  structured<structured_avg_pool3d>("avg_pool3d", avg_pool<3>);
  implement("_adaptive_avg_pool2d", adaptive_avg_pool<2>);
  implement("_adaptive_avg_pool3d", adaptive_avg_pool<3>);
}

}  // namespace gpupool_torch
