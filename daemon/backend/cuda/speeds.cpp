#include "daemon/backend/cuda/speeds.hpp"

namespace gp::cuda {
namespace {

// The parts of the peak speeds that a copy and a large matmul reach.
constexpr double kCopyEfficiency = 0.75;
constexpr double kMatmulEfficiency = 0.6;

}  // namespace

Backend::Speeds speeds_of(const std::map<std::string, int64_t>& attributes) {
  // If the driver does not tell, the figure is that of a small GeForce.
  const auto value = [&](const char* name, double otherwise) {
    const auto found = attributes.find(name);
    return found != attributes.end() && found->second > 0 ? static_cast<double>(found->second) : otherwise;
  };
  const double capability = 10 * value("ComputeCapabilityMajor", 7) + value("ComputeCapabilityMinor", 0);
  const double processors = value("MultiProcessorCount", 14);
  const double lanes = capability <= 80 ? 64 : 128;  // for float32, in one multiprocessor
  const double cycles_per_us = value("ClockRate", 1.5e6) / 1000;
  const double transfers_per_us = 2 * value("MemoryClockRate", 4e6) / 1000;
  const double double_ratio = value("SingleToDoublePrecisionPerfRatio", 64);
  // Only data-centre GPUs have a ratio of 2. Their tensor cores are far faster, and take float64 matmuls too.
  const bool is_for_data_centres = double_ratio <= 2;
  return {.bytes_per_us = kCopyEfficiency * transfers_per_us * value("GlobalMemoryBusWidth", 128) / 8,
          .flops_per_us = kMatmulEfficiency * cycles_per_us * processors * lanes * 2,
          .half_speedup = is_for_data_centres ? 12.0 : 2.0,
          .double_slowdown = is_for_data_centres ? 1 : double_ratio,
          .blocks_to_fill = static_cast<unsigned>(processors),
          .launches_per_fence = 64};
}

}  // namespace gp::cuda
