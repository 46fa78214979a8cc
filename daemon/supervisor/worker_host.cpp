#include "daemon/supervisor/worker_host.hpp"

#include <algorithm>
#include <climits>

#include "daemon/common/helpers.hpp"
#include "daemon/supervisor/log.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

constexpr Duration kStartLimit = 120s;
constexpr unsigned kMaxFailuresInARow = 6;
// Starting the standby is put off, so that the first clients come first, and so that a standby which keeps failing does
// not take a core.
constexpr Duration kStandbyDelay = 1s;
constexpr Duration kStalledAfter = 3s;
// Missed heartbeats are counted in checks and not in elapsed time, so that no worker is replaced because the machine
// was suspended.
constexpr Duration kLookAtHeartbeatEvery = 1s;
constexpr unsigned kMostMissedHeartbeats = 10;
constexpr size_t kDeparturesKept = 1024;
constexpr unsigned kMaxCompilers = 8;
constexpr Duration kOwnKernelsLimit = 120s;

std::pair<pb::Link, std::vector<os::SharedDescriptor>> attachment(const ClientRecord& client) {
  pb::Link message;
  std::vector descriptors{client.doorbell, client.ledger_memory};
  message.set_client(client.id);
  for (const auto& [index, segment] : client.segments) {
    if (index != 0 && !segment.known_to_worker) continue;
    message.mutable_attach()->add_segments(index);
    descriptors.push_back(segment.memory);
  }
  descriptors.push_back(client.alarm);
  for (const auto& [id, kernel] : client.kernels) *message.mutable_attach()->add_kernels() = kernel;
  *message.mutable_attach()->mutable_recovery_plan() = client.recovery_plan;
  message.mutable_attach()->set_departed(client.departed);
  return {std::move(message), std::move(descriptors)};
}

pb::Link model_message(uint64_t client, uint64_t id, const ClientRecord::Model& model) {
  pb::Link message;
  message.set_client(client);
  message.mutable_add_model()->set_id(id);
  message.mutable_add_model()->set_name(model.name);
  *message.mutable_add_model()->mutable_image() = model.stored->image;
  return message;
}

}  // namespace

WorkerHost::WorkerHost(EventLoop& loop, const Settings& settings, std::string backend, WorkerKey key, uint32_t ordinal,
                       Handlers handlers)
    : loop_(loop),
      settings_(settings),
      backend_(std::move(backend)),
      device_(key.device),
      handlers_(std::move(handlers)),
      files_(WorkerFiles::create()),
      counters_(*files_.counters),
      compilers_(loop, "compiler", backend_, std::min(os::usable_cores(), kMaxCompilers)),
      planners_(loop, "planner", backend_, 1),
      models_(loop, settings),
      timer_(loop),
      standby_timer_(loop),
      heartbeat_timer_(loop) {
  start_.set_device(ordinal);
  if (settings.warm) {
    start_.set_warm_up_list(
        cat(wire::kProtocolVersion, " ", backend_, " ", key.device, " ", key.domain, " ", settings.socket));
  }
  start_.set_ring_bytes(settings.ring_bytes);
  start_.set_pin(settings.pin);
  start_.set_keeps_slabs(!settings.exports);
  start_.set_avoids_stream_memory_ops(!settings.stream_memory_ops);
  start_.set_disabled_optimisations(settings.optimisations.disabled);
  start_.set_deterministic(settings.optimisations.deterministic);
  start_.set_eager(settings.optimisations.eager);
  timer_.start({}, [this] { spawn(); });
}

void WorkerHost::spawn() {
  refusal_.reset();
  ++failures_in_a_row_;  // reset once the worker has taken everything over
  standby_timer_.cancel();
  try {
    child_ = standby_ ? std::move(standby_) : std::make_unique<Child>(loop_, "worker", backend_, Child::Handlers{});
  } catch (...) {
    refusal_ = current_error();
    on_ended({"could not be started"});
    return;
  }
  child_->set_handlers({[this](pb::Link& message, os::Frame& frame) { on_message(message, frame); },
                        [this](const os::Exit& exit, const std::string& last_line) { on_exit(exit, last_line); }});
  timer_.start(kStartLimit, [this] { child_->kill(); });
  pb::Link message;
  *message.mutable_start() = start_;
  ask_this_worker(std::move(message), files_.descriptors(), [this](const pb::Answer& answer) { on_started(answer); });
}

void WorkerHost::spawn_standby() {
  if (!settings_.standby || draining_) return;
  const auto retry = [this](const std::string& why) {
    log::warn("the standby ", why);
    standby_timer_.start(10 * kStandbyDelay, [this] { spawn_standby(); });
  };
  try {
    standby_ =
        std::make_unique<Child>(loop_, "worker", backend_,
                                Child::Handlers{[](pb::Link& /*message*/, os::Frame& /*frame*/) {},
                                                [this, retry](const os::Exit& exit, const std::string& /*line*/) {
                                                  loop_.dispose(std::move(standby_));
                                                  retry(exit.describe());
                                                }});
  } catch (...) {
    return retry(cat("could not be started: ", current_error().what()));
  }
  pb::Link message;
  message.mutable_stand_by();
  standby_->send(message);
}

void WorkerHost::on_started(const pb::Answer& answer) {
  if (answer.has_failure()) {
    refusal_ = to_error(answer.failure());
    return;
  }
  if (draining_) return;
  timer_.cancel();
  const bool first = !std::exchange(description_, answer.device());
  log::info("worker ", child_->pid(), " serves device ", device_, ": ", answer.device().name(), ", ",
            Bytes{answer.device().memory_bytes()}, ", ", backend_, " backend");
  const uint64_t last_waiting = last_id_;
  apply_limits();
  hand_over();
  ready_ = true;
  check_heartbeat({}, 0);
  for (auto& [id, request] : requests_) {
    if (id <= last_waiting) send(request);
  }
  if (first) handlers_.started();
}

void WorkerHost::check_heartbeat(Time last, unsigned missed) {
  const Time heartbeat = counters().heartbeat;
  missed = heartbeat == last ? missed + 1 : 0;
  if (missed < kMostMissedHeartbeats) {
    return heartbeat_timer_.start(kLookAtHeartbeatEvery, [=, this] { check_heartbeat(heartbeat, missed); });
  }
  if (!killed_for_) killed_for_ = {cat("was ended, since it had shown no life for ", missed * kLookAtHeartbeatEvery)};
  child_->kill();
}

void WorkerHost::apply_limits() {
  if (!started()) return;
  const Limits& limits = settings_.limits;
  const pb::Device device = description();
  const uint64_t total = limits.device_memory.of(device.memory_bytes()) != 0
                             ? limits.device_memory.within(device.memory_bytes())
                             : device.memory_bytes() - device.spared_bytes();
  limits_.set_device_memory_bytes(total);
  limits_.set_client_memory_bytes(limits.client_memory.within(total));
  limits_.set_local_memory_bytes(limits.local_memory.of(total));
  limits_.set_client_handles(limits.client_handles);
  limits_.set_job_timeout_us(limits.job_timeout_on(backend_) / 1us);
  limits_.set_handle_timeout_us(limits.handle_timeout / 1us);
  limits_.set_job_timeout_is_absolute(limits.job_timeout.has_value());
  limits_.set_spill_bytes(limits.spill_bytes);
  fault_attribution_.set_fault_limit(limits.fault_limit);
  for (const auto& [id, client] : clients_) tell_limits(*client);
  if (!child_) return;
  pb::Link message;
  *message.mutable_limits() = limits_;
  ask_this_worker(std::move(message), {}, [](const pb::Answer& /*answer*/) {});
  limits_request_ = last_id_;
}

void WorkerHost::tell_limits(ClientRecord& client) const {
  client.header.as<wire::Header>().memory_limit_bytes = limits_.client_memory_bytes();
  client.header.as<wire::Header>().pinned_limit_bytes = settings_.limits.client_pinned_bytes;
}

void WorkerHost::hand_over() {
  std::erase_if(slabs_, [](const auto& entry) { return !*entry.second.descriptor; });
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
    for (const auto& [number, model] : client->models) {
      pb::Link addition = model_message(id, number, model);
      addition.mutable_add_model()->set_is_handed_over(true);
      ask_this_worker(std::move(addition), {model.stored->memory}, [](const pb::Answer& /*answer*/) {});
    }
  }
  pb::Link message;
  message.mutable_recovered();
  ask_this_worker(std::move(message), {}, [this](const pb::Answer& /*answer*/) {
    failures_in_a_row_ = 0;
    standby_timer_.start(restarts_ == 0 ? kStandbyDelay : Duration{}, [this] { spawn_standby(); });
  });
}

void WorkerHost::on_exit(const os::Exit& exit, const std::string& last_line) {
  if (const auto ending = std::exchange(killed_for_, std::nullopt)) return on_ended(*ending);
  if (exit.code == kExitDeviceReset) {
    // A kernel's trap is reported as a reset too, and purges nothing, so the next worker's canary decides whether the
    // slabs are lost. They are given up here only if this worker ended while it was taking them over.
    if (description().resets_purge_memory() && failures_in_a_row_ != 0) slabs_.clear();
    return on_ended({.how = "lost the GPU, which the system seems to have reset: " + last_line, .was_reset = true});
  }
  if (exit.code == kExitDeviceFault) return on_ended({"stopped on a device fault: " + last_line, true});
  on_ended({describe_end(exit, exit.code != 0 ? last_line : "")});
}

void WorkerHost::on_ended(const Ending& ending) {
  const std::string& how = ending.how;
  const bool was_serving = std::exchange(ready_, false);
  loop_.dispose(std::move(child_));
  timer_.cancel();
  heartbeat_timer_.cancel();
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
    fault_attribution_.hold(ending, clients_, Clock::now());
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
  tell_limits(*client);
  auto [message, descriptors] = attachment(*client);
  ask(std::move(message), std::move(descriptors), std::move(done));
}

void WorkerHost::detach(uint64_t client) {
  clients_.at(client)->departed = true;
  pb::Link message;
  message.set_client(client);
  message.mutable_detach();
  ask(std::move(message), {}, [this, client](const pb::Answer& /*answer*/) {
    const auto record = clients_.extract(client);
    departed_usage_.add(record.mapped()->usage());
    last_to_leave_.emplace_back(client, record.mapped()->who);
    if (last_to_leave_.size() > kDeparturesKept) last_to_leave_.pop_front();
  });
  requests_.at(last_id_).tries_left = INT_MAX;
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

void WorkerHost::compile(pb::Compile request, HelperPool::Done done) {
  request.set_architecture(description().architecture());
  const bool urgent = request.urgent();
  request.clear_urgent();  // the rest of the request is the disk cache's key
  if (!request.builtin()) request.set_memory_bytes(settings_.limits.compile_memory_bytes);
  const Duration limit = request.builtin() ? kOwnKernelsLimit : settings_.limits.compile_timeout;
  pb::Link message;
  *message.mutable_compile() = std::move(request);
  compilers_.ask({std::move(message), limit, std::move(done)}, urgent);
}

void WorkerHost::add_model(uint64_t client, uint64_t id, const ClientRecord::Model& model, Done done) {
  ask(model_message(client, id, model), {model.stored->memory}, std::move(done));
}

void WorkerHost::precompile(pb::Link message, HelperPool::Done done) {
  message.mutable_precompile()->set_device(start_.device());
  planners_.ask({std::move(message), kOwnKernelsLimit, [done = std::move(done)](const pb::Answer& answer) {
                   if (answer.has_failure())
                     log::warn("an FFT plan may hold up realtime clients: ", answer.failure().message());
                   done(answer);
                 }});
}

void WorkerHost::drain() {
  draining_ = true;
  standby_.reset();
  if (!child_) {
    timer_.start({}, handlers_.drained);
    return;
  }
  timer_.start(ready_ ? settings_.limits.drain_timeout : Duration{}, [this] {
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

uint64_t WorkerHost::bytes_in_use() const {
  uint64_t total = counters().bytes_shared + counters().model_bytes;
  for (const auto& [id, client] : clients_) {
    const Ledger& ledger = client->ledger.as<Ledger>();
    const uint64_t bytes = ledger.bytes_in_use;
    total += bytes - std::min(bytes, ledger.bytes_shared.load());
  }
  return total;
}

size_t WorkerHost::client_count() const {
  return std::ranges::count_if(clients_, [](const auto& entry) { return !entry.second->departed; });
}

Usage WorkerHost::usage() const {
  Usage total = departed_usage_;
  for (const auto& [id, client] : clients_) total.add(client->usage());
  return total;
}

const Identity* WorkerHost::identity_of(uint64_t client) const {
  if (clients_.contains(client)) return &clients_.at(client)->who;
  const auto found = std::ranges::find(last_to_leave_, client, [](const auto& entry) { return entry.first; });
  return found != last_to_leave_.end() ? &found->second : nullptr;
}

const char* WorkerHost::state() const {
  if (!ready_ || child_->is_ending() || (restarts_ != 0 && failures_in_a_row_ != 0)) return "restarting";
  return Clock::now() - counters().heartbeat.load() > kStalledAfter ? "stalled" : "ready";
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
  } else if (message.has_precompile()) {
    precompile(std::move(message), reply);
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
    os::Descriptor descriptor = message.hold_slab().is_kept() ? os::Descriptor() : frame.take(0);
    slabs_.emplace(last_id_ + 1, HeldSlab{os::share(std::move(descriptor)), message.hold_slab().bytes()});
    answer.set_slab(++last_id_);
  } else if (message.has_drop_slab()) {
    slabs_.erase(message.drop_slab());
  } else if (message.has_overdue()) {
    if (!killed_for_)
      killed_for_ = {"was replaced, since a job had run past its deadline", false, message.client(), message.overdue()};
    child_->kill();
  } else if (message.has_several_overdue()) {
    if (!killed_for_) {
      killed_for_ = {.how = "was replaced, since several clients' jobs had run past their deadline",
                     .head_start_us = message.several_overdue()};
    }
    child_->kill();
  } else if (const auto found = clients_.find(message.client()); found != clients_.end()) {
    const std::shared_ptr<ClientRecord> client = found->second;  // a copy, since eviction erases the map's entry
    if (message.has_drop_segment()) client->segments.erase(message.drop_segment());
    if (message.has_drop_kernel()) {
      client->kernels.erase(message.drop_kernel());
      client->models.erase(message.drop_kernel());
    }
    if (message.has_evict()) client->evict(to_error(message.evict()));
  }
  return answer;
}

}  // namespace gp
