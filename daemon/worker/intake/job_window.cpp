#include "daemon/worker/intake/job_window.hpp"

#include <algorithm>
#include <utility>

namespace gp {
namespace {

using wire::Opcode;

// Whether the job's only effect is to write its output operands.
bool is_pure(const Job& job) {
  return !job.rejected && !job.operands.empty() && !job.reply && job.opcode != Opcode::kLaunch &&
         job.opcode != Opcode::kRunModel && job.opcode != Opcode::kShare;
}

}  // namespace

Job& JobWindow::next() {
  if (end_ == jobs_.size()) jobs_.emplace_back();
  return jobs_[end_];
}

void JobWindow::commit() {
  const Job& job = jobs_[end_++];
  if (job.opcode == Opcode::kOperation && !job.rejected) {
    flops_ += job.checked().visit([](const auto& typed) { return typed.op.cost(typed.operands).flops; });
  }
  if (job.flush || end_ == kMaxJobs) seal();
}

void JobWindow::seal() {
  sealed_ = !empty();
  // While the loop walks backwards, `freed_` holds the buffers that exist at that point and are freed later in the
  // window.
  freed_.clear();
  const auto find = [&](wire::Handle handle) { return std::ranges::find(freed_, handle, &Freed::handle); };
  for (size_t index = end_; index-- > first_;) {
    Job& job = jobs_[index];
    if (job.opcode == Opcode::kFree && !job.rejected) {
      if (!is_shared_writable_(job.buffer.handle)) freed_.push_back({job.buffer.handle, 0, false});
    } else if (job.opcode == Opcode::kAllocate) {
      const auto freed = find(job.buffer.handle);
      job.unread = freed != freed_.end() && !freed->used;
      job.dies_after = freed != freed_.end() ? freed->last_use : Job::kOutlivesWindow;
      if (freed != freed_.end()) freed_.erase(freed);
    } else if (!freed_.empty()) {
      job.unread = is_pure(job) && std::ranges::all_of(job.operands, [&](const Operand& operand) {
                     const auto freed = find(operand.handle);
                     return !wire::writes(operand.access) || (freed != freed_.end() && !freed->used);
                   });
      if (job.unread) continue;
      for (const Operand& operand : job.operands) {
        const auto freed = find(operand.handle);
        if (freed != freed_.end() && !std::exchange(freed->used, true)) freed->last_use = job.ticket;
      }
    }
  }
}

void JobWindow::pop(size_t count) {
  first_ += count;
  if (empty()) clear();
}

void JobWindow::clear() {
  first_ = end_ = 0;
  flops_ = 0;
  sealed_ = false;
}

}  // namespace gp
