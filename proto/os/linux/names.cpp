#include "proto/os/names.hpp"

#include <array>

namespace gp::os {

const char* const kProgramSuffix = "";
const char kPathSeparator = ':';
const char* const kLibraryPath = "LD_LIBRARY_PATH";
const char* const kOnnxRuntimeLibrary = "libonnxruntime.so.1";
const char* const kServiceSocket = "/run/gpupool/socket";
const char* const kUsersConfig = "~/.config/gpupool/gpupool.toml";
const char* const kExportAttribute = "";

std::span<const char* const> shared_library_flags() {
  static constexpr std::array kFlags{"-shared", "-fPIC", "-Wl,-z,defs", "-Wl,-Bsymbolic"};
  return kFlags;
}

}  // namespace gp::os
