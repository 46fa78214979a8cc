// New arrays made of parts of others. The C API's comments apply.
#pragma once

#include <optional>
#include <span>

#include "client/src/array.hpp"

namespace gp::client {

Array concatenate(std::span<const Array* const> arrays, int64_t axis, std::optional<DType> dtype);
Array triangle(const Array& matrices, bool upper, int64_t diagonal);

}  // namespace gp::client
