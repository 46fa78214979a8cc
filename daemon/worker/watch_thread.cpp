#include "daemon/worker/watch_thread.hpp"

#include <cstdio>
#include <cstdlib>
#include <thread>

#include "proto/os/system.hpp"

namespace gp {
namespace {

// How long the worker lets exposed work finish, before it reports an overdue built-in job that was not seen to be
// risky. The report ends the worker.
constexpr Duration kWaitForExposedWork = 2s;
// Longer than any compile. A worker whose clients have waited this long, with no job running, stops its heartbeat.
constexpr Duration kStuckAfter = 300s;

Error explain(const Watchdog::Overdue& overdue, const Watchdog::Limits& limits) {
  using enum Watchdog::Overdue::Reason;
  const char* why = overdue.reason == kDeadline ? ", which is the daemon's --job-timeout"
                    : overdue.reason == kClientLeft
                        ? ", and its process has gone"
                        : " and held up another client; split it, or raise the daemon's --blocking-timeout";
  return {Code::kJobTimeout, cat("this job ran for more than ", limits.deadline, why)};
}

// Ends the process so that a new worker takes over. Does nothing while some unfinished job could not run again.
void make_way(Isolation& isolation) {
  if (!isolation.close_if_nothing_is_exposed()) return;
  std::ignore = std::fputs("a new worker takes over, to free what ended sessions have left behind\n", stderr);
  os::exit_now(EXIT_SUCCESS);
}

// Reports an overdue job. The supervisor then ends this process, which is the only way to end a kernel.
void report(SupervisorLink& link, const Context& context, const Watchdog::Overdue& overdue) {
  Isolation& isolation = context.isolation;
  isolation.close();
  for (Duration waited{}; overdue.kernel == 0 && isolation.has_exposed_work() && waited < kWaitForExposedWork;
       waited += 1ms) {
    std::this_thread::sleep_for(1ms);
  }
  pb::Link message;
  if (overdue.has_rivals) {
    message.set_several_overdue(context.watchdog.head_start() / 1us);
    return link.tell(message);
  }
  message.set_client(overdue.client);
  message.mutable_overdue()->set_first_ticket(overdue.first_ticket);
  message.mutable_overdue()->set_last_ticket(overdue.last_ticket);
  message.mutable_overdue()->set_kernel(overdue.kernel);
  set_failure(*message.mutable_overdue()->mutable_failure(), explain(overdue, context.watchdog.limits()));
  link.tell(message);
}

}  // namespace

void watch(SupervisorLink& link, const Context& context, ModelHost& models) {
  os::set_up_thread("gpupool-watch");
  for (;;) {
    context.watchdog.sleep_for_a_period();
    if (context.watchdog.stuck_for() < kStuckAfter || context.reclaimer.is_busy())
      context.counters.heartbeat = Clock::now();
    if (const auto overdue = context.watchdog.look()) report(link, context, *overdue);
    models.tidy();
    if (models.wants_new_worker() && !context.load.has_long_job()) make_way(context.isolation);
  }
}

}  // namespace gp
