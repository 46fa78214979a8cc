// The shapes and settings that image jobs take. The client and the worker both check by these.
#pragma once

#include "proto/base/dims.hpp"
#include "proto/ops/image.hpp"

namespace gp::ops {

// Each throws unless the job is valid. Empty outputs pass.
void check_filter(const Filter& filter, const Dims& shape, const Dims& weights);
void check_sampling(const Sampling& sampling, const Dims& output, const Dims& input, const Dims& map);

}  // namespace gp::ops
