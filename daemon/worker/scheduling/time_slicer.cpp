#include "daemon/worker/scheduling/time_slicer.hpp"

#include <algorithm>
#include <utility>

namespace gp {
namespace {

using wire::Opcode;

// A time slice of less is forgotten at its fence, so that small jobs pay for nothing here.
constexpr Duration kNegligible = 10us;

double product(const std::array<uint32_t, 3>& sizes) { return 1.0 * sizes[0] * sizes[1] * sizes[2]; }

}  // namespace

Duration TimeSlicer::time_to_copy(uint64_t bytes, const Backend::Speeds& speeds) {
  return from_microseconds(2 * static_cast<double>(bytes) / speeds.bytes_per_us);
}

TimeSlicer::Launch TimeSlicer::launch_of(const Job& job) {
  if (job.opcode == Opcode::kRunModel) {
    double elements = 1;
    for (const Operand& input : std::span(job.operands).first(job.model.inputs.size()))
      elements += ops::count_of(input);
    return {job.model.id, elements, job.model.step == wire::ModelStep::kRun};
  }
  return {job.launch.kernel, product(job.launch.shape.grid) * product(job.launch.shape.block), false};
}

Duration TimeSlicer::estimate(const Job& job) const {
  if (job.opcode == Opcode::kOperation) return job_times_.estimate(job);
  if (!job.is_custom()) return {};  // transfers have engines of their own
  const Launch launch = launch_of(job);
  const auto known = kernels_.find(launch.kernel);
  if (known == kernels_.end()) return kQuantum;
  const double growth = std::max(launch.threads / known->second.threads, 1.0);
  const double microseconds = std::chrono::duration<double, std::micro>(known->second.each).count() * growth;
  return std::max(from_microseconds(microseconds), kQuantum / speeds_.launches_per_fence);
}

bool TimeSlicer::admit(const Job& job, Duration work, Time now) {
  // A complex-to-real FFT destroys its input, which is a copy. With no fence between them, both could run again.
  const bool stays_with_its_copy = job.is<ops::Fft>() && wire::writes(job.operands[1].access);
  const bool overfills = open_.work >= kQuantum || (work >= kQuantum && !open_.launches.empty());
  if (overfills && !stays_with_its_copy) return false;
  if (!open_.is_a_turn && work != Duration{} && unretired_work_ + work >= kQuantum) {
    const bool wide = job.opcode != Opcode::kLaunch || product(job.launch.shape.grid) >= speeds_.blocks_to_fill;
    if (!member_.enter(priority_, open_.work + work, wide, now)) return false;
    open_.is_a_turn = true;
  }
  if (open_.work == Duration{}) open_.began = now;
  open_.work += work;
  unretired_work_ += work;
  if (job.is_custom()) open_.launches.push_back(launch_of(job));
  if (job.opcode != Opcode::kOperation) {
    open_.has_only_operations = false;
  } else if (work >= kNegligible && work > open_.longest.work) {
    const JobTimes::Kind kind = JobTimes::kind_of(job);
    open_.longest = {work, kind, job_times_.slowdown_of(kind)};
  }
  return true;
}

void TimeSlicer::fenced(uint64_t ticket) {
  open_.ticket = ticket;
  if (open_.work >= kNegligible || open_.is_a_turn) {
    fenced_.push_back(std::exchange(open_, {}));
  } else {
    unretired_work_ -= std::exchange(open_.work, {});
    open_.has_only_operations = true;
  }
}

void TimeSlicer::learn(const TimeSlice& time_slice, Duration ran) {
  const auto& [work, kind, slowdown] = time_slice.longest;
  if (!time_slice.has_only_operations || work == Duration{} || time_slice.work < kQuantum / 2) return;
  job_times_.learn(kind, slowdown * (std::chrono::duration<double>(ran) / time_slice.work));
}

void TimeSlicer::retire(uint64_t ticket, Time now) {
  // Time slices that are seen to end together may each have taken all the time.
  const Time free_from = std::exchange(last_retired_, now);
  for (; !fenced_.empty() && fenced_.front().ticket <= ticket; fenced_.pop_front()) {
    const TimeSlice& time_slice = fenced_.front();
    unretired_work_ -= time_slice.work;
    if (time_slice.is_a_turn) learn(time_slice, member_.leave(now));
    for (const Launch& launch : time_slice.launches) {
      const Duration each = (now - std::max(time_slice.began, free_from)) / std::ssize(time_slice.launches);
      Timing& known = kernels_[launch.kernel];
      const bool has_same_work = launch.is_steady && known.threads == launch.threads && time_slice.launches.size() == 1;
      known = {has_same_work ? std::min(known.each, each) : each, launch.threads};
    }
  }
}

}  // namespace gp
