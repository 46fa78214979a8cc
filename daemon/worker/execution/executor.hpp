#pragma once

#include <map>
#include <memory>
#include <optional>
#include <span>

#include "daemon/worker/execution/client_kernels.hpp"
#include "daemon/worker/execution/fuser.hpp"
#include "daemon/worker/memory/reservations.hpp"
#include "daemon/worker/models/client_models.hpp"
#include "daemon/worker/recovery/protection.hpp"
#include "daemon/worker/recovery/recovery.hpp"
#include "daemon/worker/scheduling/time_slicer.hpp"
#include "daemon/worker/sharing/client_sharing.hpp"

namespace gp {

// Carries out one client's records. Every job that the device runs takes the same four steps:
//
//   bind     JobMemory gives the operands their addresses.
//   prepare  The backend gives the kernel or plan, and JobMemory the scratch.
//   admit    Protection makes sure that the job could run again, and TimeSlicer that it is the client's turn.
//   launch   The job goes to the client's lane, or to a library thread.
class Executor {
 public:
  // `reader` is at the last record that the ledger has as retired.
  Executor(uint64_t client, const Context& context, Ledger& ledger, HostSegments& host, const RingReader& reader,
           RecoveryPlan recovery_plan);

  void add_kernel(uint64_t id, ClientKernel kernel);
  void add_model(uint64_t id, ClientModel model, bool is_handed_over);
  ClientModels& models() { return models_; }

  // Launches or fails the first job, or several jobs as one, and returns how many. Returns 0 if the job must wait for
  // memory, a plan, a kernel, room on the stream, a fence, its turn, a library thread or another client; the next call
  // must then bring the same jobs. Never blocks.
  size_t execute(std::span<Job> pending, Lane& lane, Time now);

  Recovery& recovery() { return recovery_; }
  const Recovery& recovery() const { return recovery_; }

  ClientMemory& memory() { return client_.memory; }
  const ClientMemory& memory() const { return client_.memory; }
  Reservations& reservations() { return reservations_; }
  const Reservations& reservations() const { return reservations_; }

  // Whether a library thread is at work on this client's memory.
  bool calling() const { return (call_ && !call_->is_done()) || kernels_.is_adapting(); }
  // Whether the waiting job has a reason that the watchdog accepts: it waits for an offer's sender, for its model to
  // load, or because of a fault or a timeout.
  bool is_excused() const { return is_excused_; }

  bool is_shared_writable(wire::Handle handle);
  std::string_view name_of(const Job& job) const;

  // Call it when a fence has been put after the record with this ticket.
  void fenced(uint64_t ticket);
  // Call it once every record up to `ticket` has finished.
  void retire(uint64_t ticket, Time now);

 private:
  enum class Outcome : uint8_t { kDone, kMustWait, kDeclined };

  // Each of these that returns a bool returns false if the job must wait.
  bool execute_one(std::span<Job> pending, Lane& lane);
  bool dispatch(std::span<Job> pending, Lane& lane);
  bool allocate(std::span<Job> pending);
  bool trim(const Lane& lane);
  bool run(Job& job, Lane& lane);
  bool run_on_stream(Job& job, Lane& lane);
  bool run_on_library_thread(Job& job, Lane& lane);
  bool run_model(Job& job, Lane& lane);
  void end_job();

  // Runs several records as one fused kernel. If anything about them is unusual, above all an error, they are declined
  // and left to execute_one().
  Outcome execute_fused(std::span<const Job> records, Job& fused, Lane& lane);
  Outcome get_fused_ready(std::span<const Job> records, Job& fused, const Lane& lane);
  bool is_ordinary(std::span<const Job> records);
  void account_for(std::span<const Job> records);

  void set_hints(Job& job) const;
  Needs needs_of(const Job& job) const;
  bool prepare(const Job& job);
  void prepare_ahead(std::span<Job> later);
  bool is_safe_to_start(Job& job, Duration work, const Lane& lane);
  bool admit(Job& job, const LoadedKernel* kernel, const Lane& lane, bool takes_turn = true);
  void protect(const Job& job, Lane& lane);
  void launch(Job& job, const LoadedKernel* kernel, Lane& lane);

  std::shared_ptr<Failure> new_failure(const Job& job, const Error& error);

  const Context& context_;
  const RingReader& reader_;
  ClientState client_;
  Reservations reservations_;
  Protection protection_;
  Recovery recovery_;
  TimeSlicer time_slicer_;
  ClientKernels kernels_;
  ClientModels models_;
  ClientSharing sharing_;
  Fuser fuser_;
  Memo last_fused_kernel_;
  Fuser::Finding found_{};       // for the jobs at the front
  uint64_t retires_first_ = 0;   // the ticket of a job that has a time slice to itself
  uint64_t prepared_until_ = 0;  // the ticket of the last job that prepare_ahead() has seen

  // The remaining members describe the job that is under way.
  Time now_;
  std::optional<Needs> needs_;                       // held, so that the cache cannot drop the resource meanwhile
  std::shared_ptr<Reclaimer::Request> making_room_;  // frees memory for the job's kernel or plan
  std::optional<Time> short_of_memory_since_;        // when that kernel or plan first lacked memory
  std::shared_ptr<LibraryThreads::Call> call_;
  std::shared_ptr<SlabPool::Request> trimming_;
  bool is_protected_ = false;  // its undo copies, if it needs any, have been launched
  bool is_excused_ = false;
};

}  // namespace gp
