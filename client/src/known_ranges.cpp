#include "client/src/known_ranges.hpp"

#include <algorithm>

#include "client/src/records.hpp"

namespace gp::client {
namespace {

// Whether every element of `part` is certainly an element of `whole`.
bool covers(const Layout& whole, const Layout& part) {
  if (whole.dtype != part.dtype) return false;
  if (!whole.is_contiguous()) return whole == part;
  const auto [begin, end] = part.extent();
  return whole.offset_bytes <= begin && end <= whole.offset_bytes + whole.bytes();
}

}  // namespace

void KnownRanges::note_new_buffer(wire::Handle handle, bool is_shared_writable) {
  if (handle.slot == slots_.size()) slots_.emplace_back();
  slots_[handle.slot].written_at = is_shared_writable ? kAtAnyTime : 0;
  slots_[handle.slot].views.clear();
}

void KnownRanges::note_job(std::span<const std::byte> record, uint64_t ticket) {
  const bool shares = makes_shared_writable(record);
  for_each_view(record, [&](const wire::ViewHeader& view, auto /*axes*/) {
    if (!shares && !wire::writes(view.access)) return;
    Slot& slot = slots_.at(view.handle.slot);
    slot.written_at = shares ? kAtAnyTime : std::max(slot.written_at, ticket);
    slot.views.clear();
  });
}

void KnownRanges::remember(wire::Handle handle, const Layout& view, Range range, uint64_t ticket) {
  auto& [written_at, views] = slots_.at(handle.slot);
  if (written_at > ticket) return;
  if (views.size() == kMostViews) views.erase(views.begin());
  views.push_back({view, range});
}

std::optional<Range> KnownRanges::find(wire::Handle handle, const Layout& view) const {
  std::optional<Range> found;
  for (const auto& [known_view, range] : slots_.at(handle.slot).views) {
    if (!covers(known_view, view)) continue;
    found = found ? Range{std::max(found->least, range.least), std::min(found->greatest, range.greatest)} : range;
  }
  return found;
}

}  // namespace gp::client
