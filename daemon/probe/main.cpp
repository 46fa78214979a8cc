// The probe process: chooses a major version of CUDA for the supervisor, which never loads the driver itself.
//
// The arguments are versions, in order of preference. The exit code is the first that the driver supports and whose
// libraries load, or else the newest that the driver supports. It is 0 without a driver that supports any.

#include <algorithm>
#include <span>

#include "daemon/common/cuda_libraries.hpp"
#include "proto/base/error.hpp"
#include "proto/os/gpu.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

// This call needs no cuInit, which would take far longer.
int drivers_major() {
  const os::Library& driver = *new os::Library(os::gpu::kDriver);
  int version = 0;
  reinterpret_cast<int (*)(int*)>(driver.symbol("cuDriverGetVersion"))(&version);
  return version / 1000;
}

// NVRTC stands for them all, since it loads quickly.
bool has_libraries(int major) {
  try {
    const os::Library library(file_name_of(CudaLibrary::kNvrtc, major).c_str());
    return true;
  } catch (const Error&) {
    return false;
  }
}

int choose(std::span<char*> preferred) {
  const int newest = std::min(drivers_major(), kCudaMajors.front());
  for (const char* word : preferred) {
    const auto major = static_cast<int>(whole_number(word).value_or(0));
    if (major <= newest && has_libraries(major)) return major;
  }
  return newest >= kCudaMajors.back() ? newest : 0;
}

}  // namespace
}  // namespace gp

int main(int argc, char** argv) {
  try {
    gp::os::exit_now(gp::choose({argv + 1, argv + argc}));
  } catch (...) {
    gp::os::exit_now(0);
  }
}
