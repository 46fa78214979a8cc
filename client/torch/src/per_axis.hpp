#pragma once

#include <c10/util/ArrayRef.h>

#include <gpupool/nn.hpp>

namespace gpupool_torch {

// A setting of a layer, such as its stride, in gpupool's form.
inline gpupool::nn::PerAxis per_axis(c10::IntArrayRef values) {
  gpupool::nn::PerAxis setting;
  TORCH_CHECK(values.size() <= std::size(setting.values), "gpupool's layers have at most three spatial dimensions");
  setting.count = values.size();
  std::ranges::copy(values, setting.values);
  return setting;
}

}  // namespace gpupool_torch
