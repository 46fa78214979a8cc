#pragma once

#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "client/src/known_ranges.hpp"
#include "client/src/reservation.hpp"
#include "proto/os/fork_lock.hpp"
#include "proto/os/wake.hpp"
#include "proto/wire/record.hpp"
#include "proto/wire/segment.hpp"

namespace gp::client {

// The client's end of the ring. It also chooses handles, and owns the Reservation and the KnownRanges. Thread-safe.
// Only sleep() blocks.
class Ring {
 public:
  using Need = Reservation::Need;

  Ring(std::byte* segment, uint64_t ring_bytes, os::Descriptor doorbell, os::Descriptor alarm = {});

  // Writes a record and returns its ticket. If it returns nothing, either the ring is full and `room_at` is the ticket
  // to wait for, or `room_at` is 0 and `need` says what memory is lacking. With no `need`, which is for tests,
  // the record is written without being read.
  std::optional<uint64_t> try_submit(std::span<const std::byte> record, uint64_t& room_at, Need* need = nullptr);
  // Like try_submit(), for a new buffer. The worker is not woken for it.
  std::optional<wire::Handle> try_allocate(uint64_t bytes, uint64_t& room_at, Need* need = nullptr);
  // Like try_allocate(), for a buffer that has been offered. The record is published at once.
  std::optional<std::pair<wire::Handle, uint64_t>> try_open(uint64_t bytes, const wire::Name& name, uint64_t& room_at);
  // Like try_submit(), for kReleaseSpares.
  bool try_release_spares(uint64_t& room_at);

  // These forward to the Reservation, under the lock. The two ask_ functions also wake the worker.
  bool should_release_spares();
  std::optional<uint64_t> known_workspace(uint64_t key);
  void forget_workspace(uint64_t key);
  Reservation::Asked ask_for_blocks(const wire::BlockRequest& request);
  Reservation::Asked ask_about_workspace(std::span<const std::byte> record);
  void collect_answers();
  // Rings the doorbell unasked, for a worker that is napping between polls.
  void ring() noexcept { os::ring(doorbell_); }

  // These forward to the KnownRanges, under the lock.
  void remember_range(wire::Handle handle, const Layout& view, Range range, uint64_t ticket);
  std::optional<Range> known_range(wire::Handle handle, const Layout& view);

  uint64_t last_ticket();
  // The records up to this ticket are to run even if the process ends.
  void promise(uint64_t ticket);

  // These two never wait, so destructors can call them. A record that does not fit now is written ahead of the next
  // one.
  void free(wire::Handle handle) noexcept;
  void drop_kernel(uint64_t id) noexcept;

  // Pairs with the device's or the worker's store: what the jobs wrote is visible afterwards.
  uint64_t completed() const { return header_.completed.load(std::memory_order_acquire); }
  bool is_crowded() const { return header_.crowded.load(std::memory_order_relaxed) != 0; }
  uint64_t memory_limit_bytes() const { return header_.memory_limit_bytes.load(std::memory_order_relaxed); }
  uint64_t pinned_limit_bytes() const { return header_.pinned_limit_bytes.load(std::memory_order_relaxed); }
  // Whether the kOpen with this ticket, which has completed, may have found no memory.
  bool may_have_refused(uint64_t ticket) const { return header_.open_refused_at.load() >= ticket; }
  // These return when the ticket may have completed or the call may have been answered, or at the timeout.
  void sleep(uint64_t ticket, Duration timeout) { sleep(header_.completed, ticket, ticket, timeout); }
  void sleep(const Reservation::Call& call, Duration timeout) {
    sleep(call.answered, call.number, UINT64_MAX, timeout);
  }

  // The lock to hold across a fork, so that the child finds consistent state to destroy.
  std::mutex& mutex() { return mutex_; }
  // Offers every buffer to the child. Call it before a fork, with mutex() held. Returns the ticket (0 if there is no
  // buffer) and the fork lock that the child is to keep.
  std::pair<uint64_t, os::ForkLock> offer_to_fork(const wire::Secret& secret,
                                                  const os::Descriptor& fork_locks) noexcept;
  // Closes the doorbell in a forked child. No other member may be called afterwards.
  void abandon() noexcept { doorbell_.close(); }

 private:
  struct Release {
    wire::RecordHeader header;
    uint64_t what;
  };

  struct Fork {
    wire::RecordHeader header;
    wire::Fork fork;
  };

  wire::Handle next_handle() const;
  void take_next_handle();
  void release(wire::Opcode opcode, uint64_t what) noexcept;
  bool append_releases(uint64_t& room_at);
  // Records that cannot wait must find room. So a release leaves room for a fork's record, and an ordinary record
  // leaves room for that and for some releases.
  bool make_room(uint64_t bytes, uint64_t& room_at) {
    return append_releases(room_at) && has_room(bytes + ring_.size() / 16, room_at);
  }
  bool has_room(uint64_t bytes, uint64_t& room_at);
  void append(std::span<const std::byte> record);
  void sleep(const std::atomic<uint64_t>& counter, uint64_t least, uint64_t awaited_ticket, Duration timeout);
  void ring_if_wanted() noexcept;
  void publish(std::unique_lock<std::mutex> lock) noexcept;

  wire::Header& header_;
  const std::span<std::byte> ring_;
  os::Descriptor doorbell_;
  os::Alarm alarm_;

  std::mutex mutex_;
  uint64_t head_ = 0;
  uint64_t forked_at_ = 0;  // the last fork's ticket, while the next fork could reuse that record; else 0
  bool last_fork_was_watched_ = false;
  // Where the room ended at the last read of `completed`, which is seldom read because the device owns its cache line.
  uint64_t room_until_;
  std::vector<Release> releases_;
  std::vector<wire::Handle> freed_;
  uint32_t slot_count_ = 0;
  Reservation reservation_{header_};
  KnownRanges ranges_;
};

}  // namespace gp::client
