#include "daemon/worker/models/model_host.hpp"

#include <algorithm>

#include "proto/os/system.hpp"

namespace gp {
namespace {

constexpr size_t kMostRunThreads = 12;
// On a GPU, the CPU provider has only the few operators that the CUDA provider lacks.
constexpr unsigned kMostOperatorThreadsOnGpu = 4;
constexpr size_t kMostKeptUnused = 8;

}  // namespace

ModelHost::ModelHost(const Parts& parts)
    : parts_(parts), run_threads_(parts.backend, parts.watchdog, nullptr, kMostRunThreads) {
  WorkerCounters& all = counters();
  // An earlier worker's models have gone.
  all.models = all.model_sessions = all.model_instances = all.model_fused_layers = all.model_bytes = 0;
  thread_.post([this] { parts_.backend.enter_thread(); });
}

std::shared_ptr<Model> ModelHost::find_or_add(const pb::ModelImage& image, os::Descriptor bytes) {
  std::unique_lock lock(mutex_);
  Entry& entry = models_[image.serial()];
  if (!entry.model) entry.model = std::make_shared<Model>(*this, image, std::move(bytes));
  entry.last_used = Clock::now();
  std::shared_ptr<Model> model = entry.model;
  const size_t unused = std::ranges::count(models_, 1, [](const auto& each) { return each.second.model.use_count(); });
  lock.unlock();
  if (unused > kMostKeptUnused) drop_unused(Time::max(), nullptr);
  return model;
}

void ModelHost::release_unused(const std::shared_ptr<void>& until_done) {
  drop_unused(Time::max(), until_done);
  // A task on the host's thread may still hold a model that no client has, so look again after those tasks. This is
  // left out while a model is loading, since the load can take seconds and may itself be waiting for the memory.
  if (!is_loading) post([this, until_done] { drop_unused(Time::max(), until_done); });
}

// New holders come only through the lock, so a count of one is stable.
void ModelHost::drop_unused(Time unused_since, const std::shared_ptr<void>& until_done) {
  const std::scoped_lock lock(mutex_);
  for (auto next = models_.begin(); next != models_.end();) {
    const auto each = next++;
    auto& [model, last_used] = each->second;
    if (model.use_count() > 1) last_used = Clock::now();
    if (model.use_count() > 1 || last_used >= unused_since) continue;
    post([this, unused = std::move(model), until_done]() mutable {
      const std::scoped_lock no_captures(device().capture_mutex);
      unused.reset();
      os::return_free_memory();
    });
    models_.erase(each);
  }
}

bool ModelHost::wants_new_worker() const {
  const uint64_t live = counters().model_sessions;  // read first, so that it cannot exceed the other count
  return sessions_begun - live >= device().most_ended_sessions();
}

std::shared_ptr<ModelHeap> ModelHost::create_heap(uint64_t number) const {
  return std::make_shared<ModelHeap>(parts_.slabs, parts_.reclaimer, number, counters().model_bytes);
}

const onnx::Runtime& ModelHost::start_runtime(const std::string& path) {
  if (!runtime_) {
    const auto gpu = device().gpu();
    runtime_ = std::make_unique<onnx::Runtime>(
        path, gpu ? std::min(os::usable_cores(), kMostOperatorThreadsOnGpu) : os::usable_cores(), gpu);
  }
  if (!allocator_) {
    const onnx::Api& api = runtime_->api();
    capture_options_ = runtime_->get<onnx::OrtRunOptions*>(api.CreateRunOptions);
    runtime_->check(api.AddRunConfigEntry(capture_options_, "disable_synchronize_execution_providers", "1"));
    allocator_ = std::make_unique<RuntimeAllocator>(*runtime_, create_heap(0));
  }
  return *runtime_;
}

}  // namespace gp
