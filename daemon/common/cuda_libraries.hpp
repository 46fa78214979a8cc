// Loading NVIDIA's libraries. No program is linked with them, so one build serves both CUDA 12 and CUDA 13: every call
// that gpupool makes has the same name and types in both.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "proto/os/library.hpp"

namespace gp {

// The major versions of CUDA that gpupool can use, the newest first.
inline constexpr std::array kCudaMajors{13, 12};

enum class CudaLibrary : uint8_t { kCublas, kCufft, kCusolver, kNvrtc, kRuntime, kCudnn };

std::string file_name_of(CudaLibrary library, int cuda_major);

// The major version of the libraries that this process uses: GPUPOOL_CUDA_MAJOR, which the daemon sets for each of its
// helpers. Without that, it is the version of the headers that gpupool was built with.
int cuda_major();

// Gives "12.4" for 12040.
std::string cuda_version_text(int version);

// Throws kUnsupported, with the cure, if the driver is too old for gpupool or for those libraries. `version` is what
// cuDriverGetVersion gives.
void check_cuda_driver(int version);

// Loads a library at the first call, and never unloads it. If it is missing, throws kUnsupported with the cure.
// Thread-safe.
const os::Library& load(CudaLibrary library);

}  // namespace gp

// Declares a member that points to one of a library's functions, and looks the function up. NVIDIA's header may define
// `name` as a versioned name, which the member and the symbol then follow.
#define GP_IMPORT(library, name) GP_IMPORT_EXPANDED(library, name)
// NOLINTBEGIN(bugprone-macro-parentheses)
#define GP_IMPORT_EXPANDED(library, name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(load(CudaLibrary::library).symbol(#name))
// NOLINTEND(bugprone-macro-parentheses)
