#include "proto/base/range_allocator.hpp"

#include <iterator>

namespace gp {

std::optional<uint64_t> RangeAllocator::take(uint64_t bytes) {
  const auto fit = by_size_.lower_bound({bytes, 0});
  if (fit == by_size_.end()) return std::nullopt;
  const uint64_t offset = fit->second;
  cut(by_offset_.find(offset), offset, bytes);
  return offset;
}

bool RangeAllocator::take_at(uint64_t offset, uint64_t bytes) {
  auto range = by_offset_.upper_bound(offset);
  if (range == by_offset_.begin()) return false;
  --range;
  if (offset + bytes > range->first + range->second) return false;
  cut(range, offset, bytes);
  return true;
}

void RangeAllocator::give(uint64_t offset, uint64_t bytes) {
  const auto next = by_offset_.lower_bound(offset);
  const auto previous = next == by_offset_.begin() ? by_offset_.end() : std::prev(next);
  const bool joins_next = next != by_offset_.end() && next->first == offset + bytes;
  if (joins_next) bytes += next->second;
  if (previous != by_offset_.end() && previous->first + previous->second == offset) {
    if (joins_next) erase(next);
    move(previous, previous->first, previous->second + bytes);
  } else if (joins_next) {
    move(next, offset, bytes);
  } else {
    insert(offset, bytes);
  }
}

void RangeAllocator::cut(ByOffset::iterator range, uint64_t offset, uint64_t bytes) {
  const uint64_t before = offset - range->first;
  const uint64_t after = range->second - before - bytes;
  if (before != 0) {
    move(range, range->first, before);
    if (after != 0) insert(offset + bytes, after);
  } else if (after != 0) {
    move(range, offset + bytes, after);
  } else {
    erase(range);
  }
}

// Reuses both nodes, so the usual take and give do not call malloc.
void RangeAllocator::move(ByOffset::iterator range, uint64_t offset, uint64_t bytes) {
  auto sized = by_size_.extract({range->second, range->first});
  auto placed = by_offset_.extract(range);
  sized.value() = {bytes, offset};
  placed.key() = offset;
  placed.mapped() = bytes;
  by_size_.insert(std::move(sized));
  by_offset_.insert(std::move(placed));
}

void RangeAllocator::insert(uint64_t offset, uint64_t bytes) {
  by_offset_.emplace(offset, bytes);
  by_size_.emplace(bytes, offset);
}

void RangeAllocator::erase(ByOffset::iterator range) {
  by_size_.erase({range->second, range->first});
  by_offset_.erase(range);
}

}  // namespace gp
