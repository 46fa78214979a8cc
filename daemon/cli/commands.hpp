// The subcommands that print. Each returns the exit code.
#pragma once

#include <string>

namespace gp::cli {

int status(const std::string& socket, bool as_json);
int doctor(const std::string& socket);

}  // namespace gp::cli
