// Starting workers and helpers: where their programs and libraries are.
#pragma once

#include <string>
#include <string_view>

#include "proto/os/process.hpp"

namespace gp {

// How to start the program for a role ("worker", "compiler", "inspector" or "planner") and a backend. Throws if this
// build has none. The first call for CUDA may wait some milliseconds for a process that loads the driver.
os::Process::Options helper_options(std::string_view role, std::string_view backend);

// Says how a helper ended, in words that follow "the worker" or another role. `last_line` is its last line of output.
std::string describe_end(const os::Exit& exit, const std::string& last_line);

}  // namespace gp
