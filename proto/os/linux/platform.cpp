#include "proto/os/platform.hpp"

#include <sys/utsname.h>

#include "proto/base/text.hpp"

namespace gp::os {

std::string describe_platform() {
  utsname names{};
  uname(&names);
  return cat(names.sysname, " ", names.release, " ", names.machine);
}

}  // namespace gp::os
