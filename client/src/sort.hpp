// Sorting and searching. The C API's comments apply.
#pragma once

#include "client/src/array.hpp"

namespace gp::client {

Array sort(const Array& array, int64_t axis, bool descending);
Array argsort(const Array& array, int64_t axis, bool descending);
Array search_sorted(const Array& sorted, const Array& values, bool after_equals);
// Waits, to learn the result's length.
Array flat_nonzero(const Array& array);

}  // namespace gp::client
