#include "daemon/worker/lane.hpp"

#include <algorithm>

namespace gp {
namespace {

// The driver blocks a launch at about a thousand commands, and a job can be several.
constexpr size_t kMaxUnretiredJobs = 192;

}  // namespace

SharedStream& Lane::least_busy() const {
  return *std::ranges::min_element(streams_, {}, &SharedStream::unretired_jobs);
}

bool Lane::has_room() { return (stream_ != nullptr ? *stream_ : least_busy()).unretired_jobs < kMaxUnretiredJobs; }

void Lane::run(const Job& job, std::shared_ptr<const Resource> resource, std::byte* scratch) {
  if (stream_ == nullptr) stream_ = &least_busy();
  // Counted first: a job that throws may have queued part of its work.
  ++stream_->unretired_jobs;
  ++unmarked_jobs_;
  const Resource* used = resource.get();
  if (resource) held_.push_back({job.ticket, std::move(resource)});
  stream_->stream->run(job, used, scratch);
}

void Lane::mark(std::byte* completed_on_device) {
  if (stream_ == nullptr || (unmarked_jobs_ == 0 && !marks_.empty() && marks_.back().ticket == launched_)) return;
  ++stream_->unretired_jobs;  // a mark takes room on the stream too
  const uint64_t number = stream_->stream->mark(completed_on_device, launched_);
  marks_.push_back({launched_, number, std::exchange(unmarked_jobs_, 0) + 1});
}

bool Lane::poll() {
  const uint64_t before = retired_;
  if (stream_ == nullptr) {
    retired_ = launched_;
    return retired_ != before;
  }
  const uint64_t reached = stream_->stream->reached();
  for (; !marks_.empty() && marks_.front().number <= reached; marks_.pop_front()) {
    retired_ = marks_.front().ticket;
    stream_->unretired_jobs -= marks_.front().jobs;
  }
  while (!held_.empty() && held_.front().ticket <= retired_) held_.pop_front();
  if (marks_.empty() && unmarked_jobs_ == 0) stream_ = nullptr;
  return retired_ != before;
}

void Lane::check_health() const {
  if (stream_ != nullptr) stream_->stream->check_health();
}

}  // namespace gp
