#pragma once

#include <array>
#include <map>
#include <string_view>

#include "daemon/backend/backend.hpp"

namespace gp {

// Estimates how long one client's built-in jobs take. It starts from the device's speeds and each job's size. Where a
// kind of job has proved much slower than that, as on a throttled GPU, it goes by what was measured.
class JobTimes {
 public:
  // An operation's name, and whether it works in float64.
  using Kind = std::pair<std::string_view, bool>;

  explicit JobTimes(const Backend::Speeds& speeds) : speeds_(speeds) {}

  // These two take an operation.
  static Kind kind_of(const Job& job);
  Duration estimate(const Job& job) const;

  // By how much estimate() multiplies the time that the device's speeds give.
  double slowdown_of(const Kind& kind) const;
  // Notes that some jobs took `slowdown` times what the device's speeds give.
  void learn(const Kind& kind, double slowdown);

 private:
  struct Measurements {
    std::array<double, 5> latest{1, 1, 1, 1, 1};  // a ring
    size_t count = 0;
  };

  const Backend::Speeds& speeds_;
  std::map<Kind, Measurements> measurements_;
  std::map<Kind, double> slowdowns_;  // only of the slow kinds, so it is usually empty
};

// Saturates, so that sums of times cannot overflow.
Duration from_microseconds(double microseconds);

}  // namespace gp
