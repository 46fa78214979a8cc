// Sorting and searching. These operations take real numbers, and all operands are contiguous.
#pragma once

#include "proto/ops/operation.hpp"

namespace gp::ops {

// A stable sort of each row. Operands, all (rows, length): the sorted rows; the input; perhaps their int64 positions.
struct Sort {
  static constexpr Properties kProperties{.workspace = Workspace::kByLayout};

  uint64_t descending = 0;

  static std::string_view name() { return "sort"; }
  static void check(Operands operands);
  static Cost cost(Operands /*operands*/) { return {.passes = 10}; }
};

// Where each value would go. Operands: the int64 positions (n); the values (n); the sorted array (m).
struct Search {
  static constexpr Properties kProperties{};

  uint64_t after_equals = 0;

  static std::string_view name() { return "searchsorted"; }
  static void check(Operands operands);
  static Cost cost(Operands /*operands*/) { return {.passes = 10}; }
};

// The positions of the nonzero elements of a vector, from the running count of those elements.
// Operands: the int64 positions, as many as the last count; the counts, which are int32 or int64.
struct Nonzero {
  static constexpr Properties kProperties{};

  uint64_t unused = 0;

  static std::string_view name() { return "nonzero"; }
  static void check(Operands operands);
  static Cost cost(Operands /*operands*/) { return {}; }
};

}  // namespace gp::ops
