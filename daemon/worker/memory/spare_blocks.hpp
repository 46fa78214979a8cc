#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "daemon/common/ledger.hpp"
#include "daemon/worker/memory/heap.hpp"

namespace gp {

// The blocks that one client has reserved and that no array has. They are listed in its ledger, so that a new worker
// finds them. A block stays listed while an array has it, so passing it between arrays writes nothing to that list.
class SpareBlocks {
 public:
  SpareBlocks(Ledger& ledger, Heap& heap) : ledger_(ledger), heap_(heap), retired_(ledger.retired) {}
  SpareBlocks(const SpareBlocks&) = delete;
  SpareBlocks& operator=(const SpareBlocks&) = delete;
  ~SpareBlocks();

  // Takes over the blocks that the ledger lists. The client's arrays must have claimed their blocks first.
  void recover();

  // The size of all spare blocks, including those that are on their way back to the heap.
  uint64_t bytes() const { return bytes_; }
  bool is_releasing() const { return !releasing_.empty(); }

  // Adds an *early* block: the client counts it only after the kReleaseSpares with this ticket, which is still to run.
  void add_early(Block block, uint64_t released_at);
  // A block is *busy* if a job since the last fence has read older values from it. It may not be overwritten before the
  // next fence, or that job could not run again.
  void add(Block block, uint64_t last_use, bool is_busy);
  void fenced();

  // Takes the block with the lowest address among those that are not busy. A program that repeats itself then gets the
  // same addresses each time, which the replay of library calls needs.
  std::optional<Block> take(uint64_t bytes);
  bool has_busy(uint64_t bytes) const;
  uint64_t busy_bytes() const { return busy_bytes_; }

  // Removes from the ledger's list a block that will not become spare again.
  void unlist(Block& block);
  // Returns the block to the heap once the ticket `last_use` has retired.
  void release(const Block& block, uint64_t last_use);
  // Releases every spare block except the early ones.
  void release_all();
  // The kReleaseSpares with this ticket has run, so the early blocks that waited for it become ordinary spares.
  void accept_early(uint64_t ticket);
  void retire(uint64_t ticket);

  // The size of the blocks that have not been used since the last call.
  uint64_t count_idle_bytes();

 private:
  struct Spare {
    Block block;
    uint64_t ticket;  // the ticket of the block's last use; for an early block, that of the kReleaseSpares
    bool is_idle = false;
  };

  static bool comes_later(const Spare& one, const Spare& other) { return one.block.data > other.block.data; }
  void list(Block& block, uint64_t released_at);
  void add_ready(const Spare& spare);

  Ledger& ledger_;
  Heap& heap_;
  std::unordered_map<uint64_t, std::vector<Spare>> ready_;  // by size; each vector is a binary heap
  std::vector<Spare> busy_, early_, releasing_;
  std::vector<uint32_t> unused_rows_;
  uint64_t bytes_ = 0;
  uint64_t busy_bytes_ = 0;
  uint64_t retired_;
};

}  // namespace gp
