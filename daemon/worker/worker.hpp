#pragma once

#include <map>
#include <memory>
#include <vector>

#include "daemon/worker/recovery/canary.hpp"
#include "daemon/worker/scheduling/dispatcher.hpp"
#include "daemon/worker/supervisor_link.hpp"
#include "daemon/worker/warm_up_list.hpp"

namespace gp {

// Owns a device, and does what the supervisor asks. A Worker is never destroyed: the process just ends.
class Worker {  // NOLINT(clang-analyzer-optin.performance.Padding)
 public:
  // What the supervisor keeps from one worker to the next.
  struct Files {
    os::Descriptor counters, offers, spill, fork_locks;
  };

  // Returns when the device is warmed up. Throws the reason if the device cannot be used. The worker allows clients
  // nothing until the supervisor sends its limits.
  Worker(SupervisorLink& link, const pb::Start& start, Files files);

  pb::Device describe() const;
  [[noreturn]] void serve();

 private:
  using Incoming = SupervisorLink::Incoming;

  Backend::Services backend_services(const pb::Start& start);
  void precompile(const ops::FftProblem& problem, std::function<void()> then);
  SlabPool::Keeper slab_keeper(bool keeps_slabs);
  Context::Notices notices();

  void post(Incoming incoming);
  void answer(uint64_t id, const pb::Answer& answer);
  void handle(Incoming& incoming);
  void set_limits(const pb::Limits& limits);
  pb::Answer read_timeline(const pb::AskTimeline& request) const;
  void adopt_slab(const pb::Slab& slab, const os::Descriptor& descriptor);
  void attach(Incoming& incoming);
  void finish_recovery();
  void add_segment(Incoming& incoming);
  void add_kernel(const pb::Link& message);
  void add_model(Incoming& incoming);
  void detach(const pb::Link& message);
  void drain();
  void wait_to_load(Time since);
  Dispatcher& dispatcher_of(uint64_t client);
  std::shared_ptr<const KernelCode> intern(const pb::KernelImage& image, uint64_t client);

  SupervisorLink& link_;
  os::Mapping counters_;
  os::Mapping offers_;
  TaskThread loader_thread_{"gpupool-loader"};
  TaskThread deferring_thread_{"gpupool-defer"};  // holds back the compiled kernels that nobody waits for
  ResourceCache plans_;
  ResourceCache kernels_;
  ResourceCache graphs_;
  ResourceCache general_kernels_;
  std::unique_ptr<Backend> backend_;
  SlabPool slabs_;
  Canary canary_;
  SpillFile spill_file_;
  Exchange exchange_;
  Reclaimer reclaimer_;
  Watchdog watchdog_;
  LibraryThreads library_threads_;
  Load load_;
  FairScheduler fair_scheduler_;
  Isolation isolation_;
  SuspectLock suspect_lock_;
  LocalMemory local_memory_;
  WarmUpList warm_up_list_;
  Context context_;
  ModelHost models_;
  std::vector<std::unique_ptr<Dispatcher>> dispatchers_;

  // Requests are handled here, since pinning takes long and the receiving thread must go on taking answers.
  TaskThread requests_{"gpupool-setup"};
  std::map<uint64_t, Dispatcher*> dispatcher_by_client_;
  // Keyed by the image's hash, and then by the client and the module that own the image, if it has variables.
  std::multimap<std::array<uint64_t, 3>, std::weak_ptr<const KernelCode>> codes_;
  uint64_t last_serial_ = 0;
};

}  // namespace gp
