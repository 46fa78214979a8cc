#pragma once

#include <mutex>
#include <vector>

#include "daemon/backend/cuda/module.hpp"
#include "daemon/backend/cuda/variant.hpp"
#include "daemon/backend/recurrence.hpp"

namespace gp::cuda {

// Gets gpupool's own kernels compiled and loaded, as Modules. Thread-safe, and never blocks.
class OwnKernels {
 public:
  OwnKernels(const Driver& driver, CUdevice device, const Backend::Services& services)
      : driver_(driver), device_(device), services_(services) {}

  // The one member that blocks. It returns once the general kernels have been compiled and loaded.
  void load_general_kernels();
  // The module of general kernels that can run the job. Null if there is none, or it has not been loaded yet.
  std::shared_ptr<const Resource> general(CheckedJob job) const;

  // Null for an empty variant. The module may not be ready yet; if there is a `stand_in`, that is returned meanwhile.
  std::shared_ptr<const Resource> builtin(const Variant& variant, std::shared_ptr<const Resource> stand_in = nullptr);
  // The module of a job's fused kernel. Unless the worker is eager, this is null until the fused kernel has recurred
  // enough to repay a compile, and then until the module is ready.
  std::shared_ptr<const Resource> fused(CheckedJob job, Memo& memo);
  // The module that writes fences, and makes small transfers and undo copies. Like fused(), this returns null at first.
  // Once ready, the module is never unloaded.
  std::shared_ptr<const Resource> copy_kernels();
  enum CopyKernelsEntry : uint8_t { kFence, kCopy, kCarry, kSave };
  static constexpr const char* kCopyKernelsSource = "#include \"daemon/backend/cuda/kernels/copy_kernels.cuh\"\n";

 private:
  using Need = Backend::Services::Need;

  void make(std::string source, const std::vector<std::string>& entries, Need need, const ResourceCache::Build& build,
            bool is_general = false);

  // `start(Need, Build)` calls make().
  template <class Start>
  std::shared_ptr<const Resource> optional(const std::string& key, double share_saved, const Start& start);

  const Driver& driver_;
  const CUdevice device_;
  const Backend::Services& services_;

  std::mutex mutex_;
  Recurrence recurrence_;
  std::shared_ptr<const Resource> copy_kernels_;
  std::atomic<bool> has_copy_kernels_ = false;
  std::atomic<size_t> under_way_ = 0;  // kernels that nobody waits for, and that have not gone to the loader thread
  std::array<std::atomic<const Resource*>, kDTypes.size()> general_{};  // by loop dtype
};

}  // namespace gp::cuda
