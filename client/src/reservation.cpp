#include "client/src/reservation.hpp"

#include <algorithm>
#include <boost/container_hash/hash.hpp>

#include "client/src/records.hpp"
#include "proto/ops/operations.hpp"

namespace gp::client {
namespace {

using wire::BlockRequest;
using wire::Opcode;
using Purpose = BlockRequest::Purpose;

constexpr uint64_t kAlwaysKeptBytes = 256 * kMiB;
constexpr size_t kMostSizes = 4096;
constexpr size_t kMostWorkspaces = 4096;
// A program that makes one array this small is likely to make several.
constexpr uint64_t kSmallBlockBytes = 64 * kKiB;
constexpr uint32_t kFirstSmallRequest = 4;

template <class Question>
bool take_answer(Reservation::Call* call, const wire::Mailbox<Question>& mailbox) {
  if (call == nullptr || mailbox.answered.load() != call->number) return false;
  const auto& [code, bytes, message] = mailbox.failure;
  if (code != 0) call->failure = {failure_code(code), {message.data(), std::min<size_t>(bytes, message.size())}};
  call->answer = code == 0 ? mailbox.answer : 0;
  return true;
}

}  // namespace

void Reservation::add(uint64_t block_bytes, int64_t count) {
  sizes_[block_bytes].count += count;
  spare_bytes_ += block_bytes * count;
}

bool Reservation::lacks(uint64_t block_bytes, uint64_t count, Purpose purpose, Need& need) {
  if (sizes_[block_bytes].count >= count) return false;
  need.lacking = {.block_bytes = block_bytes,
                  .head = 0,
                  .released_at = 0,
                  .purpose = purpose,
                  .buffer = {},
                  .count = 1,
                  .insists = 0,
                  .unused = 0};
  return true;
}

bool Reservation::renew_lease(uint64_t ticket, Need& need) {
  uint64_t lease = header_.spares_lease.load(std::memory_order_relaxed) & ~wire::kSparesRevoked;
  if (header_.spares_lease.compare_exchange_strong(lease, ticket)) return true;
  need.lacking = {};
  return false;
}

bool Reservation::spend_on_array(uint64_t bytes, uint64_t ticket, Need& need) {
  if (bytes == 0) return true;
  const uint64_t block_bytes = wire::block_bytes(bytes);
  if (lacks(block_bytes, 1, Purpose::kArray, need) || !renew_lease(ticket, need)) return false;
  add(block_bytes, -1);
  return true;
}

// Making a buffer shared writable counts as writing it.
void Reservation::find_frozen_outputs(std::span<const std::byte> record) {
  const bool shares = makes_shared_writable(record);
  for_each_view(record, [&](const wire::ViewHeader& view, auto /*axes*/) {
    const Slot& slot = slots_.at(view.handle.slot);
    const bool needs_copy = (wire::writes(view.access) || shares) && is_frozen(slot) && slot.block_bytes != 0;
    if (needs_copy && std::ranges::count(frozen_outputs_, view.handle) == 0) frozen_outputs_.push_back(view.handle);
  });
}

bool Reservation::spend_on_job(std::span<const std::byte> record, uint64_t ticket, Need& need) {
  frozen_outputs_.clear();
  if (has_shared_ || forked_at_ != 0) find_frozen_outputs(record);
  const auto copies_of = [&](uint64_t block_bytes) {
    return std::ranges::count(frozen_outputs_, block_bytes, [&](auto each) { return slots_[each.slot].block_bytes; });
  };
  for (const wire::Handle handle : frozen_outputs_) {
    const uint64_t block_bytes = slots_[handle.slot].block_bytes;
    if (!lacks(block_bytes, copies_of(block_bytes), Purpose::kCopy, need)) continue;
    need.lacking.buffer = handle;
    return false;
  }
  const uint64_t workspace = wire::block_bytes(need.workspace_bytes);
  if (workspace != 0 && lacks(workspace, 1 + copies_of(workspace), Purpose::kWorkspace, need)) return false;
  if ((workspace != 0 || !frozen_outputs_.empty()) && !renew_lease(ticket, need)) return false;

  for (const wire::Handle handle : frozen_outputs_) {
    add(slots_[handle.slot].block_bytes, -1);
    slots_[handle.slot].own_since = ticket;
  }
  if (const auto header = read_at<wire::RecordHeader>(record, 0); header.opcode == Opcode::kShare) {
    Slot& slot = slots_.at(read_at<wire::ViewHeader>(record, sizeof header + header.param_bytes).handle.slot);
    slot.is_shared_writable = slot.is_shared_writable || makes_shared_writable(record);
    slot.sent_at = ticket;
    has_shared_ = true;
  }
  return true;
}

void Reservation::note_allocated(wire::Handle handle, uint64_t bytes, uint64_t ticket) {
  if (handle.slot == slots_.size()) slots_.emplace_back();
  slots_[handle.slot] = {wire::block_bytes(bytes), ticket};
  live_bytes_ += slots_[handle.slot].block_bytes;
  peak_bytes_ = std::max(peak_bytes_, live_bytes_);
}

void Reservation::note_opened(const wire::Open& open, uint64_t ticket) {
  note_allocated(open.buffer.handle, open.buffer.bytes, 0);
  slots_[open.buffer.handle.slot].sent_at = ticket;
  slots_[open.buffer.handle.slot].is_shared_writable = open.name.passing == wire::Passing::kMemory;
  has_shared_ = true;
}

void Reservation::note_freed(wire::Handle handle) {
  const Slot& slot = slots_.at(handle.slot);
  live_bytes_ -= slot.block_bytes;
  if (slot.block_bytes != 0 && !slot.is_shared_writable && !is_frozen(slot)) add(slot.block_bytes, 1);
}

void Reservation::note_released(uint64_t ticket) {
  header_.spares_lease.store(released_at_ = ticket);
  sizes_.clear();
  spare_bytes_ = 0;
  peak_bytes_ = live_bytes_;
}

bool Reservation::should_release() const {
  return (header_.spares_lease.load() & wire::kSparesRevoked) != 0 ||
         spare_bytes_ > std::max(kAlwaysKeptBytes, 2 * peak_bytes_) || sizes_.size() > kMostSizes;
}

// The key leaves out handles and offsets, and also the parameters where they do not affect the workspace.
uint64_t Reservation::workspace_key(std::span<const std::byte> record) {
  const auto header = read_at<wire::RecordHeader>(record, 0);
  size_t key = 0;
  const auto mix = [&](std::span<const std::byte> words) {
    for (size_t offset = 0; offset < words.size(); offset += sizeof(uint64_t)) {
      boost::hash_combine(key, read_at<uint64_t>(words, offset));
    }
  };
  boost::hash_combine(key, header.operation);
  if (ops::kAllProperties[header.operation].workspace != ops::Workspace::kByLayout) {
    mix(record.subspan(sizeof header, header.param_bytes));
  }
  for_each_view(record, [&](const wire::ViewHeader& view, std::span<const std::byte> axes) {
    boost::hash_combine(key, view.dtype + (view.rank << 8));
    mix(axes);
  });
  return key;
}

std::optional<uint64_t> Reservation::known_workspace(uint64_t key) const {
  const auto found = workspaces_.find(key);
  return found != workspaces_.end() ? std::optional(found->second) : std::nullopt;
}

Reservation::Asked Reservation::ask_for_blocks(BlockRequest request, uint64_t head) {
  if (block_call_) return {block_call_, false};
  request.head = head;
  request.released_at = released_at_;
  if (request.purpose == Purpose::kArray && request.insists == 0) {
    uint32_t& next = sizes_[request.block_bytes].next_request;
    request.count = std::max(next, request.block_bytes <= kSmallBlockBytes ? kFirstSmallRequest : 1);
    next = std::min(next == 0 ? request.count : 2 * next, BlockRequest::kMostBlocks);
  }
  header_.blocks.question = block_request_ = request;
  block_call_ = std::make_shared<Call>(Call{header_.blocks.answered, header_.block_requests + 1});
  header_.block_requests = block_call_->number;
  return {block_call_, true};
}

Reservation::Asked Reservation::ask_about_workspace(std::span<const std::byte> record) {
  if (workspace_call_) return {workspace_call_, false};
  workspace_key_ = workspace_key(record);
  std::ranges::copy(record, header_.workspaces.question.record.begin());
  workspace_call_ = std::make_shared<Call>(Call{header_.workspaces.answered, header_.workspace_queries + 1});
  header_.workspace_queries = workspace_call_->number;
  return {workspace_call_, true};
}

void Reservation::collect() {
  if (take_answer(workspace_call_.get(), header_.workspaces)) {
    const auto call = std::move(workspace_call_);
    if (workspaces_.size() == kMostWorkspaces) workspaces_.clear();
    if (!call->failure) workspaces_[workspace_key_] = call->answer;
  }
  if (!take_answer(block_call_.get(), header_.blocks)) return;
  const uint64_t answer = std::exchange(block_call_, nullptr)->answer;
  if (answer == BlockRequest::kNoCopyNeeded) {
    uint64_t& own_since = slots_.at(block_request_.buffer.slot).own_since;
    own_since = std::max(own_since, block_request_.head);
  } else if (block_request_.released_at == released_at_) {  // otherwise a later release took the blocks
    add(block_request_.block_bytes, static_cast<int64_t>(answer));
  }
}

}  // namespace gp::client
