#include "daemon/backend/cuda/fused_kernel.hpp"

#include <algorithm>
#include <cstdlib>

#include "daemon/backend/cuda/operations.hpp"
#include "daemon/backend/cuda/walk.hpp"
#include "daemon/backend/resource_cache.hpp"
#include "proto/base/units.hpp"

namespace gp::cuda {
namespace {

using Kind = FusedKernel::Step::Kind;

constexpr size_t kScalarsPerSequence = 3;  // for its six numbers

bool reduces(CheckedJob job) { return job->is<ops::Reduce>(); }
Variant reduction_of(CheckedJob job) { return variant_of(job.as<ops::Reduce>()); }

// More elements per thread keep more loads in flight. But a small array needs all the threads that it can get, and a
// long fused kernel's compile time grows in proportion. A batchable kernel is quickest in one block.
unsigned elements_per_thread(const FusedKernel& fused_kernel) {
  const bool large = fused_kernel.operands[0].count() >= 1 << 18;
  return fused_kernel.steps.size() <= (large ? 48 : fused_kernel.batchable ? 12 : 0) ? kElementsPerThread : 1;
}

// In a kernel's arguments, the sequences follow the scalars.
size_t scalar_count(const FusedKernel& fused_kernel) {
  return fused_kernel.scalars.size() + kScalarsPerSequence * fused_kernel.sequences.size();
}

std::string body_of(CheckedJob job) {
  const FusedKernel& fused_kernel = job->fused_kernel;
  std::string loads;  // they come first, since a branch in the arithmetic would keep a later load from starting
  std::string work;
  std::string stores;
  for (size_t position = 0; const FusedKernel::Step& step : fused_kernel.steps) {
    const std::string_view type = info(step.dtype).storage;
    const std::string operand = cat("e.operand<", type, ", ", step.packed ? "true" : "false", ">(", step.index, ")");
    std::string value = step.kind == Kind::kLoad ? operand : cat("e.scalar<", type, ">(", step.index, ")");
    if (step.kind == Kind::kApply) {
      const auto& [traits, functor] = ops::kFunctions[static_cast<size_t>(step.function)];
      value = cat("step<", functor, ", ", info(step.loop).storage, ", ", type, ">(");
      for (size_t i = 0; i < traits.arity; ++i) value += cat("v", step.inputs[i], i + 1 < traits.arity ? ", " : ")");
    }
    if (step.kind == Kind::kGenerate) {
      value = cat("e.generate<", type, ", ", static_cast<unsigned>(fused_kernel.sequences[step.index].kind), ">(",
                  fused_kernel.scalars.size() + kScalarsPerSequence * step.index, ")");
    }
    if (step.kind == Kind::kStore) {
      stores += cat(operand, " = v", step.inputs[0], "; ");
    } else {
      (step.kind == Kind::kLoad ? loads : work) += cat("    const auto v", position, " = ", value, ";\n");
    }
    ++position;
  }
  const std::string sizes =
      cat("<", fused_kernel.shape.size(), ", ", fused_kernel.operands.size(), ", ", scalar_count(fused_kernel), ">");
  return cat("struct Body {\n  using Args = FusedKernelArgs", sizes,
             ";\n  static auto at(const Args& args, unsigned element) {\n", "    const Element", sizes,
             " e(args, element);\n", loads, work, "    return ",
             reduces(job) ? cat("v", fused_kernel.steps.size() - 1) : cat("[=] { ", stores, "}"), ";\n  }\n};\n");
}

}  // namespace

bool fits_a_kernel(const FusedKernel& fused_kernel) {
  return std::ranges::all_of(fused_kernel.operands, has_narrow_strides);
}

std::string fused_kernel_key(CheckedJob job) {
  const FusedKernel& fused_kernel = job->fused_kernel;
  static_assert(std::has_unique_object_representations_v<FusedKernel::Step>);
  std::string key = ResourceCache::key(reduces(job) ? reduction_of(job) : Variant(), fused_kernel.shape.size());
  if (!reduces(job)) key += ResourceCache::key(fused_kernel.batchable, elements_per_thread(fused_kernel));
  key.append(reinterpret_cast<const char*>(fused_kernel.steps.data()),
             fused_kernel.steps.size() * sizeof(FusedKernel::Step));
  for (const ops::Sequence& sequence : fused_kernel.sequences) key += static_cast<char>(sequence.kind);
  return key;
}

std::string fused_kernel_source(CheckedJob job) {
  const FusedKernel& fused_kernel = job->fused_kernel;
  std::vector<std::byte> arguments;
  append_arguments(fused_kernel, arguments);
  const std::string head = cat("#include \"daemon/backend/cuda/kernels/fused_kernel.cuh\"\n",
                               "using namespace gp::ops;\nusing namespace gp::cuda;\n", body_of(job),
                               "static_assert(sizeof(Body::Args) == ", arguments.size(), ");\n");
  if (reduces(job)) return head + reduction_of(job).source().text();
  return cat(head, "extern \"C\" __global__ void __launch_bounds__(kBlockThreads) ", fused_kernel_entries(job)[0],
             "(const __grid_constant__ ", fused_kernel.batchable ? "BatchArgs<Body::Args>" : "Body::Args", " args) { ",
             fused_kernel.batchable ? "run_batch" : "run_fused_kernel", "<Body, ", elements_per_thread(fused_kernel),
             ">(args); }\n");
}

std::vector<std::string> fused_kernel_entries(CheckedJob job) {
  return reduces(job) ? reduction_of(job).source().entries() : std::vector<std::string>{"gpupool_fused"};
}

uint32_t fused_kernel_blocks(const FusedKernel& fused_kernel) {
  const uint64_t tile = uint64_t{kBlockThreads} * elements_per_thread(fused_kernel);
  return round_up(fused_kernel.operands[0].count(), tile) / tile;
}

void append_arguments(const FusedKernel& fused_kernel, std::vector<std::byte>& bytes) {
  const auto append = [&](const auto& value) {
    const auto part = std::as_bytes(std::span(&value, 1));
    bytes.insert(bytes.end(), part.begin(), part.end());
  };
  for (const Operand& operand : fused_kernel.operands) append(reinterpret_cast<UInt64>(operand.data));
  for (const wire::Scalar& scalar : fused_kernel.scalars) append(scalar);
  for (const ops::Sequence& sequence : fused_kernel.sequences) {
    for (const UInt64 word : {sequence.first, sequence.step}) append(word);
    for (const double real : {sequence.real_first, sequence.real_step}) append(real);
    for (const UInt64 word : {sequence.seed, sequence.stream}) append(word);
  }
  if (scalar_count(fused_kernel) == 0) append(wire::Scalar{});
  append(static_cast<unsigned>(fused_kernel.operands[0].count()));
  for (size_t axis = fused_kernel.shape.size(); axis-- > 0;) append(ops::Divisor::of(fused_kernel.shape[axis]));
  for (const Operand& operand : fused_kernel.operands) {
    for (size_t axis = fused_kernel.shape.size(); axis-- > 0;) append(static_cast<int>(operand.strides[axis]));
  }
  bytes.resize(round_up(bytes.size(), sizeof(UInt64)));
}

}  // namespace gp::cuda
