#include "daemon/backend/job.hpp"

#include <algorithm>
#include <cstdlib>

namespace gp {
namespace {

using ops::require;
using wire::Access;
using wire::Opcode;

// The fuser derives the kernel's operands from checked jobs, and the executor checks each against its memory.
void check_fused(Job& job) {
  const FusedKernel& fused_kernel = job.fused_kernel;
  for (const Operand& operand : fused_kernel.operands) {
    require(operand.shape == fused_kernel.shape, fused_kernel.operands, "a fused kernel's operands have one shape");
  }
  if (const auto* reduction = job.as<ops::Reduce>()) return reduction->check(job.operands);
  require(job.is<ops::Elementwise>() && job.operands.empty(), job.operands, "this job cannot have a fused kernel");
}

void check_model_run(const Job& job) {
  using enum wire::ModelStep;
  const Operands operands = job.operands;
  const Job::ModelRun& run = job.model;
  require(run.step <= kCollect, operands, "a model's run has no such step");
  const size_t inputs = run.inputs.size();
  const bool names_outputs = run.step == kRun || run.step == kCollect;
  require(operands.size() == inputs + (names_outputs ? run.outputs.size() : 1) &&
              (run.step != kCollect || inputs == 0) && run.outputs.empty() == (run.step == kStage),
          operands, "wrong number of operands");
  for (size_t i = 0; i < operands.size(); ++i) {
    require(operands[i].is_contiguous(), operands, "the operands must be contiguous");
    for (size_t earlier = 0; i >= inputs && earlier < i; ++earlier) {
      const Operand& other = operands[earlier];
      const bool follows = earlier >= inputs && other.offset_bytes + other.bytes() <= operands[i].offset_bytes;
      require(other.handle != operands[i].handle || follows, operands,
              "an output must not share a buffer, except by following an earlier output");
    }
    require(operands[i].access == (i < inputs ? Access::kRead : Access::kWrite), operands,
            "an operand is wrongly marked");
    require(operands[i].offset_bytes % wire::kModelOperandAlignment == 0, operands, "an operand is not aligned");
  }
  require(
      run.step != kDescribe || std::cmp_equal(operands.back().bytes(), run.outputs.size() * sizeof(wire::OutputShape)),
      operands, "the last operand must hold the outputs' shapes");
}

void check_by_opcode(Job& job) {
  const Operands operands = job.operands;
  const auto reads_one_array = [&] { return operands.size() == 1 && operands[0].access == Access::kRead; };
  switch (job.opcode) {
    case Opcode::kOperation: return std::visit([&](const auto& op) { op.check(job.operands); }, job.operation);
    case Opcode::kAllocate:
    case Opcode::kOpen:
      if (job.buffer.bytes > kMaxBytes) fail(Code::kInvalidValue, Bytes{job.buffer.bytes}, " is too big");
      [[fallthrough]];
    case Opcode::kFree:
    case Opcode::kTrim:
    case Opcode::kReleaseSpares:
    case Opcode::kFork:
    case Opcode::kWithdraw:
    case Opcode::kDropKernel: return require(operands.empty(), operands, "wrong number of operands");
    case Opcode::kPrioritise:
      return require(operands.empty() && job.priority <= wire::Priority::kBatch, operands, "there is no such priority");
    case Opcode::kUpload:
    case Opcode::kDownload:
      ops::require_operands(operands, 1, job.opcode == Opcode::kUpload ? Access::kWrite : Access::kRead);
      return require(operands[0].is_contiguous(), operands, "the array must be contiguous");
    case Opcode::kWait:
      return require(operands.empty() || reads_one_array(), operands, "at most one array can be waited for");
    case Opcode::kShare: return require(reads_one_array(), operands, "one array is shared");
    case Opcode::kLaunch: {
      const auto arrays = std::ranges::count(job.launch.arguments, true, &Job::Launch::Argument::is_array);
      return require(arrays <= std::ssize(operands), operands, "wrong number of operands");
    }
    case Opcode::kRunModel: return check_model_run(job);
    case Opcode::kUnknown: break;
  }
  fail(Code::kUnsupported, "there is no opcode ", static_cast<unsigned>(job.opcode));
}

}  // namespace

void Job::reset(Opcode new_opcode, uint64_t new_ticket) {
  opcode = new_opcode;
  ticket = new_ticket;
  rejected.reset();
  lost.reset();
  reply.reset();
  unread = false;
  operands.clear();
  is_checked_ = false;
}

void Job::check() {
  is_checked_ = false;
  (fused_kernel.empty() ? check_by_opcode : check_fused)(*this);
  is_checked_ = true;
}

Job copy_job(std::byte* to, const std::byte* from, uint64_t bytes, uint64_t ticket) {
  const Layout layout = Layout::contiguous(DType::kUInt8, {static_cast<int64_t>(bytes)});
  Job job;
  job.reset(Opcode::kOperation, ticket);
  job.operation = ops::Elementwise{ops::Function::kCopy, DType::kUInt8};
  job.operands = {{layout, {}, Access::kWrite, to}, {layout, {}, Access::kRead, const_cast<std::byte*>(from)}};
  job.check();
  return job;
}

std::optional<size_t> transposed_axis(const Checked<ops::Elementwise>& job) {
  constexpr int64_t kLeastElements = 1 << 16;
  constexpr int64_t kLeastSide = 32;
  if (job.op.function != ops::Function::kCopy || job.operands.size() != 2) return std::nullopt;
  const Operand& in = job.operands[1];
  if (in.count() < kLeastElements) return std::nullopt;
  const auto fastest = std::ranges::min_element(in.strides, {}, [](int64_t stride) { return std::abs(stride); });
  const auto axis = static_cast<size_t>(fastest - in.strides.begin());
  const bool fills_tiles = std::min(in.shape[axis], in.shape.back()) >= kLeastSide;
  return *fastest != 0 && axis + 1 != in.rank() && fills_tiles ? std::optional(axis) : std::nullopt;
}

}  // namespace gp
