#include "daemon/worker/buffer_table.hpp"

namespace gp {
namespace {

// No job of this client's caused it, so a wait for everything does not give it.
std::shared_ptr<Failure> foreign(const std::optional<Error>& error) {
  return error ? std::make_shared<Failure>(Failure{*error, true}) : nullptr;
}

}  // namespace

BufferTable::BufferTable(Ledger& ledger, std::shared_ptr<Heap> heap, Exchange& exchange)
    : ledger_(ledger), heap_(std::move(heap)), exchange_(exchange), buffers_(ledger.entry_count) {
  ledger.bytes_in_use = 0;
  ledger.bytes_shared = 0;
  for (uint32_t slot = 0; slot < buffers_.size(); ++slot) {
    buffers_[slot].handle = {slot, ledger.entries[slot].state.load().generation};
    recover(buffers_[slot], ledger.entries[slot]);
  }
}

BufferTable::~BufferTable() {
  for (const Buffer& buffer : buffers_) {
    if (buffer.live && !buffer.hold) heap_->free(buffer.block, 0);
  }
}

void BufferTable::recover(Buffer& buffer, const LedgerEntry& entry) {
  const LedgerEntry::State state = entry.state.load();
  const Placement& place = entry.place;
  buffer.live = state.live;
  if (!state.live) return;
  buffer.bytes = place.bytes;
  buffer.bequeathed = true;
  // So that a slab does not go back to the pool before other clients have claimed their blocks in it.
  buffer.last_use = ledger_.begun;
  if (state.placed && state.shared) {
    take(buffer, exchange_.claim(place, heap_));
  } else if (state.placed) {
    buffer.block = heap_->claim(place.slab, place.offset_bytes, place.bytes).value_or(Block{});
  }
  if (!buffer.common && (state.failure != 0 || !buffer.has_memory())) {
    buffer.failure = foreign(failure_before_takeover(state.failure));
  }
  count(buffer, 1);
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

Buffer& BufferTable::new_slot(const wire::Allocate& what) {
  if (what.handle.slot == buffers_.size()) {
    buffers_.emplace_back();
    count_up(ledger_.entry_count);
  }
  return buffers_[what.handle.slot] = {what.handle, true, what.bytes, {}, 0, 0, nullptr, {}, false, false};
}

void BufferTable::take(Buffer& buffer, Exchange::Opened opened) {
  buffer.block = opened.hold->block();
  buffer.hold = std::move(opened.hold);
  buffer.common = opened.common;
  buffer.failure = foreign(opened.failure);
}

void BufferTable::add(const wire::Allocate& what, const Block& block, std::shared_ptr<Failure> failure) {
  Buffer& buffer = new_slot(what);
  buffer.block = block;
  buffer.failure = std::move(failure);
  record_place(buffer);
}

void BufferTable::add(const wire::Allocate& what, Exchange::Opened opened) {
  Buffer& buffer = new_slot(what);
  take(buffer, std::move(opened));
  record_place(buffer);
}

void BufferTable::remove(Buffer& buffer) {
  if (buffer.bequeathed) exchange_.disinherit(heap_->owner(), buffer.handle);
  buffer.live = false;
  buffer.failure.reset();
  record_state(buffer);
  count(buffer, -1);
  if (!buffer.hold) {
    heap_->free(buffer.block, buffer.last_use);
  } else if (buffer.last_use > retired_) {
    hold_until(std::move(buffer.hold), buffer.last_use);
  }
  buffer.hold = {};
}

const std::shared_ptr<Failure>& BufferTable::failure_of(Buffer& buffer) {
  if (buffer.common) {
    const auto error = exchange_.failure_of(buffer.hold);
    if (!error || !buffer.failure) buffer.failure = foreign(error);
  }
  return buffer.failure;
}

void BufferTable::set_failure(Buffer& buffer, std::shared_ptr<Failure> failure, uint64_t ticket) {
  if (buffer.common) {
    exchange_.set_failure(buffer.hold, failure ? std::optional(failure->error) : std::nullopt);
  } else if (buffer.bequeathed) {
    exchange_.supersede(heap_->owner(), buffer.handle, ticket);
  }
  buffer.failure = std::move(failure);
  record_state(buffer);
}

void BufferTable::share(Buffer& buffer) {
  if (buffer.hold) return;
  buffer.hold = exchange_.share(heap_, buffer.block, buffer.bytes);
  count_up(ledger_.bytes_shared, buffer.block.bytes);
  record_state(buffer);
}

void BufferTable::thaw(Buffer& buffer, const Block& block, uint64_t ticket) {
  record_state(buffer, false);
  ledger_.entries[buffer.handle.slot].moved_at = ticket;
  count(buffer, -1);
  hold_until(std::move(buffer.hold), ticket);
  buffer.block = block;
  buffer.last_use = buffer.last_write = ticket;
  record_place(buffer);
}

const Hold& BufferTable::hold_until(Hold hold, uint64_t ticket) {
  return letting_go_.emplace_back(ticket, std::move(hold)).second;
}

void BufferTable::retire(uint64_t ticket) {
  retired_ = ticket;
  while (!letting_go_.empty() && letting_go_.front().first <= ticket) letting_go_.pop_front();
}

void BufferTable::count(const Buffer& buffer, int64_t sign) {
  count_up(ledger_.bytes_in_use, sign * buffer.block.bytes);
  if (buffer.hold) count_up(ledger_.bytes_shared, sign * buffer.block.bytes);
}

void BufferTable::record_place(const Buffer& buffer) {
  ledger_.entries[buffer.handle.slot].place =
      buffer.hold ? buffer.hold->place()
                  : Placement{buffer.bytes, heap_->owner(), buffer.block.slab, buffer.block.offset_bytes};
  record_state(buffer);
  count(buffer, 1);
}

void BufferTable::record_state(const Buffer& buffer, bool placed) {
  const auto code = static_cast<uint8_t>(buffer.failure ? buffer.failure->error.code() : Code::kOk);
  ledger_.entries[buffer.handle.slot].state.store(
      {buffer.handle.generation, code, buffer.live, placed, static_cast<bool>(buffer.hold)}, std::memory_order_release);
  std::atomic_signal_fence(std::memory_order_seq_cst);  // what follows must not be moved ahead of it
}

}  // namespace gp
