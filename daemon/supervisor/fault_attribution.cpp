#include "daemon/supervisor/fault_attribution.hpp"

#include <algorithm>

#include "daemon/common/rewind.hpp"
#include "daemon/supervisor/log.hpp"

namespace gp {
namespace {

constexpr Duration kMemory = 600s;
constexpr Duration kFirstBackOff = 250ms;
constexpr size_t kMostDoublings = 7;
// Jobs fail once this many workers in a row have ended during them for no known cause, since they may be the cause.
constexpr unsigned kMostTries = 3;
constexpr Duration kOthersFirst = 1s;

size_t hash_of(const pb::KernelImage& kernel) { return std::hash<std::string>()(kernel.entry() + kernel.image()); }

pb::Jobs jobs_between(uint64_t after, uint64_t until, uint64_t kernel) {
  pb::Jobs jobs;
  jobs.set_first_ticket(after + 1);
  jobs.set_last_ticket(until);
  jobs.set_kernel(kernel);
  return jobs;
}

void add_verdict(ClientRecord& client, pb::Jobs jobs, const Error& error) {
  set_failure(*jobs.mutable_failure(), error);
  *client.recovery_plan.add_verdicts() = std::move(jobs);
}

void put_on_trial(ClientRecord& client, uint64_t until, uint64_t head_start_us) {
  client.recovery_plan.set_trial_until(std::max(client.recovery_plan.trial_until(), until));
  client.recovery_plan.set_head_start_us(head_start_us);
}

// For jobs that were under way when a worker ended for no known cause.
void count_try(ClientRecord& client, const Unfinished& jobs, const Ending& ending, Time now) {
  if (++client.tries + 1 == kMostTries && jobs.last_launch != 0) {
    // Delay the last try of this client's kernels until other clients' jobs have run, or those jobs would fail with
    // them.
    client.recovery_plan.set_launches_from((now + kOthersFirst).time_since_epoch().count());
  }
  if (client.tries < kMostTries) return;
  add_verdict(client, jobs_between(jobs.after, jobs.until, 0),
              {Code::kDeviceLost, cat(kMostTries, " workers in a row ended during this job; the last ", ending.how)});
}

Unfinished rewind(ClientRecord& client) {
  const Unfinished unfinished = rewind(client.ledger.as<Ledger>(), client.header.as<wire::Header>().completed);
  auto& verdicts = *client.recovery_plan.mutable_verdicts();
  const auto is_spent = [&](const pb::Jobs& jobs) { return jobs.last_ticket() <= unfinished.after; };
  verdicts.erase(std::ranges::remove_if(verdicts, is_spent).begin(), verdicts.end());
  if (unfinished.after >= client.trying_for) {
    client.trying_for = unfinished.until;
    client.tries = 0;
  }
  return unfinished;
}

}  // namespace

void FaultAttribution::hold(const Ending& ending, const std::map<uint64_t, std::shared_ptr<ClientRecord>>& clients,
                            Time now) {
  std::vector<std::pair<ClientRecord*, Unfinished>> interrupted;
  std::vector<std::pair<ClientRecord*, Unfinished>> suspects;
  for (const auto& [id, client] : clients) {
    const Unfinished unfinished = rewind(*client);
    if (!unfinished.empty()) interrupted.emplace_back(client.get(), unfinished);
    if (ending.faulted && unfinished.last_launch != 0) suspects.emplace_back(client.get(), unfinished);
  }

  if (ending.was_reset) {
    // No suspect is tried again: Windows stops the whole machine after a few resets in a row.
    const bool has_suspects =
        std::ranges::any_of(interrupted, [](const auto& each) { return each.second.has_risky_job; });
    for (const auto& [client, jobs] : interrupted) {
      if (has_suspects && !jobs.has_risky_job) continue;
      const Error error(Code::kJobTimeout, "during this job the worker " + ending.how);
      if (jobs.last_launch != 0) blame(*client, jobs_between(jobs.after, jobs.last_launch, jobs.kernel), error, now);
      add_verdict(*client, jobs_between(jobs.after, jobs.until, 0), error);
    }
  } else if (ending.overdue_client != 0) {
    if (const auto culprit = clients.find(ending.overdue_client); culprit != clients.end()) {
      blame(*culprit->second, ending.overdue, to_error(ending.overdue.failure()), now);
    }
  } else if (ending.head_start_us != 0) {
    for (const auto& [client, jobs] : interrupted) {
      if (jobs.has_risky_job) put_on_trial(*client, jobs.until, ending.head_start_us);
    }
  } else if (suspects.size() == 1 && !suspects[0].second.has_other_kernels) {
    const auto& [culprit, jobs] = suspects[0];
    const char* what = culprit->models.contains(jobs.kernel) ? "model" : "kernel";
    blame(*culprit, jobs_between(jobs.after, jobs.last_launch, jobs.kernel),
          {Code::kKernelFault, cat("this ", what, " faulted, and the worker ", ending.how)}, now);
  } else if (!suspects.empty()) {
    log::warn("several kernels or models may have faulted, so they run again one at a time");
    for (const auto& [client, jobs] : suspects) put_on_trial(*client, jobs.last_launch, 0);
  } else {
    for (const auto& [client, jobs] : interrupted) count_try(*client, jobs, ending, now);
  }
}

void FaultAttribution::blame(ClientRecord& client, pb::Jobs jobs, const Error& error, Time now) {
  const auto kernel = client.kernels.find(jobs.kernel());
  const bool is_custom = kernel != client.kernels.end();
  log::warn("process ", client.who.pid, is_custom ? ", kernel " + kernel->second.name() : "", ": ", error.what());
  add_verdict(client, std::move(jobs), error);

  std::erase_if(client.offences, [&](Time then) { return then + kMemory < now; });
  if (!client.offences.empty()) {
    const Duration pause = kFirstBackOff * (1 << std::min(client.offences.size() - 1, kMostDoublings));
    client.recovery_plan.set_launches_from((now + pause).time_since_epoch().count());
  }
  client.offences.push_back(now);
  if (!is_custom) return;
  strikes_.emplace_back(now, hash_of(kernel->second));
  if (const auto refusal = refusal_of(kernel->second, now)) set_failure(*kernel->second.mutable_refusal(), *refusal);
}

std::optional<Error> FaultAttribution::refusal_of(const pb::KernelImage& kernel, Time now) {
  while (!strikes_.empty() && strikes_.front().first + kMemory < now) strikes_.pop_front();
  if (strikes_.empty() || fault_limit_ == 0) return std::nullopt;
  const auto strikes = std::ranges::count(strikes_, hash_of(kernel), &std::pair<Time, size_t>::second);
  if (strikes < fault_limit_) return std::nullopt;
  return Error(Code::kKernelFault, cat("this kernel is refused: it has faulted or timed out ", strikes,
                                       " times in ten minutes. Change it, or see the daemon's --fault-limit"));
}

}  // namespace gp
