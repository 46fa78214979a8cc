#pragma once

#include <functional>
#include <span>
#include <vector>

#include "daemon/backend/job.hpp"

namespace gp {

// The jobs that a client has submitted and the worker has not launched. Jobs are the nodes, in program order, and
// the handles they share are the edges. A window is filled, sealed, then emptied from the front.
class JobWindow {
 public:
  static constexpr size_t kMaxJobs = 256;

  // `is_shared_writable` tells whether other clients can see what is written to a buffer.
  explicit JobWindow(std::function<bool(wire::Handle)> is_shared_writable)
      : is_shared_writable_(std::move(is_shared_writable)) {}

  // Where the next job is to be decoded, before commit(). Jobs are reused, so a steady stream allocates nothing.
  Job& next();
  // Seals the window if the job asks for a flush or fills it.
  void commit();

  // Marks as `unread` the jobs whose results are freed before anything can observe them, and sets `dies_after`.
  void seal();
  bool sealed() const { return sealed_; }

  // The arithmetic of the operations that have been committed.
  double flops() const { return flops_; }

  bool empty() const { return first_ == end_; }
  std::span<Job> jobs() { return {jobs_.data() + first_, end_ - first_}; }
  void pop(size_t count);
  void clear();

 private:
  struct Freed {
    wire::Handle handle;
    uint64_t last_use;  // a ticket
    bool used;
  };

  const std::function<bool(wire::Handle)> is_shared_writable_;
  std::vector<Job> jobs_;
  std::vector<Freed> freed_;
  size_t first_ = 0;
  size_t end_ = 0;
  double flops_ = 0;
  bool sealed_ = false;
};

}  // namespace gp
