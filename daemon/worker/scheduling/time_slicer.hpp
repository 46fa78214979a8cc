#pragma once

#include <deque>
#include <map>

#include "daemon/backend/backend.hpp"
#include "daemon/worker/scheduling/fair_scheduler.hpp"
#include "daemon/worker/scheduling/job_times.hpp"

namespace gp {

// Cuts one client's work into time slices of about a quantum of the device's time, or of one longer job, and makes them
// take turns once it has that much unfinished. A deadline, which sees only fences, so falls on one long job.
//
// JobTimes estimates a built-in job's time, and learns from the turns. A custom kernel's or a model's time is guessed
// from its last launches. Those include the time that the device gave to other clients meanwhile. So where the work is
// steady, the shortest counts.
class TimeSlicer {
 public:
  static constexpr Duration kQuantum = 2ms;

  TimeSlicer(FairScheduler& fair_scheduler, const Backend::Speeds& speeds)
      : member_(fair_scheduler), speeds_(speeds), job_times_(speeds) {}

  bool is_realtime() const { return priority_ == wire::Priority::kRealtime; }
  void set_priority(wire::Priority priority) { priority_ = priority; }

  static Duration time_to_copy(uint64_t bytes, const Backend::Speeds& speeds);
  Duration estimate(const Job& job) const;
  // If true, the job must be launched. If false, it must wait, and a fence must follow those before it.
  bool admit(const Job& job, Duration work, Time now);
  void fenced(uint64_t ticket);
  void retire(uint64_t ticket, Time now);
  void forget(uint64_t kernel) { kernels_.erase(kernel); }

 private:
  struct Launch {
    uint64_t kernel;  // or model
    double threads;   // for a model, the elements of its inputs
    bool is_steady;   // the same `threads` always mean the same work
  };
  // The operation that a time slice's measured time is put down to.
  struct Longest {
    Duration work{};
    JobTimes::Kind kind;
    double slowdown = 1;  // that its estimate included
  };
  struct TimeSlice {
    uint64_t ticket = 0;
    Time began;
    Duration work{};
    bool is_a_turn = false;
    bool has_only_operations = true;
    Longest longest;
    std::vector<Launch> launches;
  };
  struct Timing {
    Duration each;
    double threads;
  };

  static Launch launch_of(const Job& job);
  void learn(const TimeSlice& time_slice, Duration ran);

  FairScheduler::Member member_;
  const Backend::Speeds& speeds_;
  JobTimes job_times_;
  wire::Priority priority_ = wire::Priority::kNormal;
  TimeSlice open_;
  std::deque<TimeSlice> fenced_;
  Duration unretired_work_{};
  Time last_retired_;
  std::map<uint64_t, Timing> kernels_;
};

}  // namespace gp
