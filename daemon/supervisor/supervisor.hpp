#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "daemon/supervisor/connection.hpp"
#include "daemon/supervisor/status.hpp"

namespace gp {

// Admits clients, keeps a worker for each device in use, and stops the loop when it has shut down.
class Supervisor final : private Connection::Owner {
 public:
  // Throws if it cannot listen. `ready` is called when the first device serves.
  Supervisor(EventLoop& loop, Settings settings, Handler ready);

  // Why it stopped, if it was not asked to.
  const std::optional<Error>& failure() const { return failure_; }

 private:
  void with_worker(uint32_t device, WithWorker callback) override;
  std::string status_json() const override { return gp::status_json(settings_, why_not_cuda_, workers_); }
  const std::string& why_not_cuda() const override { return why_not_cuda_; }
  void stop(const std::string& why) override;
  void closed(uint64_t connection) override;

  void accept();
  void admit(os::Descriptor socket);
  void start_worker(uint32_t device);
  void on_worker_started(uint32_t device);
  void on_worker_failed(uint32_t device, const Error& error);
  void watch_idleness();
  void on_idle();

  EventLoop& loop_;
  const Settings settings_;
  Handler ready_;  // until it has been called
  std::string backend_;
  std::string why_not_cuda_;
  std::unique_ptr<os::Listener> listener_;  // null once stopping
  std::unique_ptr<Watch> listener_watch_;
  Timer accept_timer_;
  Timer idle_timer_;
  bool idle_ = false;
  os::Descriptor spare_descriptor_;
  Workers workers_;
  std::multimap<uint32_t, WithWorker> awaiting_worker_;
  std::map<uint64_t, std::shared_ptr<Connection>> connections_;
  uint64_t last_connection_;  // it starts anywhere, so that a token from another daemon names no client of this one
  size_t draining_ = 0;
  std::optional<Error> failure_;
};

}  // namespace gp
