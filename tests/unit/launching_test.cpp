// Which stream a job goes to, and when something counts as recurring.

#include <gtest/gtest.h>

#include <atomic>

#include "daemon/backend/recurrence.hpp"
#include "daemon/worker/scheduling/lane.hpp"
#include "tests/common/simulator.hpp"

namespace gp {
namespace {

class Recorder final : public BatchSlot {
 public:
  void run(CheckedJob /*job*/, const Resource* /*resource*/, std::byte* /*scratch*/) override { ++jobs; }
  uint64_t fence(std::byte* /*address*/, uint64_t /*value*/) override { return ++fences; }
  uint64_t reached() const override { return finished; }
  bool shared_a_launch() const override { return true; }
  void check_health() override {}

  int jobs = 0;
  uint64_t fences = 0;
  uint64_t finished = 0;
};

struct OneSlotBatcher final : Batcher {
  std::vector<BatchSlot*> slots() override { return {&slot}; }
  bool takes(std::span<const CheckedJob> /*jobs*/) override { return true; }
  void flush() override { ++flushes; }

  Recorder slot;
  int flushes = 0;
};

class Lanes : public testing::Test {
 protected:
  enum class Work : uint8_t { kBatchable, kLengthy };

  Backend::Streams recorders() {
    Backend::Streams streams;
    streams.ordinary.push_back(std::make_unique<Recorder>());
    streams.batcher = std::make_unique<OneSlotBatcher>();
    batcher_ = static_cast<OneSlotBatcher*>(streams.batcher.get());
    streams.create_urgent = [] { return std::make_unique<Recorder>(); };
    return streams;
  }

  Lane lane() { return {1, streams_, 0}; }
  Recorder& ordinary() { return static_cast<Recorder&>(*streams_.ordinary[0].stream); }
  Recorder& batch_slot() { return batcher_->slot; }
  int flushes() const { return batcher_->flushes; }

  static void submit(Lane& lane, Work work) {
    Job job;
    job.fused_kernel.batchable = work == Work::kBatchable;
    job.fused_kernel.jobs = 3;
    job.check();
    lane.run(job.checked(), nullptr, nullptr);
    lane.advance(lane.launched() + 1);
    lane.fence(nullptr);
  }

 private:
  OneSlotBatcher* batcher_ = nullptr;
  Watchdog watchdog_{{}};
  SharedStreams streams_{recorders(), watchdog_};
};

TEST_F(Lanes, ARealtimeClientQueuesBehindNobodyElse) {
  Lane urgent = lane();
  urgent.set_urgent(true);
  submit(urgent, Work::kBatchable);
  EXPECT_TRUE(urgent.is_on_a_stream());
  EXPECT_EQ(ordinary().jobs + batch_slot().jobs, 0);
}

TEST_F(Lanes, ABatchableFusedKernelTakesAFreeBatchSlotAndNothingFollowsItThere) {
  Lane a = lane();
  Lane b = lane();
  submit(a, Work::kBatchable);
  submit(b, Work::kBatchable);
  EXPECT_EQ(batch_slot().jobs, 1);
  EXPECT_EQ(ordinary().jobs, 1);
  EXPECT_FALSE(a.has_room() || a.poll());
  batch_slot().finished = ordinary().finished = 1;
  EXPECT_TRUE(a.poll() && a.has_room() && b.poll());
  EXPECT_EQ(a.take_batched_jobs(), 3);
  EXPECT_EQ(b.take_batched_jobs(), 0);
}

TEST_F(Lanes, ABatchSlotThatGetsNoJobIsGivenBack) {
  Lane a = lane();
  ASSERT_TRUE(a.could_batch({}));
  a.take_batch_slot();
  a.advance(1);
  a.fence(nullptr);
  EXPECT_EQ(batch_slot().fences, 0);
  EXPECT_TRUE(a.poll() && a.could_batch({}));
  a.take_batch_slot();
  submit(a, Work::kLengthy);
  EXPECT_EQ(batch_slot().jobs, 1);
  EXPECT_FALSE(lane().could_batch({}));
}

TEST_F(Lanes, ABatchableFusedKernelStaysBehindItsOwnClientsJobs) {
  Lane a = lane();
  submit(a, Work::kLengthy);
  submit(a, Work::kBatchable);
  EXPECT_EQ(ordinary().jobs, 2);
}

TEST_F(Lanes, ABatchableFusedKernelDoesNotWaitForAnothersLaunches) {
  Lane a = lane();
  Lane b = lane();
  submit(a, Work::kBatchable);
  EXPECT_EQ(flushes(), 0);
  submit(b, Work::kLengthy);
  EXPECT_EQ(flushes(), 1);
}

TEST(LibraryThreads, ARealtimeCallWaitsForNoOtherAndTheRestRunByPriority) {
  using enum wire::Priority;
  // These are polled, since with MinGW's std::counting_semaphore and std::latch this test sometimes hung under Wine.
  std::atomic<size_t> busy = 0;
  std::atomic<size_t> released = 0;
  Watchdog watchdog({});
  LibraryThreads threads(*test::Machine::ordinary().backend, watchdog, [] {});
  for (size_t i = 0; i < LibraryThreads::kMostThreads; ++i) {
    threads.run(kNormal, [&] {
      for (const size_t number = busy++; released <= number;) std::this_thread::sleep_for(1ms);
    });
  }
  while (busy < LibraryThreads::kMostThreads) std::this_thread::yield();
  std::string order;
  const auto last = threads.run(kBatch, [&] { order += 'b'; });
  threads.run(kNormal, [&] { order += '1'; });
  threads.run(kNormal, [&] { order += '2'; });
  const auto realtime = threads.run(kRealtime, [&] { order += 'r'; });
  while (!realtime->is_done()) std::this_thread::yield();  // it needs none of the busy threads
  released = 1;                                            // the other three calls then run one at a time
  while (!last->is_done()) std::this_thread::yield();
  EXPECT_EQ(order, "r12b");
  released = LibraryThreads::kMostThreads;
}

TEST(Recurrence, SharesAddUpWhileTheyKeepComing) {
  Recurrence recurrence;
  Time now = Clock::now();
  EXPECT_FALSE(recurrence.note(1, 5, now));
  EXPECT_TRUE(recurrence.note(1, 5, now));
  for (int sight = 1; sight <= 8; ++sight) EXPECT_EQ(recurrence.note(2, 0.25, now), sight % 4 == 0);
  for (int sight = 0; sight < 8; ++sight) EXPECT_FALSE(recurrence.note(3, 0.5, now += 2 * Recurrence::kMemory));
}

}  // namespace
}  // namespace gp
