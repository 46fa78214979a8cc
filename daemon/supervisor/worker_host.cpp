#include "daemon/supervisor/worker_host.hpp"

#include "daemon/supervisor/log.hpp"

namespace gp {
namespace {

constexpr Duration kStartLimit = 120s;
constexpr unsigned kMaxFailuresInARow = 6;

std::pair<pb::Link, std::vector<os::SharedDescriptor>> attachment(const ClientRecord& client) {
  pb::Link message;
  std::vector descriptors{client.doorbell, client.ledger_memory};
  message.set_client(client.id);
  for (const auto& [index, segment] : client.segments) {
    if (index != 0 && !segment.known_to_worker) continue;
    message.mutable_attach()->add_segments(index);
    descriptors.push_back(segment.memory);
  }
  for (const auto& [id, kernel] : client.kernels) *message.mutable_attach()->add_kernels() = kernel;
  return {std::move(message), std::move(descriptors)};
}

}  // namespace

WorkerHost::WorkerHost(EventLoop& loop, const Settings& settings, std::string backend, uint32_t device,
                       Handlers handlers)
    : loop_(loop),
      settings_(settings),
      backend_(std::move(backend)),
      handlers_(std::move(handlers)),
      counters_memory_(os::share(os::create_shared_memory("gpupool-counters", sizeof(WorkerCounters)))),
      counters_(*counters_memory_),
      offers_memory_(os::share(os::create_shared_memory("gpupool-offers", sizeof(OfferLedger)))),
      compilers_(loop, backend_),
      timer_(loop) {
  start_.set_device(device);
  start_.set_ring_bytes(settings.ring_bytes);
  start_.set_client_memory_bytes(settings.client_memory_bytes);
  start_.set_device_memory_bytes(settings.device_memory_bytes);
  start_.set_pin(settings.pin);
  start_.set_handle_timeout_us(settings.handle_timeout / 1us);
  timer_.start({}, [this] { spawn(); });
}

void WorkerHost::spawn() {
  refusal_.reset();
  ++failures_in_a_row_;  // until it has taken everything over
  try {
    child_ = std::make_unique<Child>(
        loop_, "worker", backend_,
        Child::Handlers{[this](pb::Link& message, os::Frame& frame) { on_message(message, frame); },
                        [this](const os::Exit& exit, const std::string& last_line) {
                          if (exit.code == kExitDeviceFault) {
                            on_ended("stopped on a device fault: " + last_line, true);
                          } else {
                            on_ended(cat(exit.describe(), exit.code != 0 ? ": " + last_line : ""), exit.crashed());
                          }
                        }});
  } catch (...) {
    refusal_ = current_error();
    on_ended("could not be started", false);
    return;
  }
  timer_.start(kStartLimit, [this] { child_->kill(); });
  pb::Link message;
  *message.mutable_start() = start_;
  ask_this_worker(std::move(message), {counters_memory_, offers_memory_},
                  [this](const pb::Answer& answer) { on_started(answer); });
}

void WorkerHost::on_started(const pb::Answer& answer) {
  if (answer.has_failure()) {
    refusal_ = to_error(answer.failure());
    return;
  }
  if (draining_) return;
  timer_.cancel();
  const bool first = !std::exchange(description_, answer.device());
  log::info("worker ", child_->pid(), " serves device ", start_.device(), ": ", answer.device().name(), ", ",
            Bytes{answer.device().memory_bytes()}, ", ", backend_, " backend");
  const uint64_t last_waiting = last_id_;
  hand_over();
  ready_ = true;
  for (auto& [id, request] : requests_) {
    if (id <= last_waiting) send(request);
  }
  if (first) handlers_.started();
}

void WorkerHost::hand_over() {
  for (const auto& [id, slab] : slabs_) {
    pb::Link message;
    message.mutable_adopt_slab()->set_id(id);
    message.mutable_adopt_slab()->set_bytes(slab.bytes);
    ask_this_worker(std::move(message), {slab.descriptor}, [this, id = id](const pb::Answer& answer) {
      if (!answer.has_failure()) return;
      log::warn("the arrays in a slab are lost: ", answer.failure().message());
      slabs_.erase(id);
    });
  }
  pb::Link offers;
  offers.mutable_adopt_offers();
  ask_this_worker(std::move(offers), {}, [](const pb::Answer& /*answer*/) {});
  for (const auto& [id, client] : clients_) {
    if (!client->attached()) continue;
    auto [message, descriptors] = attachment(*client);
    ask_this_worker(std::move(message), std::move(descriptors),
                    [weak = std::weak_ptr(client)](const pb::Answer& answer) {
                      if (const auto record = weak.lock(); record && answer.has_failure())
                        record->evict(to_error(answer.failure()));
                    });
  }
  pb::Link message;
  message.mutable_recovered();
  ask_this_worker(std::move(message), {}, [this](const pb::Answer& /*answer*/) { failures_in_a_row_ = 0; });
}

void WorkerHost::on_ended(const std::string& how, bool faulted) {
  const bool was_serving = std::exchange(ready_, false);
  loop_.dispose(std::move(child_));
  timer_.cancel();
  if (draining_) {
    if (was_serving) log::info("the worker ", how);
    handlers_.drained();
    return;
  }
  if (!started() || failures_in_a_row_ >= kMaxFailuresInARow) {
    handlers_.failed(refusal_.value_or(Error(Code::kDeviceLost, "the worker " + how)));
    return;
  }
  log::warn("the worker ", refusal_ ? cat("cannot start: ", refusal_->what()) : how, "; replacing it");
  ++restarts_;
  if (was_serving) {
    start_.set_predecessor_end(how);
    start_.set_predecessor_faulted(faulted);
  }
  timer_.start(100ms * ((1 << failures_in_a_row_) - 1), [this] { spawn(); });

  std::vector<Done> given_up;
  std::erase_if(requests_, [&](const auto& entry) {
    if (entry.second.tries_left == 0) given_up.push_back(entry.second.done);
    return entry.second.tries_left <= 0;
  });
  for (const Done& done : given_up) done(failed_answer({Code::kDeviceLost, "the worker " + how}));
}

void WorkerHost::attach(const std::shared_ptr<ClientRecord>& client, Done done) {
  clients_[client->id] = client;
  auto [message, descriptors] = attachment(*client);
  ask(std::move(message), std::move(descriptors), std::move(done));
}

void WorkerHost::detach(uint64_t client) {
  clients_.erase(client);
  pb::Link message;
  message.set_client(client);
  message.mutable_detach();
  ask(std::move(message), {}, [](const pb::Answer& /*answer*/) {});
}

void WorkerHost::ask(pb::Link request, std::vector<os::SharedDescriptor> descriptors, Done done) {
  request.set_id(++last_id_);
  Request& entry = requests_[last_id_] = {std::move(request), std::move(descriptors), std::move(done), 2};
  if (ready_) send(entry);
}

void WorkerHost::ask_this_worker(pb::Link message, std::vector<os::SharedDescriptor> descriptors, Done done) {
  message.set_id(++last_id_);
  child_->send(message, std::move(descriptors));
  requests_[last_id_] = {{}, {}, std::move(done), -1};
}

void WorkerHost::send(Request& request) {
  --request.tries_left;
  child_->send(request.message, request.descriptors);
}

void WorkerHost::compile(pb::Compile request, CompilerPool::Done done) {
  request.set_architecture(description().architecture());
  compilers_.compile(std::move(request), std::move(done));
}

void WorkerHost::drain() {
  draining_ = true;
  if (!child_) {
    timer_.start({}, handlers_.drained);
    return;
  }
  timer_.start(ready_ ? settings_.drain_limit : Duration{}, [this] {
    if (ready_) log::warn("jobs are still running at the limit for draining");
    child_->kill();
  });
  pb::Link message;
  message.mutable_drain();
  ask(std::move(message), {}, [](const pb::Answer& /*answer*/) {});
}

uint64_t WorkerHost::reserved_bytes() const {
  uint64_t total = 0;
  for (const auto& [id, slab] : slabs_) total += slab.bytes;
  return total;
}

void WorkerHost::on_message(pb::Link& message, os::Frame& frame) {
  const auto reply = [this, id = message.id(), worker = restarts_](pb::Answer answer) {
    if (id == 0 || !child_ || worker != restarts_) return;
    pb::Link link;
    link.set_id(id);
    *link.mutable_answer() = std::move(answer);
    child_->send(link);
  };
  if (message.has_answer()) {
    if (const auto request = requests_.extract(message.id())) request.mapped().done(message.answer());
  } else if (message.has_compile()) {
    compile(std::move(*message.mutable_compile()), reply);
  } else {
    try {
      reply(serve(message, frame));
    } catch (const Error& error) {
      reply(failed_answer(error));
    }
  }
}

pb::Answer WorkerHost::serve(const pb::Link& message, os::Frame& frame) {
  pb::Answer answer;
  if (message.has_hold_slab()) {
    slabs_.emplace(last_id_ + 1, HeldSlab{os::share(frame.take(0)), message.hold_slab().bytes()});
    answer.set_slab(++last_id_);
  } else if (message.has_drop_slab()) {
    slabs_.erase(message.drop_slab());
  } else if (const auto found = clients_.find(message.client()); found != clients_.end()) {
    const std::shared_ptr<ClientRecord> client = found->second;  // eviction erases the map's
    if (message.has_drop_segment()) client->segments.erase(message.drop_segment());
    if (message.has_drop_kernel()) client->kernels.erase(message.drop_kernel());
    if (message.has_evict()) client->evict(to_error(message.evict()));
  }
  return answer;
}

}  // namespace gp
