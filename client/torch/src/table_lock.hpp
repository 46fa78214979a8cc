#pragma once

#include <pthread.h>

#include <mutex>

namespace gpupool_torch {

// Locks this library's small tables. A fork waits for the lock, so the child finds it free. Call nothing of gpupool's
// while holding it.
inline std::unique_lock<std::mutex> lock_tables() {
  static std::mutex mutex;
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex.lock(); }, [] { mutex.unlock(); }, [] { mutex.unlock(); });
  return std::unique_lock(mutex);
}

}  // namespace gpupool_torch
