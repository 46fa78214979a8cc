#include "proto/ops/normalisation.hpp"

#include <algorithm>

namespace gp::ops {
namespace {

// Enough teams to fill a large GPU. The parts depend on the job alone, so the result is the same on any GPU.
constexpr int64_t kWantedTeams = 2048;
constexpr int64_t kShortestPart = 8192;

}  // namespace

int64_t Normalise::count_sets(const Dims& shape) const {
  return statistics == Statistics::kOfTheBatch ? shape[1] : shape[0] * shape[1];
}

void Normalise::check(Operands operands) const {
  using wire::Access;
  require(statistics <= Statistics::kGiven, operands, "there are no such statistics");
  const size_t first_statistic = 2 + (has_weights != 0 ? 1 : 0) + (has_biases != 0 ? 1 : 0);
  const bool is_per_sample = statistics == Statistics::kOfEachSample;
  require(operands.size() == first_statistic + 2 || (is_per_sample && operands.size() == first_statistic), operands,
          "wrong number of operands");
  require_ranks(operands.first(2), {4, 4}, Access::kWrite);
  require_float(operands, 1);
  const Operand& in = operands[1];
  require(operands[0].shape == in.shape && operands[0].dtype == in.dtype, operands,
          "the output must be like the input");
  for (size_t i = 2; i < operands.size(); ++i) {
    const bool is_statistic = i >= first_statistic;
    require_operand(operands, i, is_statistic && statistics != Statistics::kGiven ? Access::kWrite : Access::kRead);
    const Dims shape = !is_statistic ? in.shape.part(1, 2) : is_per_sample ? in.shape.part(0, 2) : in.shape.part(1, 1);
    require(operands[i].shape == shape, operands, "the shapes do not match");
    require(operands[i].dtype == in.dtype || operands[i].dtype == promote(in.dtype, DType::kFloat32), operands,
            "the dtypes do not match");
  }
  const int64_t sets = count_sets(in.shape);
  require(sets <= INT32_MAX && in.count() / sets <= INT32_MAX, operands,
          "there must be fewer than 2^31 means, each of fewer than 2^31 elements");
  require_packed_and_apart(operands);
}

NormaliseKernel Normalise::kernel_for(Operands operands, std::byte* scratch) const {
  const Operand& in = operands[1];
  const int64_t sets = count_sets(in.shape);
  const int64_t set_length = in.count() / sets;
  const int64_t wanted_parts = std::max<int64_t>(kWantedTeams / sets, 1);
  const int64_t part_length = std::max((set_length + wanted_parts - 1) / wanted_parts, kShortestPart);
  const int64_t parts = (set_length + part_length - 1) / part_length;
  const bool are_given = statistics == Statistics::kGiven;

  size_t next = 2;
  const auto next_if = [&](bool exists) -> NormaliseKernel::Coefficients {
    if (!exists) return {};
    const Operand& operand = operands[next++];
    return {operand.data, operand.dtype == DType::kFloat32 ? 1U : 0U};
  };
  return {.out = operands[0].data,
          .in = in.data,
          .weights = next_if(has_weights != 0),
          .biases = next_if(has_biases != 0),
          .means = next_if(next < operands.size()),
          .variances = next_if(next < operands.size()),
          .partials = reinterpret_cast<NormaliseKernel::Moments<double>*>(scratch),
          .epsilon = epsilon,
          .groups = Divisor::of(in.shape[1]),
          .run_length = Divisor::of(in.shape[2] * in.shape[3]),
          .channel_length = Divisor::of(in.shape[3]),
          .parts = Divisor::of(parts),
          .channels = static_cast<UInt32>(in.shape[2]),
          .set_length = static_cast<UInt32>(set_length),
          .part_length = static_cast<UInt32>(part_length),
          .are_given = are_given ? 1U : 0U,
          .writes_partials = parts > 1 && !are_given ? 1U : 0U};
}

Teams Normalise::teams_for(Operands operands, const NormaliseKernel& kernel) const {
  return {static_cast<UInt32>(count_sets(operands[1].shape) * kernel.parts.value),
          Teams::lanes_for(std::min(kernel.set_length, kernel.part_length)), 0};
}

uint64_t Normalise::workspace_bytes(Operands operands) const {
  const NormaliseKernel kernel = kernel_for(operands, nullptr);
  return kernel.writes_partials != 0 ? teams_for(operands, kernel).count * sizeof *kernel.partials : 0;
}

}  // namespace gp::ops
