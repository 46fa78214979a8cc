#include "proto/os/names.hpp"

#include <array>

namespace gp::os {

const char* const kProgramSuffix = ".exe";
const char kPathSeparator = ';';
const char* const kLibraryPath = "PATH";
const char* const kOnnxRuntimeLibrary = "onnxruntime.dll";
const char* const kServiceSocket = R"(\\.\pipe\gpupool)";
const char* const kUsersConfig = R"(%APPDATA%\gpupool\gpupool.toml)";
const char* const kExportAttribute = "__declspec(dllexport)";

std::span<const char* const> shared_library_flags() {
  static constexpr std::array kFlags{"-shared", "-static", "-s"};
  return kFlags;
}

}  // namespace gp::os
