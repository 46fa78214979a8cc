#pragma once

#include <cstdint>
#include <string>

#include "proto/base/units.hpp"

namespace gp {

struct Settings {
  std::string socket;
  std::string backend;               // "auto", "cuda" or "cpu"
  uint64_t client_memory_bytes = 0;  // 0: no limit
  uint64_t device_memory_bytes = 0;  // 0: the backend's choice
  uint64_t ring_bytes = 256 * kKiB;
  bool pin = true;
  Duration idle_exit{};  // 0: never
  Duration drain_limit = 10s;
  Duration handle_timeout = 300s;
};

}  // namespace gp
