#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "client/src/arena.hpp"
#include "client/src/budget.hpp"
#include "client/src/control.hpp"
#include "client/src/ring.hpp"
#include "proto/wire/record_builder.hpp"

namespace gp::client {

struct Buffer;

// One process's connection to one device. It ends for good when the daemon goes, and what was made through it is then
// stale. In a forked child it has ended too, but its buffers can be opened through `heir`. Thread-safe. Members that
// wait throw kDaemonUnavailable if the session ends meanwhile.
class Session {
 public:
  Session(std::unique_ptr<Control> control, Welcome welcome, std::optional<Duration> spin);
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session();

  bool is_cuda() const { return is_cuda_; }
  const char* backend() const { return is_cuda_ ? "cuda" : "cpu"; }

  // The id by which other clients name this one.
  uint64_t id() const { return id_; }

  // This process numbers the devices that it can use from 0, and devices() gives the daemon's number for each.
  uint32_t device() const { return device_; }
  const std::vector<uint32_t>& devices() const { return devices_; }
  uint32_t daemons_device() const { return devices_.at(device_); }

  bool is_open() const { return state_.load(std::memory_order_acquire) == State::kOpen; }
  // Like is_open(), but also checks the socket, at most once a millisecond, so that new work does not go to a daemon
  // that has gone.
  bool seems_open();
  // Throws kStaleHandle unless the session is open.
  void check_open() const;

  wire::Secret new_secret();
  uint64_t memory_limit_bytes() const { return ring_.memory_limit_bytes(); }

  // These two wait while the ring is full, and for memory that has not been reserved yet. If there is no memory they
  // throw kOutOfMemory, and have submitted nothing.
  uint64_t submit(wire::RecordBuilder& record);
  wire::Handle allocate(uint64_t bytes);
  // Opens an offer. Returns the new buffer's handle and the record's ticket.
  std::pair<wire::Handle, uint64_t> open(uint64_t bytes, const wire::Name& name);
  // Waits for the kOpen with this ticket. Returns false if it has certainly found the memory that it needed.
  bool may_have_refused(uint64_t ticket);
  void release_spares();
  // Submits a record that matters to other clients. It runs even if this process ends first.
  uint64_t submit_offer(wire::RecordBuilder& record);
  // Submits a record that names arena memory.
  uint64_t submit_transfer(wire::RecordBuilder& record);

  // As in KnownRanges.
  void remember_range(wire::Handle handle, const Layout& view, Range range, uint64_t ticket);
  std::optional<Range> known_range(wire::Handle handle, const Layout& view);
  uint64_t last_ticket();

  void prioritise(wire::Priority priority);
  void free(wire::Handle handle, uint64_t bytes) noexcept;
  // Drops a kernel or a model.
  void drop_kernel(uint64_t id) noexcept;

  void wait(uint64_t ticket, Time deadline = Time::max());

  // May wait, for the arena to grow or for earlier transfers.
  Arena::Block take_host(uint64_t bytes, Arena::Use use);
  void give_host(const Arena::Block& block) noexcept;
  std::optional<wire::HostRef> locate_host(const void* data, uint64_t bytes) { return arena_.locate(data, bytes); }

  Budget budget;

  // The session's shared writable buffers, by secret, so that the process has only one handle for each. Guarded by
  // ForkGuard::lock().
  std::map<wire::Secret, std::weak_ptr<const Buffer>> shared_writable;

  // In a forked child, returns the open session that replaces this one. Set it before the session is used.
  std::function<std::shared_ptr<Session>()> heir;
  // In a forked child: the name under which the parent offered the buffer. Throws kStaleHandle if it made no offer.
  wire::Name inherited(wire::Handle handle) const;

  // Calls `request` with the Control.
  template <class Request>
  auto ask(const Request& request) {
    check_open();
    try {
      return request(*control_);
    } catch (const Error&) {
      throw_if_ended();
      throw;
    }
  }

 private:
  enum class State : uint8_t { kOpen, kEnded, kInherited };
  friend class ForkGuard;

  void throw_if_ended();
  uint64_t workspace_bytes(std::span<const std::byte> record);
  bool shrink_workspace(std::span<const std::byte> record, Ring::Need& need);
  void reserve(const Ring::Need& need, bool& insists);
  void await(const Reservation::Call& call);

  std::unique_ptr<Control> control_;
  Arena arena_;
  Ring ring_;
  os::Descriptor fork_locks_;
  os::ForkLock fork_lock_;  // during a fork
  const uint64_t id_;
  // Random bits for secrets, drawn many at a time to save system calls. A forked child makes no offer through this
  // session, so it repeats none of its parent's secrets.
  std::array<uint64_t, 32> random_{};  // under ForkGuard::lock()
  size_t random_left_ = 0;
  const wire::Secret fork_secret_;
  uint64_t forked_at_ = 0;  // the ticket of the fork that made this process, if the session was open then
  const bool is_cuda_;
  const uint32_t device_;
  const std::vector<uint32_t> devices_;
  const Duration spin_;
  std::atomic<State> state_ = State::kOpen;
  std::atomic<Time> next_look_ = Time();
  std::atomic<uint64_t> last_transfer_ = 0;
};

}  // namespace gp::client
