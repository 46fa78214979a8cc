#include "proto/ops/elementwise.hpp"

#include <algorithm>

#include "proto/base/error.hpp"

namespace gp::ops {
namespace {

struct Named {
  std::string_view name;
  Function function;
};

constexpr auto kByName = [] {
  std::array<Named, kFunctions.size()> table{};
  for (size_t i = 0; i < table.size(); ++i) table[i] = {kFunctions[i].traits.name, static_cast<Function>(i)};
  std::ranges::sort(table, {}, &Named::name);
  return table;
}();

static_assert(std::ranges::all_of(kFunctions, [](const FunctionInfo& f) { return f.traits.arity <= kMaxInputs; }));

}  // namespace

Function find_function(std::string_view name) {
  const auto found = std::ranges::lower_bound(kByName, name, {}, &Named::name);
  if (found == kByName.end() || found->name != name) {
    fail(Code::kUnsupported, "there is no elementwise function named '", printable(name), "'");
  }
  return found->function;
}

DType loop_dtype(Function function, DType common) {
  const Traits& rules = traits(function);
  if (has_loop(rules, common)) return common;
  if (rules.otherwise == Otherwise::kTruth) return DType::kBool;
  if (is_inexact(common) || rules.otherwise == Otherwise::kRefuse) fail(Code::kInvalidType, "not defined for ", common);
  if (rules.otherwise == Otherwise::kFloat64) return DType::kFloat64;
  return promote(common, has_loop(rules, DType::kInt8) ? DType::kInt8 : DType::kFloat16);
}

DType result_dtype(Function function, DType loop) {
  const Gives gives = traits(function).gives;
  return gives == Gives::kBool ? DType::kBool : gives == Gives::kReal ? real_of(loop) : loop;
}

void check_known(Function function, DType loop) {
  const auto position = static_cast<size_t>(function);
  if (position >= kFunctions.size()) fail(Code::kUnsupported, "there is no function ", position);
  checked_dtype(static_cast<int64_t>(loop));
}

std::string_view Elementwise::name() const {
  return static_cast<size_t>(function) < kFunctions.size() ? traits(function).name : "elementwise";
}

void Elementwise::check(std::span<Operand> operands) const {
  check_known(function, loop);
  const size_t arity = traits(function).arity;
  require(scalar_mask >> arity == 0, operands, "too many scalars");
  require_operands(operands, 1 + arity - std::popcount(scalar_mask), wire::Access::kWrite);
  if (!has_loop(traits(function), loop)) fail(Code::kInvalidType, "not defined for ", loop);
  for (const Operand& operand : operands) {
    require(operand.shape == operands[0].shape, operands, "the operands must have one shape");
  }
  order_axes(operands);
}

}  // namespace gp::ops
