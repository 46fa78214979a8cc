#pragma once

#include <optional>
#include <vector>

#include "client/src/elementwise.hpp"

namespace gp::client {

// An axis of some array, and the integers that pick from it.
struct Pick {
  size_t axis;  // for messages
  int64_t length;
  int64_t stride;
  Array indices;
};

[[noreturn]] void fail_out_of_bounds(int64_t index, size_t axis, int64_t length);

// Throws unless every index is inside its axis, counting from either end. Waits as RangeCheck does.
void check_bounds(std::span<const Pick> picks);

// Elements picked from an array, in the form that the daemon's gather and scatter take.
class Selection {
 public:
  // `rest` is the array in the result's shape, with strides of 0 where the indices do the choosing. The indices
  // broadcast to the same shape, and wrap around.
  Selection(Array rest, std::span<const Pick> picks);

  Array gather() const;
  void scatter(const Input& values, ops::Function function) const;

 private:
  void submit(wire::RecordBuilder& record, const Array& dense, wire::Access dense_access, const Array& indexed,
              wire::Access indexed_access) const;

  Dims shape_;
  Array indexed_;
  Array indices_;
};

}  // namespace gp::client
