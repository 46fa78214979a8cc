#include "daemon/worker/dispatcher.hpp"

#include <algorithm>

#include "proto/os/system.hpp"

namespace gp {
namespace {

constexpr uint64_t kInboxTag = 0;  // no client has this id
// How often a spinning thread asks the system about the doorbells of its idle clients.
constexpr Duration kListenEvery = 10us;
constexpr Duration kShortestNap = 30us;
constexpr Duration kLongestNap = 1ms;
constexpr Duration kCheckHealthEvery = 5ms;
constexpr Duration kTidyEvery = 2s;

}  // namespace

Dispatcher::Dispatcher(const Context& context)
    : context_(context), spin_(context.backend.info().spin), inbox_bell_(os::create_doorbell()) {
  for (auto& stream : context.backend.create_streams()) streams_.push_back({std::move(stream)});
  doorbells_.add(inbox_bell_, kInboxTag);
}

void Dispatcher::start() {
  std::thread([this] { run(); }).detach();
}

void Dispatcher::post(std::function<void()> task) {
  {
    const std::scoped_lock lock(inbox_mutex_);
    inbox_.push_back(std::move(task));
    inbox_posted_ = true;
  }
  os::ring(inbox_bell_);
}

void Dispatcher::attach(std::shared_ptr<Client> client) {
  // Here, so that the caller gets the error. A doorbell rung before its client is known is ignored, and the client
  // starts out active.
  doorbells_.add(client->doorbell(), client->id());
  ++client_count_;
  post([this, client = std::move(client)]() mutable {
    const uint64_t id = client->id();
    clients_[id].client = std::move(client);
    activate(id);
  });
}

void Dispatcher::detach(uint64_t client) {
  with_client(client, [this](Client* found) {
    if (found == nullptr) return;
    found->depart();
    clients_.at(found->id()).detached = true;
    activate(found->id());
  });
}

void Dispatcher::with_client(uint64_t client, std::function<void(Client*)> change) {
  post([this, client, change = std::move(change)] {
    const auto found = clients_.find(client);
    change(found != clients_.end() ? found->second.client.get() : nullptr);
  });
}

void Dispatcher::drain(std::function<void()> done) {
  post([this, done = std::move(done)] {
    drained_ = done;
    for (auto& [id, served] : clients_) {
      served.client->close();
      activate(id);
    }
  });
}

void Dispatcher::activate(uint64_t client) {
  const auto found = clients_.find(client);
  if (found != clients_.end() && !std::exchange(found->second.active, true)) active_.push_back(&found->second);
}

void Dispatcher::run() {
  os::set_up_thread("gpupool-jobs");
  context_.backend.enter_thread();
  Time last_moved;
  Time next_listen;
  Time next_tidy;
  Time next_health_check;
  for (;;) {
    const Time now = Clock::now();
    if (step_clients(now)) last_moved = now;
    if (now >= next_tidy) {
      tidy(now);
      next_tidy = now + kTidyEvery;
    }
    if (now >= next_health_check) {
      for (const Served* served : active_) {
        if (now - served->client->last_moved() >= kCheckHealthEvery) served->client->check_health();
      }
      next_health_check = now + kCheckHealthEvery;
    }
    const Duration quiet = now - last_moved;
    if (active_.empty()) {
      if (drained_) std::exchange(drained_, nullptr)();
      listen(next_tidy - now);
    } else if (quiet > spin_ && doze_all()) {
      // A nap adds less than a hundredth to what has been waited already.
      listen(std::clamp(quiet / 128, kShortestNap, kLongestNap));
    } else if (now >= next_listen &&
               (active_.size() != clients_.size() || inbox_posted_.load(std::memory_order_relaxed))) {
      listen(Duration::zero());
      next_listen = now + kListenEvery;
    } else if (last_moved != now) {
      os::relax(quiet);
    }
  }
}

bool Dispatcher::step_clients(Time now) {
  bool moved = false;
  std::erase_if(active_, [&](Served* served) {
    Client& client = *served->client;
    if (client.step(now)) {
      moved = true;
      return false;
    }
    if (client.finished() && served->detached) {
      doorbells_.remove(client.doorbell());
      clients_.erase(client.id());
      --client_count_;
      return true;
    }
    served->active = !client.finished() && (client.busy() || now - client.last_moved() <= spin_ || !client.doze());
    return !served->active;
  });
  return moved;
}

bool Dispatcher::doze_all() {
  return std::ranges::all_of(active_, [](Served* served) { return served->client->doze(); });
}

void Dispatcher::listen(Duration timeout) {
  doorbells_.wait(timeout, rung_);
  for (const uint64_t tag : rung_) {
    if (tag != kInboxTag) {
      activate(tag);
      continue;
    }
    std::unique_lock lock(inbox_mutex_);
    inbox_posted_ = false;
    const auto tasks = std::exchange(inbox_, {});
    lock.unlock();
    for (const auto& task : tasks) task();
  }
}

void Dispatcher::tidy(Time now) {
  for (auto& [id, served] : clients_) {
    served.client->tidy(now);
    if (!served.active && !served.client->doze()) activate(id);
  }
  if (context_.exchange.expire(now)) context_.gate.post(os::return_free_memory);
  context_.slabs.trim();
}

}  // namespace gp
