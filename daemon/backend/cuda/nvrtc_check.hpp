#pragma once

#include "daemon/backend/cuda/driver.hpp"

namespace gp::cuda {

// Throws the reason and the cure unless the NVRTC that the compiler process will load can make kernels that this
// driver runs on a GPU of this compute capability.
void check_nvrtc(const Driver& driver, int capability);

}  // namespace gp::cuda
