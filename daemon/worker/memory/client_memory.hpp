#pragma once

#include <memory>
#include <optional>

#include "daemon/worker/context.hpp"
#include "daemon/worker/memory/spare_blocks.hpp"

namespace gp {

// Where one client's blocks come from and go: its spare ones, its heap within its quota, and last what the Reclaimer
// can free. It keeps the worker's side of the lease in proto/wire/reservation.hpp. Never blocks.
class ClientMemory {
 public:
  struct Want {
    uint64_t bytes;
    const char* what;  // for the error, as in "an array"
    // Whether others are to give up what they can spare, and arrays in transit to leave the device.
    bool insists = true;
    // Of an array whose place in the quota it takes.
    uint64_t replaced_bytes = 0;
  };

  // What a caller keeps between its calls for one block.
  struct Attempt {
    enum class Next : uint8_t { kReleaseOwn, kReleaseAll, kSpill, kGiveUp };

    Next next = Next::kReleaseOwn;
    Heap::Growth growth;
    std::shared_ptr<Reclaimer::Request> reclaiming;
  };

  ClientMemory(uint64_t client, const Context& context, Ledger& ledger, wire::Header& header);

  const std::shared_ptr<Heap>& heap() const { return heap_; }
  // Once the client's arrays have claimed their blocks.
  void recover() { spares_.recover(); }

  // These give nothing if the caller must try again, after a fence. They throw kOutOfMemory.
  // A new block.
  std::optional<Block> allocate(const Want& want, Attempt& attempt);
  // A spare one if there is any, and otherwise a new one.
  std::optional<Block> take(const Want& want, Attempt& attempt);
  // A new one, if that takes no slab.
  std::optional<Block> allocate_at_hand(uint64_t bytes);
  bool fits_quota(uint64_t bytes) const;
  // What the quota leaves, if the spare blocks count as free.
  uint64_t room_bytes() const;

  // The block becomes spare. It has older values unless it has only been written since the last fence.
  void give_back(const Block& block, uint64_t last_use, bool has_older_values);
  // For a request that the client made after the kReleaseSpares with this ticket.
  void grant(const Block& block, uint64_t released_at);
  // The block goes to the heap.
  void release(const Block& block, uint64_t last_use) { spares_.release(block, last_use); }
  // The client has spent a block that was not needed after all.
  void release_one(uint64_t bytes);
  // The block is no longer the client's alone.
  void unlist(Block& block) { spares_.unlist(block); }
  uint64_t spare_bytes() const { return spares_.bytes(); }
  // The blocks that the job under way has taken are neither spare nor an array's, but they count in the quota too.
  void set_job_bytes(uint64_t bytes) { job_bytes_ = bytes; }

  void release_spares(uint64_t ticket);
  // Takes the spare blocks back from the client. It lets go of `until_done` once they are free, as are those of the
  // arrays that the client has freed so far.
  void revoke(std::shared_ptr<void> until_done = nullptr);
  bool is_revoked() const { return (header_.spares_lease.load() & wire::kSparesRevoked) != 0; }
  bool is_awaited() const { return until_done_ != nullptr; }
  // Call it every few seconds: it revokes the lease if much has gone unused.
  void tidy();

  // The records up to these tickets have been launched, followed by a fence, and finished. `is_running` is whether a
  // job has been under way since the last call.
  void launched(uint64_t ticket, bool is_running) {
    launched_ = ticket;
    if (revoked_at_) [[unlikely]]
      follow_revocation(is_running);
  }
  void fenced(uint64_t ticket);
  void retire(uint64_t ticket);
  uint64_t last_fenced() const { return fenced_; }

 private:
  uint64_t used_bytes() const;
  bool make_room(const Want& want, bool is_over_quota, Attempt& attempt);
  void grow_for_later(uint64_t bytes);
  void follow_revocation(bool is_running);

  const Context& context_;
  Ledger& ledger_;
  wire::Header& header_;
  const std::shared_ptr<Heap> heap_;
  SpareBlocks spares_;
  uint64_t job_bytes_ = 0;
  uint64_t launched_;
  uint64_t launched_at_tidy_ = 0;
  uint64_t fenced_;
  std::optional<uint64_t> revoked_at_;  // the lease's ticket, from its revocation to the next kReleaseSpares
  bool keeps_spares_ = true;            // false once the records up to that ticket have run
  std::shared_ptr<void> until_done_;
  uint64_t done_at_ = 0;  // a ticket
  Time awaited_since_;
  Time last_running_;
  Time next_growth_;
};

}  // namespace gp
