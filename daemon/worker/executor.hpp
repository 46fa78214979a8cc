#pragma once

#include <algorithm>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <span>

#include "daemon/worker/buffer_table.hpp"
#include "daemon/worker/context.hpp"
#include "daemon/worker/host_segments.hpp"
#include "daemon/worker/lane.hpp"

namespace gp {

struct ClientKernel {
  std::shared_ptr<const KernelCode> code;
  ops::Signature signature;
};

// Carries out one client's jobs against its arrays, memory and kernels, and keeps track of their failures.
class Executor {
 public:
  Executor(uint64_t client, const Context& context, Ledger& ledger, HostSegments& host);
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  ~Executor();

  void add_kernel(uint64_t id, ClientKernel kernel) { kernels_[id] = std::move(kernel); }

  // Launches the first job, or fails it. Returns false, having done neither, if it must wait for memory, a plan, a
  // kernel, room on the stream, a blocking call or another client; the next call must then bring the same job. Never
  // blocks.
  bool execute(std::span<Job> pending, Lane& lane);

  // Recovery: settles a job that the last worker may have left half done.
  void lose(Job& job);

  // Whether another thread is at work on this client's memory.
  bool calling() const { return call_ && !call_->done.load(std::memory_order_acquire); }

  bool is_common(wire::Handle handle);

  // Every record up to `ticket` has finished.
  void retire(uint64_t ticket);
  // The next job that needs a work area gets a new one.
  void release_scratch();

 private:
  bool allocate(std::span<Job> pending);
  bool free(const Job& job, const Lane& lane);
  void check_quota(uint64_t bytes) const;
  std::optional<Block> try_allocate(uint64_t bytes, const char* what, bool adds_to_quota = true);
  Needs prepare(const Job& job) const;
  bool launch(Job& job, Lane& lane);
  bool call(const Job& job, const Lane& lane);
  bool trim(const Lane& lane);
  bool reserve_scratch(uint64_t bytes);
  std::shared_ptr<Failure> bind(Job& job);
  void note_used(const Job& job);
  void count_traffic(std::atomic<uint64_t> Traffic::* counter, uint64_t amount = 1);
  void drop_kernel(const Job& job);
  // It never goes back, even in recovery: the next worker would run the later jobs a second time.
  void begin(const Job& job) {
    ledger_.begun.store(std::max(job.ticket, ledger_.begun.load(std::memory_order_relaxed)), std::memory_order_release);
  }

  // In executor_sharing.cpp. Each returns false if it must wait.
  bool pass(const Job& job, Lane& lane);
  bool share(const Job& job, Lane& lane);
  bool bequeath(const Job& job);
  bool open(const Job& job);
  bool thaw_outputs(Job& job, Lane& lane);
  bool thaw(Buffer& buffer, bool keeps_values, const Job& job, Lane& lane);
  std::optional<Block> copy_of(Buffer& buffer, bool keeps_values, const Job& job, Lane& lane);
  void offer(const wire::Name& name, const Hold& hold, Buffer& buffer, bool keeps);

  std::shared_ptr<Failure> new_failure(const Job& job, const Error& error);
  std::shared_ptr<Failure> add_unreported(const Error& error);
  std::shared_ptr<Failure> take_unreported();
  void spoil(const Job& job, const std::shared_ptr<Failure>& failure);

  const uint64_t client_;
  const Context& context_;
  Ledger& ledger_;
  HostSegments& host_;
  const std::shared_ptr<Heap> heap_;
  BufferTable buffers_;
  std::map<uint64_t, ClientKernel> kernels_;
  std::deque<std::pair<uint64_t, uint64_t>> dropped_kernels_;  // ticket, kernel
  std::optional<Needs> needs_;  // of the job that is waiting; held, so that the cache cannot drop them meanwhile
  std::shared_ptr<BlockingPool::Call> call_;
  std::shared_ptr<SlabPool::Request> trimming_;
  Block scratch_;  // one serves all jobs, since they run in order
  uint64_t scratch_last_use_ = 0;
  uint64_t last_offer_ = 0;              // a ticket
  std::optional<wire::Handle> thawing_;  // whose copy is waiting for memory
  size_t bequeathed_slots_ = 0;          // by the kFork that is under way
  std::deque<std::shared_ptr<Failure>> unreported_;
  std::shared_ptr<Failure> loss_;
};

}  // namespace gp
