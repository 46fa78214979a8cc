#include "client/src/ring.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "proto/base/error.hpp"
#include "proto/os/wake.hpp"

namespace gp::client {
namespace {

constexpr uint64_t kCacheLineBytes = 64;
constexpr uint64_t kPrefetchBytes = 512;

}  // namespace

Ring::Ring(std::byte* segment, uint64_t ring_bytes, os::Descriptor doorbell)
    : header_(*reinterpret_cast<wire::Header*>(segment)),
      ring_(segment + wire::kRingOffset, ring_bytes),
      doorbell_(std::move(doorbell)),
      room_until_(ring_bytes) {}

std::optional<uint64_t> Ring::try_submit(std::span<const std::byte> record, uint64_t& room_at) {
  std::unique_lock lock(mutex_);
  const auto ticket = append_releases(room_at) && append(record, room_at) ? std::optional(head_) : std::nullopt;
  publish(std::move(lock));
  return ticket;
}

std::optional<wire::Handle> Ring::try_allocate(uint64_t bytes, uint64_t& room_at) {
  std::unique_lock lock(mutex_);
  if (append_releases(room_at)) {
    if (freed_.empty() && slot_count_ == wire::kMaxHandles) {
      fail(Code::kOutOfMemory, "a client may hold ", wire::kMaxHandles, " arrays at once");
    }
    const wire::Handle last = freed_.empty() ? wire::Handle{slot_count_, 0} : freed_.back();
    const struct {
      wire::RecordHeader header;
      wire::Allocate allocate;
    } record{{sizeof record, wire::Opcode::kAllocate, 0, 0, sizeof(wire::Allocate), 0},
             {{last.slot, last.generation + 1}, bytes}};
    if (append(std::as_bytes(std::span(&record, 1)), room_at)) {
      if (freed_.empty()) {
        ++slot_count_;
      } else {
        freed_.pop_back();
      }
      return record.allocate.handle;
    }
  }
  publish(std::move(lock));
  return std::nullopt;
}

void Ring::free(wire::Handle handle) noexcept { release(wire::Opcode::kFree, std::bit_cast<uint64_t>(handle)); }
void Ring::drop_kernel(uint64_t id) noexcept { release(wire::Opcode::kDropKernel, id); }

void Ring::release(wire::Opcode opcode, uint64_t what) noexcept {
  std::unique_lock lock(mutex_);
  try {
    releases_.push_back({{sizeof(Release), opcode, 0, 0, sizeof what, 0}, what});
    uint64_t room_at = 0;
    if (append_releases(room_at) && header_.wants_doorbell.load(std::memory_order_relaxed) == 0) {
      header_.quiet_head.store(head_, std::memory_order_release);
      return;
    }
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it goes when the client does
  }
  publish(std::move(lock));
}

bool Ring::append_releases(uint64_t& room_at) {
  while (!releases_.empty()) {
    const Release next = releases_.back();
    if (!append(std::as_bytes(std::span(&next, 1)), room_at)) return false;
    releases_.pop_back();
    if (next.header.opcode == wire::Opcode::kFree) freed_.push_back(std::bit_cast<wire::Handle>(next.what));
  }
  return true;
}

bool Ring::append(std::span<const std::byte> record, uint64_t& room_at) {
  const uint64_t end = head_ + record.size();
  if (end > room_until_) room_until_ = completed() + ring_.size();
  if (end > room_until_) {
    room_at = end - ring_.size();
    return false;
  }
  const uint64_t offset = head_ & (ring_.size() - 1);
  const uint64_t first = std::min<uint64_t>(record.size(), ring_.size() - offset);
  std::memcpy(ring_.data() + offset, record.data(), first);
  std::memcpy(ring_.data(), record.data() + first, record.size() - first);
  // The worker's core has these lines from the last lap. Asking for them early keeps the next fence short.
  for (uint64_t ahead = head_; ahead < end; ahead += kCacheLineBytes) {
    os::prefetch_for_write(&ring_[(ahead + kPrefetchBytes) & (ring_.size() - 1)]);
  }
  head_ = end;
  return true;
}

// Pairs with the worker's Client::doze.
void Ring::publish(std::unique_lock<std::mutex> lock) noexcept {
  header_.head.store(head_);
  lock.unlock();
  if (header_.wants_doorbell.load() != 0 && header_.wants_doorbell.exchange(0) != 0) os::ring(doorbell_);
}

// Pairs with the worker's Client::retire.
void Ring::sleep(uint64_t ticket, Duration timeout) {
  const uint32_t wakes = header_.wakes.load();
  uint64_t awaited = header_.awaited.load();
  while (!header_.awaited.compare_exchange_weak(awaited, awaited == 0 ? ticket : std::min(awaited, ticket))) {
  }
  if (header_.completed.load() < ticket) os::sleep_while_equal(header_.wakes, wakes, timeout);
}

}  // namespace gp::client
