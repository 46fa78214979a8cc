#include "daemon/worker/memory/reservations.hpp"

#include <algorithm>
#include <cstring>

#include "daemon/worker/intake/decode.hpp"

namespace gp {
namespace {

using wire::BlockRequest;
using Purpose = BlockRequest::Purpose;

// Back-pressure: a client with this much spare is far ahead of its jobs, and gets more once they have been launched.
constexpr uint64_t kMostBytesAhead = 512 * kMiB;
// For a copy of this size it is worth waiting to see whether one is needed.
constexpr uint64_t kLargeCopyBytes = 4 * kMiB;
constexpr size_t kMostBlockingKinds = 4096;

}  // namespace

Reservations::Reservations(const Context& context, Ledger& ledger, wire::Header& header, ClientMemory& memory,
                           BufferTable& buffers)
    : context_(context),
      ledger_(ledger),
      header_(header),
      memory_(memory),
      buffers_(buffers),
      blocks_{header.blocks.answered},
      workspaces_{header.workspaces.answered} {}

template <class Question, class Answer>
bool Reservations::serve(wire::Mailbox<Question>& mailbox, const std::atomic<uint64_t>& asked, Open<Question>& open,
                         const Answer& answer) {
  if (!open.question) {
    open.asked = asked.load();
    if (open.asked == open.answered) return false;
    std::memcpy(&open.question.emplace(), &mailbox.question, sizeof(Question));
  }
  try {
    const std::optional<uint64_t> value = answer(*open.question);
    if (!value) return false;
    mailbox.answer = *value;
    mailbox.failure.code = 0;
  } catch (...) {
    mailbox.failure = reply_for(current_error());
  }
  open.question.reset();
  mailbox.answered.store(open.answered = open.asked);
  return true;
}

bool Reservations::answer(const Lane& lane) {
  const bool granted = serve(header_.blocks, header_.block_requests, blocks_,
                             [&](const BlockRequest& request) { return grant(request, lane); });
  if (granted) {
    attempt_ = {};
    spilling_.reset();
  }
  const bool measured = serve(header_.workspaces, header_.workspace_queries, workspaces_,
                              [&](const wire::WorkspaceQuery& query) { return measure(query); });
  if (measured) {
    measured_.reset();
    plan_.reset();
    measuring_.reset();
    making_room_.reset();
  }
  return granted || measured;
}

std::optional<uint64_t> Reservations::grant(const BlockRequest& request, const Lane& lane) {
  const uint64_t bytes = request.block_bytes;
  if (bytes == 0 || bytes > kMaxBytes || bytes != wire::block_bytes(bytes)) {
    fail(Code::kInvalidValue, "no block has ", bytes, " bytes");
  }
  if (memory_.is_revoked()) return 0;
  const uint64_t head = std::min(request.head, header_.head.load());
  const bool has_caught_up = lane.launched() >= head;
  if (request.insists != 0 ? lane.retired() < head : !has_caught_up && memory_.spare_bytes() >= kMostBytesAhead) {
    return std::nullopt;
  }
  if (request.purpose == Purpose::kCopy) return grant_copy(request, lane, has_caught_up);
  if (request.purpose == Purpose::kArray) return grant_blocks(request, {bytes, "an array", request.insists != 0});
  most_scratch_bytes_ = bytes / 2;  // stays if the next line throws
  const auto granted = grant_blocks(request, {bytes, "a workspace", request.insists != 0});
  most_scratch_bytes_ = UINT64_MAX;
  return granted;
}

std::optional<uint64_t> Reservations::grant_copy(const BlockRequest& request, const Lane& lane, bool has_caught_up) {
  if (!has_caught_up && request.block_bytes >= kLargeCopyBytes) return std::nullopt;
  if (spilling_ && !spilling_->done.load(std::memory_order_acquire)) return std::nullopt;
  // A record that is under way may be a fork, which must still see the buffer as it is.
  Buffer* buffer = has_caught_up && ledger_.begun <= lane.launched() ? buffers_.find(request.buffer) : nullptr;
  if (buffer != nullptr && (!buffer->is_frozen() || buffers_.take_back(*buffer, lane.launched() + 1))) {
    return BlockRequest::kNoCopyNeeded;
  }
  if (spilling_) throw Error(*refusal_);  // NOLINT(bugprone-unchecked-optional-access)
  try {
    // The copy takes the buffer's place in the quota, so only a buffer that the client holds can have one.
    const Buffer* held = buffers_.find(request.buffer);
    const uint64_t replaced_bytes = held != nullptr && held->is_frozen() ? held->block.bytes : 0;
    const bool is_first = memory_.fits_quota(0);
    return grant_blocks(request, {request.block_bytes, "a copy of a shared array", request.insists != 0,
                                  is_first ? replaced_bytes : 0});
  } catch (const Error& error) {
    if (request.insists == 0 || buffer == nullptr || !context_.exchange.is_only_offered(buffer->hold)) throw;
    refusal_ = error;
    spilling_ = context_.reclaimer.spill_offers_of(buffer->hold);
    return std::nullopt;
  }
}

std::optional<uint64_t> Reservations::grant_blocks(const BlockRequest& request, const ClientMemory::Want& want) {
  attempt_.next = std::max(attempt_.next, ClientMemory::Attempt::Next::kReleaseAll);
  uint64_t granted = 0;
  for (auto block = memory_.allocate(want, attempt_); block; block = memory_.allocate_at_hand(want.bytes)) {
    memory_.grant(*block, request.released_at);
    if (++granted >= std::min(request.count, BlockRequest::kMostBlocks)) break;
  }
  return granted != 0 ? std::optional(granted) : std::nullopt;
}

std::optional<uint64_t> Reservations::measure(const wire::WorkspaceQuery& query) {
  if (!measured_) {
    uint32_t bytes = 0;
    std::memcpy(&bytes, query.record.data(), sizeof bytes);
    if (bytes < sizeof(wire::RecordHeader) || bytes > query.record.size()) {
      fail(Code::kInvalidValue, "the record claims to have ", bytes, " bytes");
    }
    decode(std::span(query.record).first(bytes), 0, measured_.emplace());
    const uint64_t most_bytes = std::exchange(most_scratch_bytes_, UINT64_MAX);
    // A library may round differently for parts of another size.
    if (!context_.optimisations.deterministic) measured_->most_scratch_bytes = most_bytes;
  }
  Job& job = *measured_;
  // The job itself will say what is wrong with it.
  if (job.rejected || job.properties().workspace == ops::Workspace::kNone) return 0;
  job.urgent = ledger_.priority == wire::Priority::kRealtime;
  job.deterministic = context_.optimisations.deterministic;
  if (job.properties().workspace == ops::Workspace::kByPlan) return measure_plan(job.checked());
  if (!job.properties().blocks) return context_.backend.workspace_bytes(job.checked());
  if (!measuring_) measuring_ = context_.library_threads.measure(ledger_.priority, job.checked());
  if (!measuring_->is_done()) return std::nullopt;
  if (measuring_->error) throw Error(*measuring_->error);
  return blocking_scratch_bytes(job) = measuring_->scratch_wanted_bytes;
}

uint64_t& Reservations::blocking_scratch_bytes(const Job& job) {
  std::string kind =
      std::visit([&](const auto& op) { return ResourceCache::key(job.operation.index(), op); }, job.operation);
  for (const Operand& operand : job.operands) kind += cat(operand.dtype, operand.shape);
  if (blocking_scratch_.size() == kMostBlockingKinds) blocking_scratch_.clear();
  return blocking_scratch_[kind];
}

std::optional<uint64_t> Reservations::measure_plan(CheckedJob job) {
  if (making_room_ && !making_room_->done.load(std::memory_order_acquire)) return std::nullopt;
  if (!plan_) plan_ = context_.backend.prepare(job).resource;
  if (!plan_) return 0;
  if (!plan_->ready()) return std::nullopt;
  if (!plan_->failed() || making_room_) return plan_->value().scratch_bytes;
  plan_.reset();
  making_room_ = context_.reclaimer.release_spares();
  return std::nullopt;
}

}  // namespace gp
