#include <algorithm>
#include <cstring>

#include "daemon/backend/cuda/elementwise_args.hpp"
#include "daemon/backend/cuda/elementwise_source.hpp"
#include "daemon/backend/cuda/module.hpp"
#include "daemon/backend/cuda/operations.hpp"

namespace gp::cuda {
namespace {

static_assert(kMaxOperands == ops::kMaxInputs + 1);

// A contiguous copy that casts nothing, or a fill whose bytes are all alike, is the driver's own work.
bool needs_no_kernel(const Job& job, const ElementwiseVariant& variant) {
  if (variant.function != ops::Function::kCopy || variant.rank != 0 || variant.loop != variant.out) return false;
  if (!job.elementwise.is_scalar(0)) return job.operands[1].dtype == variant.out;
  const auto& bytes = job.elementwise.scalars[0].bytes;
  return std::count(bytes.begin(), bytes.begin() + itemsize(variant.out), bytes[0]) == itemsize(variant.out);
}

template <unsigned kRank>
void launch(CUstream stream, const Job& job, const Module& kernel) {
  const Operand& out = job.operands[0];
  ElementwiseArgs<kRank> args{};
  args.count = out.count();
  args.rank = kRank == 0 ? 0 : out.rank();
  for (size_t position = 0, next = 0; position <= ops::traits(job.elementwise.function).arity; ++position) {
    if (position != 0 && job.elementwise.is_scalar(position - 1)) {
      std::memcpy(args.operands[position].value, &job.elementwise.scalars[position - 1], sizeof(wire::Scalar));
      continue;
    }
    const Operand& operand = job.operands[next++];
    args.operands[position].value[0] = device_pointer(operand.data);
    for (unsigned axis = 0; axis < args.rank; ++axis) {
      args.axes[axis].length = operand.shape[args.rank - 1 - axis];
      args.axes[axis].strides[position] = operand.strides[args.rank - 1 - axis];
    }
  }
  constexpr uint64_t kTile = uint64_t{kBlockThreads} * kElementsPerThread;
  const auto blocks = static_cast<uint32_t>(std::min<uint64_t>((args.count + kTile - 1) / kTile, INT32_MAX));
  void* argument = &args;
  kernel.launch(stream, {{blocks, 1, 1}, {kBlockThreads, 1, 1}, 0}, &argument);
}

}  // namespace

Needs prepare_elementwise(const Driver& driver, CUdevice device, const Backend::Services& services, const Job& job) {
  const ElementwiseVariant variant(job);
  if (needs_no_kernel(job, variant)) return {};
  static_assert(sizeof variant != sizeof(KernelCode::serial), "the two kinds of key must differ");
  return {services.kernels.get(ResourceCache::key(variant), [&](const ResourceCache::Build& build) {
    services.compile(variant.source(), [&driver, device, build](std::string image, std::optional<Error> error) {
      build([&driver, device, image = std::move(image), error = std::move(error)] {
        if (error) throw Error(*error);
        return Module::load(driver, device, image, kElementwiseEntry);
      });
    });
  })};
}

void run_elementwise(const Driver& driver, CUstream stream, const Job& job, const Resource* kernel) {
  const Operand& out = job.operands[0];
  if (kernel == nullptr && job.elementwise.is_scalar(0)) {
    const auto byte = static_cast<unsigned char>(job.elementwise.scalars[0].bytes[0]);
    driver.check(driver.cuMemsetD8Async(device_pointer(out.data), byte, out.bytes(), stream), "fill");
  } else if (kernel == nullptr) {
    driver.check(
        driver.cuMemcpyDtoDAsync(device_pointer(out.data), device_pointer(job.operands[1].data), out.bytes(), stream),
        "copy");
  } else {
    const unsigned rank = ElementwiseVariant(job).rank;
    const auto launcher = rank == 0 ? launch<0> : rank == kSmallRank ? launch<kSmallRank> : launch<kMaxRank>;
    launcher(stream, job, kernel->value<Module>());
  }
}

}  // namespace gp::cuda
