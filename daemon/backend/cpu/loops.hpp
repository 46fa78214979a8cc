#pragma once

#include <array>

#include "proto/ops/elementwise.hpp"

namespace gp::cpu {

// Applies a functor to `count` packed elements of each input. The output may be one of them.
using Inputs = std::array<const std::byte*, ops::kMaxInputs>;
using Loop = void (*)(std::byte* out, const Inputs& inputs, int64_t count);

// The function has a loop for this dtype.
Loop loop_of(ops::Function function, DType dtype);

}  // namespace gp::cpu
