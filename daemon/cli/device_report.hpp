// The part of `gpupool doctor --report` that describes the device and runs the self-test on it.
#pragma once

#include <string>

#include "daemon/cli/findings.hpp"

namespace gp::cli {

// Uses the daemon at `socket`. If none answers there, starts one of its own, which ends before this returns.
void report_on_device(const std::string& socket, Findings& findings);

}  // namespace gp::cli
