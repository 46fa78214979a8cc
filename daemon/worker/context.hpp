#pragma once

#include <functional>
#include <string>

#include "daemon/backend/backend.hpp"
#include "daemon/worker/blocking_pool.hpp"
#include "daemon/worker/exchange.hpp"

namespace gp {

// What all of a worker's clients share.
struct Context {
  // News for the supervisor. None waits for an answer.
  struct Notices {
    std::function<void(uint64_t client, uint32_t segment)> segment_dropped;
    std::function<void(uint64_t client, uint64_t kernel)> kernel_dropped;
    std::function<void(uint64_t client, const Error& why)> evicted;
  };

  Backend& backend;
  SlabPool& slabs;
  Exchange& exchange;
  Traffic& traffic;
  BlockingPool& blocking;
  ResourceCache& kernels;
  // Runs the calls that wait for the whole device, so that no dispatch thread makes them.
  TaskThread& gate;
  Notices notices;

  uint64_t ring_bytes;
  uint64_t client_memory_bytes;
  bool pin;
  std::string predecessor_end;
  bool predecessor_faulted;

  // Why a job or an offer that the last worker left unfinished has failed.
  Error loss(Code code = Code::kDeviceLost) const {
    return {code, cat("this job was unfinished when the worker ", predecessor_end)};
  }
  // Starts loading it unless it is in the cache.
  std::shared_ptr<const Resource> load(const std::shared_ptr<const KernelCode>& code) const;
};

}  // namespace gp
