#include "client/src/ring.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

#include "proto/base/error.hpp"

namespace gp::client {
namespace {

constexpr uint64_t kCacheLineBytes = 64;
constexpr uint64_t kPrefetchBytes = 512;

}  // namespace

Ring::Ring(std::byte* segment, uint64_t ring_bytes, os::Descriptor doorbell, os::Descriptor alarm)
    : header_(*reinterpret_cast<wire::Header*>(segment)),
      ring_(segment + wire::kRingOffset, ring_bytes),
      doorbell_(std::move(doorbell)),
      alarm_(std::move(alarm)),
      room_until_(ring_bytes) {}

std::optional<uint64_t> Ring::try_submit(std::span<const std::byte> record, uint64_t& room_at, Need* need) {
  std::unique_lock lock(mutex_);
  const bool can_go = make_room(record.size(), room_at) &&
                      (need == nullptr || reservation_.spend_on_job(record, head_ + record.size(), *need));
  if (can_go) append(record);
  if (can_go && need != nullptr) ranges_.note_job(record, head_);
  const auto ticket = can_go ? std::optional(head_) : std::nullopt;
  publish(std::move(lock));
  return ticket;
}

wire::Handle Ring::next_handle() const {
  if (!freed_.empty()) return {freed_.back().slot, freed_.back().generation + 1};
  if (slot_count_ == wire::kMaxHandles)
    fail(Code::kOutOfMemory, "a client may hold ", wire::kMaxHandles, " arrays at once");
  return {slot_count_, 1};
}

void Ring::take_next_handle() {
  if (freed_.empty()) {
    ++slot_count_;
  } else {
    freed_.pop_back();
  }
}

std::optional<wire::Handle> Ring::try_allocate(uint64_t bytes, uint64_t& room_at, Need* need) {
  struct {
    wire::RecordHeader header;
    wire::Allocate allocate;
  } record{{sizeof record, wire::Opcode::kAllocate, 0, 0, sizeof(wire::Allocate), 0}, {{}, bytes}};
  std::unique_lock lock(mutex_);
  if (!make_room(sizeof record, room_at)) {
    publish(std::move(lock));
    return std::nullopt;
  }
  const wire::Handle handle = record.allocate.handle = next_handle();
  if (need != nullptr && !reservation_.spend_on_array(bytes, head_ + sizeof record, *need)) return std::nullopt;
  take_next_handle();
  append(std::as_bytes(std::span(&record, 1)));
  reservation_.note_allocated(handle, bytes, head_);
  ranges_.note_new_buffer(handle, false);
  header_.quiet_head.store(head_, std::memory_order_release);
  return handle;
}

std::optional<std::pair<wire::Handle, uint64_t>> Ring::try_open(uint64_t bytes, const wire::Name& name,
                                                                uint64_t& room_at) {
  struct {
    wire::RecordHeader header;
    wire::Open open;
  } record{{sizeof record, wire::Opcode::kOpen, 0, 0, sizeof(wire::Open), 0}, {{{}, bytes}, name}};
  std::unique_lock lock(mutex_);
  std::optional<std::pair<wire::Handle, uint64_t>> opened;
  if (make_room(sizeof record, room_at)) {
    record.open.buffer.handle = next_handle();
    take_next_handle();
    append(std::as_bytes(std::span(&record, 1)));
    reservation_.note_opened(record.open, head_);
    ranges_.note_new_buffer(record.open.buffer.handle, name.passing == wire::Passing::kMemory);
    opened = {record.open.buffer.handle, head_};
  }
  publish(std::move(lock));
  return opened;
}

bool Ring::try_release_spares(uint64_t& room_at) {
  const wire::RecordHeader record{sizeof record, wire::Opcode::kReleaseSpares, 0, 0, 0, 0};
  std::unique_lock lock(mutex_);
  const bool can_go = make_room(sizeof record, room_at);
  if (can_go) {
    append(std::as_bytes(std::span(&record, 1)));
    reservation_.note_released(head_);
  }
  publish(std::move(lock));
  return can_go;
}

bool Ring::should_release_spares() {
  const std::scoped_lock lock(mutex_);
  return reservation_.should_release();
}

std::optional<uint64_t> Ring::known_workspace(uint64_t key) {
  const std::scoped_lock lock(mutex_);
  return reservation_.known_workspace(key);
}

void Ring::forget_workspace(uint64_t key) {
  const std::scoped_lock lock(mutex_);
  reservation_.forget_workspace(key);
}

Reservation::Asked Ring::ask_for_blocks(const wire::BlockRequest& request) {
  std::unique_lock lock(mutex_);
  // The worker may end the last fork's offer of this buffer without any record, so the next fork needs a record of its
  // own.
  if (request.purpose == wire::BlockRequest::Purpose::kCopy) forked_at_ = 0;
  header_.head.store(head_);  // the worker must not find the ring's head behind the request's `head`
  Reservation::Asked asked = reservation_.ask_for_blocks(request, head_);
  publish(std::move(lock));
  return asked;
}

Reservation::Asked Ring::ask_about_workspace(std::span<const std::byte> record) {
  std::unique_lock lock(mutex_);
  Reservation::Asked asked = reservation_.ask_about_workspace(record);
  publish(std::move(lock));
  return asked;
}

void Ring::collect_answers() {
  const std::scoped_lock lock(mutex_);
  reservation_.collect();
}

void Ring::remember_range(wire::Handle handle, const Layout& view, Range range, uint64_t ticket) {
  const std::scoped_lock lock(mutex_);
  ranges_.remember(handle, view, range, ticket);
}

std::optional<Range> Ring::known_range(wire::Handle handle, const Layout& view) {
  const std::scoped_lock lock(mutex_);
  return ranges_.find(handle, view);
}

uint64_t Ring::last_ticket() {
  const std::scoped_lock lock(mutex_);
  return head_;
}

void Ring::promise(uint64_t ticket) {
  const std::scoped_lock lock(mutex_);
  if (ticket > header_.promised.load(std::memory_order_relaxed)) header_.promised.store(ticket);
}

// The fork lock is taken before the record is written, so the worker never sees the record without the lock.
std::pair<uint64_t, os::ForkLock> Ring::offer_to_fork(const wire::Secret& secret,
                                                      const os::Descriptor& fork_locks) noexcept {
  if (freed_.size() == slot_count_) return {};
  // If nothing has been written since the last fork, reuse its record, which may have taken the room kept for forks.
  if (head_ == forked_at_) {
    if (os::ForkLock lock(fork_locks, wire::fork_lock_of(secret, head_)); lock || !last_fork_was_watched_)
      return {head_, std::move(lock)};
  }
  if (uint64_t room_at = 0; !has_room(sizeof(Fork), room_at)) return {};
  os::ForkLock lock(fork_locks, wire::fork_lock_of(secret, head_ + sizeof(Fork)));
  last_fork_was_watched_ = static_cast<bool>(lock);
  const Fork record{{sizeof(Fork), wire::Opcode::kFork, 0, 0, sizeof(wire::Fork), 0}, {secret, lock ? 1U : 0U}};
  append(std::as_bytes(std::span(&record, 1)));
  reservation_.note_forked(forked_at_ = head_);
  header_.head.store(head_);
  header_.promised.store(head_);
  ring_if_wanted();
  return {head_, std::move(lock)};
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
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the worker frees it when the client leaves
  }
  publish(std::move(lock));
}

bool Ring::append_releases(uint64_t& room_at) {
  while (!releases_.empty()) {
    const Release next = releases_.back();
    if (!has_room(sizeof next + sizeof(Fork), room_at)) return false;
    append(std::as_bytes(std::span(&next, 1)));
    releases_.pop_back();
    if (next.header.opcode != wire::Opcode::kFree) continue;
    freed_.push_back(std::bit_cast<wire::Handle>(next.what));
    reservation_.note_freed(freed_.back());
  }
  return true;
}

bool Ring::has_room(uint64_t bytes, uint64_t& room_at) {
  if (head_ + bytes > room_until_) room_until_ = completed() + ring_.size();
  room_at = head_ + bytes > room_until_ ? head_ + bytes - ring_.size() : 0;
  return room_at == 0;
}

void Ring::append(std::span<const std::byte> record) {
  const uint64_t end = head_ + record.size();
  const uint64_t offset = head_ & (ring_.size() - 1);
  const uint64_t first = std::min<uint64_t>(record.size(), ring_.size() - offset);
  std::memcpy(ring_.data() + offset, record.data(), first);
  std::memcpy(ring_.data(), record.data() + first, record.size() - first);
  // The worker's core has these cache lines from the last lap. Prefetching them keeps the next memory fence short.
  for (uint64_t ahead = head_; ahead < end; ahead += kCacheLineBytes) {
    os::prefetch_for_write(&ring_[(ahead + kPrefetchBytes) & (ring_.size() - 1)]);
  }
  head_ = end;
}

// Pairs with the worker's Client::doze.
void Ring::publish(std::unique_lock<std::mutex> lock) noexcept {
  header_.head.store(head_);
  lock.unlock();
  ring_if_wanted();
}

void Ring::ring_if_wanted() noexcept {
  if (header_.wants_doorbell.load() != 0 && header_.wants_doorbell.exchange(0) != 0) os::ring(doorbell_);
}

// Pairs with the worker's Client::retire and Client::answer.
void Ring::sleep(const std::atomic<uint64_t>& counter, uint64_t least, uint64_t awaited_ticket, Duration timeout) {
  const uint32_t wakes = header_.wakes.load();
  uint64_t awaited = header_.awaited.load();
  while (!header_.awaited.compare_exchange_weak(awaited,
                                                awaited == 0 ? awaited_ticket : std::min(awaited, awaited_ticket))) {
  }
  if (counter.load() < least) alarm_.sleep_while_equal(header_.wakes, wakes, timeout);
}

}  // namespace gp::client
