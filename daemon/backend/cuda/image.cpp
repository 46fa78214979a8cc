// Filters and resampling.

#include "daemon/backend/cuda/operations.hpp"
#include "daemon/backend/cuda/walk.hpp"
#include "daemon/backend/image_tasks.hpp"

namespace gp::cuda {
namespace {

struct FilterVariant {
  ModuleSource source() const {
    return {{kernel_header("image")},
            {{cat("FilterTask<", type_name(dtype), ">"), cat("filter<", axes, ", ", kind, ", ", taps, ">(args)")}}};
  }

  DType dtype;
  uint8_t kind, axes;
  uint8_t taps;  // the window's size, for a rank filter whose window fits in registers; otherwise 0
};

struct ResampleVariant {
  ModuleSource source() const {
    const std::string form = cat(axes, ", ", taps, ", ", affine_axes, ", ");
    const std::string call = channels != 0 ? cat("resample<", form, channels, ", ", type_name(map), ">(args)")
                                           : cat("resample_many_channels<", form, type_name(map), ">(args)");
    return {{kernel_header("image")}, {{cat("SamplingTask<", type_name(dtype), ">"), call}}};
  }

  DType dtype, map;
  uint8_t axes, taps;
  uint8_t affine_axes;  // as MapForm::out_axes
  uint8_t channels;     // 0 if there are more than kFewChannels
};

bool is_rank_filter(const ops::ImageFilter& op) { return op.settings.kind == ops::Filter::Kind::kRank; }

uint8_t few_channels(const Checked<ops::Resample>& job) {
  const unsigned channels = stride_of(job.operands[1].shape, job.op.settings.axes - 1);
  return channels <= kFewChannels ? channels : 0;
}

}  // namespace

Variant variant_of(const Checked<ops::ImageFilter>& job) {
  const Operand& weights = job.operands[2];
  const bool in_registers = is_rank_filter(job.op) && weights.bytes() <= kMaxWindowBytesInRegisters;
  return Variant(FilterVariant{weights.dtype, static_cast<uint8_t>(job.op.settings.kind),
                               static_cast<uint8_t>(weights.rank()),
                               static_cast<uint8_t>(in_registers ? weights.count() : 0)});
}

Variant variant_of(const Checked<ops::Resample>& job) {
  const ops::Sampling& settings = job.op.settings;
  return Variant(ResampleVariant{job.operands[0].dtype, job.operands[2].dtype, static_cast<uint8_t>(settings.axes),
                                 static_cast<uint8_t>(ops::taps_of(settings.kernel)),
                                 static_cast<uint8_t>(map_form(job).out_axes), few_channels(job)});
}

void enqueue(const Launcher& launch, const Checked<ops::ImageFilter>& job) {
  const uint64_t count = job.operands[0].count();
  launch(0, is_rank_filter(job.op) ? divide_up(count, kBlockThreads) : blocks_for(count), kBlockThreads,
         filter_task<float>(job));
}

void enqueue(const Launcher& launch, const Checked<ops::Resample>& job) {
  const auto task = sampling_task<float>(job);
  launch(0, resampling_blocks(task.points, task.channels), kBlockThreads, task);
}

}  // namespace gp::cuda
