#pragma once

#include <optional>
#include <string>

#include "proto/os/channel.hpp"

namespace gp::cli {

// Nothing at the timeout. Throws os::HungUp.
std::optional<os::Frame> receive_within(os::Channel& channel, Duration timeout);

// These give nothing, or false, if no daemon listens. They never start one.
std::optional<std::string> fetch_status(const std::string& socket);
// Returns once the daemon has drained and gone.
bool stop_daemon(const std::string& socket);

}  // namespace gp::cli
