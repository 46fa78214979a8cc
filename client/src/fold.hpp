// Reductions and scans over any axes, with NumPy's dtypes. The C API's comments apply.
#pragma once

#include <optional>

#include "client/src/elementwise.hpp"

namespace gp::client {

struct Reduction {
  std::optional<Dims> axes = {};  // nothing: all
  bool keep_axes = false;
  std::optional<DType> dtype = {};
};

Array reduce(ops::Function function, const Array& array, const Reduction& how = {});
Array mean(const Array& array, const Reduction& how);
Array variance(const Array& array, const Reduction& how, double correction);
// `function` is maximum or minimum. Over several axes, the position is in their row-major order.
Array find_extreme(ops::Function function, const Array& array, const Reduction& how);
Array scan(ops::Function function, const Array& array, int64_t axis, std::optional<DType> dtype = {});

}  // namespace gp::client
