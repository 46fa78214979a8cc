// The shape rule of a two-dimensional convolution.
#pragma once

#include <array>

#include "proto/base/dims.hpp"

namespace gp::ops {

// Each pair is for the height, then the width.
struct Convolution {
  std::array<int64_t, 2> stride;
  std::array<int64_t, 2> padding;
  std::array<int64_t, 2> dilation;
  int64_t groups;

  // (batch, filters, height, width), from an input of (batch, channels, height, width) and weights of (filters,
  // channels / groups, height, width). Throws if they and the settings do not fit.
  Dims output_shape(const Dims& input, const Dims& weights) const;
};

}  // namespace gp::ops
