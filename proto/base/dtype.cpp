#include "proto/base/dtype.hpp"

#include "proto/base/error.hpp"

namespace gp {
namespace {

// Whether NumPy calls the cast from `narrow` to `wide` "safe". It counts float64 as wide enough for every integer.
constexpr bool holds(DType wide, DType narrow) {
  if (kind(wide) < kind(narrow)) return false;
  if (narrow == DType::kBool) return true;
  if (is_half(wide) && is_half(narrow)) return wide == narrow;
  const int64_t have = itemsize(real_of(wide));
  const int64_t need = itemsize(real_of(narrow));
  if (kind(wide) == kind(narrow) || is_inexact(narrow)) return have >= need;
  return have > need || (is_inexact(wide) && have == 8);
}

constexpr auto kPromotions = [] {
  std::array<std::array<DType, kDTypes.size()>, kDTypes.size()> table{};
  for (size_t a = 0; a < kDTypes.size(); ++a) {
    for (size_t b = 0; b < kDTypes.size(); ++b) {
      DType best = DType::kComplex128;
      for (size_t c = 0; c < kDTypes.size(); ++c) {
        const auto candidate = static_cast<DType>(c);
        const bool smaller = kind(candidate) != kind(best) ? kind(candidate) < kind(best)  //
                                                           : itemsize(candidate) < itemsize(best);
        if (smaller && holds(candidate, static_cast<DType>(a)) && holds(candidate, static_cast<DType>(b))) {
          best = candidate;
        }
      }
      table[a][b] = best;
    }
  }
  return table;
}();

}  // namespace

DType checked_dtype(int64_t value) {
  if (value < 0 || value >= std::ssize(kDTypes)) fail(Code::kInvalidType, value, " is not a dtype");
  return static_cast<DType>(value);
}

DType promote(DType a, DType b) { return kPromotions[static_cast<size_t>(a)][static_cast<size_t>(b)]; }

}  // namespace gp
