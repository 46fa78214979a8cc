#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <vector>

#include "daemon/backend/backend.hpp"
#include "proto/wire/segment.hpp"

namespace gp {

// What one stream or thread has been given to run, in groups that each end with a fence. One thread at a time writes
// it, with plain stores, and the watchdog reads it.
class InFlightLog {
 public:
  // `reached` gives the number of the last fence that has been reached, on any thread.
  explicit InFlightLog(std::function<uint64_t()> reached) : reached_(std::move(reached)) {}

  void add(uint64_t client, const Job& job);
  // Fences are numbered from 1.
  void fenced(uint64_t number) { last_fence_ = number; }

 private:
  friend class Watchdog;
  struct Entry {
    std::atomic<uint64_t> fence;
    std::atomic<uint64_t> client;
    std::atomic<uint64_t> ticket;
    std::atomic<uint64_t> kernel;  // 0 for a built-in job
    std::atomic<uint64_t> blocks;  // of a custom kernel's grid
    std::atomic<bool> is_risky;
    std::atomic<bool> is_on_trial;
  };

  const std::function<uint64_t()> reached_;
  std::array<Entry, 512> entries_{};  // a ring, longer than a stream's queue
  uint64_t count_ = 0;
  uint64_t last_fence_ = 0;
};

// Finds the job that must be ended, and notices when the worker is stuck. It calls no driver and takes no lock of a
// dispatch thread's, since those may all be stuck behind that very job. Thread-safe.
class Watchdog {
 public:
  struct Limits {
    Duration deadline;  // zero for none
    // Otherwise the deadline ends only a job that holds up another client, or whose own client has left.
    bool is_absolute = true;
  };

  // Of one client. If they are launches of custom kernels, `kernel` is the first one's.
  struct Overdue {
    enum class Reason : uint8_t { kDeadline, kHoldsUpOthers, kClientLeft };

    uint64_t client;
    uint64_t first_ticket;
    uint64_t last_ticket;
    uint64_t kernel;
    Reason reason = Reason::kDeadline;
    // Another client's risky job has been stuck too. These jobs may only have waited for that one, so they are not to
    // be blamed yet.
    bool has_rivals = false;
  };

  struct Progress {
    const wire::Header& header;
    const std::atomic<uint64_t>& retired;
    std::atomic<bool> has_left = false;
    std::atomic<bool> is_excused = false;  // the client waits for its sender or its model, or because of a fault
  };

  // A launch of `blocks_to_fill` leaves no room for any other job.
  explicit Watchdog(Limits limits, uint64_t blocks_to_fill = UINT64_MAX)
      : limits_(limits), blocks_to_fill_(blocks_to_fill) {}
  void set_limits(const Limits& limits);
  Limits limits();

  // It must outlast every later look().
  void watch(const InFlightLog& in_flight_log);
  void join(uint64_t client, const Progress& progress);
  void leave(uint64_t client);
  // Around a request of the supervisor's that a client is waiting for.
  void begin_request(uint64_t id, uint64_t client);
  void end_request(uint64_t id);

  Duration period();
  // New limits start the period afresh.
  void sleep_for_a_period();
  // Call it once a period. It counts those, and not the time, so a machine that sleeps times nothing out.
  std::optional<Overdue> look();
  // How long each of several rivals is to run alone, when they are tried again.
  Duration head_start();
  // Whether some job has been running for a whole period.
  bool sees_a_slow_job();
  // How long some client has been waiting while no job has run.
  Duration stuck_for();

 private:
  struct Watched {
    const InFlightLog* in_flight_log;
    uint64_t reached = 0;
    Duration running{};
    std::optional<Overdue> jobs = std::nullopt;
    bool has_rivals = false;  // at any time since these jobs came to the head of the stream
    bool fills_device = false;
    bool is_risky = false;
    bool is_on_trial = false;
    bool has_several_risky_clients = false;
  };
  struct Waiter {
    uint64_t client;
    const Progress* progress = nullptr;  // null for a request
    uint64_t done = 0;                   // changes whenever something of the client's finishes
    Duration waiting{};
  };

  static Duration period_for(const Limits& limits);
  void update(Watched& watched) const;
  void update(Waiter& waiter) const;
  bool is_rival(const Watched& other, const Watched& suspect) const;
  bool holds_up_others(const Watched& culprit) const;
  std::optional<Overdue> judge() const;

  std::mutex mutex_;
  std::condition_variable limits_set_;
  Limits limits_;
  const uint64_t blocks_to_fill_;
  std::vector<Watched> watched_;
  std::map<uint64_t, Waiter> clients_, requests_;
  Duration quiet_for_{};  // since a job last ran
};

}  // namespace gp
