#include "daemon/worker/buffer_table.hpp"

namespace gp {

BufferTable::BufferTable(Ledger& ledger, Heap& heap) : ledger_(ledger), heap_(heap), buffers_(ledger.entry_count) {
  uint64_t in_use = 0;
  for (uint32_t slot = 0; slot < buffers_.size(); ++slot) {
    const LedgerEntry& entry = ledger.entries[slot];
    const LedgerEntry::State state = entry.state.load();
    Buffer& buffer = buffers_[slot];
    buffer.handle = {slot, state.generation};
    buffer.live = state.live;
    if (!state.live) continue;
    buffer.bytes = entry.bytes;
    if (state.backed) buffer.block = heap.claim(entry.slab, entry.offset_bytes, entry.bytes).value_or(Block{});
    in_use += buffer.block.bytes;
    if (state.failure != 0 || !buffer.has_memory()) {
      const Code code = state.failure != 0 ? failure_code(state.failure) : Code::kDeviceLost;
      buffer.failure = std::make_shared<Failure>(
          Failure{{code, "this array has no valid contents, through a failure before the worker was replaced"}, true});
    }
  }
  ledger.bytes_in_use = in_use;
}

Buffer* BufferTable::find(wire::Handle handle) {
  Buffer* buffer = handle.slot < buffers_.size() ? &buffers_[handle.slot] : nullptr;
  return buffer != nullptr && buffer->live && buffer->handle == handle ? buffer : nullptr;
}

Buffer& BufferTable::at(wire::Handle handle) {
  Buffer* buffer = find(handle);
  if (buffer == nullptr) {
    fail(Code::kStaleHandle, "handle ", handle.slot, ".", handle.generation, " names no array of this client");
  }
  return *buffer;
}

void BufferTable::check_unused(wire::Handle handle) const {
  // Slots are taken in order, so that one record cannot make the table large.
  if (handle.slot > buffers_.size() || handle.slot >= wire::kMaxHandles ||
      (handle.slot < buffers_.size() && buffers_[handle.slot].live)) {
    fail(Code::kInvalidValue, "slot ", handle.slot, " cannot take a new array");
  }
}

bool BufferTable::has_seen(wire::Handle handle) const {
  // Generations wrap.
  return handle.slot < buffers_.size() &&
         static_cast<int32_t>(handle.generation - buffers_[handle.slot].handle.generation) <= 0;
}

void BufferTable::add(const wire::Allocate& what, const Block& block, std::shared_ptr<Failure> failure) {
  if (what.handle.slot == buffers_.size()) {
    buffers_.emplace_back();
    count_up(ledger_.entry_count);
  }
  Buffer& buffer = buffers_[what.handle.slot];
  buffer = {what.handle, true, what.bytes, block, 0, std::move(failure)};
  LedgerEntry& entry = ledger_.entries[what.handle.slot];
  entry.bytes = what.bytes;
  entry.slab = block.slab;
  entry.offset_bytes = block.offset_bytes;
  record_state(buffer);
  count_up(ledger_.bytes_in_use, block.bytes);
}

void BufferTable::remove(Buffer& buffer) {
  buffer.live = false;
  buffer.failure.reset();
  record_state(buffer);
  count_up(ledger_.bytes_in_use, -buffer.block.bytes);
  heap_.free(buffer.block, buffer.last_use);
}

void BufferTable::set_failure(Buffer& buffer, std::shared_ptr<Failure> failure) {
  buffer.failure = std::move(failure);
  record_state(buffer);
}

void BufferTable::record_state(const Buffer& buffer) {
  const auto code = static_cast<uint16_t>(buffer.failure ? buffer.failure->error.code() : Code::kOk);
  ledger_.entries[buffer.handle.slot].state.store(
      {buffer.handle.generation, code, buffer.live, buffer.block.bytes != 0}, std::memory_order_release);
}

}  // namespace gp
