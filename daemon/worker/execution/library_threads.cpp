#include "daemon/worker/execution/library_threads.hpp"

#include <algorithm>

#include "proto/os/system.hpp"
#include "proto/os/wake.hpp"

namespace gp {

Duration patience_of(wire::Priority priority) {
  switch (priority) {
    case wire::Priority::kRealtime: return 0s;
    case wire::Priority::kNormal: return 1s;
    case wire::Priority::kBatch: break;
  }
  return 3s;
}

LibraryThreads::LibraryThreads(Backend& backend, Watchdog& watchdog, std::function<void()> make_room,
                               size_t most_threads)
    : backend_(backend),
      make_room_(std::move(make_room)),
      most_threads_(most_threads),
      threads_(most_threads + kRealtimeThreads) {
  for (const Thread& thread : threads_) watchdog.watch(thread.in_flight_log);
}

LibraryThreads::~LibraryThreads() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  posted_.notify_all();
  for (size_t index = 0; index < started_; ++index) threads_[index].thread.join();
}

std::shared_ptr<LibraryThreads::Call> LibraryThreads::post(wire::Priority priority,
                                                           std::function<uint64_t(Thread&)> task) {
  auto call = std::make_shared<Call>();
  const std::scoped_lock lock(mutex_);
  const bool is_realtime = priority == wire::Priority::kRealtime;
  if (unfinished_ >= started_ && started_ < (is_realtime ? threads_.size() : most_threads_)) {
    Thread& fresh = threads_[started_];
    fresh.thread = std::thread([this, &fresh] { serve(fresh); });
    ++started_;
  }
  queue_.emplace(Clock::now() + patience_of(priority), Queued{call, std::move(task), is_realtime});
  ++unfinished_;
  if (!is_spinning_.exchange(false)) posted_.notify_one();
  return call;
}

LibraryThreads::Queue::iterator LibraryThreads::next_call() {
  return std::ranges::find_if(queue_,
                              [&](const auto& each) { return each.second.is_realtime || running_ < most_threads_; });
}

void LibraryThreads::serve(Thread& thread) {
  os::set_up_thread("gpupool-library");
  for (std::unique_lock lock(mutex_);;) {
    posted_.wait(lock, [this] { return next_call() != queue_.end() || stopping_; });
    if (next_call() == queue_.end()) return;
    auto [call, task, is_realtime] = std::move(queue_.extract(next_call()).mapped());
    if (!is_realtime) ++running_;
    lock.unlock();
    try {
      backend_.enter_thread();
      call->scratch_wanted_bytes = task(thread);
    } catch (...) {
      call->error = current_error();
    }
    task = nullptr;
    thread.in_flight_log.fenced(++thread.finished);
    lock.lock();
    if (!is_realtime) --running_;
    --unfinished_;  // before `done` is set, so that the client's next call starts no other thread
    call->done.store(true, std::memory_order_release);
    if (queue_.empty()) spin_for_a_call(lock);
  }
}

// A client's next call often comes at once, and waking a thread can take longer than a small factorisation.
void LibraryThreads::spin_for_a_call(std::unique_lock<std::mutex>& lock) {
  if (is_spinning_.exchange(true)) return;
  lock.unlock();
  const Time start = Clock::now();
  for (Duration so_far{}; is_spinning_ && so_far < backend_.info().spin; so_far = Clock::now() - start) {
    os::relax(so_far);
  }
  lock.lock();
  is_spinning_ = false;
}

// A library takes device memory of its own when it is loaded, and may report a lack of it as an internal error.
uint64_t LibraryThreads::load_and_measure(Thread& thread, CheckedJob job) {
  for (bool is_last_try = false;; is_last_try = true) {
    try {
      if (!thread.runner) thread.runner = backend_.create_blocking_runner();
      const uint64_t bytes = thread.runner->workspace_bytes(job);
      thread.loaded.set(job->operation.index());
      return bytes;
    } catch (const Error& error) {
      if (is_last_try || (error.code() != Code::kOutOfMemory && error.code() != Code::kInternal)) throw;
    }
    make_room_();
  }
}

std::shared_ptr<LibraryThreads::Call> LibraryThreads::start(wire::Priority priority, uint64_t client, CheckedJob job,
                                                            std::span<std::byte> scratch) {
  return post(priority, [this, client, copy = *job, scratch](Thread& thread) {
    // This thread may not be the one that measured the job.
    if (!thread.loaded[copy.operation.index()]) load_and_measure(thread, copy.checked());
    thread.in_flight_log.add(client, copy);
    return thread.runner->run(copy.checked(), scratch);
  });
}

std::shared_ptr<LibraryThreads::Call> LibraryThreads::measure(wire::Priority priority, CheckedJob job) {
  return post(priority, [this, copy = *job](Thread& thread) { return load_and_measure(thread, copy.checked()); });
}

std::shared_ptr<LibraryThreads::Call> LibraryThreads::run(wire::Priority priority, std::function<void()> task) {
  return post(priority, [task = std::move(task)](Thread& /*thread*/) {
    task();
    return 0;
  });
}

std::shared_ptr<LibraryThreads::Call> LibraryThreads::run(wire::Priority priority, uint64_t client, const Job& job,
                                                          std::function<void()> task) {
  return post(priority, [client, job, task = std::move(task)](Thread& thread) {
    thread.in_flight_log.add(client, job);
    task();
    return 0;
  });
}

}  // namespace gp
