// The sharing of a device's time, and the limits on one job's time and local memory, under a clock of the test's.

#include <gtest/gtest.h>

#include <future>
#include <list>
#include <thread>

#include "daemon/supervisor/fault_attribution.hpp"
#include "daemon/supervisor/settings.hpp"
#include "daemon/worker/memory/local_memory.hpp"
#include "daemon/worker/scheduling/load.hpp"
#include "daemon/worker/scheduling/time_slicer.hpp"
#include "daemon/worker/scheduling/watchdog.hpp"
#include "tests/common/expect_error.hpp"
#include "tests/common/records.hpp"

namespace gp {
namespace {

using wire::Priority;

constexpr Backend::Speeds kGpu{.blocks_to_fill = 100, .launches_per_fence = 64};
constexpr Duration kTick = 100us;

bool admit(TimeSlicer& time_slicer, const Job& job, Time now) {
  return time_slicer.admit(job, time_slicer.estimate(job), now);
}

Job launch_of(uint64_t kernel, uint64_t ticket = 0, uint32_t blocks = 1000) {
  Job job;
  job.opcode = wire::Opcode::kLaunch;
  job.ticket = ticket;
  job.risky = true;
  job.launch.kernel = kernel;
  job.launch.shape = {{blocks, 1, 1}, {1, 1, 1}, 0};
  return job;
}

struct Habit {
  Duration job;
  Priority priority = Priority::kNormal;
  uint64_t most_unfinished = 100;
  Duration pause = 300us;  // after it has had all its results
  Duration comes_at{};
};

struct Outcome {
  double share;  // of the last two seconds
  Duration longest_wait;
};

// On a device that runs one job at a time, in the order of their launches.
std::vector<Outcome> compete(const std::vector<Habit>& habits, Duration length = 3s) {
  struct Client {
    Client(FairScheduler& fair_scheduler, const Habit& how) : time_slicer(fair_scheduler, kGpu), habit(how) {
      time_slicer.set_priority(how.priority);
    }

    TimeSlicer time_slicer;
    Habit habit;
    uint64_t launched = 0, retired = 0;
    Time ready_at = Time() + habit.comes_at;
    Outcome outcome{};
  };
  FairScheduler fair_scheduler(1);
  std::list<Client> clients;
  for (const Habit& habit : habits) clients.emplace_back(fair_scheduler, habit);
  std::deque<Client*> queue;
  Duration done{};
  for (Time now; now < Time() + length; now += kTick) {
    for (Client& each : clients) {
      const bool wants = now >= each.ready_at && each.launched - each.retired < each.habit.most_unfinished;
      if (!wants || !admit(each.time_slicer, launch_of(1), now)) continue;
      each.time_slicer.fenced(++each.launched);
      queue.push_back(&each);
    }
    if (queue.empty()) continue;
    Client& running = *queue.front();
    if (now >= Time() + length - 2s) running.outcome.share += 0.5 / static_cast<double>(1s / kTick);
    done += kTick;
    if (done < running.habit.job) continue;
    done = {};
    queue.pop_front();
    running.time_slicer.retire(++running.retired, now + kTick);
    running.outcome.longest_wait = std::max(running.outcome.longest_wait, now - running.ready_at);
    running.ready_at = now + (running.retired == running.launched ? running.habit.pause : Duration{});
  }
  std::vector<Outcome> outcomes;
  for (const Client& each : clients) outcomes.push_back(each.outcome);
  return outcomes;
}

TEST(Turns, ALoneClientKeepsTheDeviceBusy) { EXPECT_GT(compete({{3ms}})[0].share, 0.99); }

TEST(Turns, SharesAreEqualWhateverTheJobsAndHabits) {
  for (const Outcome& each : compete({{3ms}, {30ms}, {5ms, Priority::kNormal, 1}, {40ms, Priority::kNormal, 1}})) {
    EXPECT_NEAR(each.share, 0.25, 0.04);
  }
}

TEST(Turns, PrioritiesSetTheSharesAndStarveNobody) {
  for (const uint64_t unfinished : {1, 100}) {
    const auto outcomes = compete({{3ms, Priority::kRealtime, unfinished},
                                   {3ms, Priority::kNormal, unfinished},
                                   {3ms, Priority::kBatch, unfinished}});
    EXPECT_NEAR(outcomes[0].share / outcomes[1].share, 8, 1);
    EXPECT_NEAR(outcomes[1].share / outcomes[2].share, 8, 2);
  }
}

TEST(Turns, ALatecomerHasSavedNothingUp) {
  const auto outcomes = compete({{3ms}, {.job = 3ms, .comes_at = 4s}}, 6s);
  EXPECT_NEAR(outcomes[0].share, 0.5, 0.02);
}

TEST(Turns, ARealtimeFrameWaitsOnlyForWhatHasBeenLaunched) {
  const auto outcomes = compete({{3ms, Priority::kRealtime, 1, 30ms}, {4ms}, {4ms}, {4ms}, {4ms}});
  EXPECT_LE(outcomes[0].longest_wait, 3ms + 2 * 4ms);
}

TEST(Turns, NarrowAndEndlessKernelsHoldNobodyBack) {
  FairScheduler fair_scheduler(1);
  std::list<TimeSlicer> paces;
  const auto admits = [&](uint32_t blocks, Duration at) {
    return gp::admit(paces.emplace_back(fair_scheduler, kGpu), launch_of(1, 0, blocks), Time() + at);
  };
  for (int i = 0; i < 10; ++i) EXPECT_TRUE(admits(1, 0s));
  EXPECT_TRUE(admits(1000, 0s) && admits(1000, 0s));
  EXPECT_FALSE(admits(1000, 0s));
  EXPECT_TRUE(admits(1000, FairScheduler::kLongestTurn));
}

TEST(Turns, AKernelGetsAFenceOfItsOwnUntilItHasBeenQuick) {
  FairScheduler fair_scheduler(1);
  TimeSlicer time_slicer(fair_scheduler, kGpu);
  uint64_t ticket = 0;
  Time now;
  const auto launches_up_to_a_fence = [&](Duration each) {
    int count = 0;
    while (admit(time_slicer, launch_of(1), now)) ++count;
    time_slicer.fenced(++ticket);
    time_slicer.retire(ticket, now += count * each);
    return count;
  };
  EXPECT_EQ(launches_up_to_a_fence(5us), 1);
  EXPECT_EQ(launches_up_to_a_fence(1s), 64);
  EXPECT_EQ(launches_up_to_a_fence(1s), 1);
}

TEST(Turns, AModelIsNotTakenForLongBecauseOthersSharedTheDevice) {
  FairScheduler fair_scheduler(1);
  TimeSlicer time_slicer(fair_scheduler, kGpu);
  Job run;
  run.opcode = wire::Opcode::kRunModel;
  Time now;
  const auto estimate_after = [&](wire::ModelStep step, Duration taken) {
    run.model.step = step;
    EXPECT_TRUE(admit(time_slicer, run, now));
    time_slicer.fenced(++run.ticket);
    time_slicer.retire(run.ticket, now += taken);
    return time_slicer.estimate(run);
  };
  EXPECT_EQ(estimate_after(wire::ModelStep::kRun, 500us), 500us);
  EXPECT_EQ(estimate_after(wire::ModelStep::kRun, 5ms), 500us);
  EXPECT_EQ(estimate_after(wire::ModelStep::kDescribe, 5ms), 5ms);  // its work may depend on its inputs' values
}

TEST(Turns, SlicesShrinkWhereTheDeviceProvesSlowerThanItsSpeeds) {
  constexpr Backend::Speeds kSpeeds{.bytes_per_us = 1e9, .flops_per_us = 2e4};
  FairScheduler fair_scheduler(1);
  TimeSlicer time_slicer(fair_scheduler, kSpeeds);
  const auto matmul_of = [](DType dtype) {  // 100 microseconds, by those speeds
    const Layout matrix = Layout::contiguous(dtype, {1, 100, 100});
    return test::checked_job(ops::Gemm{}, {matrix, matrix, matrix});
  };
  const Job job = matmul_of(DType::kFloat64);
  uint64_t ticket = 0;
  Time now;
  const auto jobs_in_a_slice = [&](Duration each, int slices) {
    int count = 0;
    for (; slices > 0; --slices) {
      for (count = 0; admit(time_slicer, job, now);) ++count;
      time_slicer.fenced(++ticket);
      time_slicer.retire(ticket, now += count * each);
    }
    return count;
  };
  EXPECT_EQ(jobs_in_a_slice(1s, 1), 20);
  EXPECT_EQ(jobs_in_a_slice(100us, 5), 20);  // one slow slice changes nothing
  EXPECT_EQ(jobs_in_a_slice(700us, 5), 3);
  EXPECT_EQ(time_slicer.estimate(matmul_of(DType::kFloat32)), 100us);
  EXPECT_EQ(jobs_in_a_slice(100us, 5), 20);
}

TEST(Turns, TheLoaderThreadWaitsForLongWorkAndStopsMore) {
  FairScheduler fair_scheduler(1);
  FairScheduler::Member running(fair_scheduler);
  FairScheduler::Member next(fair_scheduler);
  ASSERT_TRUE(running.enter(Priority::kNormal, 3ms, false, {}));
  TaskThread loader_thread("loader");
  loader_thread.enclose([&] { fair_scheduler.close(); }, [&] { fair_scheduler.open(); });
  std::promise<bool> entered_meanwhile;
  auto called = entered_meanwhile.get_future();
  loader_thread.post([&] { entered_meanwhile.set_value(next.enter(Priority::kNormal, 3ms, false, {})); });
  EXPECT_EQ(called.wait_for(50ms), std::future_status::timeout);
  running.leave({});
  EXPECT_FALSE(called.get());
  while (!next.enter(Priority::kNormal, 3ms, false, {})) std::this_thread::yield();
  next.leave({});
}

class Deadline : public testing::Test {
 protected:
  Deadline() {
    for (const InFlightLog& each : streams) watchdog.watch(each);
  }

  std::optional<Watchdog::Overdue> look_for(Duration time) {
    std::optional<Watchdog::Overdue> found;
    for (; !found && time > Duration{}; time -= watchdog.period()) found = watchdog.look();
    return found;
  }

  static Job builtin(uint64_t ticket) {
    Job job;
    job.ticket = ticket;
    return job;
  }

  std::array<uint64_t, 2> reached{};
  std::array<InFlightLog, 2> streams{InFlightLog([this] { return reached[0]; }),
                                     InFlightLog([this] { return reached[1]; })};
  Watchdog watchdog{{1s}, 100};
};

TEST_F(Deadline, CountsFromWhenAJobGetsToRun) {
  EXPECT_FALSE(look_for(5s));
  for (uint64_t fence = 1; fence <= 3; ++fence) {
    streams[0].add(fence, builtin(10 * fence));
    streams[0].fenced(fence);
  }
  for (; reached[0] < 2; ++reached[0]) EXPECT_FALSE(look_for(900ms));
  EXPECT_EQ(look_for(1100ms).value_or(Watchdog::Overdue{}).client, 3);
}

TEST_F(Deadline, FallsOnTheCustomKernelAndNotOnWhatItHoldsUp) {
  streams[0].add(1, builtin(10));
  EXPECT_FALSE(look_for(300ms));
  for (const Job& job : {builtin(10), launch_of(7, 20), launch_of(7, 30), builtin(40)}) streams[1].add(2, job);
  EXPECT_FALSE(look_for(900ms));
  const auto [client, first, last, kernel, reason, has_rivals] = look_for(200ms).value_or(Watchdog::Overdue{});
  EXPECT_EQ((std::array{client, first, last, kernel}), (std::array<uint64_t, 4>{2, 20, 30, 7}));
  EXPECT_FALSE(has_rivals);
}

TEST_F(Deadline, BlamesNeitherOfTwoKernelsThatAreStuck) {
  for (const uint64_t client : {0, 1}) streams[client].add(client, launch_of(7, 20));
  EXPECT_TRUE(look_for(1100ms).value_or(Watchdog::Overdue{}).has_rivals);
}

TEST_F(Deadline, BlamesNeitherOfTwoKernelsBeforeOneFence) {
  for (const uint64_t client : {0, 1}) streams[0].add(client, launch_of(7, 20));
  EXPECT_TRUE(look_for(1100ms).value_or(Watchdog::Overdue{}).has_rivals);
}

TEST_F(Deadline, DoesNotBlameAKernelThatMayHaveWaitedForALongBuiltInJob) {
  Job long_job = builtin(10);
  long_job.risky = true;
  streams[0].add(1, long_job);
  streams[1].add(2, launch_of(7, 20));
  EXPECT_FALSE(look_for(900ms));
  ++reached[0];
  EXPECT_TRUE(look_for(200ms).value_or(Watchdog::Overdue{}).has_rivals);
}

TEST_F(Deadline, BlamesTheSuspectThatHadAHeadStart) {
  Job suspect = launch_of(7, 20);
  suspect.on_trial = true;
  streams[1].add(1, suspect);
  EXPECT_FALSE(look_for(watchdog.head_start()));
  streams[0].add(2, suspect);
  const Watchdog::Overdue overdue = look_for(1s).value_or(Watchdog::Overdue{});
  EXPECT_EQ(std::pair(overdue.client, overdue.has_rivals), std::pair(uint64_t{1}, false));
  ++reached[1];
  EXPECT_TRUE(look_for(1s).value_or(Watchdog::Overdue{}).has_rivals);
}

TEST_F(Deadline, BlamesNoSuspectWhoseHeadStartItHasMissed) {
  Job suspect = launch_of(7, 20);
  suspect.on_trial = true;
  for (const uint64_t client : {0, 1}) streams[client].add(client, suspect);
  EXPECT_TRUE(look_for(1100ms).value_or(Watchdog::Overdue{}).has_rivals);
}

class DefaultDeadline : public Deadline {
 protected:
  DefaultDeadline() {
    watchdog.set_limits({1s, false});
    for (const uint64_t client : {0, 1}) watchdog.join(client, progress[client]);
    headers[0].head = 20;
  }

  std::array<wire::Header, 2> headers{};
  std::array<std::atomic<uint64_t>, 2> retired{};
  std::array<Watchdog::Progress, 2> progress{{{headers[0], retired[0]}, {headers[1], retired[1]}}};
};

TEST_F(DefaultDeadline, SparesAJobUntilItHoldsSomeoneUp) {
  streams[0].add(0, launch_of(7, 20, 1));
  EXPECT_FALSE(look_for(10s));
  headers[1].head = 8;
  progress[1].is_excused = true;
  EXPECT_FALSE(look_for(10s));
  progress[1].is_excused = false;
  EXPECT_EQ(look_for(300ms).value_or(Watchdog::Overdue{}).reason, Watchdog::Overdue::Reason::kHoldsUpOthers);
}

TEST_F(DefaultDeadline, EndsAJobWhoseClientHasLeft) {
  streams[0].add(0, launch_of(7, 20, 1));
  progress[0].has_left = true;
  EXPECT_FALSE(look_for(900ms));
  EXPECT_EQ(look_for(300ms).value_or(Watchdog::Overdue{}).reason, Watchdog::Overdue::Reason::kClientLeft);
}

TEST_F(DefaultDeadline, TwoLongJobsHoldEachOtherUpOnlyIfOneFillsTheDevice) {
  headers[1].head = 20;
  for (const uint64_t client : {0, 1}) streams[client].add(client, launch_of(7, 20, 1));
  EXPECT_FALSE(look_for(10s));
  streams[0].add(0, launch_of(7, 30, 100));
  EXPECT_EQ(look_for(100ms).value_or(Watchdog::Overdue{}).last_ticket, 30);
}

TEST_F(DefaultDeadline, AShortJobThatIsStuckBesideAKernelIsHeldUpByIt) {
  streams[0].add(0, launch_of(7, 20, 1));
  EXPECT_FALSE(look_for(5s));
  headers[1].head = 10;
  streams[1].add(1, builtin(10));
  EXPECT_FALSE(look_for(900ms));
  const Watchdog::Overdue overdue = look_for(200ms).value_or(Watchdog::Overdue{});
  EXPECT_EQ(std::pair(overdue.kernel, overdue.has_rivals), std::pair(uint64_t{7}, false));
}

TEST_F(DefaultDeadline, NoticesAKernelThatWasStarvedFromTheStart) {
  headers[1].head = 20;
  streams[0].add(0, launch_of(7, 20, 1));
  streams[1].add(1, launch_of(7, 20, 100));
  EXPECT_TRUE(look_for(1100ms).value_or(Watchdog::Overdue{}).has_rivals);
}

TEST_F(DefaultDeadline, ARequestOfTheSupervisorsCanBeHeldUpToo) {
  streams[0].add(0, launch_of(7, 20, 1));
  watchdog.begin_request(1, 0);
  EXPECT_FALSE(look_for(10s));
  watchdog.begin_request(2, 5);
  EXPECT_TRUE(look_for(300ms));
}

TEST_F(DefaultDeadline, AWorkerIsStuckIfAClientWaitsAndNothingRuns) {
  streams[0].add(0, launch_of(7, 20, 1));
  look_for(10s);
  EXPECT_EQ(watchdog.stuck_for(), 0s);
  ++reached[0];
  look_for(5s);
  EXPECT_EQ(watchdog.stuck_for(), 5s);
  retired[0] = 20;
  look_for(100ms);
  EXPECT_EQ(watchdog.stuck_for(), 0s);
}

TEST(FaultAttribution, AfterTheSystemHasResetTheGpuNoSuspectRunsAgain) {
  std::map<uint64_t, std::shared_ptr<ClientRecord>> clients;
  for (const uint64_t id : {1, 2, 3, 4}) {
    clients[id] = std::make_shared<ClientRecord>(
        ClientRecord::Segment{os::share(os::create_shared_memory("", wire::kRingOffset)), 0});
    auto& ledger = clients[id]->ledger.as<Ledger>();
    if (id >= 2) ledger.begun = 64;
    if (id >= 3) ledger.last_risky = 32;
    if (id == 4) ledger.last_launch = 32;
  }
  FaultAttribution().hold({.how = "lost the GPU", .was_reset = true}, clients, {});
  for (const uint64_t id : {1, 2}) EXPECT_TRUE(clients[id]->recovery_plan.verdicts().empty());
  for (const uint64_t id : {3, 4}) {
    const pb::RecoveryPlan& recovery_plan = clients[id]->recovery_plan;
    EXPECT_EQ(recovery_plan.trial_until(), 0);
    EXPECT_TRUE(std::ranges::any_of(recovery_plan.verdicts(), [](const pb::Jobs& jobs) {
      return jobs.first_ticket() == 1 && jobs.last_ticket() == 64 && jobs.kernel() == 0 &&
             to_error(jobs.failure()).code() == Code::kJobTimeout;
    }));
  }
}

TEST(LocalMemory, IsRefusedWithTheFiguresOrReturnedOnceUnused) {
  Backend::Info device{};
  device.resident_threads = 132 * uint64_t{2048};
  device.free_local_bytes = kKiB;
  LoadedKernel kernel;
  kernel.local_bytes = kKiB;
  EXPECT_FALSE(LocalMemory(device, 0).check(kernel));
  kernel.local_bytes = 256 * kKiB;
  EXPECT_TRUE(test::throws("would reserve 66 GiB: 256 KiB of local", [&] { LocalMemory(device, kGiB).check(kernel); }));

  LocalMemory memory(device, 66 * kGiB);
  EXPECT_TRUE(memory.check(kernel));
  memory.enter();
  memory.enter();
  memory.leave({});
  EXPECT_FALSE(memory.is_due(Time() + 9s));
  memory.leave(Time() + 9s);
  EXPECT_FALSE(memory.is_due(Time() + 9s));
  EXPECT_TRUE(memory.is_due(Time() + 10s));
  EXPECT_FALSE(memory.is_due(Time() + 11s));
}

TEST(Load, RemembersARealtimeClientForTenSecondsAfterEachJob) {
  Load load(1);
  Time now{};
  EXPECT_FALSE(load.has_realtime_client(now));
  for (int frame = 0; frame < 100; ++frame) {
    load.note_realtime_job(now += 33ms);
    EXPECT_TRUE(load.has_realtime_client(now + 10s));
    EXPECT_FALSE(load.has_realtime_client(now + 11s));
  }
}

}  // namespace
}  // namespace gp
