#pragma once

#include <map>
#include <string>

#include "daemon/backend/cuda/driver.hpp"

namespace gp::cuda {

// The body of Backend::attributes. It leaves out any that the driver does not give.
std::map<std::string, int64_t> attributes_of(const Driver& driver, CUdevice device);

}  // namespace gp::cuda
