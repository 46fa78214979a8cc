#include "daemon/backend/cuda/operations.hpp"

namespace gp::cuda {

std::shared_ptr<const Resource> plan(const Planner& planner, const Checked<ops::Attention>& job) {
  return planner.dnn.plan(job);
}

void enqueue(const Launcher& launch, const Checked<ops::Attention>& job) {
  launch.call_library(job, [](const LibraryCall& call, const LibraryHandles& handles) {
    call.plan->value<DnnPlan>().run(handles, call.job->operands, call.scratch);
  });
}

}  // namespace gp::cuda
