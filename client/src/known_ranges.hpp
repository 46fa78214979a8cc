#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "proto/base/layout.hpp"
#include "proto/wire/record.hpp"

namespace gp::client {

// The integers from `least` to `greatest` inclusive.
struct Range {
  int64_t least;
  int64_t greatest;

  bool contains(int64_t value) const { return least <= value && value <= greatest; }
  bool contains(const Range& other) const { return least <= other.least && other.greatest <= greatest; }
  bool operator==(const Range&) const = default;
};

// For arrays of integers, a range that is known to hold all their values. With it, a call can check indices without
// waiting for the device. Any write to a buffer drops what is known about that buffer.
//
// A KnownRanges belongs to the Ring, so that it sees every record, and is used under the Ring's lock.
class KnownRanges {
 public:
  // A buffer that other processes can write never has a known range.
  void note_new_buffer(wire::Handle handle, bool is_shared_writable);
  void note_job(std::span<const std::byte> record, uint64_t ticket);

  // `range` holds the view's values once the record with this ticket has run. If another thread has submitted a later
  // write, the range is ignored.
  void remember(wire::Handle handle, const Layout& view, Range range, uint64_t ticket);
  std::optional<Range> find(wire::Handle handle, const Layout& view) const;

 private:
  struct Known {
    Layout view;
    Range range;
  };
  struct Slot {
    uint64_t written_at = 0;  // a ticket, or kAtAnyTime
    std::vector<Known> views;
  };
  static constexpr uint64_t kAtAnyTime = UINT64_MAX;
  static constexpr size_t kMostViews = 8;  // of one buffer; a new one then replaces the oldest

  std::vector<Slot> slots_;
};

}  // namespace gp::client
