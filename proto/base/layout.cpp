#include "proto/base/layout.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "proto/base/error.hpp"

namespace gp {
namespace {

// Both factors are at least 0. Small factors, the usual case, skip the division.
bool product_too_large(int64_t a, int64_t b) { return (a | b) >> 28 != 0 && b != 0 && a > kMaxBytes / b; }

}  // namespace

int64_t checked_bytes(const Dims& shape, DType dtype) {
  int64_t bytes = itemsize(dtype);
  bool empty = false;
  for (const int64_t length : shape) {
    if (length < 0) fail(Code::kInvalidValue, "negative dimensions are not allowed: ", shape);
    if (product_too_large(bytes, length)) fail(Code::kInvalidValue, "array is too big: ", shape, " of ", dtype);
    empty |= length == 0;
    bytes *= std::max<int64_t>(length, 1);
  }
  return empty ? 0 : bytes;
}

Layout Layout::contiguous(DType dtype, const Dims& shape) {
  checked_bytes(shape, dtype);
  Layout layout{dtype, 0, shape, shape};
  int64_t stride = itemsize(dtype);
  for (size_t axis = shape.size(); axis-- > 0;) {
    layout.strides[axis] = stride;
    stride *= std::max<int64_t>(shape[axis], 1);
  }
  return layout;
}

void Layout::check_within(uint64_t buffer_bytes) const {
  const bool empty = checked_bytes(shape, dtype) == 0;
  bool sane = offset_bytes >= -kMaxBytes && offset_bytes <= kMaxBytes;
  int64_t low_bits = offset_bytes;
  for (size_t axis = 0; axis < rank(); ++axis) {
    const int64_t stride = strides[axis];
    sane = sane && stride >= -kMaxBytes && stride <= kMaxBytes &&
           !product_too_large(std::abs(stride), std::max<int64_t>(shape[axis] - 1, 0));
    low_bits |= stride;
  }
  if ((low_bits & (itemsize(dtype) - 1)) != 0) {
    fail(Code::kInvalidValue, "offset ", offset_bytes, " and strides ", strides, " are not aligned for ", dtype);
  }
  if (sane && empty) return;
  const Extent bounds = sane ? extent() : Extent{-1, -1};
  if (bounds.begin < 0 || static_cast<uint64_t>(bounds.end) > buffer_bytes) {
    fail(Code::kInvalidValue, "a view of shape ", shape, ", strides ", strides, " and offset ", offset_bytes,
         " reaches outside its buffer of ", buffer_bytes, " bytes");
  }
}

int64_t Layout::count() const {
  int64_t total = 1;
  for (const int64_t length : shape) total *= length;
  return total;
}

bool Layout::is_contiguous() const {
  int64_t expected = itemsize(dtype);
  for (size_t axis = rank(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return count() == 0;
    expected *= shape[axis];
  }
  return true;
}

Layout::Extent Layout::extent() const {
  Extent bounds{offset_bytes, offset_bytes + itemsize(dtype)};
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 0) return {0, 0};
    (strides[axis] < 0 ? bounds.begin : bounds.end) += strides[axis] * (shape[axis] - 1);
  }
  return bounds;
}

std::optional<Layout> Layout::reshaped(const Dims& target) const {
  Layout result = contiguous(dtype, target);
  result.offset_bytes = offset_bytes;
  if (is_contiguous()) return result;

  // Once merged, each axis is a run of evenly spaced elements. A new axis may split a run, but may not span two.
  Layout runs = *this;
  merge_axes(std::array{&runs});
  size_t run = runs.rank() - 1;
  int64_t left = runs.shape[run];
  int64_t stride = runs.strides[run];
  for (size_t axis = target.size(); axis-- > 0;) {
    if (left == 1 && run != 0) {
      left = runs.shape[--run];
      stride = runs.strides[run];
    }
    if (left % target[axis] != 0) return std::nullopt;
    result.strides[axis] = stride;
    left /= target[axis];
    stride *= target[axis];
  }
  return result;
}

void sort_axes(std::span<Layout* const> layouts) {
  const Dims& strides = layouts[0]->strides;
  for (size_t next = 1; next < strides.size(); ++next) {
    for (size_t axis = next; axis > 0 && std::abs(strides[axis - 1]) < std::abs(strides[axis]); --axis) {
      for (Layout* layout : layouts) {
        std::swap(layout->shape[axis - 1], layout->shape[axis]);
        std::swap(layout->strides[axis - 1], layout->strides[axis]);
      }
    }
  }
}

void merge_axes(std::span<Layout* const> layouts) {
  const size_t rank = layouts[0]->rank();
  size_t kept = 0;
  for (size_t axis = 0; axis < rank; ++axis) {
    const int64_t length = layouts[0]->shape[axis];
    if (length == 1) continue;
    const bool joins = kept != 0 && std::ranges::all_of(layouts, [&](const Layout* layout) {
                         return layout->strides[kept - 1] == layout->strides[axis] * length;
                       });
    if (!joins) ++kept;
    for (Layout* layout : layouts) {
      layout->shape[kept - 1] = joins ? layout->shape[kept - 1] * length : length;
      layout->strides[kept - 1] = layout->strides[axis];
    }
  }
  for (Layout* layout : layouts) {
    layout->shape.resize(kept);
    layout->strides.resize(kept);
    if (kept == 0) {
      layout->shape.push_back(1);
      layout->strides.push_back(itemsize(layout->dtype));
    }
  }
}

}  // namespace gp
