#include "proto/os/gpu.hpp"

#include <fcntl.h>
#include <glob.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "proto/base/text.hpp"
#include "proto/os/descriptor.hpp"
#include "proto/os/linux/files.hpp"

namespace gp::os::gpu {
namespace {

// Returns the paths in sorted order.
std::vector<std::string> paths_matching(const char* pattern) {
  glob_t found{};
  glob(pattern, 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return paths;
}

// The word that follows `label`.
std::string field_of(const std::string& text, std::string_view label) {
  const size_t at = text.find(label);
  const size_t start = at != std::string::npos ? text.find_first_not_of(" \t", at + label.size()) : at;
  return start != std::string::npos ? text.substr(start, text.find_first_of(" \t\n", start) - start) : "";
}

}  // namespace

const char* const kDriver = "libcuda.so.1";
const bool kHasWin32Handles = false;

std::string library_name(const std::string& library, int major_version) {
  return cat("lib", library, ".so.", major_version);
}

std::span<const char* const> library_directories() {
  static constexpr std::array kNames{"lib64", "lib"};
  return kNames;
}

std::vector<std::string> usual_toolkits(int major_version) {
  return {cat("/usr/local/cuda-", major_version), "/usr/local/cuda"};
}

std::string why_forbidden() {
  const Descriptor file(open("/dev/nvidiactl", O_RDWR | O_CLOEXEC));  // only open() checks the device cgroup
  const bool forbidden = !file && (errno == EACCES || errno == EPERM);
  return forbidden ? "this user may not open /dev/nvidiactl, and must join its group" : "";
}

bool has_driver() {
  // nvidia-modprobe creates /dev/nvidiactl when CUDA starts. /dev/dxg is WSL's, and /dev/nvmap is Jetson's.
  return std::ranges::any_of(std::array{"/dev/nvidiactl", "/usr/bin/nvidia-modprobe", "/dev/dxg", "/dev/nvmap"},
                             [](const char* path) { return access(path, F_OK) == 0; });
}

Inventory inventory() {
  Inventory machine;
  machine.has_mig = !paths_matching("/proc/driver/nvidia/capabilities/gpu*/mig/gi*").empty();
  for (const std::string& path : paths_matching("/proc/driver/nvidia/gpus/*/information")) {
    const std::string text = read_small_file(path);
    if (access(cat("/dev/nvidia", field_of(text, "Device Minor:")).c_str(), R_OK | W_OK) != 0) continue;
    machine.uuids.push_back(to_lower(field_of(text, "GPU UUID:")));
  }
  return machine;
}

void* export_attributes() { return nullptr; }
bool has_wddm() { return access("/dev/dxg", F_OK) == 0; }

}  // namespace gp::os::gpu
