#include "client/src/client.hpp"

#include <thread>

#include "client/src/fork_guard.hpp"
#include "client/src/wait.hpp"

namespace gp::client {
namespace {

using wire::kAnyDevice;

thread_local uint32_t threads_device = kAnyDevice;

}  // namespace

const std::shared_ptr<Client>& Client::shared() {
  static const auto* const instance =
      new std::shared_ptr<Client>(std::make_shared<Client>(Options{}, true));  // never destroyed
  return *instance;
}

uint32_t Client::use_device(uint32_t device) { return std::exchange(threads_device, device); }

std::shared_ptr<Session> Client::session(std::optional<uint32_t> near) {
  return session_on({follows_thread_ ? threads_device : kAnyDevice, near});
}

std::shared_ptr<Session> Client::last_on(uint32_t device) const {
  if (device == kAnyDevice) device = home_;
  return device < sessions_.size() ? sessions_[device] : nullptr;
}

std::shared_ptr<Session> Client::session_on(Wish wish) {
  for (std::optional<Wait> wait;;) {
    auto lock = ForkGuard::lock();
    std::shared_ptr<Session> current = last_on(wish.device);
    lock.unlock();
    if (current && current->seems_open()) return current;

    lock.lock();
    if (wish.device == kAnyDevice) wish.device = home_;
    const bool my_turn = last_on(wish.device) == current &&
                         std::exchange(connecting_in_, ForkGuard::generation()) != ForkGuard::generation();
    lock.unlock();
    if (my_turn) break;
    if (!wait) wait.emplace();
    std::this_thread::sleep_for(std::min<Duration>(wait->next_nap(), 1ms));
  }

  const auto finish = [this](uint32_t device, std::shared_ptr<Session> next) {
    const auto lock = ForkGuard::lock();
    connecting_in_ = 0;
    if (next && device >= sessions_.size()) sessions_.resize(device + 1);
    if (device < sessions_.size()) std::swap(sessions_[device], next);
    return next;  // the caller destroys the old session, outside the lock
  };
  try {
    std::shared_ptr<Session> fresh = open(wish);
    finish(fresh->device(), fresh);
    return fresh;
  } catch (...) {
    finish(wish.device, nullptr);
    throw;
  }
}

std::shared_ptr<Session> Client::open(const Wish& wish) {
  std::shared_ptr<Session> fresh = connect(options_, wish);
  if (const wire::Priority priority = priority_; priority != wire::Priority::kNormal) fresh->prioritise(priority);
  // Arrays may outlive the client that made them, so a stand-in connects for them if the client has gone.
  fresh->heir = [self = weak_from_this(), stand_in = std::make_shared<Client>(options_), device = fresh->device()] {
    const auto client = self.lock();
    return (client ? client : stand_in)->session_on({device});
  };
  const auto lock = ForkGuard::lock();
  fresh->budget.set_limit(memory_limits_[fresh->device()]);
  if (home_ == kAnyDevice) home_ = wish.device == kAnyDevice ? fresh->device() : 0;
  return fresh;
}

void Client::set_memory_limit(uint64_t bytes) {
  const auto current = session();
  const auto lock = ForkGuard::lock();
  memory_limits_[current->device()] = bytes;
  current->budget.set_limit(bytes);
}

void Client::set_priority(wire::Priority priority) {
  session();
  auto lock = ForkGuard::lock();
  const auto sessions = sessions_;
  lock.unlock();
  for (const auto& each : sessions) {
    if (each && each->is_open()) each->prioritise(priority);
  }
  priority_ = priority;
}

}  // namespace gp::client
