// What PyTorch needs of a kind of device, other than operators: the current device, streams, events and hooks.
#pragma once

#include <c10/core/Device.h>

namespace gpupool_torch {

// Connects to the daemon, if this process has not yet.
c10::Device current_device();

void register_device();
// Keeps autograd from asking CUDA how many devices it has, which would load the driver.
void forget_cuda();

}  // namespace gpupool_torch
