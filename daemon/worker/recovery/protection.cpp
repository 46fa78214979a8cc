#include "daemon/worker/recovery/protection.hpp"

#include <algorithm>

#include "daemon/worker/scheduling/time_slicer.hpp"

namespace gp {
namespace {

using wire::Access;
using wire::Opcode;

// An undo copy is *small* if it is within either of these limits. A buffer of up to kSmallBytes is copied whole.
constexpr uint64_t kSmallBytes = kMiB;
constexpr Duration kSmallCopy = 10us;
// Larger undo copies may take one part in this many of the time of a client's jobs.
constexpr int kAllowanceDivisor = 20;
constexpr Duration kMostAllowance = 1ms;
constexpr size_t kMostCopiesInTimeSlice = 32;
constexpr size_t kMostCopiesForJob = ops::kMaxViews;
constexpr Duration kRetryAfter = 100ms;

// The most that a library call does to its temporaries. A buffer larger than kAlwaysTemporaryBytes can count as a
// temporary only until the client next waits.
constexpr unsigned kMostUpdatesOfTemporary = 8;
constexpr uint64_t kMostRewritesOfTemporary = 2;
constexpr uint64_t kAlwaysTemporaryBytes = 64 * kMiB;

ByteRange host_range(uint64_t segment, uint64_t offset_bytes, uint64_t bytes) {
  const uint64_t begin = 2 * wire::kMaxSegmentBytes * segment + offset_bytes;
  return {begin, begin + bytes};
}

ByteRange range_of(const Operand& operand) {
  const auto [begin, end] = operand.extent();
  return operand.on_host ? host_range(operand.handle.slot, begin, end - begin)
                         : ByteRange{static_cast<uint64_t>(begin), static_cast<uint64_t>(end)};
}

}  // namespace

Protection::Protection(const Context& context, Ledger& ledger, HostSegments& host, ClientMemory& memory,
                       BufferTable& buffers)
    : context_(context),
      ledger_(ledger),
      host_(host),
      memory_(memory),
      buffers_(buffers),
      member_(context.isolation),
      retired_(ledger.retired),
      allowance_(kMostAllowance) {}

Protection::~Protection() { memory_.heap()->free(copy_); }

// Restores the newest copy first, so that each byte ends with its oldest value. Undoing can safely be repeated until
// the records are cleared.
void Protection::undo() {
  const uint64_t count = ledger_.undo_count;
  const uint64_t whole = host_.header().undo_copies;
  const uint64_t oldest = count - std::min<uint64_t>(count, ledger_.undo.size());
  for (uint64_t number = std::min(whole, count); number-- > oldest;) {
    const UndoRecord& record = ledger_.undo[number % ledger_.undo.size()];
    const Buffer* buffer = record.ticket > retired_ ? buffers_.find(record.buffer) : nullptr;
    const auto& [bytes, origin, slab, offset_bytes] = record.copy;
    if (buffer == nullptr || buffer->hold || record.offset_bytes + bytes > buffer->block.bytes) continue;
    const auto copy = memory_.heap()->claim(slab, offset_bytes, round_up(bytes, wire::kBlockUnitBytes));
    if (!copy) continue;  // the buffer's memory has been lost too
    context_.backend.copy(buffer->block.data + record.offset_bytes, copy->data, bytes);
    // The copy is held until the records are cleared. Freeing it now could end the loan of a slab that has other
    // copies.
    memory_.release(*copy, retired_ + 1);
  }
  for (uint64_t number = oldest; number < count; ++number) ledger_.undo[number % ledger_.undo.size()].ticket = 0;
  host_.header().undo_copies = count;
}

bool Protection::overwrites_own_upload(const Job& job) {
  const FusedKernel& fused_kernel = job.fused_kernel;
  const auto on_host = [&](const FusedKernel::Step& step, FusedKernel::Step::Kind kind) {
    return step.kind == kind && fused_kernel.operands[step.index].on_host;
  };
  return std::ranges::any_of(fused_kernel.steps, [&](const FusedKernel::Step& store) {
    return on_host(store, FusedKernel::Step::Kind::kStore) &&
           std::ranges::any_of(fused_kernel.steps, [&](const auto& load) {
             return on_host(load, FusedKernel::Step::Kind::kLoad) &&
                    range_of(fused_kernel.operands[load.index]).overlaps(range_of(fused_kernel.operands[store.index]));
           });
  });
}

// Buffers that have had no values before this time slice are left out.
void Protection::add_touch(const Operand& operand, Access access) {
  Buffer* buffer = operand.on_host ? nullptr : buffers_.find(operand.handle);
  const bool matters = operand.on_host || (buffer != nullptr && buffer->has_values_from(memory_.last_fenced()));
  if (!matters || operand.count() == 0) return;
  touches_.push_back({buffer, range_of(operand), access, access == Access::kWrite && operand.is_contiguous()});
}

void Protection::find_touches(const Job& job) {
  touches_.clear();
  for (const FusedKernel::Step& step : job.fused_kernel.steps) {
    if (step.kind == FusedKernel::Step::Kind::kLoad) add_touch(job.fused_kernel.operands[step.index], Access::kRead);
    if (step.kind == FusedKernel::Step::Kind::kStore) add_touch(job.fused_kernel.operands[step.index], Access::kWrite);
  }
  // A fused reduction's input has no memory.
  for (const Operand& operand :
       std::span(job.operands).first(job.fused_kernel.empty() ? job.operands.size() : job.operands.size() / 2)) {
    add_touch(operand, operand.access);
  }
  if (job.is_transfer()) {
    touches_.push_back({nullptr, host_range(job.host_ref.segment, job.host_ref.offset_bytes, job.operands[0].bytes()),
                        job.opcode == Opcode::kUpload ? Access::kRead : Access::kWrite, false});
  }
}

Footprint& Protection::footprint_of(Buffer& buffer) {
  if (buffer.shared_writable) {
    const auto found =
        std::ranges::find(shared_writable_, buffer.block.data, [](const auto& entry) { return entry.first; });
    return found != shared_writable_.end() ? found->second
                                           : shared_writable_.emplace_back(buffer.block.data, Footprint{}).second;
  }
  if (buffer.footprint.time_slice != time_slice_) buffer.footprint = {time_slice_, {}, {}};
  return buffer.footprint;
}

// Returns false if the job overwrites host memory that the time slice has uploaded. Only a fence helps then.
bool Protection::find_hazards() {
  hazards_.clear();
  reads_own_hazard_ = false;
  for (const Touch& write : touches_) {
    if (!wire::writes(write.access)) continue;
    if (write.buffer == nullptr) {
      if (std::ranges::any_of(uploaded_, [&](ByteRange each) { return each.overlaps(write.range); })) return false;
      continue;
    }
    const Footprint& footprint = footprint_of(*write.buffer);
    if (footprint.safe.contains(write.range)) continue;
    const bool is_read_by_job = std::ranges::any_of(touches_, [&](const Touch& read) {
      return read.buffer != nullptr && read.buffer->block.data == write.buffer->block.data &&
             wire::reads(read.access) && read.range.overlaps(write.range) && !footprint.safe.contains(read.range);
    });
    if (!is_read_by_job && !footprint.read.overlaps(write.range)) continue;
    reads_own_hazard_ = reads_own_hazard_ || is_read_by_job;
    const uint64_t aligned_begin = write.range.begin / wire::kBlockUnitBytes * wire::kBlockUnitBytes;
    const ByteRange range = write.buffer->bytes <= kSmallBytes ? ByteRange{0, write.buffer->bytes}
                                                               : ByteRange{aligned_begin, write.range.end};
    const auto same = std::ranges::find(hazards_, write.buffer, &Hazard::buffer);
    if (same != hazards_.end()) {
      same->range = same->range.hull(range);
    } else {
      hazards_.push_back({write.buffer, range});
    }
  }
  return true;
}

// A call that updates none of the user's arrays must survive any end of a worker. But the call's temporaries differ
// from the user's arrays only in that they are new, and seldom updated.
bool Protection::may_be_a_temporary(const Hazard& hazard) const {
  const Buffer& buffer = *hazard.buffer;
  return !buffer.is_the_users && buffer.undo_copies < kMostUpdatesOfTemporary &&
         buffer.undone_bytes < kMostRewritesOfTemporary * buffer.bytes &&
         (buffer.bytes <= kAlwaysTemporaryBytes || buffer.made_at > last_wait_);
}

Protection::Way Protection::choose(const Job& job, Duration work, const Lane& lane, Time now) {
  uint64_t bytes = 0;
  for (const Hazard& hazard : hazards_) bytes += round_up(hazard.range.bytes(), wire::kBlockUnitBytes);
  const Duration cost = TimeSlicer::time_to_copy(bytes, context_.backend.info().speeds);
  const bool is_small = bytes <= kSmallBytes || cost <= kSmallCopy;
  const bool is_pinned = host_.undo_copies_on_device() != nullptr;
  if (!is_pinned && !reads_own_hazard_) return Way::kWait;  // a copy would need a fence too
  const bool can_copy = (is_pinned || job.opcode != Opcode::kRunModel) &&
                        std::ranges::none_of(hazards_, [](const Hazard& each) { return each.buffer->shared_writable; });
  const bool is_temporary =
      can_copy && (job.properties().blocks || job.is<ops::Fft>() ||
                   std::ranges::all_of(hazards_, [&](auto& each) { return may_be_a_temporary(each); }));
  // A custom kernel may run for long, or for ever, and while it is exposed no other client's kernel can start.
  const bool may_block_others = job.opcode == Opcode::kLaunch && can_copy &&
                                ((is_small && member_.others_have_kernels()) ||
                                 (work >= TimeSlicer::kQuantum && (is_small || 100 * cost <= work)));
  const bool is_threatened = member_.is_threatened(now);
  if (!is_temporary && !may_block_others && !is_threatened) return copies_ == 0 ? Way::kExpose : Way::kWait;

  const bool a_fence_helps = exposed_ != nullptr || lane.is_in_batch_slot() || copies_ >= kMostCopiesInTimeSlice ||
                             (!reads_own_hazard_ && !is_small);
  if (a_fence_helps) return Way::kWait;
  // The job stops waiting for the Isolation once the wait has left the lane idle for as long as the copy would take.
  const bool is_worth_it = is_temporary || may_block_others || is_small || cost <= allowance_ ||
                           context_.load.has_realtime_client(now) || (waiting_since_ && now - *waiting_since_ > cost);
  if (const Way way = can_copy && is_worth_it ? obtain_copy(bytes, now) : Way::kExpose; way != Way::kExpose) return way;
  // While another client has risky work, an exposed job gets a time slice to itself, and queues behind at most one
  // other exposed time slice. So other clients wait little.
  return jobs_ != 0 || earlier_exposed_until_ > retired_ ? Way::kWait : Way::kExpose;
}

// Allocates the block for an undo copy. Returns kExpose if there is no memory to spare.
Protection::Way Protection::obtain_copy(uint64_t bytes, Time now) {
  if (now < next_try_) return Way::kExpose;
  if (ledger_.undo[(ledger_.undo_count + kMostCopiesForJob) % ledger_.undo.size()].ticket > retired_) return Way::kWait;
  try {
    copy_ = memory_.allocate({bytes, "an undo copy", false}, attempt_).value_or(Block{});
    return copy_.bytes != 0 ? Way::kCopy : Way::kWait;
  } catch (const Error&) {
    next_try_ = now + kRetryAfter;
    return Way::kExpose;
  }
}

bool Protection::admit(const Job& job, Duration work, const Lane& lane, Time now) {
  // Where the device cannot tell the client of a fence, a new worker would not know which time slice is the first.
  if (lane.has_fences() && host_.completed_on_device() == nullptr) return false;
  if (exposed_ != nullptr && member_.is_threatened(now)) return false;
  find_touches(job);
  if (!find_hazards()) return false;
  way_ = hazards_.empty() ? Way::kNone : choose(job, work, lane, now);
  if (way_ == Way::kWait) return false;

  const bool is_exposed = way_ == Way::kExpose || exposed_ != nullptr;
  if (!is_exposed && !job.risky) {
    member_.stop_waiting();
  } else if (!member_.enter({is_exposed, job.risky}, now)) {
    if (!waiting_since_ && !lane.in_flight()) waiting_since_ = now;
    cancel();
    return false;
  }
  allowance_ = std::min(allowance_ + work / kAllowanceDivisor, kMostAllowance);
  return true;
}

void Protection::cancel() {
  memory_.heap()->free(std::exchange(copy_, {}));
  leave_if_retired();
}

bool Protection::might_wait_for_copies(const Job& job) {
  if (host_.undo_copies_on_device() != nullptr) return false;
  find_touches(job);
  return find_hazards() && reads_own_hazard_;
}

bool Protection::have_copies_been_counted(const Lane& lane) {
  if (host_.undo_copies_on_device() != nullptr || way_ != Way::kCopy) return true;
  if (lane.in_flight()) return false;
  host_.header().undo_copies = ledger_.undo_count.load();
  return true;
}

void Protection::commit(const Job& job, Lane& lane) {
  waiting_since_.reset();
  attempt_ = {};
  ++jobs_;
  if (way_ == Way::kCopy) copy_hazards(job, lane);
  if (way_ == Way::kExpose && exposed_ == nullptr) {
    earlier_exposed_until_ = held_until_[Isolation::kExposed];
    exposed_ = &ledger_.exposed[exposed_count_++ % ledger_.exposed.size()];
    exposed_->until = 0;
    exposed_->after = memory_.last_fenced();
  }
  if (exposed_ != nullptr)
    exposed_->until.store(held_until_[Isolation::kExposed] = job.ticket, std::memory_order_release);
  if (job.risky) ledger_.last_risky.store(held_until_[Isolation::kRisky] = job.ticket, std::memory_order_release);

  for (const Touch& touch : touches_) {
    if (touch.buffer == nullptr && touch.access == Access::kRead) uploaded_.push_back(touch.range);
    if (touch.buffer != nullptr && wire::reads(touch.access)) footprint_of(*touch.buffer).note_read(touch.range);
  }
  for (const Touch& touch : touches_) {
    if (touch.buffer == nullptr || !touch.is_dense) continue;
    Footprint& footprint = footprint_of(*touch.buffer);
    if (!footprint.read.overlaps(touch.range)) footprint.note_safe(touch.range);
  }
}

// The device counts the copies in the header once they are whole, and before the job begins.
void Protection::copy_hazards(const Job& job, Lane& lane) {
  const Block block = std::exchange(copy_, {});
  memory_.release(block, job.ticket);
  uint64_t offset_bytes = 0;
  for (const auto& [buffer, range] : hazards_) {
    UndoRecord& record = ledger_.undo[ledger_.undo_count % ledger_.undo.size()];
    record.buffer = buffer->handle;
    record.offset_bytes = range.begin;
    record.copy = {range.bytes(), 0, block.slab, block.offset_bytes + offset_bytes};
    record.ticket = job.ticket;
    ++ledger_.undo_count;
    Job copy = copy_job(block.data + offset_bytes, buffer->block.data + range.begin, range.bytes(), job.ticket);
    copy.receipt = {buffer == hazards_.back().buffer ? host_.undo_copies_on_device() : nullptr, ledger_.undo_count};
    auto kernel = context_.backend.prepare(copy.checked()).resource;
    lane.run(copy.checked(), kernel && kernel->ready() && !kernel->failed() ? std::move(kernel) : nullptr, nullptr);
    offset_bytes += round_up(range.bytes(), wire::kBlockUnitBytes);
    footprint_of(*buffer).note_safe(range);
    buffer->undone_bytes += range.bytes();
    buffer->undo_copies = std::min(buffer->undo_copies + 1, kMostUpdatesOfTemporary);
  }
  copies_ += hazards_.size();
  allowance_ -= std::min(allowance_, TimeSlicer::time_to_copy(offset_bytes, context_.backend.info().speeds));
}

void Protection::note_wait(const Job& job) {
  last_wait_ = job.ticket;
  if (Buffer* buffer = job.operands.empty() ? nullptr : buffers_.find(job.operands[0].handle))
    buffer->is_the_users = true;
}

void Protection::fenced() {
  ++time_slice_;
  jobs_ = copies_ = 0;
  exposed_ = nullptr;
  uploaded_.clear();
  shared_writable_.clear();
}

void Protection::retire(uint64_t ticket) {
  retired_ = ticket;
  leave_if_retired();
}

void Protection::leave_if_retired() {
  for (const Isolation::Kind kind : {Isolation::kExposed, Isolation::kRisky}) {
    if (held_until_[kind] <= retired_) member_.leave(kind);
  }
}

}  // namespace gp
