#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "proto/base/error.hpp"
#include "proto/os/descriptor.hpp"

namespace gp::os {

struct Peer {
  int64_t pid;  // 0 if it is in a PID namespace that this process cannot see
  bool same_user;
  bool administrator;
};

Peer peer_of(const Descriptor& socket);

// Nothing if no process listens there. Throws if another user's does.
std::optional<Descriptor> connect(const std::string& path);

std::pair<Descriptor, Descriptor> socket_pair();

struct AddressInUse : Error {
  using Error::Error;
};

// The only listener at a path, which only this user can connect to. It takes over what a killed listener left
// there, and removes its own files when destroyed.
class Listener {
 public:
  explicit Listener(std::string path);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  ~Listener();

  // Never blocks. Throws at the limit of open descriptors.
  std::optional<Descriptor> accept();
  const Descriptor& socket() const { return socket_; }

 private:
  void lock();
  void listen();

  std::string path_;
  std::string lock_path_;
  Descriptor lock_;
  Descriptor socket_;
};

}  // namespace gp::os
