#include "daemon/backend/task_thread.hpp"

#include "proto/os/system.hpp"

namespace gp {

TaskThread::TaskThread(const char* name) : thread_([this, name] { run(name); }) {}

TaskThread::~TaskThread() {
  post([this] { stopping_ = true; });
  thread_.join();
}

void TaskThread::post(Task task) {
  {
    const std::scoped_lock lock(mutex_);
    tasks_.push_back(std::move(task));
  }
  posted_.notify_one();
}

void TaskThread::run(const char* name) {
  os::set_up_thread(name);
  for (;;) {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [this] { return !tasks_.empty() || stopping_; });
    if (tasks_.empty()) return;
    const Task task = std::move(tasks_.front());
    tasks_.pop_front();
    lock.unlock();
    task();
  }
}

}  // namespace gp
