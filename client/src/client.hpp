#pragma once

#include <map>
#include <memory>
#include <vector>

#include "client/src/connect.hpp"
#include "client/src/module.hpp"

namespace gp::client {

// Provides an open Session for each device that the program uses. Thread-safe.
//
// A client's *home* is its default device: the one in its options, or else the one that the daemon picks. If the
// program names a device before the client has a home, the home becomes device 0, as in CUDA.
class Client : public std::enable_shared_from_this<Client> {
 public:
  explicit Client(Options options, bool follows_thread = false)
      : options_(std::move(options)), follows_thread_(follows_thread), home_(options_.device) {}

  // The process's default client. It follows use_device().
  static const std::shared_ptr<Client>& shared();
  // Sets the calling thread's device; wire::kAnyDevice means the home. Returns the previous choice.
  static uint32_t use_device(uint32_t device);

  // These two connect if the device has never had a session, or its last one has ended. A client with no home yet asks
  // for the device that the daemon numbers `near`.
  std::shared_ptr<Session> session(std::optional<uint32_t> near = std::nullopt);
  std::shared_ptr<Session> session_on(Wish wish);

  // The priority also applies to later sessions, such as a forked child's. Setting it connects.
  wire::Priority priority() const { return priority_; }
  void set_priority(wire::Priority priority);
  // Limits the memory on the current device. The limit also applies to that device's later sessions.
  void set_memory_limit(uint64_t bytes);

  Modules modules;

 private:
  std::shared_ptr<Session> last_on(uint32_t device) const;
  std::shared_ptr<Session> open(const Wish& wish);

  const Options options_;
  const bool follows_thread_;
  std::atomic<wire::Priority> priority_ = wire::Priority::kNormal;
  // The members below are guarded by ForkGuard::lock().
  uint32_t home_;
  std::map<uint32_t, uint64_t> memory_limits_;      // by device
  std::vector<std::shared_ptr<Session>> sessions_;  // by device
  uint64_t connecting_in_ = 0;  // while a thread is connecting, its process's ForkGuard::generation(); else 0
};

}  // namespace gp::client
