// The table of elementwise functions, and NumPy's rules for their dtypes.
#pragma once

#include <array>
#include <string_view>

#include "proto/base/dtype.hpp"
#include "proto/ops/functors.hpp"

namespace gp::ops {

inline constexpr size_t kMaxInputs = 3;

enum class Function : uint8_t {
#define GP_ROW(Functor) k##Functor,
  GP_FUNCTORS(GP_ROW)
#undef GP_ROW
};

struct FunctionInfo {
  Traits traits;
  std::string_view functor;
};

inline constexpr std::array kFunctions{
#define GP_ROW(Functor) FunctionInfo{Functor::kTraits, #Functor},
    GP_FUNCTORS(GP_ROW)
#undef GP_ROW
};

constexpr const Traits& traits(Function function) { return kFunctions[static_cast<size_t>(function)].traits; }

constexpr bool has_loop(const Traits& function, DType dtype) {
  constexpr std::array kBitOfKind{kBools, kIntegers, kIntegers, kFloats, kComplexes};
  return (function.kinds & kBitOfKind[static_cast<size_t>(kind(dtype))]) != 0;
}

// Whether it can reduce, scan and combine in this dtype.
constexpr bool can_fold(const Traits& function, DType dtype) {
  return function.folds != Folds::kNo && has_loop(function, dtype);
}

// Throws if no function has this NumPy name.
Function find_function(std::string_view name);

// The dtype in which the function runs on operands that promote to `common`. Throws if there is none.
DType loop_dtype(Function function, DType common);

DType result_dtype(Function function, DType loop);

}  // namespace gp::ops
