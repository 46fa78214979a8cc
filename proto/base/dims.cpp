#include "proto/base/dims.hpp"

#include "proto/base/error.hpp"

namespace gp {

void Dims::make_room(size_t count) {
  if (count > kMaxRank) fail(Code::kInvalidValue, "an array may have at most ", kMaxRank, " dimensions, not ", count);
  if (many_) return;
  many_ = std::make_unique<Many>();
  std::ranges::copy(few_, many_->begin());
}

void append(std::string& out, const Dims& dims) {
  out += '(';
  for (size_t i = 0; i < dims.size(); ++i) out += cat(i != 0 ? ", " : "", dims[i]);
  out += dims.size() == 1 ? ",)" : ")";
}

}  // namespace gp
