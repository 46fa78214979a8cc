#include "proto/ops/attention.hpp"

#include <algorithm>

namespace gp::ops {

bool Attention::takes(const Layout& array) {
  if (array.rank() != 4 || !is_half(array.dtype) || array.extent().end > INT32_MAX) return false;
  const int64_t item = itemsize(array.dtype);
  const auto is_aligned = [](int64_t bytes) { return bytes % kAlignmentBytes == 0; };
  const auto is_aligned_step = [&](int64_t bytes) { return bytes > 0 && is_aligned(bytes); };
  return array.shape[3] <= kMostFeatures && is_aligned(array.shape[3] * item) && array.strides[3] == item &&
         is_aligned(array.offset_bytes) && std::ranges::all_of(array.strides.part(0, 3), is_aligned_step);
}

void Attention::check(Operands operands) {
  require_ranks(operands, {4, 4, 4, 4}, wire::Access::kWrite);
  const Operand& out = operands[0];
  const Operand& queries = operands[1];
  const Operand& keys = operands[2];
  for (const Operand& operand : operands) {
    require(takes(operand) && operand.dtype == out.dtype, operands, "an operand's dtype or layout is not supported");
    require(&operand == &out || operand.handle != out.handle, operands, "the output must have a buffer of its own");
  }
  require(out.shape == queries.shape && operands[3].shape == keys.shape &&
              keys.shape == Dims{out.shape[0], out.shape[1], keys.shape[2], out.shape[3]},
          operands, "the shapes do not match");
  // Transformers join the heads next, which then needs no copy.
  Layout by_position = out;
  std::swap(by_position.shape[1], by_position.shape[2]);
  std::swap(by_position.strides[1], by_position.strides[2]);
  require(by_position.is_contiguous(), operands, "the output must lie as (batch, length, heads, features)");
}

}  // namespace gp::ops
