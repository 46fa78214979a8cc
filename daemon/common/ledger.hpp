// What outlives a worker. The supervisor owns these segments and no client maps them.
//
// They hold no pointers, and are valid after SIGKILL at any instruction: each change takes effect with one atomic
// store. Free lists and the like are not kept, since a new worker derives them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "proto/wire/segment.hpp"

namespace gp {

struct LedgerEntry {
  struct State {
    uint32_t generation;
    uint16_t failure;  // a Code
    bool live;
    bool backed;
  };

  std::atomic<State> state;  // stored last
  uint64_t bytes;
  uint64_t slab;
  uint64_t offset_bytes;
};
static_assert(std::atomic<LedgerEntry::State>::is_always_lock_free);

// One per client. Only the entries in use ever get memory.
struct Ledger {
  // Records up to `retired` are finished. Those from there to `begun` may have done any part of their work.
  // Later ones have done none.
  std::atomic<uint64_t> retired;
  std::atomic<uint64_t> begun;

  // For `gpupool status`, which so never has to ask a busy worker.
  std::atomic<uint64_t> bytes_in_use;
  std::atomic<uint64_t> jobs_run;
  std::atomic<uint64_t> jobs_skipped;

  std::atomic<uint64_t> entry_count;
  std::array<LedgerEntry, wire::kMaxHandles> entries;
};

// One per worker, for `gpupool status`.
struct WorkerCounters {
  std::atomic<uint64_t> fft_plans;
  std::atomic<uint64_t> kernels;
};

// How a worker exits when its device has faulted.
inline constexpr int kExitDeviceFault = 70;

// For a counter with one writer, which needs no locked instruction.
inline void count_up(std::atomic<uint64_t>& counter, uint64_t amount = 1) {
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

}  // namespace gp
