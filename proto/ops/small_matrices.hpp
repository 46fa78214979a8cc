// What the operations on stacks of small matrices share. In each, operand 1 is the stack, and operand 0 and those from
// 2 on are the outputs, which further inputs may follow.
#pragma once

#include "proto/ops/kernels/team_matrix.hpp"
#include "proto/ops/operation.hpp"

namespace gp::ops {

// Returns operand 1. Throws unless it is a stack of real matrices that may be read.
const Operand& checked_stack(Operands operands);
// Requires that the outputs have these dtypes and shapes, and are contiguous, each in a buffer of its own.
void require_outputs(Operands operands, std::span<const Layout> wanted);

MatrixStack stack_of(const Operand& matrices);
// A team for each of `count` matrices, with room for so many doubles.
Teams teams_for_matrices(int64_t count, int64_t doubles);

}  // namespace gp::ops
