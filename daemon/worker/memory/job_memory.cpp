#include "daemon/worker/memory/job_memory.hpp"

#include <algorithm>

namespace gp {

void JobMemory::count_bytes() {
  uint64_t bytes = scratch_.bytes;
  for (const Taken& each : taken_) bytes += each.block.bytes;
  memory_.set_job_bytes(bytes);
}

bool JobMemory::take_scratch(uint64_t bytes, bool insists) {
  if (bytes <= scratch_.bytes) return true;
  memory_.give_back(std::exchange(scratch_, {}), ledger_.begun, false);
  count_bytes();
  scratch_ = take({bytes, "a workspace", insists}).value_or(Block{});
  count_bytes();
  return scratch_.bytes != 0;
}

std::shared_ptr<Failure> JobMemory::bind(Job& job) {
  for (Operand& operand : job.operands) {
    Buffer& buffer = buffers_.at(operand.handle);
    buffer.last_use = job.ticket;
    if (buffers_.failure_of(buffer) && !(buffer.has_memory() && buffer.is_overwritten_by(operand))) {
      return buffer.failure;
    }
    operand.check_within(buffer.has_memory() ? buffer.bytes : 0);
    operand.data = operand.count() != 0 ? buffer.block.data + operand.offset_bytes : nullptr;
  }
  return nullptr;
}

void JobMemory::bind_host(Job& transfer) {
  transfer.host = host_.use(transfer.host_ref, transfer.operands[0].bytes(), transfer.ticket);
  if (transfer.host == nullptr) fail(Code::kInvalidValue, "the host memory named is not in this client's arena");
  const std::span pinned = host_.use_on_device(transfer.host_ref.segment, transfer.ticket);
  transfer.host_on_device = pinned.empty() ? nullptr : pinned.data() + transfer.host_ref.offset_bytes;
}

bool JobMemory::take_blocks_for(std::span<const Job> records) {
  for (const Job& job : records) {  // NOLINT(readability-use-anyofallof): it takes blocks as it goes
    const bool needs_block =
        job.opcode == wire::Opcode::kAllocate && job.buffer.bytes != 0 && job.dies_after > records.back().ticket;
    if (!needs_block || (!taken_.empty() && job.ticket <= taken_.back().ticket)) continue;
    const auto block = take({job.buffer.bytes, "an array", false});
    if (!block) return false;
    taken_.push_back({job.ticket, job.buffer, *block});
    count_bytes();
  }
  return true;
}

bool JobMemory::bind_fused(Job& fused) {
  const auto bind = [&](Operand& operand) { return bind_fused(operand, fused.ticket); };
  // A fused reduction's second operand has no memory.
  return std::ranges::all_of(fused.fused_kernel.operands, bind) && (fused.operands.empty() || bind(fused.operands[0]));
}

// An operand that the fuser has derived is checked afresh, against the memory that it gets.
bool JobMemory::bind_fused(Operand& operand, uint64_t ticket) {
  if (operand.on_host) {
    const std::span segment = host_.use_on_device(operand.handle.slot, ticket);
    if (segment.empty()) return false;
    operand.check_within(segment.size());
    operand.data = segment.data() + operand.offset_bytes;
    return true;
  }
  const auto made = std::ranges::find(taken_, operand.handle, [](const Taken& each) { return each.buffer.handle; });
  Buffer* buffer = made == taken_.end() ? buffers_.find(operand.handle) : nullptr;
  if (made == taken_.end() && buffer == nullptr) return false;
  const Block& block = buffer != nullptr ? buffer->block : made->block;
  operand.check_within(std::min(block.bytes, buffer != nullptr ? buffer->bytes : made->buffer.bytes));
  operand.data = block.data + operand.offset_bytes;
  if (buffer != nullptr) buffer->last_use = ticket;
  return true;
}

Block JobMemory::block_for(const Job& allocation) {
  const auto found = std::ranges::find(taken_, allocation.ticket, &Taken::ticket);
  const Block block = found != taken_.end() ? std::exchange(found->block, {}) : Block{};
  count_bytes();
  return block;
}

void JobMemory::end_job() {
  attempt_ = {};
  const uint64_t last_use = ledger_.begun.load(std::memory_order_relaxed);
  memory_.give_back(std::exchange(scratch_, {}), last_use, false);
  for (const Taken& each : taken_) memory_.give_back(each.block, last_use, false);
  taken_.clear();
  count_bytes();
}

}  // namespace gp
