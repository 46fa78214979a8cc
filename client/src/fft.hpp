#pragma once

#include <optional>

#include "client/src/array.hpp"

namespace gp::client {

// In the C API's order.
enum class FftKind : uint8_t { kForward, kInverse, kRealForward, kRealInverse };
enum class FftNorm : uint8_t { kBackward, kOrtho, kForward };

// numpy.fft's n-dimensional transforms.
Array fft(FftKind kind, const Array& array, const Dims& axes, const std::optional<Dims>& lengths, FftNorm norm);

}  // namespace gp::client
