#pragma once

#include <deque>
#include <memory>
#include <span>

#include "daemon/backend/backend.hpp"

namespace gp {

// One of a dispatch thread's streams, which several lanes may share.
struct SharedStream {
  std::unique_ptr<Stream> stream;
  size_t unretired_jobs = 0;
};

// Keeps one client's jobs in order, and knows which have retired. It stays on a stream only while it has work in
// flight there, so a long job delays other clients only when all streams are busy.
class Lane {
 public:
  Lane(std::span<SharedStream> streams, uint64_t retired) : streams_(streams), launched_(retired), retired_(retired) {}

  // False while the stream has so much queued that another launch could block the dispatch thread.
  bool has_room();
  // Keeps `resource` until the job has retired.
  void run(const Job& job, std::shared_ptr<const Resource> resource, std::byte* scratch);
  // Every record up to `ticket` has been run, or needed no device.
  void advance(uint64_t ticket) { launched_ = ticket; }

  // Has the device write the last launched ticket to `completed_on_device` when it gets there.
  void mark(std::byte* completed_on_device);
  // True if retired() has moved.
  bool poll();

  uint64_t launched() const { return launched_; }
  uint64_t retired() const { return retired_; }
  bool in_flight() const { return stream_ != nullptr; }
  void check_health() const;

 private:
  struct Mark {
    uint64_t ticket;
    uint64_t number;
    size_t jobs;
  };
  struct Held {
    uint64_t ticket;
    std::shared_ptr<const Resource> resource;
  };

  SharedStream& least_busy() const;

  std::span<SharedStream> streams_;
  SharedStream* stream_ = nullptr;
  std::deque<Mark> marks_;
  std::deque<Held> held_;
  size_t unmarked_jobs_ = 0;
  uint64_t launched_;
  uint64_t retired_;
};

}  // namespace gp
