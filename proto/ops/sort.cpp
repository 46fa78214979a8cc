#include "proto/ops/sort.hpp"

namespace gp::ops {

void Sort::check(Operands operands) {
  require_operand(operands, 0, wire::Access::kWrite);
  require_operand(operands, 1, wire::Access::kRead);
  const Operand& in = operands[1];
  if (operands.size() != 2) {
    require_operand(operands, 2, wire::Access::kWrite);
    require(operands.size() == 3 && operands[2].dtype == DType::kInt64, operands, "positions are one int64 array");
  }
  require(!is_complex(in.dtype) && operands[0].dtype == in.dtype, operands, "one real dtype is needed");
  for (const Operand& operand : operands) {
    require(operand.rank() == 2 && operand.shape == in.shape, operands, "the shapes do not match");
  }
  require_packed_and_apart(operands);
}

void Search::check(Operands operands) {
  require_ranks(operands, {1, 1, 1}, wire::Access::kWrite);
  const Operand& out = operands[0];
  const Operand& values = operands[1];
  require(out.shape == values.shape, operands, "the shapes do not match");
  require(out.dtype == DType::kInt64 && !is_complex(values.dtype) && operands[2].dtype == values.dtype, operands,
          "one real dtype is needed, and int64 for the positions");
  require_packed_and_apart(operands);
}

void Nonzero::check(Operands operands) {
  require_ranks(operands, {1, 1}, wire::Access::kWrite);
  const DType counts = operands[1].dtype;
  require(operands[0].dtype == DType::kInt64 && (counts == DType::kInt32 || counts == DType::kInt64), operands,
          "int64 is needed for the positions, and int32 or int64 for the counts");
  require_packed_and_apart(operands);
}

}  // namespace gp::ops
