#include "daemon/backend/cpu/convert.hpp"

#include <cstring>

namespace gp::cpu {
namespace {

template <class To, class From>
void convert_all(std::byte* to, int64_t to_stride, const std::byte* from, int64_t from_stride, int64_t count) {
  for (int64_t i = 0; i < count; ++i) {
    From value;
    std::memcpy(&value, from + i * from_stride, sizeof value);
    const To result = ops::convert<To>(value);
    std::memcpy(to + i * to_stride, &result, sizeof result);
  }
}

}  // namespace

Converter converter(DType to, DType from) {
  return visit(to, [from]<class To>(To) {
    return visit(from, []<class From>(From) -> Converter { return convert_all<To, From>; });
  });
}

}  // namespace gp::cpu
