// Which system this is, for a bug report.
#pragma once

#include <string>

namespace gp::os {

// The system's name and version, as "Linux 6.1.0 x86_64". It names neither the machine nor its user.
std::string describe_platform();

}  // namespace gp::os
