// A worker whose every move is the test's to make: each client's step, each job on the device, and its own death.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <random>

#include "client/src/ring.hpp"
#include "daemon/worker/client.hpp"

namespace gp::test {

// What never changes from one worker to the next.
struct Machine {
  // The CPU backend, whose device runs elementwise jobs and transfers. It throws if a client is evicted.
  static Machine& ordinary();

  std::unique_ptr<Backend> backend;
  std::function<void(const Job&)> run;
  std::function<void(uint64_t client, const Error&)> evicted;
  uint64_t client_memory_bytes = kGiB;

  std::atomic<uint64_t> cached = 0;
  TaskThread loader_thread{"loader"};
  ResourceCache cache{loader_thread, {}, cached};
  Watchdog watchdog{{}};
  std::unique_ptr<LibraryThreads> library_threads = nullptr;
};

class Simulator {  // NOLINT(clang-analyzer-optin.performance.Padding)
 public:
  static constexpr uint64_t kRingBytes = 64 * kKiB;

  // What a client process and the supervisor have of one client.
  struct Peer {
    explicit Peer(uint64_t number);

    const uint64_t id;
    const os::Descriptor segment_memory;
    const os::Descriptor ledger_memory;
    const os::Mapping segment;
    client::Ring ring;
    uint64_t arena_used = wire::kRingOffset + kRingBytes;
    bool departed = false;
    bool gone = false;  // from the worker too
  };

  explicit Simulator(Machine& machine = Machine::ordinary(), Optimisations optimisations = {});
  ~Simulator();

  Peer& connect();
  void disconnect(Peer& peer);

  // Steps one client or, once in `device_period` times, runs one thing that is queued on a stream.
  void move(std::mt19937& random, unsigned device_period);
  // Steps the clients until they have launched all that they can without the device.
  void launch_all();
  // Runs so many of the things that are queued, or all. It stops short of the last fence, and the worker hears nothing.
  void run_queued(size_t steps);
  // From now on, it is as if another client had just run a custom kernel.
  void threaten() { is_threatened_ = true; }
  // Whether all that has been submitted has retired, and all who have left are gone.
  bool is_quiet() const;
  // Drops what the device has not run, and starts a worker from the ledgers as they stand.
  void crash();

  // Moves all that only offers keep to the spill file.
  void spill();
  // Does what the worker does to the offers every few seconds. None is old enough to expire.
  void tidy();
  // Lets every offer expire, and returns spare slabs.
  void expire();
  const WorkerCounters& counters() const { return counters_; }
  const os::Descriptor& fork_locks() const { return fork_locks_; }
  size_t slab_count() const { return slabs_.size(); }

 private:
  struct Worker;

  void start();
  void pass_time();
  void attach(const Peer& peer);

  Machine& machine_;
  const Optimisations optimisations_;
  bool is_threatened_ = false;
  const os::Mapping offers_;
  const os::Descriptor spill_file_;
  const os::Descriptor fork_locks_;
  WorkerCounters counters_{};
  std::map<uint64_t, std::pair<os::Descriptor, uint64_t>> slabs_;
  uint64_t last_slab_ = 0;
  std::deque<Peer> peers_;
  Time now_;
  std::unique_ptr<Worker> worker_;
};

}  // namespace gp::test
