#include "daemon/supervisor/supervisor.hpp"

#include <algorithm>

#include "daemon/supervisor/log.hpp"
#include "proto/control/endpoint.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

constexpr uint32_t kMaxDevices = 64;

uint64_t random_start() {
  uint64_t number = 0;
  os::fill_randomly({&number, 1});
  return number / 2;
}

// For a peer that never becomes a Connection. A new socket has room for this, so it does not block.
void turn_away(os::Descriptor socket, const Error& why) {
  log::warn("refusing a connection: ", why.what());
  pb::Response response;
  set_failure(*response.mutable_failure(), why);
  try {
    os::Channel(std::move(socket), kMaxControlFrameBytes).send(response.SerializeAsString());
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it has left already
  }
}

}  // namespace

Supervisor::Supervisor(EventLoop& loop, Settings settings, Handler ready)
    : loop_(loop),
      settings_(std::move(settings)),
      ready_(std::move(ready)),
      backend_(settings_.backend == "cpu" ? "cpu" : "cuda"),
      why_not_cuda_(settings_.backend == "cpu" ? "the daemon was started with --backend cpu" : ""),
      listener_(std::make_unique<os::Listener>(settings_.socket)),
      listener_watch_(std::make_unique<Watch>(loop, listener_->socket())),
      accept_timer_(loop),
      idle_timer_(loop),
      last_connection_(random_start()) {
  log::info("gpupool ", version(), " listens at ", settings_.socket);
  loop.on_stop_signal([this] { stop("a signal asked"); });
  start_worker(0);
  accept();
}

void Supervisor::accept() {
  if (!listener_) return;
  try {
    // Given up at the limit of descriptors, so that a client can still be told why it is refused.
    if (!spare_descriptor_) spare_descriptor_ = os::create_doorbell();
    if (auto socket = listener_->accept()) admit(std::move(*socket));
    listener_watch_->when_readable([this] { accept(); });
  } catch (...) {
    const Error error = current_error();
    spare_descriptor_.close();
    try {
      if (auto socket = listener_->accept())
        turn_away(std::move(*socket), {error.code(), cat("the daemon ", error.what())});
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the peer waits for the next try
    }
    accept_timer_.start(20ms, [this] { accept(); });
  }
}

void Supervisor::admit(os::Descriptor socket) {
  const os::Peer peer = os::peer_of(socket);
  if (!peer.same_user && !peer.administrator) {
    turn_away(std::move(socket), {Code::kDaemonUnavailable, "this daemon serves only the user who started it"});
    return;
  }
  const uint64_t id = ++last_connection_;
  Owner& owner = *this;
  connections_.emplace(id, std::make_shared<Connection>(loop_, owner, settings_, id, std::move(socket), peer));
}

void Supervisor::closed(uint64_t connection) {
  loop_.dispose(std::move(connections_.extract(connection).mapped()));
  watch_idleness();
}

void Supervisor::with_worker(uint32_t device, WithWorker callback) {
  if (!listener_) return;  // the connection ends with the daemon, and a client then looks for another
  if (device >= kMaxDevices) fail(Code::kInvalidValue, "there is no device ", device);
  watch_idleness();
  if (const auto found = workers_.find(device); found != workers_.end() && found->second->started()) {
    callback(found->second.get(), std::nullopt);
    return;
  }
  awaiting_worker_.emplace(device, std::move(callback));
  // The first device decides the backend, so the others wait for it.
  if (!workers_.contains(device) && workers_.at(0)->started()) start_worker(device);
}

void Supervisor::start_worker(uint32_t device) {
  workers_[device] = std::make_unique<WorkerHost>(
      loop_, settings_, backend_, device,
      WorkerHost::Handlers{[this, device] { on_worker_started(device); },
                           [this, device](const Error& error) { on_worker_failed(device, error); },
                           [this] {
                             if (--draining_ == 0) loop_.stop();
                           }});
}

void Supervisor::on_worker_started(uint32_t device) {
  if (device == 0) {
    std::exchange(ready_, nullptr)();
    watch_idleness();
  }
  for (auto& [wanted, callback] : std::exchange(awaiting_worker_, {})) with_worker(wanted, std::move(callback));
}

void Supervisor::on_worker_failed(uint32_t device, const Error& error) {
  const std::shared_ptr<WorkerHost> worker = std::move(workers_.extract(device).mapped());
  loop_.dispose(worker);
  if (device == 0 && !worker->started() && backend_ == "cuda" && settings_.backend == "auto") {
    why_not_cuda_ = error.what();
    log::warn("serving the CPU backend, because CUDA is unavailable: ", why_not_cuda_);
    backend_ = "cpu";
    start_worker(0);
    return;
  }
  const Error reason =
      device != 0 ? error
                  : Error(Code::kDaemonUnavailable, cat("the ", backend_, " backend is unavailable: ", error.what()));
  for (auto& [wanted, callback] : std::exchange(awaiting_worker_, {})) {
    if (wanted == device || device == 0) {
      callback(nullptr, reason);
    } else {
      awaiting_worker_.emplace(wanted, std::move(callback));
    }
  }
  for (const auto& [id, connection] : std::map(connections_)) {
    if (connection->uses(worker.get())) connection->close(reason);
  }
  if (device != 0) return;
  failure_ = reason;
  stop(reason.what());
}

void Supervisor::watch_idleness() {
  const bool idle = std::ranges::none_of(connections_, [](const auto& entry) { return entry.second->is_client(); });
  if (ready_ || settings_.idle_exit == Duration{} || std::exchange(idle_, idle) == idle) return;
  if (idle) {
    idle_timer_.start(settings_.idle_exit, [this] { on_idle(); });
  } else {
    idle_timer_.cancel();
  }
}

void Supervisor::on_idle() {
  // An array that has been sent outlives its sender, and so must the daemon.
  if (std::ranges::any_of(workers_, [](const auto& entry) { return entry.second->counters().offers != 0; })) {
    idle_timer_.start(1s, [this] { on_idle(); });
  } else {
    stop("no client has come for a while");
  }
}

void Supervisor::stop(const std::string& why) {
  if (!listener_) return;
  log::info("stopping: ", why);
  listener_watch_.reset();
  listener_.reset();
  draining_ = workers_.size();
  if (draining_ == 0) loop_.stop();
  for (const auto& [device, worker] : workers_) worker->drain();
}

}  // namespace gp
