// The state that outlives a worker, in shared memory. The supervisor owns that memory, and no client maps it.
//
// The structures hold no pointers, and are valid after SIGKILL at any instruction: each change takes effect with one
// atomic store, or can be undone. Free lists and the like are not kept, since a new worker derives them.
#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "proto/os/family.hpp"
#include "proto/os/memory.hpp"
#include "proto/wire/record.hpp"
#include "proto/wire/segment.hpp"

namespace gp {

struct Placement {
  uint64_t bytes;
  uint64_t origin;  // the client whose heap the block was cut from
  uint64_t slab;    // 0 if the buffer has no memory
  uint64_t offset_bytes;
};

// Counts of transfers, for `gpupool status`.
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
    bool shared;  // other ledgers, and offers, may name the same place
    uint8_t unused;
  };
  struct Details {
    Placement place;
    uint64_t first_write;  // the ticket of the buffer's first write; 0 while it has no values
    uint64_t failure;      // the serial of a FailureRecord
  };

  std::atomic<State> state;
  Details details;
};
static_assert(std::atomic<LedgerEntry::State>::is_always_lock_free);

// What an entry was before a record changed it.
struct LedgerChange {
  uint64_t ticket;
  uint64_t kept_until;  // the entry's old memory is not reused until this ticket retires
  uint64_t slot;
  LedgerEntry::State state;
  LedgerEntry::Details details;
};

// A block that is spare, or has been. A new worker treats it as spare unless a LedgerEntry names it.
struct SpareRecord {
  std::atomic<uint64_t> slab;  // stored last; 0 if this record is unused
  uint64_t offset_bytes;
  uint64_t bytes;
  uint64_t released_at;  // from the wire::BlockRequest that the block was granted for
};

// An undo copy: part of a buffer, as it was before a job overwrote it.
struct UndoRecord {
  std::atomic<uint64_t> ticket;  // that job's ticket, stored last; 0 if this record is unused
  wire::Handle buffer;
  uint64_t offset_bytes;
  Placement copy;
};

// A time slice that cannot run again once it has begun, since it overwrites what it reads.
struct ExposedTimeSlice {
  std::atomic<uint64_t> after;  // the slice has the tickets above `after`, up to `until`
  std::atomic<uint64_t> until;
};

struct FailureRecord {
  std::atomic<uint64_t> serial;       // stored last; 0 if this record is unused
  std::atomic<uint64_t> reported_at;  // the ticket at which the client was told of the failure, or 0
  uint64_t made_at;
  wire::Reply text;
};

// Commits memory for a row of a ledger's table. Call it for each row in order, before the row's first use. It may
// throw.
template <class Row, size_t kRows>
void grow(std::array<Row, kRows>& table, uint64_t index) {
  constexpr uint64_t kStep = 1024;
  static_assert(kRows % kStep == 0);
  if (index % kStep == 0) os::commit(&table.at(index), kStep * sizeof(Row));
}

// One client's handles, progress and counters. Only the entries in use ever get memory.
struct Ledger {
  static os::Descriptor create() {
    return os::create_sparse_memory("gpupool-ledger", sizeof(Ledger), offsetof(Ledger, entries));
  }
  // Commits the entry's memory first. For the supervisor, which does not know how far the worker has grown the table.
  LedgerEntry& any_entry(uint64_t slot) {
    os::commit(&entries.at(slot), sizeof(LedgerEntry));
    return entries[slot];
  }

  // Records up to `retired` are finished. This worker has begun those up to `begun`, and earlier workers those up to
  // `interrupted`. Later records have done no work. Those up to `damaged` may have overwritten their own inputs for
  // good.
  std::atomic<uint64_t> retired;
  std::atomic<uint64_t> begun;
  std::atomic<uint64_t> interrupted;
  std::atomic<uint64_t> damaged;

  // For attributing a fault: the id of the custom kernel or model that this worker launched last, the ticket of that
  // launch, and the ticket of the last launch of a different one.
  std::atomic<uint64_t> last_kernel;
  std::atomic<uint64_t> last_launch;
  std::atomic<uint64_t> other_launch;
  // For attributing a reset of the GPU: the ticket of the last job that is a custom kernel or may take long.
  std::atomic<uint64_t> last_risky;

  std::atomic<wire::Priority> priority;
  os::Family family;  // the supervisor writes it, before any worker has the ledger

  // Counters for `gpupool status`, so that it never has to ask a busy worker.
  std::atomic<uint64_t> bytes_in_use;
  std::atomic<uint64_t> bytes_shared;  // the part of `bytes_in_use` that is shared
  std::atomic<uint64_t> model_bytes;   // besides `bytes_in_use`: the weights of the client's models, and its instances
  std::atomic<uint64_t> model_replays;
  std::atomic<uint64_t> jobs_run;
  std::atomic<uint64_t> jobs_skipped;
  std::atomic<uint64_t> jobs_fused;
  std::atomic<uint64_t> jobs_batched;
  std::atomic<uint64_t> device_ns;
  std::atomic<uint64_t> queued_ns;
  Traffic traffic;

  std::atomic<uint64_t> last_failure;  // the serial of the newest FailureRecord
  std::array<FailureRecord, 16> failures;

  // A ring of changes to `entries`, with which rewind() undoes the records that did not finish. A change is logged and
  // counted before its entry is modified.
  std::atomic<uint64_t> change_count;
  std::atomic<uint64_t> final_changes;  // the first this many changes are never undone
  std::array<LedgerChange, 4096> changes;

  // `exposed` and `undo` are rings, large enough for all the work that can be unfinished.
  std::array<ExposedTimeSlice, 256> exposed;
  std::atomic<uint64_t> undo_count;
  std::array<UndoRecord, 512> undo;

  std::atomic<uint64_t> entry_count;
  std::atomic<uint64_t> spare_count;
  std::array<LedgerEntry, wire::kMaxHandles> entries;
  std::array<SpareRecord, size_t{2} * wire::kMaxHandles> spares;
};

// The most offers that handles and tokens may have. Offers to forked children may be as many again.
inline constexpr uint64_t kMaxOffers = uint64_t{1} << 20;

// A buffer that waits to be opened by another client.
struct OfferRecord {
  wire::Name name;
  Placement place;
  os::Family family;  // the sender's
  Time made_at;
  std::atomic<uint64_t> spilled_at;     // 0 if the contents are at `place`; else their offset in the spill file, plus 1
  std::atomic<uint64_t> superseded_at;  // Passing::kInherited: the ticket at which the sender's values changed
  std::atomic<uint8_t> failure;         // a Code
  std::atomic<bool> keeps;              // whether the offer keeps the memory when no client holds it
  std::atomic<bool> is_watched;         // Passing::kInherited: every child that could open it holds a fork lock
  std::atomic<bool> live;               // stored last
};

// All the offers on one device. Only the records in use ever get memory.
struct OfferLedger {
  static os::Descriptor create() {
    return os::create_sparse_memory("gpupool-offers", sizeof(OfferLedger), offsetof(OfferLedger, records));
  }

  std::atomic<uint64_t> record_count;
  std::array<OfferRecord, 2 * kMaxOffers> records;
};

// One device's counters, for `gpupool status`.
struct WorkerCounters {
  std::atomic<uint64_t> fft_plans;
  std::atomic<uint64_t> kernels;
  std::atomic<uint64_t> graphs;
  std::atomic<uint64_t> general_kernels;
  std::atomic<uint64_t> models;
  std::atomic<uint64_t> model_sessions;
  std::atomic<uint64_t> model_fused_layers;
  std::atomic<uint64_t> model_instances;
  std::atomic<uint64_t> model_bytes;  // counts each model's weights once
  std::atomic<uint64_t> offers;
  std::atomic<uint64_t> bytes_shared;  // counts each block once, however many clients hold it
  std::atomic<uint64_t> bytes_spilled;
  std::atomic<uint64_t> pin_failures;
  std::atomic<Time> heartbeat;  // the worker updates it at least twice a second
  // The device's traffic is the sum of these parts. Each client always adds to the same part, so that dispatch threads
  // seldom share a cache line.
  struct alignas(128) Part : Traffic {};
  std::array<Part, 32> traffic;
};

static_assert(std::atomic<Time>::is_always_lock_free);

// A worker's exit code when a kernel has faulted.
inline constexpr int kExitDeviceFault = 70;
// A worker's exit code when the system has reset the GPU, because a job held it for too long.
inline constexpr int kExitDeviceReset = 71;

// Adds to a counter that has only one writer, and so needs no locked instruction.
inline void count_up(std::atomic<uint64_t>& counter, uint64_t amount = 1) {
  counter.store(counter.load(std::memory_order_relaxed) + amount, std::memory_order_relaxed);
}

}  // namespace gp
