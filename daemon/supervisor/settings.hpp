// The daemon's settings, with their defaults.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "daemon/common/optimisations.hpp"
#include "daemon/supervisor/access.hpp"
#include "proto/base/units.hpp"

namespace gp {

// A size in bytes, or a fraction of a total that is not yet known.
struct Amount {
  uint64_t bytes = 0;
  double share = 0;

  uint64_t of(uint64_t whole) const {
    return share != 0 ? std::max<uint64_t>(static_cast<uint64_t>(share * static_cast<double>(whole)), 1) : bytes;
  }
  // The amount as a limit: at most `whole`, and all of it if the amount is zero.
  uint64_t within(uint64_t whole) const { return of(whole) != 0 ? std::min(of(whole), whole) : whole; }
};

// The settings that can change while the daemon runs.
struct Limits {
  Amount device_memory;  // 0: all except what the worker spares
  Amount client_memory;
  Amount local_memory{.share = 0.25};
  uint64_t client_pinned_bytes = 2 * kGiB;
  uint32_t client_handles = 1U << 18;
  uint32_t user_connections = 2048;
  std::optional<Duration> job_timeout;       // 0: no limit
  std::optional<Duration> blocking_timeout;  // applies only if job_timeout is unset
  uint32_t fault_limit = 3;                  // 0: no limit
  Duration handle_timeout = 300s;
  uint64_t spill_bytes = 64 * kGiB;
  Duration compile_timeout = 120s;
  uint64_t compile_memory_bytes = 4 * kGiB;  // 0: no limit
  Duration drain_timeout = 10s;
  Duration idle_exit{};        // 0: never
  Duration idle_worker = 30s;  // 0: never

  Duration job_timeout_on(const std::string& backend) const {
    return job_timeout.value_or(blocking_timeout.value_or(backend == "cpu" ? 600s : 60s));
  }
};

struct NetworkAddress {
  std::string host;
  uint16_t port;
};

struct Settings {
  std::string socket;
  std::string backend = "auto";
  std::vector<uint32_t> devices;  // empty: all
  std::optional<NetworkAddress> metrics;
  std::string cache_directory;
  uint64_t ring_bytes = 256 * kKiB;
  bool pin = true;
  bool exports = true;
  bool stream_memory_ops = true;
  bool standby = true;
  bool warm = true;
  Optimisations optimisations;
  Access access;
  Limits limits;
};

}  // namespace gp
