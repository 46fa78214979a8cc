// The backend's interface to cuDNN, which is loaded at the first plan.
#pragma once

#include "daemon/backend/cuda/library_call.hpp"

namespace gp::cuda {

class DnnPlan : public Resource::Value {
 public:
  // Only queues the work. Thread-safe.
  virtual void run(const LibraryHandles& handles, Operands operands, std::byte* scratch) = 0;
};

// Thread-safe, and never blocks.
class Dnn : public Interface {
 public:
  // These give a DnnPlan, which may not be ready yet. It fails with kUnsupported if the machine has no cuDNN.
  virtual std::shared_ptr<const Resource> plan(const Checked<ops::Convolution>& job) = 0;
  virtual std::shared_ptr<const Resource> plan(const Checked<ops::Attention>& job) = 0;
};

std::unique_ptr<Dnn> create_dnn(const Driver& driver, Backend& backend, TaskThread& loader_thread);

}  // namespace gp::cuda
