#pragma once

#include <functional>
#include <map>
#include <string>

#include "daemon/common/ledger.hpp"
#include "daemon/common/link.hpp"
#include "proto/os/memory.hpp"
#include "proto/os/wake.hpp"

namespace gp {

// All that a new worker needs in order to go on serving a client.
struct ClientRecord {
  struct Segment {
    os::SharedDescriptor memory;
    uint64_t bytes;
    bool known_to_worker = false;
  };

  uint64_t id = 0;
  int64_t pid = 0;
  std::function<void(const Error&)> evict;

  os::SharedDescriptor doorbell = os::share(os::create_doorbell());
  os::SharedDescriptor ledger_memory = os::share(os::create_shared_memory("gpupool-ledger", sizeof(Ledger)));
  os::Mapping ledger{*ledger_memory};
  std::map<uint32_t, Segment> segments;
  std::map<uint64_t, pb::KernelImage> kernels;
  uint64_t last_kernel = 0;

  bool attached() const { return segments.at(0).known_to_worker; }

  uint64_t shared_bytes() const {
    uint64_t total = 0;
    for (const auto& [index, segment] : segments) total += segment.bytes;
    return total;
  }

  uint64_t kernel_bytes() const {
    uint64_t total = 0;
    for (const auto& [number, kernel] : kernels) total += kernel.image().size();
    return total;
  }
};

}  // namespace gp
