// The CUDA backend's body for each operation in the table. An operation that goes to a stream has:
//
//   variant_of()       which of gpupool's own kernels it needs; or else
//   plan()             a library's plan, if the workspace depends on that. The plan is built on another thread.
//   workspace_bytes()  if it may need a workspace, and has no plan
//   enqueue()          which queues its work once the kernels or the plan are ready, and never waits
//
// An operation that blocks has open_library() instead.
#pragma once

#include "daemon/backend/cuda/arguments.hpp"
#include "daemon/backend/cuda/dnn.hpp"
#include "daemon/backend/cuda/launcher.hpp"
#include "daemon/backend/cuda/variant.hpp"

namespace gp::cuda {

// What plans are built with.
struct Planner {
  const Driver& driver;
  const Backend::Services& services;
  Dnn& dnn;
};

Variant variant_of(const Checked<ops::Elementwise>& job);
void enqueue(const Launcher& launch, const Checked<ops::Elementwise>& job);

std::shared_ptr<const Resource> plan(const Planner& planner, const Checked<ops::Fft>& job);
void enqueue(const Launcher& launch, const Checked<ops::Fft>& job);

Variant variant_of(const Checked<ops::Gemm>& job);
uint64_t workspace_bytes(const Checked<ops::Gemm>& job);
void enqueue(const Launcher& launch, const Checked<ops::Gemm>& job);

template <class Op>
concept IsVectorBlas = std::same_as<Op, ops::Gemv> || std::same_as<Op, ops::Axpy> || std::same_as<Op, ops::Scal> ||
                       std::same_as<Op, ops::Dot> || std::same_as<Op, ops::Nrm2>;
template <IsVectorBlas Op>
Variant variant_of(const Checked<Op>& /*job*/) {
  return {};
}
template <IsVectorBlas Op>
uint64_t workspace_bytes(const Checked<Op>& /*job*/) {
  return Blas::kSmallScratchBytes;
}
template <IsVectorBlas Op>
void enqueue(const Launcher& launch, const Checked<Op>& job) {
  launch.call_library(job, [](const LibraryCall& call, const LibraryHandles& handles) {
    handles.blas.run(handles.stream, call.job.as<Op>(), call.scratch);
  });
}

Variant variant_of(const Checked<ops::Reduce>& job);
Variant variant_of(const Checked<ops::Scan>& job);
uint64_t workspace_bytes(const Checked<ops::Reduce>& job);
uint64_t workspace_bytes(const Checked<ops::Scan>& job);
void enqueue(const Launcher& launch, const Checked<ops::Reduce>& job);
void enqueue(const Launcher& launch, const Checked<ops::Scan>& job);

Variant variant_of(const Checked<ops::Sort>& job);
Variant variant_of(const Checked<ops::Search>& job);
Variant variant_of(const Checked<ops::Nonzero>& job);
uint64_t workspace_bytes(const Checked<ops::Sort>& job);
void enqueue(const Launcher& launch, const Checked<ops::Sort>& job);
void enqueue(const Launcher& launch, const Checked<ops::Search>& job);
void enqueue(const Launcher& launch, const Checked<ops::Nonzero>& job);

Variant variant_of(const Checked<ops::Gather>& job);
Variant variant_of(const Checked<ops::Scatter>& job);
void enqueue(const Launcher& launch, const Checked<ops::Gather>& job);
void enqueue(const Launcher& launch, const Checked<ops::Scatter>& job);

Variant variant_of(const Checked<ops::Generate>& job);
void enqueue(const Launcher& launch, const Checked<ops::Generate>& job);

// The runner queues its work on `stream`, and may return before that has finished. Throws kUnsupported, naming the
// library, if that is missing from the build or the machine.
std::unique_ptr<BlockingRunner> open_library(const Driver& driver, CUstream stream, const Checked<ops::Solver>& job);

Variant variant_of(const Checked<ops::ImageFilter>& job);
Variant variant_of(const Checked<ops::Resample>& job);
inline uint64_t workspace_bytes(const Checked<ops::ImageFilter>& /*job*/) { return 0; }
void enqueue(const Launcher& launch, const Checked<ops::ImageFilter>& job);
void enqueue(const Launcher& launch, const Checked<ops::Resample>& job);

std::shared_ptr<const Resource> plan(const Planner& planner, const Checked<ops::Convolution>& job);
void enqueue(const Launcher& launch, const Checked<ops::Convolution>& job);

std::shared_ptr<const Resource> plan(const Planner& planner, const Checked<ops::Attention>& job);
void enqueue(const Launcher& launch, const Checked<ops::Attention>& job);

template <ops::HasPortableKernel Op>
struct PortableVariant {
  ModuleSource source() const {
    return {{kernel_header("teams"), Op::kKernelHeader},
            {{cat("TeamArgs<", Op::kKernel, ">"), cat("run_teams<", type_name(dtype), ">(args)")}}};
  }

  DType dtype;
};
template <ops::HasPortableKernel Op>
Variant variant_of(const Checked<Op>& job) {
  return Variant(PortableVariant<Op>{job.operands[1].dtype});
}
template <ops::HasPortableKernel Op>
uint64_t workspace_bytes(const Checked<Op>& job) {
  return job.op.workspace_bytes(job.operands);
}
template <ops::HasPortableKernel Op>
void enqueue(const Launcher& launch, const Checked<Op>& job) {
  job.op.launch(job.operands, launch.scratch, [&]<class Kernel>(const Kernel& kernel, const ops::Teams& teams) {
    launch(0, divide_up(teams.count, kBlockThreads / teams.lanes), kBlockThreads, TeamArgs<Kernel>{kernel, teams});
  });
}

// The variant for a job of any operation. Empty if the operation has a plan, or blocks.
inline Variant variant_of_any(CheckedJob job) {
  return job.visit([]<class Op>(const Checked<Op>& typed) {
    if constexpr (!ops::kHasPlan<Op> && !Op::kProperties.blocks) return variant_of(typed);
    return Variant();
  });
}

}  // namespace gp::cuda
