#include <cstring>

#include "daemon/backend/cuda/general_kernels.hpp"
#include "daemon/backend/cuda/operations.hpp"
#include "daemon/backend/cuda/walk.hpp"

namespace gp::cuda {
namespace {

static_assert(kMaxOperands == ops::kMaxInputs + 1 && kGreatestRank == kMaxRank);

struct ElementwiseVariant {
  explicit ElementwiseVariant(const Checked<ops::Elementwise>& job)
      : walk(std::ranges::all_of(job.operands, &Layout::is_contiguous) ? Walk{Walk::Form::kFlat}
                                                                       : Walk::through_strides(job.operands)),
        function(job.op.function),
        loop(job.op.loop),
        out(job.operands[0].dtype) {
    if (walk.form != Walk::Form::kFlat && walk.form != Walk::Form::kManyAxes && transposed_axis(job)) {
      walk = {Walk::Form::kFewAxes};
      transposes = true;
    }
    for (size_t input = 0, next = 1; input < ops::traits(function).arity; ++input) {
      inputs[input] = job.op.is_scalar(input) ? kScalarInput : static_cast<uint8_t>(job.operands[next++].dtype);
    }
  }

  ModuleSource source() const {
    std::string types = cat(type_name(loop), ", ", type_name(out));
    std::string positions;
    for (size_t i = 0; i < ops::traits(function).arity; ++i) {
      types += cat(", ", inputs[i] == kScalarInput ? "Scalar" : kDTypes[inputs[i]].storage);
      positions += cat(i != 0 ? ", " : "", i + 1);
    }
    const std::string call =
        transposes ? cat("transpose<", types, ">(args)")
                   : cat("elementwise<", functor_name(function), ", ", types, ">(args, Positions<", positions, ">{})");
    return {{kernel_header("elementwise")}, {{walk.arguments(), call}}};
  }

  Walk walk;
  bool transposes = false;  // a copy whose input and output run along different axes, so it goes through tiles
  ops::Function function;
  DType loop, out;
  std::array<uint8_t, ops::kMaxInputs> inputs{};  // dtypes, or kScalarInput
};

// A contiguous copy that casts nothing, or a fill whose bytes are all alike, is done by the driver's memcpy or memset.
bool needs_no_kernel(const Checked<ops::Elementwise>& job) {
  const DType dtype = job.operands[0].dtype;
  if (job.op.function != ops::Function::kCopy || job.op.loop != dtype) return false;
  if (!std::ranges::all_of(job.operands, &Layout::is_contiguous)) return false;
  if (!job.op.is_scalar(0)) return job.operands[1].dtype == dtype;
  const auto& bytes = job.op.scalars[0].bytes;
  return std::count(bytes.begin(), bytes.begin() + itemsize(dtype), bytes[0]) == itemsize(dtype);
}

void copy_or_fill(const Driver& driver, CUstream stream, const Checked<ops::Elementwise>& job) {
  const Operand& out = job.operands[0];
  if (job.op.is_scalar(0)) {
    const auto byte = static_cast<unsigned char>(job.op.scalars[0].bytes[0]);
    driver.check(driver.cuMemsetD8Async(device_pointer(out.data), byte, out.bytes(), stream), "fill");
  } else {
    driver.check(
        driver.cuMemcpyDtoDAsync(device_pointer(out.data), device_pointer(job.operands[1].data), out.bytes(), stream),
        "copy");
  }
}

template <unsigned kRank>
void set_operands(ElementwiseArgs<kRank>& args, const Checked<ops::Elementwise>& job) {
  set_operand(args, 0, job.operands[0]);
  for (size_t input = 0, next = 1; input < ops::traits(job.op.function).arity; ++input) {
    if (job.op.is_scalar(input)) {
      std::memcpy(args.operands[input + 1].value, &job.op.scalars[input], sizeof(wire::Scalar));
    } else {
      set_operand(args, input + 1, job.operands[next++]);
    }
  }
}

void launch_general(const Launcher& launch, const ElementwiseVariant& variant, const Checked<ops::Elementwise>& job) {
  GeneralElementwiseArgs args{};
  set_shape(args, job.operands[0]);
  set_operands(args, job);
  args.function = static_cast<uint8_t>(variant.function);
  args.dtypes[0] = static_cast<uint8_t>(variant.out);
  for (size_t input = 0; input < ops::kMaxInputs; ++input) {
    args.dtypes[input + 1] = input < ops::traits(variant.function).arity ? variant.inputs[input] : kScalarInput;
  }
  launch(general_kernels::kElementwise, blocks_for(args.count), kBlockThreads, args);
}

}  // namespace

Variant variant_of(const Checked<ops::Elementwise>& job) {
  return needs_no_kernel(job) ? Variant() : Variant(ElementwiseVariant(job));
}

void enqueue(const Launcher& launch, const Checked<ops::Elementwise>& job) {
  if (launch.resource == nullptr) return copy_or_fill(launch.driver, launch.queue.stream(), job);
  const ElementwiseVariant variant(job);
  if (launch.has_general_kernels()) return launch_general(launch, variant, job);
  const Operand& out = job.operands[0];
  const size_t input_axis = variant.transposes ? transposed_axis(job).value_or(0) : 0;
  uint64_t blocks = blocks_for(out.count());
  if (variant.transposes) {
    const uint64_t tile = transpose_tile(itemsize(out.dtype));
    const uint64_t width = out.shape.back();
    const uint64_t height = out.shape[input_axis];
    blocks = out.count() / (width * height) * divide_up(width, tile) * divide_up(height, tile);
  }
  variant.walk.launch(launch, blocks, out, [&](auto& args) {
    set_operands(args, job);
    // The kernel tiles its first two axes.
    if constexpr (!std::remove_reference_t<decltype(args)>::kFlat) {
      if (variant.transposes) std::swap(args.axes[1], args.axes[args.rank - 1 - input_axis]);
    }
  });
}

}  // namespace gp::cuda
