#include "client/src/range_check.hpp"

#include <cstring>

#include "client/src/fold.hpp"
#include "client/src/range_rules.hpp"

namespace gp::client {
namespace {

int64_t integer_in(const Future& download) {
  download.wait();
  int64_t value = 0;
  std::memcpy(&value, download.staged(), sizeof value);
  return value;
}

}  // namespace

RangeCheck::RangeCheck(const Array& values, Range allowed) : values_(values), allowed_(allowed) {
  if (is_inexact(values.dtype)) fail(Code::kInvalidType, "takes integers, not ", values.dtype);
  if (values.count() == 0 || allowed.contains(range_of(values))) return;
  asked_at_ = values.session().last_ticket();
  for (const ops::Function function : {ops::Function::kMinimum, ops::Function::kMaximum}) {
    extremes_.push_back(Future::download(reduce(function, values, {.dtype = DType::kInt64}), std::nullopt));
  }
}

std::optional<int64_t> RangeCheck::find_outlier() const {
  if (extremes_.empty()) return std::nullopt;
  const Range found{integer_in(extremes_[0]), integer_in(extremes_[1])};
  values_.remember_range(found, asked_at_);
  for (const int64_t value : {found.greatest, found.least}) {
    if (!allowed_.contains(value)) return value;
  }
  return std::nullopt;
}

}  // namespace gp::client
