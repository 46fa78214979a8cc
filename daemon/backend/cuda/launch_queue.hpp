#pragma once

#include <span>
#include <string>
#include <unordered_set>
#include <vector>

#include "daemon/backend/cuda/captures.hpp"
#include "daemon/backend/cuda/module.hpp"
#include "daemon/backend/recurrence.hpp"

namespace gp::cuda {

// All work for one CUDA stream goes through its LaunchQueue. The queue gathers consecutive launches and captured
// library calls. Once a sequence of them recurs, the queue replays it as a graph, changing only the arguments and the
// captures that differ from the last time. Used by one thread.
class LaunchQueue {
 public:
  using Argument = std::span<const std::byte>;

  LaunchQueue(const Driver& driver, const Backend::Services& services, Blas& blas, Captures& captures, bool urgent);

  // `module` is a Module, and must last until the launch has run. A launch is gathered only if the same kernel has been
  // launched with the same shape before, so a launch that the driver refuses throws here.
  void launch(const Resource& module, size_t entry, const ops::LaunchShape& shape, std::span<const Argument> arguments);
  // The call is gathered once it has recurred enough to be captured. Until then it is made at once, and may throw.
  void call(const LibraryCall& call);
  void flush();
  // Returns the stream, for any other work. Flushes first, so that this work comes after all that has been gathered.
  CUstream stream() {
    flush();
    return stream_;
  }
  // The stream, only for looking at its state.
  CUstream handle() const { return stream_; }

 private:
  // A kernel's launch, or a captured library call.
  struct Launch {
    const Resource* module;  // or the call's plan, if it has one
    CUfunction function;
    ops::LaunchShape shape;
    size_t first_argument, end_argument;
    std::shared_ptr<const Resource> captured = nullptr;
  };
  struct Sequence {
    void add(Launch launch, std::span<const Argument> arguments);
    // Valid until the next call.
    CUDA_KERNEL_NODE_PARAMS parameters(size_t index);
    Argument values_of(size_t index) const;
    void clear();

    std::vector<Launch> launches;
    std::vector<size_t> offsets{0};  // of each argument in `values`, and of their end
    std::vector<std::byte> values;
    std::vector<void*> addresses;
  };
  class Graph;

  CUresult launch_one(size_t index);
  bool replay();
  bool is_worth_a_graph(const std::string& key);

  const Driver& driver_;
  const Backend::Services& services_;
  Blas& blas_;
  Captures& captures_;
  CUstream stream_ = nullptr;
  Sequence gathered_;
  std::string key_;  // the stream, and each gathered launch except its arguments
  std::string call_key_;
  std::unordered_set<std::string> proven_;  // the kernels and shapes that the driver has accepted
  Recurrence recurrence_;
};

}  // namespace gp::cuda
