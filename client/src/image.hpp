// Filters and resampling, for every real dtype. The C API's comments apply.
#pragma once

#include "client/src/array.hpp"
#include "proto/ops/image.hpp"

namespace gp::client {

Array filter(const Array& input, const Array& weights, const ops::Filter& settings, DType dtype);
// It sets the range to round to itself.
Array resample(const Array& input, const Array& map, ops::Sampling settings, DType dtype, const Dims& shape);

}  // namespace gp::client
