// Works out the range of a job's integer results from its arguments, for KnownRanges.
#pragma once

#include <optional>
#include <span>

#include "client/src/elementwise.hpp"
#include "proto/ops/sequence.hpp"

namespace gp::client {

// Only arrays of the dtypes that usually hold indices get ranges as they are made, so other jobs lose no time.
constexpr bool is_index_dtype(DType dtype) { return dtype == DType::kInt32 || dtype == DType::kInt64; }

// A range that holds the array's values once they are cast to int64. It is that of the dtype if no more is known.
Range range_of(const Array& array);

// These return nothing if the results may be any values of their dtype.
std::optional<Range> range_of_results(const ops::Elementwise& op, std::span<const Input> inputs, DType result);
std::optional<Range> range_of_results(const ops::Sequence& sequence, int64_t count, DType result);
// The same for values on the host. Also returns nothing if they are too many to read in a few microseconds.
std::optional<Range> range_of_upload(std::span<const std::byte> values, DType dtype);

}  // namespace gp::client
