#pragma once

#include <memory>
#include <optional>

#include "daemon/worker/execution/executor.hpp"
#include "daemon/worker/intake/job_window.hpp"
#include "daemon/worker/intake/ring_reader.hpp"
#include "daemon/worker/telemetry/time_account.hpp"
#include "proto/os/wake.hpp"

namespace gp {

// Everything that a worker holds for one client. Destroying a Client releases all of that, so destroy it only once
// finished() is true. A Client is made on one thread, and then belongs to a dispatch thread. No member blocks.
class Client {
 public:
  struct Parts {
    uint64_t id;
    os::Descriptor doorbell;
    os::Mapping ledger;
    std::map<uint32_t, std::shared_ptr<HostSegment>> segments;
    std::map<uint64_t, ClientKernel> kernels;
    RecoveryPlan recovery_plan = {};
    os::Descriptor alarm = {};
  };

  // If the ledger has been another worker's, it must have been rewound. Its arrays are then taken over, and the jobs
  // that were left unfinished come first.
  Client(Parts parts, const Context& context, SharedStreams& streams);

  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;
  ~Client();

  uint64_t id() const { return id_; }
  const os::Descriptor& doorbell() const { return doorbell_; }

  void add_segment(uint32_t index, std::shared_ptr<HostSegment> segment);
  void add_kernel(uint64_t id, ClientKernel kernel) { executor_.add_kernel(id, std::move(kernel)); }
  void add_model(uint64_t id, ClientModel model, bool is_handed_over) {
    executor_.add_model(id, std::move(model), is_handed_over);
  }

  // Retires, reads and launches what it can, one window at most. Returns whether anything made progress.
  bool step(Time now);

  // Whether step() has something to wait for other than the client.
  bool busy() const {
    return !window_.empty() || !lane_.is_idle() || executor_.calling() || is_asked() || executor_.memory().is_awaited();
  }
  Time last_moved() const { return last_moved_; }

  // Asks the client to ring the doorbell for its next record. Returns false if that record has already come.
  bool doze();
  bool is_on_a_stream() const { return lane_.is_on_a_stream(); }
  bool is_running() const { return time_account_.is_running(); }
  void check_health() const { lane_.check_health(); }
  // Gives back memory that has gone unused. Call it every few seconds.
  void tidy();
  // As ClientMemory::revoke().
  void revoke_spares(const std::shared_ptr<void>& until_done);

  // Runs what has been submitted so far, and no more.
  void close();
  // Call it when the client has left. Only the records that other clients may be waiting for are then run.
  void depart();
  // Launches nothing more.
  void abandon();
  bool finished() const { return last_ticket_ && reader_.position() == *last_ticket_ && !busy(); }

 private:
  uint64_t unread_until(const std::atomic<uint64_t>& head) const;
  bool is_asked() const { return !last_ticket_ && executor_.reservations().is_asked(); }
  bool answer(Time now);
  bool read(Time now);
  bool launch(Time now);
  void trace(std::span<const Job> records, Time now);
  void fence();
  bool retire(Time now);
  void wake();
  void decline_unopened_offers();
  void revoke(HostSegments::Which which);

  const uint64_t id_;
  const Context& context_;
  os::Descriptor doorbell_;
  os::Alarm alarm_;
  os::Mapping ledger_memory_;
  Ledger& ledger_;
  HostSegments host_;
  wire::Header& header_;
  RingReader reader_;
  JobWindow window_;
  Executor executor_;
  Lane lane_;
  TimeAccount time_account_;
  std::optional<uint64_t> last_ticket_;
  Watchdog::Progress progress_;
  Time fence_due_ = Time::max();
  int64_t unfenced_upload_bytes_ = 0;
  Time last_read_;
  Time last_moved_;
  bool dozing_ = true;
  bool crowded_ = false;
};

}  // namespace gp
