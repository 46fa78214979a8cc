#include "proto/os/descriptor.hpp"

#include <unistd.h>

namespace gp::os {

void Descriptor::close() noexcept {
  if (native_ >= 0) ::close(std::exchange(native_, -1));
}

}  // namespace gp::os
