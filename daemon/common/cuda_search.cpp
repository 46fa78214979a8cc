#include "daemon/common/cuda_search.hpp"

#include <algorithm>
#include <fstream>
#include <span>

#include "daemon/common/cuda_libraries.hpp"
#include "daemon/common/python_packages.hpp"
#include "proto/base/text.hpp"
#include "proto/os/gpu.hpp"
#include "proto/os/names.hpp"
#include "proto/os/path.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

namespace fs = std::filesystem;

// CUDA 12's wheels have a folder each. CUDA 13's share one, `cu13`.
constexpr std::array kCuda12Wheels{"cublas", "cuda_cccl", "cuda_nvcc", "cuda_nvrtc", "cuda_runtime",
                                   "cufft",  "curand",    "cusolver",  "cusparse",   "nvjitlink"};

// A relative path would depend on where the daemon happened to start.
bool is_there(const fs::path& path) {
  std::error_code ignored;
  return path.is_absolute() && fs::exists(path, ignored);
}

bool any_has(std::span<const fs::path> directories, const std::string& name) {
  return std::ranges::any_of(directories, [&](const fs::path& directory) { return is_there(directory / name); });
}

fs::path path_in(const char* variable) { return os::to_path(os::environment(variable)); }

// `roots` are laid out as a toolkit is.
CudaPlace place_under(const std::vector<fs::path>& roots, int major, const char* kind) {
  CudaPlace place{major, kind, {}};
  for (const fs::path& root : roots) {
    for (const char* name : os::gpu::library_directories()) {
      if (is_there(root / name)) place.libraries.push_back(root / name);
    }
    if (is_there(root / "include")) place.headers.push_back(root / "include");
  }
  return place;
}

void add_packages(std::vector<CudaPlace>& places, const fs::path& packages) {
  if (is_there(packages / "nvidia")) {
    std::vector<fs::path> wheels;
    wheels.reserve(kCuda12Wheels.size());
    for (const char* name : kCuda12Wheels) wheels.push_back(packages / "nvidia" / name);
    places.push_back(place_under({packages / "nvidia" / "cu13"}, 13, "pip's packages"));
    places.push_back(place_under(wheels, 12, "pip's packages"));
  }
  // On Windows, PyTorch's wheel contains the libraries.
  for (const int major : kCudaMajors) places.push_back({major, "PyTorch's package", {packages / "torch" / "lib"}});
}

// Every place to look, in order.
std::vector<CudaPlace> candidates(const fs::path& installation, std::span<const fs::path> packages) {
  std::vector<CudaPlace> places;
  const auto add_root = [&](const fs::path& root, const char* kind) {
    for (const int major : kCudaMajors) places.push_back(place_under({root}, major, kind));
  };
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) add_root(path_in(variable), variable);
  add_packages(places, installation.parent_path());
  places.push_back({GPUPOOL_HEADERS_MAJOR,
                    "the toolkit that gpupool was built with",
                    {os::to_path(GPUPOOL_CUDA_LIBRARIES)},
                    {os::to_path(GPUPOOL_CUDA_INCLUDE)}});
  for (const int major : kCudaMajors) {
    for (const std::string& root : os::gpu::usual_toolkits(major)) {
      places.push_back(place_under({os::to_path(root)}, major, "the system's toolkit"));
    }
  }
  for (const fs::path& directory : packages) add_packages(places, directory);
  // conda's own `lib` stays off the search path, since it holds other copies of the system's libraries.
  for (const char* root : {"targets/x86_64-linux", "Library"}) add_root(path_in("CONDA_PREFIX") / root, "conda");
  for (const int major : kCudaMajors) {
    CudaPlace& place = places.emplace_back(CudaPlace{major, os::kLibraryPath, {}});
    for (const std::string& each : split(os::environment(os::kLibraryPath), os::kPathSeparator)) {
      place.libraries.push_back(os::to_path(each));
    }
  }
  return places;
}

bool has_libraries(const CudaPlace& place) {
  using enum CudaLibrary;
  return std::ranges::all_of(std::array{kCublas, kCufft, kNvrtc}, [&](CudaLibrary library) {
    return any_has(place.libraries, file_name_of(library, place.major));
  });
}

// Without these, as in the wheels that PyTorch installs, custom kernels cannot include all that they may expect.
bool has_all_headers(const CudaPlace& place) {
  return any_has(place.headers, "cuda_fp16.h") && (any_has(place.headers, "cccl") || any_has(place.headers, "cub"));
}

// The major version of CUDA that ONNX Runtime's GPU package was built for. Zero if none is installed.
int major_for_models(std::span<const fs::path> packages) {
  for (const fs::path& directory : packages) {
    std::ifstream file(directory / "onnxruntime" / "capi" / "build_and_package_info.py");
    for (std::string line; std::getline(file, line);) {
      for (const int major : kCudaMajors) {
        if (line.starts_with(cat("cuda_version = '", major, "."))) return major;
      }
    }
  }
  return 0;
}

}  // namespace

std::vector<CudaPlace> find_cuda(const fs::path& installation) {
  const std::vector<fs::path> packages = package_directories(installation);
  std::vector<CudaPlace> best;
  for (CudaPlace& place : candidates(installation, packages)) {
    if (!has_libraries(place)) continue;
    const auto rival = std::ranges::find(best, place.major, &CudaPlace::major);
    if (rival == best.end()) {
      best.push_back(std::move(place));
    } else if (!has_all_headers(*rival) && has_all_headers(place)) {
      *rival = std::move(place);
    }
  }
  // A worker that shares ONNX Runtime's libraries loads one copy of each.
  if (best.size() > 1 && best.back().major == major_for_models(packages)) std::swap(best.front(), best.back());
  return best;
}

fs::path find_cudnn(const fs::path& installation) {
  std::vector<fs::path> directories;
  const auto add = [&](const fs::path& root) {
    for (const char* name : os::gpu::library_directories()) directories.push_back(root / name);
  };
  add(path_in("CUDNN_ROOT"));
  add(installation.parent_path() / "nvidia" / "cudnn");
  directories.push_back(os::to_path(GPUPOOL_CUDNN_LIBRARIES));
  for (const fs::path& packages : package_directories(installation)) {
    add(packages / "nvidia" / "cudnn");
    directories.push_back(packages / "torch" / "lib");
  }
  const std::string name = file_name_of(CudaLibrary::kCudnn, 0);
  const auto found = std::ranges::find_if(directories, [&](const fs::path& each) { return is_there(each / name); });
  return found != directories.end() ? *found : fs::path();
}

}  // namespace gp
