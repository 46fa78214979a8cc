// Library calls as CUDA graphs. What cuBLAS, cuFFT or cuDNN launches cannot be seen or changed, so a capture serves
// only the very same call, addresses included. A program that repeats itself soon reuses the same few blocks of memory.
#pragma once

#include <mutex>
#include <optional>
#include <string>

#include "daemon/backend/cuda/library_call.hpp"
#include "daemon/backend/cuda/module.hpp"

namespace gp::cuda {

// The work that one library call has queued. Use it only while a job holds the call's plan. Thread-safe.
class CapturedCall final : public Resource::Value {
 public:
  // Runs on the loader thread. The call is not carried out. `clear` is the kernel of clear.ptx.
  CapturedCall(const Driver& driver, const LibraryCall& call, const LibraryHandles& handles, CUfunction clear);
  ~CapturedCall() override;

  // False if the call could not be captured, or must not be replayed. The other members must not be used then.
  bool is_usable() const { return executable_ != nullptr; }

  CUresult launch(CUstream stream);
  // Adds a copy of this work to a larger graph, after `earlier`.
  CUresult add_to(CUgraph parent, std::span<const CUgraphNode> earlier, CUgraphNode* node);
  // Puts this capture in place of a like call's capture, at a node that add_to() has made.
  CUresult replace(CUgraphExec parent, CUgraphNode node);

 private:
  bool leave_only_kernels(CUfunction clear);
  bool replace_memset(CUgraphNode memset, CUfunction clear);

  const Driver& driver_;
  std::mutex mutex_;  // the driver does not guard a graph against two threads
  CUgraph graph_ = nullptr;
  CUgraphExec executable_ = nullptr;
};

// The captured calls of all streams. Thread-safe, and never blocks.
class Captures {
 public:
  // `capture_mutex` is ModelDevice::capture_mutex.
  Captures(const Driver& driver, CUdevice device, TaskThread& loader_thread, std::mutex& capture_mutex);

  // Sets `key` to everything that the call's work depends on. Returns a hash of only what decides which kernels the
  // call launches. Calls with the same hash are alike, and one's capture can take the other's place in a graph.
  static uint64_t identify(const LibraryCall& call, std::string& key);

  // A CapturedCall, which may not be ready yet. Null unless start() has been called for that key.
  std::shared_ptr<const Resource> find(std::string_view key) { return cache_.find(key); }
  // Starts capturing a call. The call must already have succeeded on a stream, so that its library has loaded all that
  // it needs.
  void start(std::string_view key, const LibraryCall& call);

 private:
  const Driver& driver_;
  const CUdevice device_;
  std::mutex& capture_mutex_;
  std::atomic<uint64_t> count_;
  ResourceCache cache_;
  // Only the loader thread uses these three, and makes them for the first capture.
  CUstream stream_ = nullptr;
  std::optional<Blas> blas_;
  std::unique_ptr<Module> clear_;
};

}  // namespace gp::cuda
