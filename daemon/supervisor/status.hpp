#pragma once

#include <map>
#include <memory>
#include <string>

#include "daemon/supervisor/worker_host.hpp"

namespace gp {

using Workers = std::map<uint32_t, std::unique_ptr<WorkerHost>>;  // by device

// The document that docs/daemon.md describes. It asks no worker, so it never waits.
std::string status_json(const Settings& settings, const std::string& why_not_cuda, const Workers& workers);

}  // namespace gp
