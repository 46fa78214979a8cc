#include "daemon/backend/cuda/driver.hpp"

#include <cstdio>

#include "daemon/common/cuda_libraries.hpp"
#include "daemon/common/ledger.hpp"
#include "proto/base/error.hpp"
#include "proto/os/gpu.hpp"
#include "proto/os/system.hpp"

#define GP_QUOTE(name) #name

namespace gp::cuda {
namespace {

os::Library open_driver() {
  try {
    return os::Library(os::gpu::kDriver);
  } catch (const Error& error) {
    fail(Code::kUnsupported, "no NVIDIA driver is installed (", error.what(), "); ",
         os::gpu::has_wddm() ? "install one in Windows; under WSL2, /usr/lib/wsl/lib must be on the loader's path"
                             : "install one, or give the container a GPU");
  }
}

// kKernelFault stands for the errors after which every call fails.
Code classify(CUresult result) {
  switch (result) {
    case CUDA_ERROR_NOT_READY:  // how WSL2 reports a full GPU. No query's result is classified
    case CUDA_ERROR_OUT_OF_MEMORY: return Code::kOutOfMemory;
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_INVALID_SOURCE:
    case CUDA_ERROR_NOT_FOUND: return Code::kCompileError;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: return Code::kInvalidValue;
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_NOT_SUPPORTED: return Code::kUnsupported;
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_MISALIGNED_ADDRESS:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_ECC_UNCORRECTABLE: return Code::kKernelFault;
    default: return Code::kInternal;
  }
}

std::string cure_for(CUresult start) {
  if (const std::string why = os::gpu::why_forbidden(); !why.empty()) return "; " + why;
  switch (start) {
    case CUDA_ERROR_NO_DEVICE: return "; see whether nvidia-smi lists a GPU, and CUDA_VISIBLE_DEVICES allows it";
    case CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: return "; restart the machine, as is needed after a driver's upgrade";
    case CUDA_ERROR_STUB_LIBRARY: return "; take the toolkit's stubs directory off LD_LIBRARY_PATH";
    case CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE:
      return "; remove the cuda-compat package, which is only for data-centre GPUs";
    case CUDA_ERROR_NOT_READY:
    case CUDA_ERROR_OUT_OF_MEMORY: return "; end some of the programs that nvidia-smi lists, to free the GPU's memory";
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
      return "; if the GPU's compute mode allows no further process, run nvidia-smi --compute-mode=DEFAULT as root";
    default: return "";
  }
}

}  // namespace

Driver::Driver() : library_(open_driver()) {
  reinterpret_cast<decltype(cuDriverGetVersion)>(library_.symbol("cuDriverGetVersion"))(&version_);
  if (version_ == 0) fail(Code::kUnsupported, "the NVIDIA driver is a stub", cure_for(CUDA_ERROR_STUB_LIBRARY));
  check_cuda_driver(version_);
#define GP_ROW(name) name = reinterpret_cast<decltype(name)>(library_.symbol(GP_QUOTE(name)));  // NOLINT
  GP_DRIVER_CALLS(GP_ROW)
#undef GP_ROW
  if (const CUresult result = cuInit(0); result != CUDA_SUCCESS) {
    fail(classify(result), "cannot start CUDA: ", describe(result), cure_for(result));
  }
}

CUcontext Driver::retain_context(CUdevice device) const {
  CUcontext context = nullptr;
  if (const CUresult result = cuDevicePrimaryCtxRetain(&context, device); result != CUDA_SUCCESS) {
    fail(classify(result), "cannot create a context: ", describe(result), cure_for(result));
  }
  return context;
}

void Driver::check_health(CUstream stream) const {
  const CUresult result = cuStreamQuery(stream);
  const bool is_capturing =
      result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED || result == CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
  if (result != CUDA_SUCCESS && result != CUDA_ERROR_NOT_READY && !is_capturing) die(result);
}

std::string Driver::describe(CUresult result) const {
  const char* name = nullptr;
  const char* text = nullptr;
  cuGetErrorName(result, &name);
  cuGetErrorString(result, &text);
  return name != nullptr && text != nullptr ? cat(text, " (", name, ")") : cat("CUDA error ", static_cast<int>(result));
}

void Driver::raise(CUresult result, std::string_view doing) const {
  if (classify(result) == Code::kKernelFault) die(result);
  fail(classify(result), "cannot ", doing, ": ", describe(result));
}

void Driver::die(CUresult result) const {
  // WDDM reports a reset under any of these three, and the last two may also be a kernel's fault. To mistake a reset
  // for a fault would be worse: the job would run again, and Windows stops the machine at the sixth reset in a minute.
  if (result == CUDA_ERROR_LAUNCH_TIMEOUT ||
      (uses_wddm && (result == CUDA_ERROR_LAUNCH_FAILED || result == CUDA_ERROR_UNKNOWN))) {
    die(describe(result), kExitDeviceReset);
  }
  const bool is_kernels_fault = classify(result) == Code::kKernelFault && result != CUDA_ERROR_ECC_UNCORRECTABLE;
  die(describe(result), is_kernels_fault ? kExitDeviceFault : EXIT_FAILURE);
}

// The supervisor takes the last line of stderr as the reason for the exit.
void Driver::die(const std::string& why, int exit_code) {
  std::ignore = std::fprintf(stderr, "%s\n", why.c_str());
  os::exit_now(exit_code);
}

}  // namespace gp::cuda
