#pragma once

#include "daemon/backend/backend.hpp"

namespace gp::cuda {

// Works out a GPU's speeds from what attributes_of() says of its clocks, its bus and its multiprocessors.
Backend::Speeds speeds_of(const std::map<std::string, int64_t>& attributes);

}  // namespace gp::cuda
