#pragma once

#include "daemon/worker/context.hpp"
#include "daemon/worker/models/model_host.hpp"
#include "daemon/worker/supervisor_link.hpp"

namespace gp {

// The body of the worker's watch thread. About once a second it renews the heartbeat, reports any job that is past its
// deadline, and unloads unused models.
[[noreturn]] void watch(SupervisorLink& link, const Context& context, ModelHost& models);

}  // namespace gp
