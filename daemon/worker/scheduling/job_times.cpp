#include "daemon/worker/scheduling/job_times.hpp"

#include <algorithm>

namespace gp {
namespace {

// Estimates are rough, so a smaller slowdown is ignored.
constexpr double kLeastSlowdown = 2;
// What any float64 job is taken to spend on an element. On a GeForce, that takes longer than reading the element.
constexpr double kDoubleFlopsPerElement = 16;

std::span<const Operand> operands_of(const Job& job) {
  return job.fused_kernel.empty() ? job.operands : job.fused_kernel.operands;
}

// Later operands do not count: a float32 image may have a map in float64.
bool works_in_double(const Job& job) {
  const std::span<const Operand> operands = operands_of(job);
  return std::ranges::any_of(operands.first(std::min<size_t>(operands.size(), 2)), [](const Operand& operand) {
    return operand.dtype == DType::kFloat64 || operand.dtype == DType::kComplex128;
  });
}

}  // namespace

Duration from_microseconds(double microseconds) {
  return std::chrono::duration_cast<Duration>(std::chrono::duration<double, std::micro>(std::min(microseconds, 1e9)));
}

JobTimes::Kind JobTimes::kind_of(const Job& job) {
  return {std::visit([](const auto& op) { return op.name(); }, job.operation), works_in_double(job)};
}

Duration JobTimes::estimate(const Job& job) const {
  double bytes = 0;
  for (const Operand& operand : operands_of(job)) {
    if (!operand.on_host) bytes += ops::count_of(operand) * static_cast<double>(itemsize(operand.dtype));
  }
  const ops::Cost cost = job.checked().visit([](const auto& typed) { return typed.op.cost(typed.operands); });
  bytes *= cost.passes;
  double flops = cost.flops / (cost.uses_half_precision ? speeds_.half_speedup : 1);
  if (speeds_.double_slowdown > 1 && works_in_double(job)) {
    flops = std::max(flops, kDoubleFlopsPerElement * bytes / sizeof(double)) * speeds_.double_slowdown;
  }
  const double slowdown = slowdowns_.empty() ? 1 : slowdown_of(kind_of(job));
  return from_microseconds(slowdown * std::max(bytes / speeds_.bytes_per_us, flops / speeds_.flops_per_us));
}

double JobTimes::slowdown_of(const Kind& kind) const {
  const auto found = slowdowns_.find(kind);
  return found != slowdowns_.end() ? found->second : 1;
}

// The median counts, since a single measurement may include the loading of a library's kernel.
void JobTimes::learn(const Kind& kind, double slowdown) {
  auto& [latest, count] = measurements_[kind];
  latest[count++ % latest.size()] = slowdown;
  std::array sorted = latest;
  std::ranges::sort(sorted);
  if (const double median = sorted[sorted.size() / 2]; median >= kLeastSlowdown) {
    slowdowns_[kind] = median;
  } else {
    slowdowns_.erase(kind);
  }
}

}  // namespace gp
