#pragma once

#include <span>

#include "client/src/array.hpp"
#include "client/src/scalar.hpp"
#include "proto/ops/elementwise.hpp"

namespace gp::client {

// It only refers to an array.
struct Input {
  Input() = default;
  Input(const Array& source) : array(&source) {}
  Input(const Scalar& value) : scalar(value) {}

  const Array* array = nullptr;
  Scalar scalar{};
};

// There are as many inputs as the function takes.
Array compute(ops::Function function, std::span<const Input> inputs);
void compute_into(ops::Function function, std::span<const Input> inputs, const Array& out);

void assign(const Array& to, const Input& from);
// Always a new, contiguous array.
Array cast(const Array& array, DType dtype);
inline Array copy(const Array& array) { return cast(array, array.dtype); }
inline Array contiguous(const Array& array) { return array.is_contiguous() ? array : copy(array); }
// A view if it can be. One length may be -1.
Array reshape(const Array& array, Dims shape);

}  // namespace gp::client
