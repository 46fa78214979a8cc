// The workers, compilers and planners: where they are, and where their libraries are.
#pragma once

#include <string>
#include <string_view>

#include "proto/os/process.hpp"

namespace gp {

// How to start the program for a role ("worker", "compiler" or "planner") and a backend. Throws if this build has none.
os::Process::Options helper_options(std::string_view role, std::string_view backend);

// Follows "the worker", or another role. `last_line` is the last that it printed.
std::string describe_end(const os::Exit& exit, const std::string& last_line, std::string_view backend);

}  // namespace gp
