// The table of the daemon's built-in operations. docs/operations.md walks through adding one.
#pragma once

#include <utility>
#include <variant>

#include "proto/ops/attention.hpp"
#include "proto/ops/blas.hpp"
#include "proto/ops/convolution.hpp"
#include "proto/ops/elementwise.hpp"
#include "proto/ops/fft.hpp"
#include "proto/ops/fold.hpp"
#include "proto/ops/generate.hpp"
#include "proto/ops/image_rules.hpp"
#include "proto/ops/indexed.hpp"
#include "proto/ops/interpolation.hpp"
#include "proto/ops/jacobi.hpp"
#include "proto/ops/normalisation.hpp"
#include "proto/ops/pooling.hpp"
#include "proto/ops/small_solver.hpp"
#include "proto/ops/softmax.hpp"
#include "proto/ops/solver.hpp"
#include "proto/ops/sort.hpp"

namespace gp::ops {

template <IsOperation... Ops>
using Table = std::variant<Ops...>;

// A record names an operation by its position here.
using Operation = Table<Elementwise, Fft, Gemm, Gemv, Axpy, Scal, Dot, Nrm2, Reduce, Scan, Sort, Search, Gather,
                        Scatter, Generate, Solver, ImageFilter, Resample, Convolution, Pool, Normalise, Softmax,
                        Attention, SmallSolver, Interpolation, Nonzero, Jacobi>;

inline constexpr size_t kOperationCount = std::variant_size_v<Operation>;

template <IsOperation Op>
inline constexpr auto kPositionOf = static_cast<uint8_t>(Operation(Op{}).index());

// Each operation's properties, by its position in the table.
inline constexpr auto kAllProperties = []<class... Ops>(std::type_identity<std::variant<Ops...>>) {
  return std::array<Properties, kOperationCount>{Ops::kProperties...};
}(std::type_identity<Operation>());

}  // namespace gp::ops
