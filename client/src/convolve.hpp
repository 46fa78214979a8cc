#pragma once

#include "client/src/array.hpp"
#include "proto/ops/convolution.hpp"

namespace gp::client {

// The C API's comment applies. `bias` may be null.
Array conv2d(const Array& input, const Array& weights, const Array* bias, const ops::Convolution& settings);

}  // namespace gp::client
