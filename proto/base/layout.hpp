// Strided array layouts: their bounds checks, and how their axes are reordered and merged.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "proto/base/dims.hpp"
#include "proto/base/dtype.hpp"

namespace gp {

// The size of the largest array. Sums of a few offsets below it cannot overflow.
inline constexpr int64_t kMaxBytes = int64_t{1} << 56;

// The size of an array of this shape. Throws if a length is negative or the size exceeds kMaxBytes.
int64_t checked_bytes(const Dims& shape, DType dtype);
// Likewise, the number of elements.
inline int64_t checked_count(const Dims& shape) { return checked_bytes(shape, DType::kUInt8); }

// Where an array's elements lie in its buffer. Strides are in bytes, and may be zero or negative.
struct Layout {
  DType dtype = DType::kBool;
  int64_t offset_bytes = 0;
  Dims shape;
  Dims strides;

  // C order, at offset 0. Throws as checked_bytes does.
  static Layout contiguous(DType dtype, const Dims& shape);

  // Throws unless the shape is valid and every element is aligned and inside a buffer of this size. The members below
  // assume that the layout has passed this check.
  void check_within(uint64_t buffer_bytes) const;

  void add_axis(int64_t length, int64_t stride) {
    shape.push_back(length);
    strides.push_back(stride);
  }

  size_t rank() const { return shape.size(); }
  int64_t count() const;
  int64_t bytes() const { return count() * itemsize(dtype); }
  bool is_contiguous() const;

  // The same elements in the target shape, which must have as many, or nothing if no strides can give that.
  std::optional<Layout> reshaped(const Dims& target) const;

  struct Extent {
    int64_t begin;
    int64_t end;
  };
  // From the first byte that the elements touch to one past the last.
  Extent extent() const;

  bool operator==(const Layout&) const = default;
};

// Reorders the axes of layouts that have the same shape, so that the first layout's largest stride comes first.
void sort_axes(std::span<Layout* const> layouts);

// Rewrites layouts that have the same shape with the fewest axes (at least one) that visit the same elements in the
// same order.
void merge_axes(std::span<Layout* const> layouts);

}  // namespace gp
