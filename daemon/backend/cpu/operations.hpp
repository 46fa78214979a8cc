// The CPU backend's body for each operation in the table. Each runs to its end on the calling thread. Only the bodies
// of blocking operations can fail: any other that needs memory gets it as scratch, or in its plan.
#pragma once

#include <memory>

#include "daemon/backend/backend.hpp"
#include "daemon/backend/cpu/teams.hpp"

namespace gp::cpu {

// What a body gets besides its job.
struct Prepared {
  Resource::Value* plan;  // null if the operation has none
  std::byte* scratch;
};

void run(const Checked<ops::Elementwise>& job, const Prepared& prepared);

// An operation whose workspace depends on its plan has plan(). Any other that may need a workspace has
// workspace_bytes().
std::shared_ptr<const Resource> plan(ResourceCache& plans, const Checked<ops::Fft>& job);
void run(const Checked<ops::Fft>& job, const Prepared& prepared);

uint64_t workspace_bytes(const Checked<ops::Gemm>& job);
uint64_t workspace_bytes(const Checked<ops::Gemv>& job);
inline uint64_t workspace_bytes(const Checked<ops::Axpy>& /*job*/) { return 0; }
inline uint64_t workspace_bytes(const Checked<ops::Scal>& /*job*/) { return 0; }
inline uint64_t workspace_bytes(const Checked<ops::Dot>& /*job*/) { return 0; }
inline uint64_t workspace_bytes(const Checked<ops::Nrm2>& /*job*/) { return 0; }
void run(const Checked<ops::Gemm>& job, const Prepared& prepared);
void run(const Checked<ops::Gemv>& job, const Prepared& prepared);
void run(const Checked<ops::Axpy>& job, const Prepared& prepared);
void run(const Checked<ops::Scal>& job, const Prepared& prepared);
void run(const Checked<ops::Dot>& job, const Prepared& prepared);
void run(const Checked<ops::Nrm2>& job, const Prepared& prepared);

inline uint64_t workspace_bytes(const Checked<ops::Reduce>& /*job*/) { return 0; }
inline uint64_t workspace_bytes(const Checked<ops::Scan>& /*job*/) { return 0; }
void run(const Checked<ops::Reduce>& job, const Prepared& prepared);
void run(const Checked<ops::Scan>& job, const Prepared& prepared);

uint64_t workspace_bytes(const Checked<ops::Sort>& job);
void run(const Checked<ops::Sort>& job, const Prepared& prepared);
void run(const Checked<ops::Search>& job, const Prepared& prepared);
void run(const Checked<ops::Nonzero>& job, const Prepared& prepared);

void run(const Checked<ops::Gather>& job, const Prepared& prepared);
void run(const Checked<ops::Scatter>& job, const Prepared& prepared);

void run(const Checked<ops::Generate>& job, const Prepared& prepared);
// Writes `count` elements of a sequence, from position `first` on.
void generate(const ops::Sequence& sequence, DType dtype, std::byte* out, int64_t first, int64_t count);

inline uint64_t workspace_bytes(const Checked<ops::Solver>& /*job*/) { return 0; }
void run(const Checked<ops::Solver>& job, const Prepared& prepared);

uint64_t workspace_bytes(const Checked<ops::ImageFilter>& job);
void run(const Checked<ops::ImageFilter>& job, const Prepared& prepared);
void run(const Checked<ops::Resample>& job, const Prepared& prepared);

std::shared_ptr<const Resource> plan(ResourceCache& plans, const Checked<ops::Convolution>& job);
void run(const Checked<ops::Convolution>& job, const Prepared& prepared);

std::shared_ptr<const Resource> plan(ResourceCache& plans, const Checked<ops::Attention>& job);
void run(const Checked<ops::Attention>& job, const Prepared& prepared);

template <ops::HasPortableKernel Op>
uint64_t workspace_bytes(const Checked<Op>& job) {
  return job.op.workspace_bytes(job.operands);
}
template <ops::HasPortableKernel Op>
void run(const Checked<Op>& job, const Prepared& prepared) {
  job.op.launch(job.operands, prepared.scratch,
                [&](const auto& kernel, const ops::Teams& teams) { run_teams(kernel, job.operands[1].dtype, teams); });
}

// The jobs that are not in the table.

uint64_t fused_kernel_scratch_bytes(CheckedJob job);
void run_fused_kernel(CheckedJob job, std::byte* scratch);

std::unique_ptr<LoadedKernel> load_kernel(Backend& backend, const KernelCode& code);
void run_kernel(CheckedJob job, const LoadedKernel& kernel);

// Runs any job that a backend takes, with what Backend::prepare() gave for it.
void run_job(CheckedJob job, const Resource* resource, std::byte* scratch);

std::unique_ptr<ModelDevice> create_model_device();

}  // namespace gp::cpu
