// Shares a reduction or scan out among blocks. The plan depends on the job alone, not on the GPU, and so does the
// result.

#include <algorithm>
#include <bit>

#include "daemon/backend/cuda/general_kernels.hpp"
#include "daemon/backend/cuda/operations.hpp"
#include "daemon/backend/cuda/walk.hpp"

namespace gp::cuda {
namespace {

// Enough blocks, and warps, to fill a large GPU.
constexpr uint64_t kWantedBlocks = 2048;
constexpr uint64_t kWantedScanWarps = 4096;
// Bounds on each thread's loads: fewer would not pay for another launch, and more would let a sum's rounding errors
// pile up.
constexpr uint64_t kLeastLoads = 8;
constexpr uint64_t kMostLoads = 512;
constexpr uint64_t kLongestPart = uint64_t{1} << 30;  // the kernels count within a part in 32 bits

// kernels/fold.cuh explains "along" and "across".
enum class FoldForm : uint8_t { kAcross, kAlong, kAlongInVectors };

struct FoldVariant {
  explicit FoldVariant(const Checked<ops::Reduce>& job)
      : function(job.op.function),
        loop(job.op.loop),
        finds_index(job.op.finds_index != 0),
        is_fused(!job->fused_kernel.empty()) {
    describe(job.operands);
  }
  explicit FoldVariant(const Checked<ops::Scan>& job) : function(job.op.function), loop(job.op.loop), scans(true) {
    describe(job.operands);
  }

  void describe(Operands operands) {
    const Operand& in = operands[1];
    input = in.dtype;
    output = operands[0].dtype;
    const size_t neighbour = in.shape[2] != 1 ? 2 : 0;
    const bool along = in.shape[neighbour] == 1 || std::abs(in.strides[1]) < std::abs(in.strides[neighbour]);
    if (!along || (scans && in.shape[1] < kWarp / 2)) return;
    int64_t low_bits = in.offset_bytes | in.shape[1] * in.strides[1];
    for (const size_t axis : {0, 2}) low_bits |= in.shape[axis] != 1 ? in.strides[axis] : 0;
    const bool packed = in.strides[1] == itemsize(in.dtype) && low_bits % kVectorBytes == 0;
    form = packed && !is_fused && in.count() >= kWorthTuning ? FoldForm::kAlongInVectors : FoldForm::kAlong;
  }

  ModuleSource source() const {
    const std::string rule =
        cat(finds_index ? "Finding<" : "Combining<", functor_name(function), ", ", type_name(loop), ">");
    const std::string total = rule + "::Total";
    const std::string_view in = type_name(input);
    const std::string_view out = type_name(output);
    const auto kernel = [&](const char* name, std::string_view from, std::string_view to, std::string_view more) {
      return ModuleSource::Kernel{"FoldArgs", cat(name, "<", rule, ", ", from, ", ", to, ", ",
                                                  bool_text(form != FoldForm::kAcross), more, ">(args)")};
    };
    const std::string vectors = cat(", ", bool_text(form == FoldForm::kAlongInVectors));
    if (scans) {
      return {{kernel_header("fold")},
              {kernel("reduce", in, total, vectors), kernel("scan", total, total, ""), kernel("scan", in, out, "")}};
    }
    ModuleSource::Kernel first = kernel("reduce", in, out, vectors);
    if (is_fused) {
      first.arguments = "FoldArgs args, const __grid_constant__ Body::Args";
      first.name = "fused_kernel";
      first.call.insert(first.call.size() - 1,
                        cat(", [&](UInt64 at) { return Body::at(fused_kernel, at / sizeof(", in, ")); }"));
    }
    return {{kernel_header("fold")}, {first, kernel("reduce", total, out, ", false")}};
  }

  ops::Function function;
  DType loop;
  DType input{}, output{};
  FoldForm form = FoldForm::kAcross;
  bool scans = false;
  bool finds_index = false;
  bool is_fused = false;  // the input is a fused kernel's values, from a `Body` that must precede the source
};

struct FoldPlan {
  FoldPlan(const FoldVariant& variant, const Operand& in) : form(variant.form), scans(variant.scans) {
    const uint64_t item = itemsize(variant.loop);
    total_bytes = variant.finds_index ? 2 * std::max<uint64_t>(item, sizeof(int64_t)) : item;
    vector = form == FoldForm::kAlongInVectors ? kVectorBytes / itemsize(in.dtype) : 1;
    inner = in.shape[2];
    lines = in.shape[0] * inner;
    length = in.shape[1];

    const uint64_t lanes = !scans ? lanes_for(length / vector) : along() ? kWarp : 1;
    const uint64_t step = scans && along() ? kScanStep : lanes * vector;
    const uint64_t threads = scans ? kWantedScanWarps * kWarp : kWantedBlocks * kBlockThreads;
    const uint64_t per_load = scans ? lanes : lanes * vector;
    const uint64_t most = scans ? kLongestPart : kMostLoads * per_load;
    const uint64_t filling = divide_up(length, std::max<uint64_t>(threads / (lines * lanes), 1));
    // One thread or warp scans the totals of all of a line's parts, so a line should have no more parts than a part has
    // elements.
    const uint64_t least = std::max(kLeastLoads * per_load, scans ? uint64_t{1} << std::bit_width(length) / 2 : 0);
    part_length = round_up(std::max(std::min(filling, most), least), step);
    parts = divide_up(length, part_length);
  }

  bool along() const { return form != FoldForm::kAcross; }

  unsigned lanes_for(uint64_t loads) const {
    const uint64_t least_lines = along() ? 1 : std::bit_ceil(std::min<uint64_t>(lines, uint64_t{2} * kWarp));
    return std::clamp<uint64_t>(std::bit_floor(loads / (along() ? 4 : 8)), 1, kBlockThreads / least_lines);
  }

  // Where the parts' totals go in the scratch. They are laid out so that the next kernel's reads are coalesced.
  FoldArgs::Lines partials(const std::byte* scratch) const {
    const auto bytes = [&](uint64_t count) { return static_cast<Int64>(count) * static_cast<Int64>(total_bytes); };
    if (along()) return {device_pointer(scratch), bytes(inner * parts), bytes(1), bytes(parts)};
    return {device_pointer(scratch), bytes(inner), bytes(lines), bytes(1)};
  }

  uint64_t scratch_bytes() const {
    if (parts > INT32_MAX) fail(Code::kUnsupported, "the array has too many elements");
    return parts == 1 ? 0 : parts * lines * total_bytes;
  }

  FoldForm form;
  bool scans;
  uint64_t total_bytes, vector, inner, lines, length, part_length, parts;
};

FoldArgs::Lines lines_of(const Operand& operand) {
  return {device_pointer(operand.data), operand.strides[0], operand.strides[1], operand.strides[2]};
}

void launch_fold(const Launcher& launch, const FoldVariant& variant, Operands operands) {
  const FoldPlan plan(variant, operands[1]);
  const FoldArgs::Lines partials = plan.partials(launch.scratch);
  const FoldArgs whole{lines_of(operands[1]),
                       lines_of(operands[0]),
                       partials,
                       plan.lines,
                       plan.inner,
                       plan.length,
                       plan.part_length,
                       static_cast<unsigned>(plan.parts),
                       1};
  const FoldArgs of_partials{partials, partials, {}, plan.lines, plan.inner, plan.parts, plan.parts, 1, 1};
  const auto reduce = [&](size_t entry, FoldArgs args, const FoldArgs::Lines& out, uint64_t vector) {
    args.out = out;
    args.lanes = plan.lanes_for(std::min(args.part_length, args.length) / vector);
    const uint64_t blocks = divide_up(args.lines, kBlockThreads / args.lanes) * args.parts;
    if (!launch.has_general_kernels()) return launch(entry, blocks, kBlockThreads, args);
    launch(general_kernels::kReduce, blocks, kBlockThreads,
           GeneralReduceArgs{args, static_cast<uint8_t>(variant.function), static_cast<uint8_t>(variant.input),
                             static_cast<uint8_t>(variant.output), static_cast<uint8_t>(vector), plan.along(),
                             variant.finds_index, entry != 0});
  };
  const auto scan = [&](size_t entry, const FoldArgs& args) {
    launch(entry, divide_up(args.lines * args.parts * (plan.along() ? kWarp : 1), kBlockThreads), kBlockThreads, args);
  };

  if (plan.parts > 1) reduce(0, whole, partials, plan.vector);
  if (plan.scans) {
    if (plan.parts > 1) scan(1, of_partials);
    scan(2, whole);
  } else if (plan.parts > 1) {
    reduce(1, of_partials, whole.out, 1);
  } else {
    reduce(0, whole, whole.out, plan.vector);
  }
}

}  // namespace

Variant variant_of(const Checked<ops::Reduce>& job) { return Variant(FoldVariant(job)); }
Variant variant_of(const Checked<ops::Scan>& job) { return Variant(FoldVariant(job)); }

uint64_t workspace_bytes(const Checked<ops::Reduce>& job) {
  return FoldPlan(FoldVariant(job), job.operands[1]).scratch_bytes();
}
uint64_t workspace_bytes(const Checked<ops::Scan>& job) {
  return FoldPlan(FoldVariant(job), job.operands[1]).scratch_bytes();
}

void enqueue(const Launcher& launch, const Checked<ops::Reduce>& job) {
  launch_fold(launch, FoldVariant(job), job.operands);
}
void enqueue(const Launcher& launch, const Checked<ops::Scan>& job) {
  launch_fold(launch, FoldVariant(job), job.operands);
}

}  // namespace gp::cuda
