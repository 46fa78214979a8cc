#include "client/src/nn/common.hpp"

namespace gp::client {

Array softmax(const ops::Softmax& op, const Array& input, int64_t axis) {
  const Dims shape = input.rank() != 0 ? input.shape : Dims{1};
  const size_t along = checked_axis(axis, shape.size());
  const Dims lines{volume_of(shape, 0, along), shape[along], volume_of(shape, along + 1, shape.size())};
  Array out = input.empty_beside(checked_float(input.dtype), input.shape);
  submit_layer(op, reshape(out, lines), {reshape(contiguous(input), lines)});
  return out;
}

}  // namespace gp::client

using namespace gp::client;

gpupool_status gpupool_nn_softmax(const gpupool_array* input, int64_t axis, gpupool_array** result) {
  return guarded("softmax", result, [&] { return softmax({}, array_of(input), axis); });
}

gpupool_status gpupool_nn_log_softmax(const gpupool_array* input, int64_t axis, gpupool_array** result) {
  return guarded("log_softmax", result, [&] { return softmax({.gives_logarithm = 1}, array_of(input), axis); });
}
