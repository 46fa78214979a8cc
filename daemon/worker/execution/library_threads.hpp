#pragma once

#include <atomic>
#include <bitset>
#include <condition_variable>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <thread>

#include "daemon/backend/backend.hpp"
#include "daemon/worker/scheduling/watchdog.hpp"

namespace gp {

// How long later calls of a higher priority may overtake a call. The limit keeps any priority from starving.
Duration patience_of(wire::Priority priority);

// The threads for work that blocks (see BlockingRunner). They take calls from one queue, by priority. A thread, and its
// library handles, come into being only when all the others are busy. Each client has two calls at most, which bounds
// the queue. Thread-safe, and never blocks.
class LibraryThreads {
 public:
  static constexpr size_t kMostThreads = 4;  // unless the constructor is told otherwise
  // Realtime calls may run on this many extra threads, so that other clients' long calls cannot hold them up.
  static constexpr size_t kRealtimeThreads = 2;

  struct Call {
    std::atomic<bool> done = false;
    uint64_t scratch_wanted_bytes = 0;  // if not 0, the job has not run
    std::optional<Error> error;

    bool is_done() const { return done.load(std::memory_order_acquire); }
  };

  // `make_room` frees the device memory that can be spared, and waits for that.
  LibraryThreads(Backend& backend, Watchdog& watchdog, std::function<void()> make_room,
                 size_t most_threads = kMostThreads);
  // Runs the calls that are still queued before it returns.
  ~LibraryThreads();

  // What the job points to, and `scratch`, must last until the call is done.
  std::shared_ptr<Call> start(wire::Priority priority, uint64_t client, CheckedJob job, std::span<std::byte> scratch);
  // Only asks how much scratch the job needs.
  std::shared_ptr<Call> measure(wire::Priority priority, CheckedJob job);
  std::shared_ptr<Call> run(wire::Priority priority, std::function<void()> task);
  // Runs a task that carries out `job`, and so is subject to the watchdog's deadline.
  std::shared_ptr<Call> run(wire::Priority priority, uint64_t client, const Job& job, std::function<void()> task);

 private:
  struct Thread {
    std::atomic<uint64_t> finished = 0;
    InFlightLog in_flight_log{[this] { return finished.load(); }};
    std::unique_ptr<BlockingRunner> runner;
    std::bitset<ops::kOperationCount> loaded;  // the operations whose libraries `runner` has opened
    std::thread thread;
  };
  struct Queued {
    std::shared_ptr<Call> call;
    std::function<uint64_t(Thread&)> task;
    bool is_realtime;
  };
  using Queue = std::multimap<Time, Queued>;  // by when each is due

  std::shared_ptr<Call> post(wire::Priority priority, std::function<uint64_t(Thread&)> task);
  Queue::iterator next_call();
  void serve(Thread& thread);
  void spin_for_a_call(std::unique_lock<std::mutex>& lock);
  uint64_t load_and_measure(Thread& thread, CheckedJob job);

  Backend& backend_;
  const std::function<void()> make_room_;
  const size_t most_threads_;
  std::mutex mutex_;
  std::condition_variable posted_;
  Queue queue_;
  size_t started_ = 0;
  size_t unfinished_ = 0;  // calls that are queued or running
  size_t running_ = 0;     // calls that are running and not realtime
  bool stopping_ = false;
  std::atomic<bool> is_spinning_ = false;  // a thread is in spin_for_a_call(), and has been given no call yet
  std::deque<Thread> threads_;
};

}  // namespace gp
