// The orders in which both backends sort, search and find extremes. Built by the host compiler and by NVRTC.
#pragma once

#include "proto/ops/arithmetic.hpp"

namespace gp::ops {

// The unsigned integer as wide as a type that is not complex.
template <class T>
using Bits = If<sizeof(T) == 1, UInt8, If<sizeof(T) == 2, UInt16, If<sizeof(T) == 4, UInt32, UInt64>>>;

// Maps a T's bits to an integer that sorts as it should. The two zeros are equal; NaNs are equal, and always last.
template <class T>
Bits<T> sort_key(Bits<T> bits, bool descending) {
  using Key = Bits<T>;
  constexpr auto kAllBits = static_cast<Key>(~UInt64{0});
  constexpr auto kSign = static_cast<Key>(kAllBits - kAllBits / 2);
  Key key = bits;  // NOLINT(misc-const-correctness): only for unsigned types does it stay
  if constexpr (kSame<T, Bool>) {
    key = bits != 0 ? 1 : 0;
  } else if constexpr (kIsFloat<T> || kIsHalf<T>) {
    constexpr auto kInfinity = static_cast<Key>(kSame<T, Half>       ? 0x7c00
                                                : kSame<T, BFloat16> ? 0x7f80
                                                : sizeof(T) == 4     ? 0x7f800000
                                                                     : 0x7ffULL << 52);
    const auto magnitude = static_cast<Key>(bits & ~kSign);
    if (magnitude > kInfinity) return kAllBits;
    key = static_cast<Key>(bits > kSign ? ~bits : magnitude | kSign);
  } else if constexpr (static_cast<T>(-1) < T{}) {
    key ^= kSign;
  }
  return descending ? static_cast<Key>(~key) : key;
}

// How many of `count` elements satisfy the predicate, if those come first. The number of steps depends on `count`
// alone, which must not be 0, so the threads of a warp stay together.
template <class Element, class Predicate>
Int64 count_leading(const Element* elements, Int64 count, const Predicate& holds) {
  const Element* first = elements;
  for (auto left = static_cast<UInt64>(count); left > 1; left -= left / 2) {
    if (holds(first[left / 2])) first += left / 2;
  }
  return first - elements + (holds(*first) ? 1 : 0);
}

// How many of `count` sorted elements come before `value`, or with `after_equals`, do not come after it.
template <class T>
Int64 search_sorted(const Bits<T>* sorted, Int64 count, Bits<T> value, bool after_equals) {
  const Bits<T> wanted = sort_key<T>(value, false);
  if (after_equals) return count_leading(sorted, count, [&](auto each) { return sort_key<T>(each, false) <= wanted; });
  return count_leading(sorted, count, [&](auto each) { return sort_key<T>(each, false) < wanted; });
}

// The place of element `index` among the `found` nonzero ones, given their running count. It is -1 if the element is
// zero, or if the count is not one that a scan could have given.
template <class Count>
Int64 place_among_nonzero(const Count* counts, UInt64 index, Int64 found) {
  const Count count = counts[index];
  const Count before = counts[index == 0 ? 0 : index - 1];
  return (index == 0 || count != before) && count >= 1 && count <= found ? count - 1 : -1;
}

template <class T>
struct Candidate {
  T value;
  Int64 index;
};

// NumPy's argmax and argmin: a NaN beats any number, and among equals the first wins.
template <bool kLargest, class T>
bool beats(Candidate<T> a, Candidate<T> b) {
  const auto x = widen(a.value);
  const auto y = widen(b.value);
  return !is_nan(y) && !(kLargest ? x <= y : y <= x);
}

// An index of any value, brought inside an axis by wrapping around.
inline Int64 wrap_index(Int64 index, Int64 length) {
  if (index < 0) index += length;
  return static_cast<UInt64>(index) < static_cast<UInt64>(length) ? index : floor_division(index, length).remainder;
}

}  // namespace gp::ops
