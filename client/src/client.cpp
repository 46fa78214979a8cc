#include "client/src/client.hpp"

#include <thread>

#include "client/src/fork_guard.hpp"
#include "client/src/wait.hpp"

namespace gp::client {

const std::shared_ptr<Client>& Client::shared() {
  static const auto* const instance =
      new std::shared_ptr<Client>(std::make_shared<Client>(Options{}));  // never destroyed
  return *instance;
}

std::shared_ptr<Session> Client::session() {
  for (std::optional<Wait> wait;;) {
    auto lock = ForkGuard::lock();
    std::shared_ptr<Session> current = session_;
    lock.unlock();
    if (current && current->seems_open()) return current;

    lock.lock();
    const bool my_turn =
        session_ == current && std::exchange(connecting_in_, ForkGuard::generation()) != ForkGuard::generation();
    lock.unlock();
    if (my_turn) break;
    if (!wait) wait.emplace();
    std::this_thread::sleep_for(std::min<Duration>(wait->next_nap(), 1ms));
  }

  const auto finish = [this](std::shared_ptr<Session> next) {
    const auto lock = ForkGuard::lock();
    connecting_in_ = 0;
    return std::exchange(session_, std::move(next));  // destroyed by the caller, outside the lock
  };
  try {
    std::shared_ptr<Session> fresh = connect(options_);
    // Arrays may outlive the client that made them.
    fresh->heir = [self = weak_from_this(), stand_in = std::make_shared<Client>(options_)] {
      const auto client = self.lock();
      return (client ? client : stand_in)->session();
    };
    finish(fresh);
    return fresh;
  } catch (...) {
    finish(nullptr);
    throw;
  }
}

}  // namespace gp::client
