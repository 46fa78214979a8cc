// The subcommands. Each returns the exit code.
#pragma once

#include <string>
#include <vector>

#include "proto/base/units.hpp"

namespace gp::cli {

int status(const std::string& socket, bool as_json);
// If it `reports`, it also runs the self-test, and prints nothing personal.
int doctor(const std::string& socket, bool reports);
// If `frames` is 0, runs until the user quits or, without a terminal, prints one frame.
int top(const std::string& socket, Duration interval, unsigned frames);
int trace(const std::string& socket, const std::string& path, Duration length);
// `command` is the words after "run". Returns only if the command cannot be started. An empty `socket` leaves the
// choice of daemon to the command.
int run(const std::string& socket, std::vector<std::string> command);

}  // namespace gp::cli
