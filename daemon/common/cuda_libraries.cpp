#include "daemon/common/cuda_libraries.hpp"

#include <atomic>

#include "proto/base/error.hpp"
#include "proto/os/gpu.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

// In the order of CudaLibrary.
constexpr std::array kTitles{"cuBLAS", "cuFFT", "cuSOLVER", "NVRTC", "CUDA's runtime", "cuDNN"};
constexpr std::array kStems{"cublas", "cufft", "cusolver", "nvrtc", "cudart", "cudnn"};

constexpr int kCudnnMajor = 9;
constexpr int kOldestDriver = 12040;  // the first with cuFuncGetParamInfo

std::string cure_for(CudaLibrary library) {
  // cuDNN is in no extra, since its wheels for the two versions of CUDA overwrite each other.
  if (library == CudaLibrary::kCudnn) return cat("pip install nvidia-cudnn-cu", cuda_major(), ", or set CUDNN_ROOT");
  return cat("pip install 'gpupool[cuda", cuda_major(), "]', or set CUDA_HOME to a toolkit of CUDA ", cuda_major());
}

}  // namespace

std::string file_name_of(CudaLibrary library, int cuda_major) {
  const bool is_one_behind = library == CudaLibrary::kCufft || library == CudaLibrary::kCusolver;
  const int version = library == CudaLibrary::kCudnn ? kCudnnMajor : is_one_behind ? cuda_major - 1 : cuda_major;
  return os::gpu::library_name(kStems[static_cast<size_t>(library)], version);
}

int cuda_major() {
  const std::string chosen = os::environment("GPUPOOL_CUDA_MAJOR");
  if (chosen.empty()) return GPUPOOL_HEADERS_MAJOR;
  for (const int major : kCudaMajors) {
    if (chosen == cat(major)) return major;
  }
  fail(Code::kInvalidValue, "GPUPOOL_CUDA_MAJOR must be ", join(kCudaMajors, " or "), ", not ", printable(chosen));
}

std::string cuda_version_text(int version) { return cat(version / 1000, ".", version % 1000 / 10); }

void check_cuda_driver(int version) {
  const int major = version / 1000;
  const std::string fact = cat("the NVIDIA driver supports CUDA ", cuda_version_text(version));
  if (version < kOldestDriver) {
    fail(Code::kUnsupported, fact, ", but gpupool needs 12.4; install a newer driver, of version 550 or later");
  }
  if (major < cuda_major()) {
    fail(Code::kUnsupported, fact, ", but the libraries at hand are for CUDA ", cuda_major(),
         "; pip install 'gpupool[cuda", major, "]' or install a newer driver, and then run `gpupool stop`");
  }
}

// No lock is held while a library loads, since cuDNN takes long, and other threads need the other libraries meanwhile.
const os::Library& load(CudaLibrary library) {
  static std::array<std::atomic<const os::Library*>, kStems.size()> loaded{};
  const auto index = static_cast<size_t>(library);
  const std::string name = file_name_of(library, cuda_major());
  try {
    if (loaded[index] == nullptr) loaded[index] = new os::Library(name.c_str());
  } catch (const Error& error) {
    fail(Code::kUnsupported, "the daemon cannot load ", kTitles[index], " (", error.what(), "); ", cure_for(library),
         ", and then run `gpupool stop`");
  }
  return *loaded[index];
}

}  // namespace gp
