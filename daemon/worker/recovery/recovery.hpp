#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "daemon/worker/intake/ring_reader.hpp"
#include "daemon/worker/memory/buffer_table.hpp"

namespace gp {

// What the supervisor has decided about one client, after a worker's end.
struct RecoveryPlan {
  // The jobs with these tickets fail, and do not run again.
  struct Verdict {
    uint64_t first_ticket;
    uint64_t last_ticket;
    bool only_launches;  // of custom kernels
    Error error;
  };

  std::vector<Verdict> verdicts;
  uint64_t trial_until = 0;  // its risky jobs up to this ticket are among several suspects
  // The suspect of a fault runs alone until it ends, and this is then zero. The suspect of a timeout runs alone only
  // for this long, which shows that it is not waiting for another job.
  Duration head_start{};
  Time launches_from;  // it has ended workers before, and its risky jobs wait
};

// Where suspects run again, one at a time, so that a second fault or timeout has one suspect. One per worker.
struct SuspectLock {
  std::atomic<unsigned> trials = 0;  // of clients. While there is any, other risky jobs wait
  std::atomic<bool> taken = false;
};

// Decides which of the records that earlier workers left unfinished can run again, and when.
//
// The Protection has seen to it that they all can, unless the first time slice was exposed. Any job of that one may
// have done any part of its work. So it is lost if it reads what it or a later one writes, unless an earlier one writes
// that afresh. Buffers that had no values before them all cannot have been harmed.
class Recovery {
 public:
  // `reader` and `buffers` are as they were at the last finished record. `loss` is for the jobs that are lost.
  Recovery(RingReader reader, const Ledger& ledger, BufferTable& buffers, RecoveryPlan plan, Error loss,
           SuspectLock& suspect_lock);
  Recovery(const Recovery&) = delete;
  Recovery& operator=(const Recovery&) = delete;
  ~Recovery() { retire(UINT64_MAX); }

  // The ticket of the last such record.
  uint64_t until() const { return until_; }
  // Sets `lost`, or not, on a job that has just been decoded.
  void review(Job& job) const {
    if (job.ticket <= until_) job.lost = why_lost(job);
  }
  // Nobody waits for later jobs. They fail, so that the other holders of what they wrote get to know.
  void give_up_after(uint64_t ticket);

  // For a risky job. A custom job on trial runs even if it is lost, to see whether it faults.
  bool is_on_trial(const Job& job) const { return job.ticket <= plan_.trial_until && verdict_on(job) == nullptr; }
  // For a risky job. After a launch on trial, it is false until that has retired or has had its head start.
  bool may_launch(const Job& job, Time now);
  // Call it often while the client has work in flight.
  void check_head_start(Time now) {
    if (now >= head_start_until_) retire(UINT64_MAX);
  }
  void retire(uint64_t ticket);

 private:
  const RecoveryPlan::Verdict* verdict_on(const Job& job) const;
  std::optional<Error> why_lost(const Job& job) const;

  const uint64_t until_;
  RecoveryPlan plan_;
  const Error loss_;
  SuspectLock& suspect_lock_;
  std::vector<uint64_t> lost_;   // tickets, in order
  uint64_t locking_ticket_ = 0;  // of the launch that holds the suspect lock
  Time head_start_until_ = Time::max();
};

}  // namespace gp
