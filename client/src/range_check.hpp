#pragma once

#include <optional>
#include <vector>

#include "client/src/array.hpp"
#include "client/src/transfer.hpp"

namespace gp::client {

// Checks that an array's integers lie in a range, once they are cast to int64. It asks the device for their extremes
// only if what is known of them leaves a doubt. Several checks can be under way at once.
class RangeCheck {
 public:
  RangeCheck(const Array& values, Range allowed);

  // Returns the greatest or the least value if it is outside the range. Waits if the device was asked.
  std::optional<int64_t> find_outlier() const;

 private:
  Array values_;
  Range allowed_;
  uint64_t asked_at_ = 0;         // the last ticket before the device was asked
  std::vector<Future> extremes_;  // the least and the greatest, if the device was asked
};

}  // namespace gp::client
