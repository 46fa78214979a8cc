#pragma once

#include <memory>

#include "client/src/connect.hpp"

namespace gp::client {

// A source of open sessions. Thread-safe.
class Client : public std::enable_shared_from_this<Client> {
 public:
  explicit Client(Options options) : options_(std::move(options)) {}

  // The process's default.
  static const std::shared_ptr<Client>& shared();

  // Connects if it never has, or if the last session has ended.
  std::shared_ptr<Session> session();

 private:
  const Options options_;
  // Under ForkGuard::lock().
  std::shared_ptr<Session> session_;
  uint64_t connecting_in_ = 0;  // the generation of the process in which a thread is connecting
};

}  // namespace gp::client
