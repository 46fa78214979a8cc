#include "daemon/inspector/find_runtime.hpp"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <vector>

#include "daemon/common/python_packages.hpp"
#include "proto/base/error.hpp"
#include "proto/os/library.hpp"
#include "proto/os/names.hpp"
#include "proto/os/path.hpp"
#include "proto/os/system.hpp"

namespace gp::inspector {
namespace {

namespace fs = std::filesystem;

std::optional<Installation> look_in(const fs::path& packages, bool needs_gpu) {
  constexpr std::string_view kGpuPrefix = "onnxruntime_gpu-";
  const auto libraries = entries_of(packages / "onnxruntime" / "capi", os::kOnnxRuntimeLibrary);
  const auto gpu_packages = entries_of(packages, kGpuPrefix);
  if (libraries.empty() || (needs_gpu && gpu_packages.empty())) return std::nullopt;
  if (gpu_packages.empty()) return Installation{libraries.front().string()};
  // If the two packages have different versions, each one's library is still there.
  const std::string version = gpu_packages.front().stem().string().substr(kGpuPrefix.size());
  const auto own =
      std::ranges::find_if(libraries, [&](const fs::path& each) { return each.string().ends_with(version); });
  return Installation{(own != libraries.end() ? *own : libraries.front()).string(),
                      !entries_of(packages, "onnxruntime-").empty()};
}

}  // namespace

Installation find_runtime(bool for_gpu) {
  if (const std::string named = os::environment("GPUPOOL_ONNXRUNTIME"); !named.empty()) {
    std::error_code ignored;
    if (fs::is_regular_file(os::to_path(named), ignored)) return {named};
    fail(Code::kUnsupported, "the daemon's GPUPOOL_ONNXRUNTIME is ", printable(named),
         ", which is no file; it must be the path of ONNX Runtime's library");
  }
  const auto directories = package_directories(os::to_path(os::executable_directory()).parent_path().parent_path());
  for (const bool needs_gpu : {for_gpu, false}) {
    for (const fs::path& directory : directories) {
      if (const auto found = look_in(directory, needs_gpu)) return *found;
    }
  }
  try {
    const os::Library library(os::kOnnxRuntimeLibrary);
  } catch (const Error&) {
    fail(Code::kUnsupported,
         "models need ONNX Runtime, which the daemon cannot find; pip install 'gpupool[onnx]' "
         "where the daemon is installed, or start the daemon with GPUPOOL_ONNXRUNTIME set to the library's path");
  }
  return {os::kOnnxRuntimeLibrary};
}

}  // namespace gp::inspector
