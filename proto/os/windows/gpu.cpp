#include "proto/os/gpu.hpp"

#include "proto/os/system.hpp"
#include "proto/os/windows/security.hpp"

#include <winternl.h>

#include <array>

namespace gp::os::gpu {

const char* const kDriver = "nvcuda.dll";
const bool kHasWin32Handles = true;

std::string library_name(const std::string& library, int major_version) {
  return cat(library, "64_", major_version, library == "nvrtc" ? "0_0" : "", ".dll");
}

std::span<const char* const> library_directories() {
  static constexpr std::array kNames{"bin\\x64", "bin\\x86_64", "bin"};
  return kNames;
}

// NVIDIA's installer puts each toolkit's root in an environment variable of its own.
std::vector<std::string> usual_toolkits(int major_version) {
  std::vector<std::string> roots;
  for (int minor = 9; minor >= 0; --minor) {
    if (auto root = find_environment(cat("CUDA_PATH_V", major_version, "_", minor).c_str())) roots.push_back(*root);
  }
  return roots;
}

std::string why_forbidden() { return ""; }

bool has_driver() {
  const std::wstring driver = text_from(GetSystemDirectoryW) + L'\\' + widen(kDriver);
  return GetFileAttributesW(driver.c_str()) != INVALID_FILE_ATTRIBUTES;
}

// Windows has no MIG, and only the driver knows the UUIDs.
Inventory inventory() { return {}; }

void* export_attributes() {
  static Protection protection;
  static OBJECT_ATTRIBUTES attributes = [] {
    OBJECT_ATTRIBUTES made{};
    made.Length = sizeof made;
    made.SecurityDescriptor = protection.attributes()->lpSecurityDescriptor;
    return made;
  }();
  return &attributes;
}

bool has_wddm() { return true; }

}  // namespace gp::os::gpu
