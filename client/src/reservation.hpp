#pragma once

#include <memory>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "proto/base/error.hpp"
#include "proto/wire/segment.hpp"

namespace gp::client {

// The client's side of proto/wire/reservation.hpp: the count of spare blocks, and the state needed to keep that count.
// A Reservation belongs to the Ring, and is used under the Ring's lock. Never blocks.
class Reservation {
 public:
  // What one record needs besides the block of a new array, and what the record has been found to lack.
  struct Need {
    uint64_t workspace_bytes = 0;
    // If `block_bytes` is 0, the lease has been revoked.
    wire::BlockRequest lacking = {};
  };

  // A question in one of the mailboxes.
  struct Call {
    const std::atomic<uint64_t>& answered;  // reaches `number` when there is an answer to collect
    uint64_t number;
    uint64_t answer = 0;
    std::optional<Error> failure = std::nullopt;
  };

  explicit Reservation(wire::Header& header) : header_(header) {}

  // These two spend spare blocks on the record that will have this ticket. If they return true, the record must be
  // written.
  bool spend_on_array(uint64_t bytes, uint64_t ticket, Need& need);
  bool spend_on_job(std::span<const std::byte> record, uint64_t ticket, Need& need);

  void note_allocated(wire::Handle handle, uint64_t bytes, uint64_t ticket);
  void note_opened(const wire::Open& open, uint64_t ticket);
  void note_freed(wire::Handle handle);
  void note_forked(uint64_t ticket) { forked_at_ = ticket; }
  void note_released(uint64_t ticket);

  // Whether to write kReleaseSpares before asking for more: the lease is revoked, or far more is spare than is used.
  bool should_release() const;

  // Jobs with the same key need the same workspace.
  static uint64_t workspace_key(std::span<const std::byte> record);
  std::optional<uint64_t> known_workspace(uint64_t key) const;
  void forget_workspace(uint64_t key) { workspaces_.erase(key); }

  // The result of the two ask_ functions. If the mailbox is taken they ask nothing, return the call that is in it, and
  // set `is_own` to false.
  struct Asked {
    std::shared_ptr<const Call> call;
    bool is_own;
  };
  Asked ask_for_blocks(wire::BlockRequest request, uint64_t head);
  Asked ask_about_workspace(std::span<const std::byte> record);
  // Takes the answers that have come. Any thread may collect another thread's answer.
  void collect();

 private:
  struct Slot {
    uint64_t block_bytes = 0;
    uint64_t own_since = 0;  // a ticket; the buffer is frozen if it has been sent, received or forked since
    uint64_t sent_at = 0;
    bool is_shared_writable = false;
  };
  struct Size {
    uint64_t count = 0;
    uint32_t next_request = 0;  // more blocks are asked for each time
  };

  bool is_frozen(const Slot& slot) const {
    return !slot.is_shared_writable && std::max(slot.sent_at, forked_at_) > slot.own_since;
  }
  void find_frozen_outputs(std::span<const std::byte> record);
  bool lacks(uint64_t block_bytes, uint64_t count, wire::BlockRequest::Purpose purpose, Need& need);
  bool renew_lease(uint64_t ticket, Need& need);
  void add(uint64_t block_bytes, int64_t count);

  wire::Header& header_;
  std::vector<Slot> slots_;
  std::unordered_map<uint64_t, Size> sizes_;  // by a block's bytes
  uint64_t spare_bytes_ = 0;
  uint64_t live_bytes_ = 0;
  uint64_t peak_bytes_ = 0;  // of live_bytes_, since the last release
  uint64_t forked_at_ = 0;
  uint64_t released_at_ = 0;
  bool has_shared_ = false;
  std::vector<wire::Handle> frozen_outputs_;

  std::unordered_map<uint64_t, uint64_t> workspaces_;  // each workspace's bytes, by key
  std::shared_ptr<Call> block_call_, workspace_call_;  // null while the mailbox is free
  wire::BlockRequest block_request_{};
  uint64_t workspace_key_ = 0;
};

}  // namespace gp::client
