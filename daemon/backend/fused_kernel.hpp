#pragma once

#include <array>
#include <vector>

#include "proto/ops/elementwise.hpp"
#include "proto/ops/sequence.hpp"

namespace gp {

// Several elementwise jobs and sequences as one kernel. For each element, every load comes before any store, and its
// stores touch nothing that another element loads or stores. A step's value is rounded to its dtype, just as a job's
// result is.
struct FusedKernel {
  static constexpr size_t kMaxSteps = 96;
  static constexpr size_t kMaxOperands = 24;
  static constexpr size_t kMaxAxes = 4;

  struct Step {
    enum class Kind : uint8_t { kLoad, kScalar, kApply, kStore, kGenerate };

    Kind kind;
    DType dtype;
    ops::Function function = ops::Function::kCopy;
    DType loop = DType::kBool;
    uint8_t index = 0;                              // into `operands`, `scalars` or `sequences`
    bool packed = false;                            // the operand is contiguous
    std::array<uint8_t, ops::kMaxInputs> inputs{};  // earlier steps
  };

  bool empty() const { return steps.empty(); }

  std::vector<Step> steps;        // a compiled kernel depends only on these, the rank and the sequences' kinds
  Dims shape;                     // of fewer than 2^31 elements
  std::vector<Operand> operands;  // each has that shape
  std::vector<wire::Scalar> scalars;
  std::vector<ops::Sequence> sequences;  // each is taken at the element's number
  size_t jobs = 0;                       // how many jobs were fused
  // Set if the kernel is small, a client is waiting for it, and a fence is about to follow.
  bool batchable = false;
};

}  // namespace gp
