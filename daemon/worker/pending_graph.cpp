#include "daemon/worker/pending_graph.hpp"

#include <algorithm>

namespace gp {
namespace {

using wire::Opcode;

// Whether all that it does is to write its output operands.
bool is_pure(const Job& job) {
  return !job.rejected && !job.operands.empty() && !job.reply && job.opcode != Opcode::kLaunch &&
         job.opcode != Opcode::kShare;
}

}  // namespace

Job& PendingGraph::next() {
  if (end_ == jobs_.size()) jobs_.emplace_back();
  return jobs_[end_];
}

void PendingGraph::commit() {
  const Job& job = jobs_[end_++];
  if (job.flush || end_ == kMaxJobs) seal();
}

void PendingGraph::seal() {
  sealed_ = !empty();
  // Walking backwards: the buffers that will be freed with no further use.
  doomed_.clear();
  const auto is_doomed = [&](wire::Handle handle) { return std::ranges::find(doomed_, handle) != doomed_.end(); };
  for (size_t index = end_; index-- > first_;) {
    Job& job = jobs_[index];
    if (job.opcode == Opcode::kFree && !job.rejected) {
      if (!is_common_(job.buffer.handle)) doomed_.push_back(job.buffer.handle);
    } else if (job.opcode == Opcode::kAllocate) {
      job.unread = is_doomed(job.buffer.handle);
    } else if (!doomed_.empty()) {
      job.unread = is_pure(job) && std::ranges::all_of(job.operands, [&](const Operand& operand) {
                     return !wire::writes(operand.access) || is_doomed(operand.handle);
                   });
      if (job.unread) continue;
      for (const Operand& operand : job.operands) std::erase(doomed_, operand.handle);
    }
  }
}

void PendingGraph::pop() {
  ++first_;
  if (empty()) clear();
}

void PendingGraph::clear() {
  first_ = end_ = 0;
  sealed_ = false;
}

}  // namespace gp
