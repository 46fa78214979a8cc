#pragma once

#include <cstddef>
#include <cstdint>

#include "proto/base/dtype.hpp"

namespace gp::cpu {

// Casts `count` elements. Strides are in bytes.
using Converter = void (*)(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride, int64_t count);

Converter converter(DType to, DType from);

}  // namespace gp::cpu
