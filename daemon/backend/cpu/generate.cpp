#include "daemon/backend/cpu/operations.hpp"

namespace gp::cpu {

void generate(const ops::Sequence& sequence, DType dtype, std::byte* out, int64_t first, int64_t count) {
  visit(dtype, [&]<class T>(T) {
    const std::span elements(reinterpret_cast<T*>(out), count);
    for (size_t i = 0; i < elements.size(); ++i) elements[i] = ops::element_of<T>(sequence, sequence.kind, first + i);
  });
}

void run(const Checked<ops::Generate>& job, const Prepared& /*prepared*/) {
  const Operand& out = job.operands[0];
  ops::Sequence sequence = job.op.sequence;
  if (sequence.kind == ops::Sequence::Kind::kClock) {
    const auto now = std::chrono::nanoseconds(Clock::now().time_since_epoch()).count();
    sequence = {ops::Sequence::Kind::kIntegerRange, static_cast<uint64_t>(now), 0, 0, 0, 0, 0};
  }
  generate(sequence, out.dtype, out.data, 0, out.count());
}

}  // namespace gp::cpu
