// Linear interpolation. The C API's comments apply.
#pragma once

#include "client/src/array.hpp"

namespace gp::client {

Array interpolate(const Array& places, const Array& xs, const Array& ys, const Array* left, const Array* right);

}  // namespace gp::client
