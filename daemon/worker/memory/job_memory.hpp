#pragma once

#include <optional>
#include <span>
#include <vector>

#include "daemon/worker/memory/buffer_table.hpp"
#include "daemon/worker/memory/host_segments.hpp"

namespace gp {

// The memory of the job that is under way for one client: its operands' addresses, its scratch, and its new blocks. All
// of it counts against the client's quota. A member that returns false or nothing must be called again, and never
// blocks. A lack of memory throws kOutOfMemory.
class JobMemory {
 public:
  JobMemory(const Ledger& ledger, HostSegments& host, ClientMemory& memory, BufferTable& buffers)
      : ledger_(ledger), host_(host), memory_(memory), buffers_(buffers) {}
  JobMemory(const JobMemory&) = delete;
  JobMemory& operator=(const JobMemory&) = delete;
  ~JobMemory() { end_job(); }

  // A block that the client has reserved, if there is one.
  std::optional<Block> take(const ClientMemory::Want& want) { return memory_.take(want, attempt_); }
  // A block that the client has not reserved.
  std::optional<Block> allocate(const ClientMemory::Want& want) { return memory_.allocate(want, attempt_); }
  // The block that was asked for last is no longer wanted.
  void stop_waiting() { attempt_ = {}; }

  bool take_scratch(uint64_t bytes, bool insists);
  std::span<std::byte> scratch() const { return {scratch_.data, scratch_.bytes}; }

  // Gives the operands their addresses. Returns the failure of the first buffer that cannot serve.
  std::shared_ptr<Failure> bind(Job& job);
  // Gives a transfer its addresses in the arena.
  void bind_host(Job& transfer);

  // Takes the blocks for the buffers that `records` allocate, except those that die among them.
  bool take_blocks_for(std::span<const Job> records);
  // Gives a fused job's operands their addresses, in those blocks too. False if one of them has no memory.
  bool bind_fused(Job& fused);
  // Hands over the block that was taken for one of those allocations. It is empty if none was needed.
  Block block_for(const Job& allocation);

  // Gives back the scratch, and any block that has not been handed over.
  void end_job();

 private:
  struct Taken {
    uint64_t ticket;
    wire::Allocate buffer;
    Block block;
  };

  bool bind_fused(Operand& operand, uint64_t ticket);
  void count_bytes();

  const Ledger& ledger_;
  HostSegments& host_;
  ClientMemory& memory_;
  BufferTable& buffers_;
  ClientMemory::Attempt attempt_;
  Block scratch_;
  std::vector<Taken> taken_;
};

}  // namespace gp
