#pragma once

#include <deque>
#include <memory>
#include <span>
#include <vector>

#include "daemon/backend/job.hpp"
#include "daemon/worker/exchange.hpp"

namespace gp {

// Shared by every buffer of one client that a failed job has spoiled, directly or not.
struct Failure {
  Error error;
  bool reported = false;  // some wait has returned it
};

struct Buffer {
  wire::Handle handle{};
  bool live = false;
  uint64_t bytes = 0;
  Block block;  // empty if there are no bytes, or they could not be had
  uint64_t last_use = 0;
  uint64_t last_write = 0;
  std::shared_ptr<Failure> failure;
  Hold hold;  // nothing while the block is this client's alone
  bool common = false;
  bool bequeathed = false;  // a fork may have offered it

  bool has_memory() const { return block.bytes >= bytes; }
  bool is_frozen() const { return hold && !common; }
  bool is_overwritten_by(const Operand& operand) const {
    return operand.access == wire::Access::kWrite && operand.is_contiguous() &&
           static_cast<uint64_t>(operand.bytes()) == bytes;
  }
};

// One client's handles. Every change is written through to its ledger.
class BufferTable {
 public:
  // Takes over whatever buffers the ledger holds.
  BufferTable(Ledger& ledger, std::shared_ptr<Heap> heap, Exchange& exchange);
  BufferTable(const BufferTable&) = delete;
  BufferTable& operator=(const BufferTable&) = delete;
  ~BufferTable();

  Buffer* find(wire::Handle handle);
  // Throws kStaleHandle where find() gives null.
  Buffer& at(wire::Handle handle);
  // Not all are live.
  std::span<Buffer> slots() { return buffers_; }

  // Throws unless a new buffer can have this handle.
  void check_unused(wire::Handle handle) const;
  // Whether a buffer with this handle, or a later one in its slot, has ever been added.
  bool has_seen(wire::Handle handle) const;

  void add(const wire::Allocate& what, const Block& block, std::shared_ptr<Failure> failure);
  void add(const wire::Allocate& what, Exchange::Opened opened);
  void remove(Buffer& buffer);

  // Of common memory, it may be another client's.
  const std::shared_ptr<Failure>& failure_of(Buffer& buffer);
  // By the job with this ticket. Null makes the buffer good again.
  void set_failure(Buffer& buffer, std::shared_ptr<Failure> failure, uint64_t ticket);

  // Gives it a hold, unless it has one.
  void share(Buffer& buffer);
  // Moves a frozen buffer to a block of its own. The job with this ticket may still read the old one.
  void thaw(Buffer& buffer, const Block& block, uint64_t ticket);
  bool was_thawed_by(const Buffer& buffer, uint64_t ticket) const {
    return ledger_.entries[buffer.handle.slot].moved_at == ticket;
  }

  // Ends the hold once `ticket`, which is still to retire, has.
  const Hold& hold_until(Hold hold, uint64_t ticket);
  void retire(uint64_t ticket);

  uint64_t bytes_in_use() const { return ledger_.bytes_in_use.load(std::memory_order_relaxed); }

 private:
  Buffer& new_slot(const wire::Allocate& what);
  void recover(Buffer& buffer, const LedgerEntry& entry);
  static void take(Buffer& buffer, Exchange::Opened opened);
  void count(const Buffer& buffer, int64_t sign);
  void record_place(const Buffer& buffer);
  void record_state(const Buffer& buffer, bool placed = true);

  Ledger& ledger_;
  const std::shared_ptr<Heap> heap_;
  Exchange& exchange_;
  std::vector<Buffer> buffers_;
  std::deque<std::pair<uint64_t, Hold>> letting_go_;  // with their tickets
  uint64_t retired_ = 0;
};

}  // namespace gp
