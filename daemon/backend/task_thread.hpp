#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>

namespace gp {

// Runs tasks one at a time, in order. Its users bound how many they post. A task must not throw.
class TaskThread {
 public:
  using Task = std::function<void()>;

  explicit TaskThread(const char* name);
  // Runs the tasks still queued first.
  ~TaskThread();

  // The task is also destroyed on the thread, with whatever it captured.
  void post(Task task);

 private:
  void run(const char* name);

  std::mutex mutex_;
  std::condition_variable posted_;
  std::deque<Task> tasks_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace gp
