// The device's generators of random numbers.
#pragma once

#include <ATen/core/Generator.h>

#include <gpupool/core.hpp>

namespace gpupool_torch {

at::Generator new_generator(c10::DeviceIndex device);
const at::Generator& default_generator(c10::DeviceIndex device);
// Seeds the default generators of all devices, without connecting to the daemon.
void seed_default_generators(uint64_t seed);

// Takes the next stream from the generator, or else from the current device's default one.
gpupool_distribution next_draw(int32_t kind, const std::optional<at::Generator>& generator);

}  // namespace gpupool_torch
