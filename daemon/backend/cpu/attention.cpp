// One query at a time, in double precision. The softmax is rescaled whenever a larger score appears, so the scores
// need no memory.

#include <algorithm>
#include <limits>
#include <numeric>

#include "daemon/backend/cpu/convert.hpp"
#include "daemon/backend/cpu/operations.hpp"

namespace gp::cpu {
namespace {

using Features = std::array<double, ops::Attention::kMostFeatures>;

// One head of one operand.
struct Head {
  Head(const Operand& whole, int64_t index)
      : operand(whole),
        first(whole.data + index / whole.shape[1] * whole.strides[0] + index % whole.shape[1] * whole.strides[1]) {}

  Features load(int64_t position) const {
    Features row{};
    converter(DType::kFloat64, operand.dtype)(reinterpret_cast<std::byte*>(row.data()), sizeof(double),
                                              first + position * operand.strides[2], operand.strides[3],
                                              operand.shape[3]);
    return row;
  }
  void store(int64_t position, const Features& row) const {
    converter(operand.dtype, DType::kFloat64)(first + position * operand.strides[2], operand.strides[3],
                                              reinterpret_cast<const std::byte*>(row.data()), sizeof(double),
                                              operand.shape[3]);
  }

  const Operand& operand;
  std::byte* first;
};

Features attend(const Features& query, const Head& keys, const Head& values, int64_t key_count, double scale) {
  Features total{};
  double weights = 0;
  double top = std::numeric_limits<double>::lowest();
  for (int64_t position = 0; position < key_count; ++position) {
    const double score = scale * std::inner_product(query.begin(), query.end(), keys.load(position).begin(), 0.0);
    const double before = std::exchange(top, std::max(top, score));
    const double shrink = std::exp(before - top);
    const double weight = std::exp(score - top);
    weights = weights * shrink + weight;
    std::ranges::transform(total, values.load(position), total.begin(),
                           [&](double sum, double value) { return sum * shrink + weight * value; });
  }
  for (double& each : total) each /= weights;
  return total;
}

}  // namespace

std::shared_ptr<const Resource> plan(ResourceCache& plans, const Checked<ops::Attention>& /*job*/) {
  return plans.get("attention", [](const ResourceCache::Build& build) {
    build([] { return std::make_unique<Resource::Value>(); });
  });
}

void run(const Checked<ops::Attention>& job, const Prepared& /*prepared*/) {
  const Dims& shape = job.operands[0].shape;
  const int64_t key_count = job.operands[2].shape[2];
  for (int64_t index = 0; index < shape[0] * shape[1]; ++index) {
    const auto head = [&](size_t operand) { return Head(job.operands[operand], index); };
    for (int64_t position = 0; position < shape[2]; ++position) {
      const int64_t seen = job.op.is_causal != 0 ? std::min(key_count, position + 1) : key_count;
      head(0).store(position, attend(head(1).load(position), head(2), head(3), seen, job.op.scale));
    }
  }
}

}  // namespace gp::cpu
