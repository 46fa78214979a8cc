#include "daemon/worker/recovery/recovery.hpp"

#include <algorithm>
#include <boost/icl/interval_set.hpp>
#include <map>

namespace gp {
namespace {

using wire::Opcode;
using ByteSet = boost::icl::interval_set<uint64_t>;

// Of one job, to one range of a buffer or of the arena.
struct Touch {
  using Memory = std::pair<bool, uint64_t>;  // whether it is a segment; that, or a block's address

  uint64_t ticket;
  Memory memory;
  ByteSet::interval_type bytes;
  wire::Access access;
  bool dense;  // it touches every byte
};

bool uses_the_device(const Job& job) {
  const bool has_values = job.opcode != Opcode::kWait && job.opcode != Opcode::kShare && !job.operands.empty();
  return !job.rejected && (has_values || job.opcode == Opcode::kLaunch);
}

// What it reads comes first.
void add_touches(const Job& job, BufferTable& buffers, std::vector<Touch>& touches) {
  const auto first = std::ssize(touches);
  for (const Operand& operand : job.operands) {
    const Buffer* buffer = buffers.find(operand.handle);
    if (buffer == nullptr || !buffer->written || !buffer->has_memory() || operand.count() == 0) continue;
    const auto [begin, end] = operand.extent();
    touches.push_back(
        {job.ticket,
         {false, reinterpret_cast<uintptr_t>(buffer->block.data)},  // shared writable memory may have two handles
         ByteSet::interval_type::right_open(begin, end),
         operand.access,
         operand.is_contiguous()});
  }
  if (job.is_transfer()) {
    const uint64_t begin = std::min(job.host_ref.offset_bytes, wire::kMaxSegmentBytes);
    touches.push_back({job.ticket,
                       {true, job.host_ref.segment},
                       ByteSet::interval_type::right_open(begin, begin + job.operands[0].bytes()),
                       job.opcode == Opcode::kUpload ? wire::Access::kRead : wire::Access::kWrite,
                       false});  // a download that fails leaves the arena as it is
  }
  // Those that read come first, in their order.
  for (auto next = touches.begin() + first, each = next; each != touches.end(); ++each) {
    if (wire::reads(each->access)) std::rotate(next++, each, each + 1);
  }
}

std::vector<uint64_t> find_lost(RingReader reader, uint64_t until, BufferTable& buffers) {
  std::vector<Touch> touches;
  try {
    for (Job job; reader.next(until, job);) {
      if (uses_the_device(job)) add_touches(job, buffers, touches);
    }
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the client is evicted when its turn comes to that record
  }

  std::map<Touch::Memory, ByteSet> written;
  std::vector<bool> reads_old_values;
  for (const Touch& touch : touches) {
    reads_old_values.push_back(wire::reads(touch.access) && !boost::icl::contains(written[touch.memory], touch.bytes));
    if (touch.access == wire::Access::kWrite && touch.dense) written[touch.memory] += touch.bytes;
  }
  written.clear();
  std::vector<uint64_t> lost;
  for (size_t index = touches.size(); index-- > 0;) {
    const Touch& touch = touches[index];
    if (wire::writes(touch.access)) written[touch.memory] += touch.bytes;
    if (reads_old_values[index] && boost::icl::intersects(written[touch.memory], touch.bytes))
      lost.push_back(touch.ticket);
  }
  std::ranges::reverse(lost);
  return lost;
}

}  // namespace

Recovery::Recovery(RingReader reader, const Ledger& ledger, BufferTable& buffers, RecoveryPlan plan, Error loss,
                   SuspectLock& suspect_lock)
    : until_(std::max(ledger.interrupted.load(), reader.position())),
      plan_(std::move(plan)),
      loss_(std::move(loss)),
      suspect_lock_(suspect_lock),
      lost_(find_lost(reader, std::clamp(ledger.damaged.load(), reader.position(), until_), buffers)) {
  plan_.trial_until = plan_.trial_until > reader.position() ? std::min(plan_.trial_until, until_) : 0;
  if (plan_.trial_until != 0) ++suspect_lock_.trials;
}

const RecoveryPlan::Verdict* Recovery::verdict_on(const Job& job) const {
  const bool may_have_faulted = job.opcode == Opcode::kLaunch ? !job.launch.only_variables : job.is_custom();
  const auto found = std::ranges::find_if(plan_.verdicts, [&](const RecoveryPlan::Verdict& verdict) {
    return verdict.first_ticket <= job.ticket && job.ticket <= verdict.last_ticket &&
           (may_have_faulted || !verdict.only_launches);
  });
  return found != plan_.verdicts.end() ? &*found : nullptr;
}

std::optional<Error> Recovery::why_lost(const Job& job) const {
  if (!uses_the_device(job)) return std::nullopt;
  if (const RecoveryPlan::Verdict* verdict = verdict_on(job)) return verdict->error;
  if (!std::ranges::binary_search(lost_, job.ticket)) return std::nullopt;
  return Error(loss_.code(), cat(loss_.what(), ", and it cannot run again since an input may have been overwritten"));
}

void Recovery::give_up_after(uint64_t ticket) {
  if (ticket < until_) plan_.verdicts.push_back({ticket + 1, until_, false, loss_});
}

bool Recovery::may_launch(const Job& job, Time now) {
  if (job.ticket > plan_.trial_until) return now >= plan_.launches_from && suspect_lock_.trials == 0;
  if (locking_ticket_ == 0 && !suspect_lock_.taken.exchange(true)) locking_ticket_ = job.ticket;
  if (locking_ticket_ != job.ticket) return false;
  if (plan_.head_start != Duration{}) head_start_until_ = now + plan_.head_start;
  return true;
}

void Recovery::retire(uint64_t ticket) {
  if (locking_ticket_ != 0 && locking_ticket_ <= ticket) {
    locking_ticket_ = 0;
    head_start_until_ = Time::max();
    suspect_lock_.taken = false;
  }
  if (plan_.trial_until != 0 && plan_.trial_until <= ticket) {
    plan_.trial_until = 0;
    --suspect_lock_.trials;
  }
}

}  // namespace gp
