// The CUDA driver, loaded at run time so that its absence can be explained.
#pragma once

#include <cuda.h>

#include <cstddef>
#include <cstdlib>
#include <string>
#include <string_view>

#include "proto/os/library.hpp"

// clang-format off
#define GP_DRIVER_CALLS(ROW) \
  ROW(cuInit) ROW(cuDriverGetVersion) ROW(cuGetErrorName) ROW(cuGetErrorString) ROW(cuDeviceGet) \
  ROW(cuDeviceGetCount) ROW(cuDeviceGetName) ROW(cuDeviceGetAttribute) ROW(cuDevicePrimaryCtxRetain) \
  ROW(cuCtxSetCurrent) ROW(cuMemGetInfo) ROW(cuMemCreate) ROW(cuMemRelease) ROW(cuMemAddressReserve) \
  ROW(cuMemAddressFree) ROW(cuMemMap) ROW(cuMemUnmap) ROW(cuMemSetAccess) ROW(cuMemExportToShareableHandle) \
  ROW(cuMemImportFromShareableHandle) ROW(cuMemHostAlloc) ROW(cuMemHostRegister) ROW(cuMemHostUnregister) \
  ROW(cuMemHostGetDevicePointer) ROW(cuMemcpyHtoDAsync) ROW(cuMemcpyDtoHAsync) ROW(cuMemcpyDtoDAsync) \
  ROW(cuMemsetD8Async) ROW(cuStreamCreate) ROW(cuStreamQuery) ROW(cuStreamSynchronize) ROW(cuStreamBatchMemOp) \
  ROW(cuModuleLoadDataEx) ROW(cuModuleUnload) ROW(cuModuleGetFunction) ROW(cuFuncGetAttribute) \
  ROW(cuFuncSetAttribute) ROW(cuFuncGetParamInfo) ROW(cuFuncLoad) ROW(cuLaunchKernel) ROW(cuMemAlloc) ROW(cuMemFree) \
  ROW(cuGraphCreate) ROW(cuGraphDestroy) ROW(cuGraphAddKernelNode) ROW(cuGraphInstantiateWithFlags) \
  ROW(cuGraphExecDestroy) ROW(cuGraphExecKernelNodeSetParams) ROW(cuGraphLaunch) ROW(cuCtxGetLimit) \
  ROW(cuCtxSetLimit) ROW(cuCtxGetStreamPriorityRange) ROW(cuStreamCreateWithPriority) ROW(cuDeviceGetUuid) \
  ROW(cuModuleGetGlobal) ROW(cuMemcpyAsync) ROW(cuStreamBeginCapture) ROW(cuStreamEndCapture) ROW(cuGraphGetNodes) \
  ROW(cuGraphNodeGetType) ROW(cuGraphAddChildGraphNode) ROW(cuGraphExecChildGraphNodeSetParams) \
  ROW(cuGraphMemcpyNodeGetParams) ROW(cuPointerGetAttribute) ROW(cuStreamDestroy) ROW(cuGraphMemcpyNodeSetParams) \
  ROW(cuGraphMemsetNodeGetParams) ROW(cuGraphNodeGetDependencies_v2) ROW(cuGraphNodeGetDependentNodes_v2) \
  ROW(cuGraphAddDependencies_v2) ROW(cuGraphDestroyNode)
// clang-format on

namespace gp::cuda {

class Driver {
 public:
  // Throws if there is no driver, or it is too old.
  Driver();

  // The CUDA version that the driver supports, as in CUDA_VERSION.
  int version() const { return version_; }
  // Throws, with the cure, if the GPU cannot have another context.
  CUcontext retain_context(CUdevice device) const;

  // Throws if `result` is a failure. If the failure has destroyed the context, ends the process instead.
  void check(CUresult result, std::string_view doing) const {
    if (result != CUDA_SUCCESS) raise(result, doing);
  }
  // Ends the process if the context is dead. Libraries report a dead context as some failure of their own, so call this
  // before believing them.
  void check_health(CUstream stream) const;
  // Ends the process: with kExitDeviceReset if the system may have reset the GPU, and else with kExitDeviceFault only
  // if a kernel is the cause.
  [[noreturn]] void die(CUresult result) const;
  [[noreturn]] static void die(const std::string& why, int exit_code = EXIT_FAILURE);

  // Call it after a fence. WDDM may hold launches back until their stream is queried. Nobody ever waits for a
  // stream, so nothing else would start those launches.
  void send_off(CUstream stream) const {
    if (uses_wddm) check_health(stream);
  }
  bool uses_wddm = false;

  // cuda.h renames many calls to versioned ones; the members and the symbols looked up follow it.
#define GP_ROW(name) decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  GP_DRIVER_CALLS(GP_ROW)
#undef GP_ROW

 private:
  std::string describe(CUresult result) const;
  [[noreturn]] void raise(CUresult result, std::string_view doing) const;

  os::Library library_;
  int version_ = 0;
};

inline CUdeviceptr device_pointer(const std::byte* address) { return reinterpret_cast<CUdeviceptr>(address); }
inline std::byte* address_of(CUdeviceptr pointer) {
  return reinterpret_cast<std::byte*>(pointer);  // NOLINT(performance-no-int-to-ptr)
}

}  // namespace gp::cuda
