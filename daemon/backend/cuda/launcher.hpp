#pragma once

#include "daemon/backend/cuda/launch_queue.hpp"

namespace gp::cuda {

// Puts one job's work on a stream. Never waits.
struct Launcher {
  const Driver& driver;
  LaunchQueue& queue;
  const Resource* resource;  // the job's Module or plan, if it has one
  std::byte* scratch;
  // A fused reduction's FusedKernelArgs, passed after its first kernel's own arguments.
  LaunchQueue::Argument fused_kernel;

  // Launches one of the module's kernels. Throws if a grid cannot have that many blocks.
  template <class Arguments>
  void operator()(size_t entry, uint64_t blocks, unsigned threads, const Arguments& arguments) const {
    if (blocks > INT32_MAX) fail(Code::kUnsupported, "the array has too many elements");
    const std::array<LaunchQueue::Argument, 2> all{std::as_bytes(std::span(&arguments, 1)), fused_kernel};
    queue.launch(*resource, entry, {{static_cast<uint32_t>(blocks), 1, 1}, {threads, 1, 1}, 0},
                 std::span(all).first(entry == 0 && !fused_kernel.empty() ? 2 : 1));
  }

  bool has_general_kernels() const { return resource->value<Module>().is_general; }

  void call_library(CheckedJob job, LibraryCall::Function function) const {
    queue.call({function, job, resource, scratch});
  }
};

}  // namespace gp::cuda
