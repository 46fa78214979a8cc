// What outlives a worker. The supervisor owns these segments and no client maps them.
//
// They hold no pointers, and are valid after SIGKILL at any instruction: each change takes effect with one atomic
// store. Free lists and the like are not kept, since a new worker derives them.
#pragma once

#include <array>
#include <atomic>
#include <cstdint>

#include "proto/wire/record.hpp"
#include "proto/wire/segment.hpp"

namespace gp {

struct Placement {
  uint64_t bytes;
  uint64_t origin;  // the client whose heap it was cut from
  uint64_t slab;    // 0: it has no memory
  uint64_t offset_bytes;
};

// For `gpupool status`.
struct Traffic {
  std::atomic<uint64_t> uploads;
  std::atomic<uint64_t> bytes_uploaded;
  std::atomic<uint64_t> downloads;
  std::atomic<uint64_t> bytes_downloaded;
  std::atomic<uint64_t> copies_on_write;
};

struct LedgerEntry {
  struct State {
    uint32_t generation;
    uint8_t failure;  // a Code
    bool live;
    bool placed;  // false while `place` is being changed
    bool shared;  // other ledgers, and offers, may name the same place
  };

  std::atomic<State> state;  // stored last
  Placement place;
  uint64_t moved_at;  // the ticket of the last job that gave it a copy of what it had shared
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
  std::atomic<uint64_t> bytes_shared;  // of those
  std::atomic<uint64_t> jobs_run;
  std::atomic<uint64_t> jobs_skipped;
  Traffic traffic;

  std::atomic<uint64_t> entry_count;
  std::array<LedgerEntry, wire::kMaxHandles> entries;
};

inline constexpr uint64_t kMaxOffers = uint64_t{1} << 20;

// A buffer that waits to be opened by another client.
struct OfferRecord {
  wire::Name name;
  Placement place;
  std::atomic<Time> deadline;           // Time::max() if it has none
  std::atomic<uint64_t> superseded_at;  // Passing::kInherited: the ticket at which the sender's values changed
  std::atomic<uint8_t> failure;         // a Code
  std::atomic<bool> keeps;              // its memory, when no client holds that
  std::atomic<bool> settled;            // the sender's jobs before it have finished
  std::atomic<bool> live;               // stored last
};
static_assert(std::atomic<Time>::is_always_lock_free);

// One per device. Only the records in use ever get memory.
struct OfferLedger {
  std::atomic<uint64_t> record_count;
  std::array<OfferRecord, kMaxOffers> records;
};

// One per device, for `gpupool status`.
struct WorkerCounters {
  std::atomic<uint64_t> fft_plans;
  std::atomic<uint64_t> kernels;
  std::atomic<uint64_t> offers;
  std::atomic<uint64_t> bytes_shared;  // each block once, however many hold it
  Traffic traffic;
};

// How a worker exits when its device has faulted.
inline constexpr int kExitDeviceFault = 70;

// For a counter with one writer, which needs no locked instruction.
inline void count_up(std::atomic<uint64_t>& counter, uint64_t amount = 1) {
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

}  // namespace gp
