// Interprets a fused kernel a run of elements at a time, so that its values stay in the cache.

#include <cstring>
#include <vector>

#include "daemon/backend/cpu/convert.hpp"
#include "daemon/backend/cpu/loops.hpp"
#include "daemon/backend/cpu/operations.hpp"
#include "daemon/backend/cpu/walk.hpp"

namespace gp::cpu {
namespace {

using StepKind = FusedKernel::Step::Kind;

// Goes through an operand's elements in order, to or from packed memory.
class Mover {
 public:
  explicit Mover(const Operand& operand)
      : layout_(operand), place_(operand.data), copy_(converter(operand.dtype, operand.dtype)) {
    merge_axes(std::array{&layout_});
    index_ = Dims(layout_.rank(), 0);
  }

  void move(std::byte* packed, int64_t count, bool stores) {
    const int64_t item = itemsize(layout_.dtype);
    const int64_t stride = layout_.strides.back();
    while (count != 0) {
      const int64_t part = std::min(count, layout_.shape.back() - index_.back());
      stores ? copy_(place_, stride, packed, item, part) : copy_(packed, item, place_, stride, part);
      packed += part * item;
      count -= part;
      advance(part);
    }
  }

 private:
  void advance(int64_t step) {
    for (size_t axis = layout_.rank(); axis-- > 0; step = 1) {
      const bool wraps = index_[axis] + step == layout_.shape[axis];
      const int64_t change = wraps ? -index_[axis] : step;
      index_[axis] += change;
      place_ += change * layout_.strides[axis];
      if (!wraps) return;
    }
  }

  Layout layout_;
  Dims index_;
  std::byte* place_;
  Converter copy_;
};

// `values` has a buffer for each step, and then one for each input and the result of a loop.
void apply(const FusedKernel& fused_kernel, size_t position, std::span<RunBuffer> values, int64_t count) {
  const FusedKernel::Step& step = fused_kernel.steps[position];
  const std::span spare = values.last(ops::kMaxInputs + 1);
  const auto cast = [&](RunBuffer& to, DType to_dtype, RunBuffer& from, DType from_dtype) {
    converter(to_dtype, from_dtype)(to.data(), itemsize(to_dtype), from.data(), itemsize(from_dtype), count);
    return to.data();
  };
  Inputs inputs{};
  for (size_t i = 0; i < ops::traits(step.function).arity; ++i) {
    RunBuffer& input = values[step.inputs[i]];
    const DType dtype = fused_kernel.steps[step.inputs[i]].dtype;
    inputs[i] = dtype == step.loop ? input.data() : cast(spare[i], step.loop, input, dtype);
  }
  const DType result = ops::result_dtype(step.function, step.loop);
  loop_of(step.function, step.loop)((result == step.dtype ? values[position] : spare.back()).data(), inputs, count);
  if (result != step.dtype) cast(values[position], step.dtype, spare.back(), result);
}

// Runs the kernel. Unless `last_values` is null, the last step's values are written there.
void interpret(const FusedKernel& fused_kernel, std::byte* last_values) {
  thread_local std::vector<RunBuffer> values;
  values.resize(std::max(values.size(), fused_kernel.steps.size() + ops::kMaxInputs + 1));
  std::vector<Mover> movers(fused_kernel.operands.begin(), fused_kernel.operands.end());
  const int64_t total = fused_kernel.operands[0].count();
  for (int64_t first = 0; first < total; first += kRun) {
    const int64_t count = std::min(kRun, total - first);
    for (size_t position = 0; const FusedKernel::Step& step : fused_kernel.steps) {
      std::byte* value = values[position].data();
      if (step.kind == StepKind::kLoad) movers[step.index].move(value, count, false);
      if (step.kind == StepKind::kApply) apply(fused_kernel, position, values, count);
      if (step.kind == StepKind::kGenerate)
        generate(fused_kernel.sequences[step.index], step.dtype, value, first, count);
      if (step.kind == StepKind::kScalar && first == 0) {
        converter(step.dtype, step.dtype)(value, itemsize(step.dtype), fused_kernel.scalars[step.index].bytes.data(), 0,
                                          count);
      }
      ++position;
    }
    for (const FusedKernel::Step& step : fused_kernel.steps) {
      if (step.kind == StepKind::kStore) movers[step.index].move(values[step.inputs[0]].data(), count, true);
    }
    if (last_values == nullptr) continue;
    const int64_t item = itemsize(fused_kernel.steps.back().dtype);
    std::memcpy(last_values + first * item, values[fused_kernel.steps.size() - 1].data(), count * item);
  }
}

}  // namespace

uint64_t fused_kernel_scratch_bytes(CheckedJob job) { return job->is<ops::Reduce>() ? job->operands[1].bytes() : 0; }

void run_fused_kernel(CheckedJob job, std::byte* scratch) {
  if (job->is<ops::Elementwise>()) return interpret(job->fused_kernel, nullptr);
  interpret(job->fused_kernel, scratch);
  Job reduction = *job;
  reduction.operands[1].data = scratch;
  run(reduction.checked().as<ops::Reduce>(), {});
}

}  // namespace gp::cpu
