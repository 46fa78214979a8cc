// Runs the worker of one device and domain, and replaces it when it ends.
#pragma once

#include <map>
#include <memory>
#include <optional>

#include "daemon/common/worker_files.hpp"
#include "daemon/supervisor/client_record.hpp"
#include "daemon/supervisor/fault_attribution.hpp"
#include "daemon/supervisor/helper_pool.hpp"
#include "daemon/supervisor/model_store.hpp"
#include "daemon/supervisor/settings.hpp"

namespace gp {

struct WorkerKey {
  Access::Domain domain;
  uint32_t device;
  auto operator<=>(const WorkerKey&) const = default;
};

// Keeps one worker running, and a standby that has started but taken nothing from the device. It holds every slab, the
// offers and each client's shared memory, and hands them to each new worker in turn.
class WorkerHost {
 public:
  using Done = std::function<void(const pb::Answer&)>;

  struct Handlers {
    Handler started;                           // the first worker is ready
    std::function<void(const Error&)> failed;  // no worker can be started, so this object is of no more use
    Handler drained;
  };

  WorkerHost(EventLoop& loop, const Settings& settings, std::string backend, WorkerKey key, uint32_t ordinal,
             Handlers handlers);

  // Call the members below only once started() is true. A request that a worker's death cuts off is sent to the next
  // worker, once.
  void attach(const std::shared_ptr<ClientRecord>& client, Done done);
  // The client's record stays until the worker has finished with it.
  void detach(uint64_t client);
  std::optional<Error> refusal_of(const pb::KernelImage& kernel) {
    return fault_attribution_.refusal_of(kernel, Clock::now());
  }
  void ask(pb::Link request, std::vector<os::SharedDescriptor> descriptors, Done done);
  void compile(pb::Compile request, HelperPool::Done done);
  ModelStore& models() { return models_; }
  ModelStore::Device model_device() const {
    return {backend_ == "cuda", description().models(), limits_.client_memory_bytes()};
  }
  // Answered once the worker has loaded the model.
  void add_model(uint64_t client, uint64_t id, const ClientRecord::Model& model, Done done);

  struct HeldSlab {
    os::SharedDescriptor descriptor;  // empty if the slab ends with its worker
    uint64_t bytes;
  };
  // Null if no slab has this id.
  const HeldSlab* slab(uint64_t id) const { return slabs_.contains(id) ? &slabs_.at(id) : nullptr; }

  const os::SharedDescriptor& fork_locks() const { return files_.fork_locks; }

  // Call it when the settings' limits have changed.
  void apply_limits();
  // Whether the worker has yet to confirm the new limits.
  bool is_applying_limits() const { return requests_.contains(limits_request_); }
  // Lets submitted jobs finish, within the drain timeout, and then ends the worker.
  void drain();

  const std::string& backend() const { return backend_; }
  bool started() const { return description_.has_value(); }
  pb::Device description() const { return description_.value_or(pb::Device()); }
  bool is_needed() const { return !clients_.empty() || counters().offers != 0; }
  bool ready() const { return ready_; }
  // Once started: "ready", "restarting" or "stalled".
  const char* state() const;
  const pb::Limits& limits() const { return limits_; }
  std::optional<int64_t> pid() const { return child_ ? std::optional(child_->pid()) : std::nullopt; }
  std::optional<int64_t> standby_pid() const { return standby_ ? std::optional(standby_->pid()) : std::nullopt; }
  uint64_t restarts() const { return restarts_; }
  uint64_t reserved_bytes() const;
  uint64_t bytes_in_use() const;
  size_t client_count() const;
  // The total over all clients, including those that have left.
  Usage usage() const;
  // Null if that client left long ago.
  const Identity* identity_of(uint64_t client) const;
  const WorkerCounters& counters() const { return counters_.as<WorkerCounters>(); }
  const std::map<uint64_t, std::shared_ptr<ClientRecord>>& clients() const { return clients_; }

 private:
  struct Request {
    pb::Link message;
    std::vector<os::SharedDescriptor> descriptors;
    Done done;
    int tries_left;  // -1 if the request is only for the current worker
  };

  void spawn();
  void spawn_standby();
  void on_started(const pb::Answer& answer);
  void tell_limits(ClientRecord& client) const;
  void hand_over();
  void check_heartbeat(Time last, unsigned missed);
  void on_message(pb::Link& message, os::Frame& frame);
  void precompile(pb::Link message, HelperPool::Done done);
  pb::Answer serve(const pb::Link& message, os::Frame& frame);
  void on_exit(const os::Exit& exit, const std::string& last_line);
  void on_ended(const Ending& ending);
  void ask_this_worker(pb::Link message, std::vector<os::SharedDescriptor> descriptors, Done done);
  void send(Request& request);

  EventLoop& loop_;
  const Settings& settings_;
  const std::string backend_;
  const uint32_t device_;
  Handlers handlers_;
  pb::Start start_;
  pb::Limits limits_;
  uint64_t limits_request_ = 0;
  const WorkerFiles files_;
  os::Mapping counters_;
  HelperPool compilers_;
  HelperPool planners_;
  ModelStore models_;
  FaultAttribution fault_attribution_;
  Timer timer_;
  Timer standby_timer_;
  Timer heartbeat_timer_;

  std::unique_ptr<Child> child_;
  std::unique_ptr<Child> standby_;
  // Set if the current worker has been killed, for a job's deadline or a missing heartbeat.
  std::optional<Ending> killed_for_;
  std::optional<pb::Device> description_;
  std::optional<Error> refusal_;  // why the current worker could not start
  bool ready_ = false;
  bool draining_ = false;
  uint64_t restarts_ = 0;
  unsigned failures_in_a_row_ = 0;

  std::map<uint64_t, Request> requests_;
  std::map<uint64_t, HeldSlab> slabs_;
  std::map<uint64_t, std::shared_ptr<ClientRecord>> clients_;
  std::deque<std::pair<uint64_t, Identity>> last_to_leave_;
  Usage departed_usage_;
  uint64_t last_id_ = 0;  // requests and slabs share this sequence of ids
};

}  // namespace gp
