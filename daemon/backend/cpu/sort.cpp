#include <algorithm>
#include <cstring>
#include <span>

#include "daemon/backend/cpu/operations.hpp"
#include "proto/ops/order.hpp"

namespace gp::cpu {
namespace {

struct Keyed {
  uint64_t key;
  int64_t position;  // breaks ties, which makes the sort stable

  auto operator<=>(const Keyed&) const = default;
};

// Calls `visitor` unless the dtype is complex, which the worker has refused.
template <class Visitor>
void visit_real(DType dtype, const Visitor& visitor) {
  visit(dtype, [&]<class T>(T zero) {
    if constexpr (!ops::kIsComplex<T>) visitor(zero);
  });
}

}  // namespace

uint64_t workspace_bytes(const Checked<ops::Sort>& job) { return job.operands[1].shape[1] * sizeof(Keyed); }

void run(const Checked<ops::Sort>& job, const Prepared& prepared) {
  const Operand& in = job.operands[1];
  const int64_t length = in.shape[1];
  const int64_t item = itemsize(in.dtype);
  const std::span entries(reinterpret_cast<Keyed*>(prepared.scratch), length);
  for (int64_t first = 0; first < in.count(); first += length) {
    visit_real(in.dtype, [&]<class T>(T) {
      const auto* row = reinterpret_cast<const ops::Bits<T>*>(in.data) + first;
      for (int64_t i = 0; i < length; ++i) entries[i] = {ops::sort_key<T>(row[i], job.op.descending != 0), i};
    });
    std::ranges::sort(entries);
    for (int64_t i = 0; i < length; ++i) {
      std::memcpy(job.operands[0].data + (first + i) * item, in.data + (first + entries[i].position) * item, item);
      if (job.operands.size() == 3) reinterpret_cast<int64_t*>(job.operands[2].data)[first + i] = entries[i].position;
    }
  }
}

void run(const Checked<ops::Search>& job, const Prepared& /*prepared*/) {
  const Operand& sorted = job.operands[2];
  visit_real(sorted.dtype, [&]<class T>(T) {
    using Bits = ops::Bits<T>;
    const std::span values(reinterpret_cast<const Bits*>(job.operands[1].data), job.operands[1].count());
    std::ranges::transform(values, reinterpret_cast<int64_t*>(job.operands[0].data), [&](Bits value) {
      return ops::search_sorted<T>(reinterpret_cast<const Bits*>(sorted.data), sorted.shape[0], value,
                                   job.op.after_equals != 0);
    });
  });
}

void run(const Checked<ops::Nonzero>& job, const Prepared& /*prepared*/) {
  const std::span positions(reinterpret_cast<int64_t*>(job.operands[0].data), job.operands[0].count());
  const Operand& counts = job.operands[1];
  const auto find_in = [&]<class Count>(Count) {
    for (int64_t index = 0; index < counts.shape[0]; ++index) {
      const auto place =
          ops::place_among_nonzero(reinterpret_cast<const Count*>(counts.data), index, std::ssize(positions));
      if (place >= 0) positions[place] = index;
    }
  };
  counts.dtype == DType::kInt32 ? find_in(int32_t{}) : find_in(int64_t{});
}

}  // namespace gp::cpu
