#include "proto/ops/small_matrices.hpp"

#include <algorithm>
#include <bit>

#include "proto/base/units.hpp"

namespace gp::ops {
namespace {

// With fewer threads than this in all, a GPU has idle room, and a larger team finishes its matrix sooner.
constexpr int64_t kWantedThreads = 1 << 16;

}  // namespace

const Operand& checked_stack(Operands operands) {
  require_operand(operands, 1, wire::Access::kRead);
  require_float(operands, 1);
  require(operands[1].rank() == 3, operands, "an operand has the wrong rank");
  require(operands[1].shape[0] <= INT32_MAX, operands, "there are too many matrices");
  return operands[1];
}

void require_outputs(Operands operands, std::span<const Layout> wanted) {
  for (size_t output = 0; output < wanted.size(); ++output) {
    const size_t i = output == 0 ? 0 : output + 1;
    require_operand(operands, i, wire::Access::kWrite);
    require_packed_and_apart(operands, i);
    require(operands[i].dtype == wanted[output].dtype && operands[i].shape == wanted[output].shape, operands,
            "the shapes or dtypes do not match");
  }
}

MatrixStack stack_of(const Operand& matrices) {
  const int64_t item = itemsize(matrices.dtype);
  return {matrices.data, matrices.strides[0] / item, matrices.strides[1] / item, matrices.strides[2] / item};
}

Teams teams_for_matrices(int64_t count, int64_t doubles) {
  const auto for_memory = static_cast<UInt32>(divide_up(doubles, Teams::kDoublesPerLane));
  const UInt32 for_speed = Teams::lanes_for(std::min(2 * doubles, 4 * kWantedThreads / count));
  return {static_cast<UInt32>(count), std::max(std::bit_ceil(for_memory), for_speed), 0};
}

}  // namespace gp::ops
