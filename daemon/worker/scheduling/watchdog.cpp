#include "daemon/worker/scheduling/watchdog.hpp"

#include <algorithm>
#include <utility>

namespace gp {
namespace {

// A client counts as held up once it has waited for this part of the deadline.
constexpr int kPatienceDivisor = 6;
constexpr int kHeadStartDivisor = 4;

}  // namespace

void InFlightLog::add(uint64_t client, const Job& job) {
  const bool is_launch = job.opcode == wire::Opcode::kLaunch;
  // A model's run on a library thread may spend seconds on the host, so it has the deadline of a built-in job.
  const bool is_custom = is_launch || (job.is_custom() && job.model.captured != nullptr);
  const auto& grid = job.launch.shape.grid;
  Entry& entry = entries_[count_++ % entries_.size()];
  entry.client.store(client, std::memory_order_relaxed);
  entry.ticket.store(job.ticket, std::memory_order_relaxed);
  entry.kernel.store(is_custom ? job.custom_id() : 0, std::memory_order_relaxed);
  entry.blocks.store(is_launch ? uint64_t{grid[0]} * grid[1] * grid[2] : UINT64_MAX - 1, std::memory_order_relaxed);
  entry.is_risky.store(job.risky, std::memory_order_relaxed);
  entry.is_on_trial.store(job.on_trial, std::memory_order_relaxed);
  entry.fence.store(last_fence_ + 1, std::memory_order_release);
}

void Watchdog::set_limits(const Limits& limits) {
  const std::scoped_lock lock(mutex_);
  limits_ = limits;
  limits_set_.notify_all();
}

Watchdog::Limits Watchdog::limits() {
  const std::scoped_lock lock(mutex_);
  return limits_;
}

void Watchdog::watch(const InFlightLog& in_flight_log) {
  const std::scoped_lock lock(mutex_);
  watched_.push_back({&in_flight_log});
}

void Watchdog::join(uint64_t client, const Progress& progress) {
  const std::scoped_lock lock(mutex_);
  clients_[client] = {client, &progress};
}

void Watchdog::leave(uint64_t client) {
  const std::scoped_lock lock(mutex_);
  clients_.erase(client);
}

void Watchdog::begin_request(uint64_t id, uint64_t client) {
  const std::scoped_lock lock(mutex_);
  requests_.try_emplace(id, Waiter{client});
}

void Watchdog::end_request(uint64_t id) {
  const std::scoped_lock lock(mutex_);
  requests_.erase(id);
}

Duration Watchdog::period_for(const Limits& limits) {
  return limits.deadline != Duration{} ? std::clamp<Duration>(limits.deadline / 20, 1ms, 500ms) : 500ms;
}

Duration Watchdog::period() { return period_for(limits()); }

void Watchdog::sleep_for_a_period() {
  std::unique_lock lock(mutex_);
  while (limits_set_.wait_for(lock, period_for(limits_)) != std::cv_status::timeout) {
  }
}

Duration Watchdog::head_start() { return limits().deadline / kHeadStartDivisor; }

// Of the jobs before the next fence, it notes one client's: custom kernels, or else risky jobs, or else any.
void Watchdog::update(Watched& watched) const {
  const uint64_t reached = watched.in_flight_log->reached_();
  const bool goes_on = watched.reached == reached && watched.jobs;
  watched = {.in_flight_log = watched.in_flight_log,
             .reached = reached,
             .running = goes_on ? watched.running + period_for(limits_) : Duration{},
             .has_rivals = goes_on && watched.has_rivals};
  std::optional<Overdue>& jobs = watched.jobs;
  for (const InFlightLog::Entry& entry : watched.in_flight_log->entries_) {
    if (entry.fence.load(std::memory_order_acquire) != reached + 1) continue;
    const Overdue job{entry.client, entry.ticket, entry.ticket, entry.kernel};
    const bool is_risky = entry.is_risky;
    if (jobs && is_risky && watched.is_risky && job.client != jobs->client) watched.has_several_risky_clients = true;
    if (!jobs || (jobs->kernel == 0 && job.kernel != 0) ||
        (is_risky && !watched.is_risky && job.client != jobs->client)) {
      jobs = job;
      watched.fills_device = entry.blocks >= blocks_to_fill_;
    } else if (job.client == jobs->client && (job.kernel == 0) == (jobs->kernel == 0)) {
      jobs->first_ticket = std::min(jobs->first_ticket, job.first_ticket);
      jobs->last_ticket = std::max(jobs->last_ticket, job.last_ticket);
      watched.fills_device = watched.fills_device || entry.blocks >= blocks_to_fill_;
    }
    watched.is_risky = watched.is_risky || is_risky;
    watched.is_on_trial = watched.is_on_trial || entry.is_on_trial;
  }
}

void Watchdog::update(Waiter& waiter) const {
  bool goes_on = true;
  if (const Progress* progress = waiter.progress) {
    const wire::Header& header = progress->header;
    const uint64_t answered = header.blocks.answered + header.workspaces.answered;
    const bool has_work =
        header.head > progress->retired || header.block_requests + header.workspace_queries != answered;
    const uint64_t done = progress->retired + answered;
    goes_on = std::exchange(waiter.done, done) == done && has_work && !progress->has_left && !progress->is_excused;
  }
  waiter.waiting = goes_on ? waiter.waiting + period_for(limits_) : Duration{};
}

// A client whose own job is at the head of a stream is waiting for that job, unless the culprit leaves it no room, or
// the job should have ended long ago. The driver may be holding such a job back, to load a kernel for it.
bool Watchdog::holds_up_others(const Watched& culprit) const {
  const auto is_held_up = [&](const auto& entry) {
    const Waiter& waiter = entry.second;
    const auto runs_its_job = [&](const Watched& each) { return each.jobs && each.jobs->client == waiter.client; };
    const auto explains_its_wait = [&](const Watched& each) {
      return runs_its_job(each) && (each.is_risky || !culprit.is_risky || each.running < limits_.deadline);
    };
    return !runs_its_job(culprit) && waiter.waiting >= limits_.deadline / kPatienceDivisor &&
           (culprit.fills_device || std::ranges::none_of(watched_, explains_its_wait));
  };
  return std::ranges::any_of(clients_, is_held_up) || std::ranges::any_of(requests_, is_held_up);
}

// A job that waits for room on the device, for a hardware queue or for the driver seems to run too. So any other
// client's risky job that is stuck may be the real cause, unless the suspect has had a head start on it.
bool Watchdog::is_rival(const Watched& other, const Watched& suspect) const {
  if (!suspect.jobs || !other.jobs || !suspect.is_risky || !other.is_risky) return false;
  const bool is_anothers = other.has_several_risky_clients || other.jobs->client != suspect.jobs->client;
  const bool had_head_start = suspect.is_on_trial && suspect.running > other.running + period_for(limits_);
  return is_anothers && !had_head_start && other.running >= limits_.deadline / kPatienceDivisor;
}

// A risky job that has run for half the time is waited for, and blamed, before any job that should have been short.
std::optional<Watchdog::Overdue> Watchdog::judge() const {
  using enum Overdue::Reason;
  const auto because = [](const Watched& watched, Overdue::Reason reason) {
    Overdue jobs = watched.jobs.value_or(Overdue{});
    jobs.reason = reason;
    jobs.has_rivals = watched.has_rivals;
    return jobs;
  };
  const Watched& worst = *std::ranges::max_element(watched_, {}, [&](const Watched& each) {
    return std::pair(each.is_risky && each.running >= limits_.deadline / 2, each.running);
  });
  if (limits_.deadline == Duration{} || worst.running < limits_.deadline) return std::nullopt;
  if (limits_.is_absolute) return because(worst, kDeadline);
  for (const Watched& each : watched_) {
    const auto client =
        each.jobs && each.running >= limits_.deadline ? clients_.find(each.jobs->client) : clients_.end();
    const bool may_be_starved = &each != &worst && worst.fills_device;
    if (client != clients_.end() && client->second.progress->has_left && !may_be_starved)
      return because(each, kClientLeft);
  }
  if (holds_up_others(worst)) return because(worst, kHoldsUpOthers);
  // A job that seems to be the oldest may have been starved from the start.
  const auto starves_the_worst = [&](const Watched& each) {
    return each.is_risky && each.running >= limits_.deadline && holds_up_others(each);
  };
  if (worst.is_on_trial || std::ranges::none_of(watched_, starves_the_worst)) return std::nullopt;
  return because(worst, kHoldsUpOthers);
}

std::optional<Watchdog::Overdue> Watchdog::look() {
  const std::scoped_lock lock(mutex_);
  for (Watched& watched : watched_) update(watched);
  for (Watched& watched : watched_) {
    watched.has_rivals |= std::ranges::any_of(watched_, [&](const Watched& other) { return is_rival(other, watched); });
  }
  for (auto* waiters : {&clients_, &requests_}) {
    for (auto& [id, waiter] : *waiters) update(waiter);
  }
  const bool is_quiet = std::ranges::none_of(watched_, [](const Watched& each) { return each.jobs.has_value(); });
  quiet_for_ = is_quiet ? quiet_for_ + period_for(limits_) : Duration{};
  return is_quiet ? std::nullopt : judge();
}

bool Watchdog::sees_a_slow_job() {
  const std::scoped_lock lock(mutex_);
  return std::ranges::any_of(watched_, [](const Watched& each) { return each.running != Duration{}; });
}

Duration Watchdog::stuck_for() {
  const std::scoped_lock lock(mutex_);
  Duration longest{};
  for (const auto* waiters : {&clients_, &requests_}) {
    for (const auto& [id, waiter] : *waiters) longest = std::max(longest, waiter.waiting);
  }
  return std::min(longest, quiet_for_);
}

}  // namespace gp
