#pragma once

#include <map>

#include "daemon/common/optimisations.hpp"
#include "daemon/worker/execution/library_threads.hpp"
#include "daemon/worker/models/model.hpp"

namespace gp {

// A worker's models, and all that they have in common: ONNX Runtime, the threads that run them, and the *host's
// thread*, which loads and destroys. It is never destroyed. Thread-safe, and never blocks.
class ModelHost {
 public:
  struct Parts {
    Backend& backend;
    SlabPool& slabs;
    Reclaimer& reclaimer;
    Watchdog& watchdog;
    WorkerCounters& counters;
    const std::atomic<uint64_t>& client_memory_bytes;
    Optimisations optimisations;
  };

  explicit ModelHost(const Parts& parts);

  // The model may not be loaded yet.
  std::shared_ptr<Model> find_or_add(const pb::ModelImage& image, os::Descriptor bytes);
  // Call it about every second. It unloads the models that no client has had for a while.
  void tidy() { drop_unused(Clock::now() - kKeepUnused, nullptr); }
  // Unloads every model that no client has, and keeps `until_done` until their memory is free.
  void release_unused(const std::shared_ptr<void>& until_done);

  // Whether so many sessions have ended that only a new worker can give back what they have left behind.
  bool wants_new_worker() const;

  // Runs the task on the host's thread, where it is also destroyed.
  void post(TaskThread::Task task) { thread_.post(std::move(task)); }
  LibraryThreads& run_threads() { return run_threads_; }

  ModelDevice& device() const { return parts_.backend.model_device(); }
  bool captures() const { return device().captures() && parts_.optimisations.has(Optimisation::kReplay); }
  WorkerCounters& counters() const { return parts_.counters; }
  uint64_t client_memory_bytes() const { return parts_.client_memory_bytes; }
  std::shared_ptr<ModelHeap> create_heap(uint64_t number) const;

  // On the host's thread. The first path that loads is the one that stays.
  const onnx::Runtime& start_runtime(const std::string& path);
  // These need a loaded model.
  onnx::OrtAllocator* allocator() const { return allocator_.get(); }
  const onnx::Runtime& runtime() const { return *runtime_; }
  const onnx::OrtRunOptions* capture_options() const { return capture_options_; }

  std::atomic<uint64_t> sessions_begun = 0;
  std::atomic<bool> is_loading = false;  // whether the host's thread is making a model's first session

 private:
  static constexpr Duration kKeepUnused = 5s;

  struct Entry {
    std::shared_ptr<Model> model;
    Time last_used;
  };

  void drop_unused(Time unused_since, const std::shared_ptr<void>& until_done);

  const Parts parts_;
  std::unique_ptr<onnx::Runtime> runtime_;
  std::unique_ptr<RuntimeAllocator> allocator_;
  onnx::OrtRunOptions* capture_options_ = nullptr;
  std::mutex mutex_;
  std::map<uint64_t, Entry> models_;  // by the image's serial
  LibraryThreads run_threads_;
  TaskThread thread_{"gpupool-models"};
};

}  // namespace gp
