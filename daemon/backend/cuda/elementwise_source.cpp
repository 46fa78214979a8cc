#include "daemon/backend/cuda/elementwise_source.hpp"

#include <algorithm>

namespace gp::cuda {

ElementwiseVariant::ElementwiseVariant(const Job& job)
    : function(job.elementwise.function), loop(job.elementwise.loop), out(job.operands[0].dtype) {
  const bool small = job.operands[0].rank() <= kSmallRank && job.operands[0].count() <= UINT32_MAX;
  rank = std::ranges::all_of(job.operands, &Layout::is_contiguous) ? 0 : small ? kSmallRank : kMaxRank;
  for (size_t input = 0, next = 1; input < ops::traits(function).arity; ++input) {
    inputs[input] = job.elementwise.is_scalar(input) ? kScalar : static_cast<uint8_t>(job.operands[next++].dtype);
  }
}

std::string ElementwiseVariant::source() const {
  std::string types = cat(info(loop).storage, ", ", info(out).storage);
  std::string positions;
  for (size_t input = 0; input < ops::traits(function).arity; ++input) {
    types += cat(", ", inputs[input] == kScalar ? "Scalar" : kDTypes[inputs[input]].storage);
    positions += cat(input != 0 ? ", " : "", input + 1);
  }
  return cat("#include \"daemon/backend/cuda/elementwise.cuh\"\n",  //
             "using namespace gp::ops;\nusing namespace gp::cuda;\n",
             "extern \"C\" __global__ void __launch_bounds__(kBlockThreads) ", kElementwiseEntry,
             "(const __grid_constant__ ElementwiseArgs<", rank, "> args) {\n  elementwise<",
             ops::kFunctions[static_cast<size_t>(function)].functor, ", ", rank, ", ",
             rank == kSmallRank ? "UInt32" : "UInt64", ", ", types, ">(args, Positions<", positions, ">{});\n}\n");
}

}  // namespace gp::cuda
