#pragma once

#include <map>
#include <memory>
#include <optional>

#include "daemon/supervisor/client_record.hpp"
#include "daemon/supervisor/compiler_pool.hpp"
#include "daemon/supervisor/settings.hpp"

namespace gp {

// Keeps one device's worker running. It holds every slab, offer and client's memory, and hands them to each new
// worker in turn.
class WorkerHost {
 public:
  using Done = std::function<void(const pb::Answer&)>;

  struct Handlers {
    Handler started;                           // the first worker is ready
    std::function<void(const Error&)> failed;  // no worker can be had; this object is of no more use
    Handler drained;
  };

  WorkerHost(EventLoop& loop, const Settings& settings, std::string backend, uint32_t device, Handlers handlers);

  // These may be called once started. A request that a worker's death cuts off is put to the next, once.
  void attach(const std::shared_ptr<ClientRecord>& client, Done done);
  void detach(uint64_t client);
  void ask(pb::Link request, std::vector<os::SharedDescriptor> descriptors, Done done);
  void compile(pb::Compile request, CompilerPool::Done done);

  struct HeldSlab {
    os::SharedDescriptor descriptor;
    uint64_t bytes;
  };
  // Null if there is none.
  const HeldSlab* slab(uint64_t id) const { return slabs_.contains(id) ? &slabs_.at(id) : nullptr; }

  // Lets submitted jobs finish, within the limit, and then ends the worker.
  void drain();

  const std::string& backend() const { return backend_; }
  bool started() const { return description_.has_value(); }
  pb::Device description() const { return description_.value_or(pb::Device()); }
  bool ready() const { return ready_; }
  std::optional<int64_t> pid() const { return child_ ? std::optional(child_->pid()) : std::nullopt; }
  uint64_t restarts() const { return restarts_; }
  uint64_t reserved_bytes() const;
  const WorkerCounters& counters() const { return counters_.as<WorkerCounters>(); }
  const std::map<uint64_t, std::shared_ptr<ClientRecord>>& clients() const { return clients_; }

 private:
  struct Request {
    pb::Link message;
    std::vector<os::SharedDescriptor> descriptors;
    Done done;
    int tries_left;  // -1: it is for the current worker alone
  };

  void spawn();
  void on_started(const pb::Answer& answer);
  void hand_over();
  void on_message(pb::Link& message, os::Frame& frame);
  pb::Answer serve(const pb::Link& message, os::Frame& frame);
  void on_ended(const std::string& how, bool faulted);
  void ask_this_worker(pb::Link message, std::vector<os::SharedDescriptor> descriptors, Done done);
  void send(Request& request);

  EventLoop& loop_;
  const Settings& settings_;
  const std::string backend_;
  Handlers handlers_;
  pb::Start start_;
  os::SharedDescriptor counters_memory_;
  os::Mapping counters_;
  os::SharedDescriptor offers_memory_;
  CompilerPool compilers_;
  Timer timer_;

  std::unique_ptr<Child> child_;
  std::optional<pb::Device> description_;
  std::optional<Error> refusal_;  // why the current worker could not start
  bool ready_ = false;
  bool draining_ = false;
  uint64_t restarts_ = 0;
  unsigned failures_in_a_row_ = 0;

  std::map<uint64_t, Request> requests_;
  std::map<uint64_t, HeldSlab> slabs_;
  std::map<uint64_t, std::shared_ptr<ClientRecord>> clients_;
  uint64_t last_id_ = 0;  // of requests and slabs
};

}  // namespace gp
