#include "proto/ops/operation.hpp"

#include <algorithm>

#include "proto/ops/elementwise.hpp"

namespace gp::ops {

void refuse(Operands operands, const char* rule) {
  std::string got;
  for (const Operand& operand : operands) {
    got += cat(got.empty() ? "; got " : ", ", operand.dtype, " ", operand.shape, " with strides ", operand.strides);
  }
  fail(Code::kInvalidValue, rule, got);
}

void require_operand(Operands operands, size_t index, wire::Access access) {
  const auto needed = static_cast<unsigned>(access);
  require(index < operands.size(), operands, "wrong number of operands");
  require((static_cast<unsigned>(operands[index].access) & needed) == needed, operands, "an operand is wrongly marked");
  require(operands[index].count() != 0, operands, "an operand is empty");
}

void require_operands(Operands operands, size_t count, wire::Access output) {
  require(operands.size() == count, operands, "wrong number of operands");
  for (size_t i = 0; i < count; ++i) require_operand(operands, i, i == 0 ? output : wire::Access::kRead);
}

void require_ranks(Operands operands, std::initializer_list<size_t> ranks, wire::Access output) {
  require_operands(operands, ranks.size(), output);
  require(std::ranges::equal(operands, ranks, {}, &Layout::rank), operands, "an operand has the wrong rank");
}

void require_packed_and_apart(Operands operands) {
  for (size_t index = 0; index < operands.size(); ++index) require_packed_and_apart(operands, index);
}

void require_packed_and_apart(Operands operands, size_t index) {
  const Operand& operand = operands[index];
  require(operand.is_contiguous(), operands, "the operands must be contiguous");
  require(!wire::writes(operand.access) || std::ranges::count(operands, operand.handle, &Operand::handle) == 1,
          operands, "an output must not share a buffer");
}

void require_float(Operands operands, size_t index) {
  require(kind(operands[index].dtype) == Kind::kFloat, operands, "a floating-point dtype is needed");
}

void check_range(const char* name, int64_t value, int64_t least) {
  if (value < least || value > INT32_MAX) {
    fail(Code::kInvalidValue, name, " is ", value, " but must be from ", least, " to ", INT32_MAX);
  }
}

void order_axes(std::span<Operand> operands) {
  std::array<Layout*, kMaxInputs + 1> layouts{};
  std::ranges::transform(operands, layouts.begin(), [](Operand& operand) { return &operand; });
  sort_axes({layouts.data(), operands.size()});
  merge_axes({layouts.data(), operands.size()});
}

}  // namespace gp::ops
