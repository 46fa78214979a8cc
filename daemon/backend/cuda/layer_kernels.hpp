#pragma once

#include "daemon/backend/cuda/own_kernels.hpp"
#include "daemon/backend/model_device.hpp"

namespace gp::cuda {

// The one module that has the kernels of all fused layers.
Variant variant_of_layers();

// Waits until that module has been compiled and loaded.
std::unique_ptr<const LayerKernels> load_layer_kernels(const Driver& driver, const Backend::Services& services,
                                                       OwnKernels& kernels);

}  // namespace gp::cuda
