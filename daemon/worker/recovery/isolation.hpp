#pragma once

#include <array>
#include <atomic>
#include <cstdint>
#include <mutex>
#include <vector>

#include "proto/base/units.hpp"

namespace gp {

// Keeps one client's *exposed* work, which could not run again after a worker's end, apart from other clients' *risky*
// work, which could end the worker. Any number of clients may have work of the same kind in flight. Clients that must
// wait are admitted in order. Thread-safe, and takes no lock while nobody waits.
class Isolation {
 public:
  enum Kind : uint8_t { kExposed, kRisky };
  using Kinds = std::array<bool, 2>;

  // One client's view of the Isolation. Each Member is used by one thread.
  class Member {
   public:
    explicit Member(Isolation& isolation) : isolation_(isolation) {}
    Member(const Member&) = delete;
    Member& operator=(const Member&) = delete;
    ~Member();

    // Whether the client may launch one more job of these kinds. If not, ask again within a few milliseconds, or lose
    // the place in the queue.
    bool enter(Kinds wanted, Time now);
    // The client no longer has work of this kind in flight.
    void leave(Kind kind);
    bool is_in(Kind kind) const { return held_[kind]; }
    // Leaves the queue, for a client that has found another way to run its job.
    void stop_waiting();

    // Whether another client has risky work in flight, has had some lately, or is waiting to launch some.
    bool is_threatened(Time now) const;
    void set_has_kernels(bool has_kernels);
    bool others_have_kernels() const { return isolation_.kernel_owners_ > (has_kernels_ ? 1U : 0U); }

   private:
    friend class Isolation;

    bool try_enter(Kinds wanted);
    void note_risk(Time now);

    Isolation& isolation_;
    Kinds held_{};
    bool is_queued_ = false;
    bool has_kernels_ = false;
    Time next_note_;
  };

  // A built-in job counts as risky if it is expected to take this long, since it might then reach the deadline.
  void set_risky_work(Duration work) { risky_work_ = work; }
  Duration risky_work() const { return risky_work_.load(std::memory_order_relaxed); }

  // Call it when the worker is about to be ended. No more exposed work begins.
  void close() { counts_ += kOne[kRisky]; }
  bool close_if_nothing_is_exposed() {
    uint64_t counts = counts_;
    return count(counts, kExposed) == 0 && counts_.compare_exchange_strong(counts, counts + kOne[kRisky]);
  }
  bool has_exposed_work() const { return count(counts_, kExposed) != 0; }

 private:
  struct Waiter {
    const Member* member;
    Kinds wanted;
    Time asked_at;
  };
  static constexpr std::array<uint64_t, 2> kOne{1, uint64_t{1} << 32};
  static uint32_t count(uint64_t counts, Kind kind) { return static_cast<uint32_t>(counts / kOne[kind]); }

  alignas(128) std::atomic<uint64_t> counts_ = 0;  // for each kind, how many members have such work in flight

  alignas(128) std::atomic<size_t> waiter_count_ = 0;
  std::atomic<unsigned> kernel_owners_ = 0;
  std::atomic<Duration> risky_work_ = Duration::max();
  // The last member to have had risky work, until when it counts as a threat, and until when the member before it does.
  std::atomic<const Member*> last_threat_ = nullptr;
  std::atomic<Time> last_threat_until_ = Time::min();
  std::atomic<Time> other_threat_until_ = Time::min();

  std::mutex mutex_;
  std::vector<Waiter> waiters_;
};

}  // namespace gp
