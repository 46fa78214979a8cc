/* The driver's calls that gpupool._driver makes, with their real signatures, over ordinary shared memory. The device is
 * number 3. Each call that undoes something names itself on stderr. */

#include <cuda.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mman.h>

enum { kDevice = 3 };

static CUresult succeeded(int condition) { return condition ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE; }
static CUresult said(const char* word, int condition) {
  return succeeded(fprintf(stderr, "%s%s ", word, condition ? "" : "-wrongly") > 0);
}

CUresult cuInit(unsigned flags) { return succeeded(flags == 0); }

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* descriptor,
                                        CUmemAllocationHandleType type) {
  *handle = (uintptr_t)descriptor << 32;
  return succeeded(type == CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
}

CUresult cuMemGetAllocationPropertiesFromHandle(CUmemAllocationProp* properties, CUmemGenericAllocationHandle handle) {
  _Static_assert(sizeof *properties == 32, "as gpupool._driver declares it");
  *properties = (CUmemAllocationProp){.location = {.type = CU_MEM_LOCATION_TYPE_DEVICE, .id = kDevice}};
  return succeeded(handle >> 32 != 0);
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t size, size_t alignment, CUdeviceptr hint,
                             unsigned long long flags) {
  *address = (uintptr_t)mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return succeeded(alignment == 0 && hint == 0 && flags == 0);
}

CUresult cuMemMap(CUdeviceptr address, size_t size, size_t offset, CUmemGenericAllocationHandle handle,
                  unsigned long long flags) {
  const void* mapped = mmap((void*)address, size, PROT_NONE, MAP_SHARED | MAP_FIXED, (int)(handle >> 32), 0);
  return succeeded(mapped != MAP_FAILED && offset == 0 && flags == 0);
}

CUresult cuMemSetAccess(CUdeviceptr address, size_t size, const CUmemAccessDesc* access, size_t count) {
  return succeeded(count == 1 && access->location.type == CU_MEM_LOCATION_TYPE_DEVICE &&
                   access->location.id == kDevice && access->flags == CU_MEM_ACCESS_FLAGS_PROT_READWRITE &&
                   mprotect((void*)address, size, PROT_READ | PROT_WRITE) == 0);
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) { return succeeded((*device = ordinal) == kDevice); }

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  *context = (CUcontext)context;
  return succeeded(device == kDevice);
}

CUresult cuCtxPushCurrent(CUcontext context) { return succeeded(context != NULL); }
CUresult(cuCtxSynchronize)(void) { return said("synchronize", 1); }
CUresult cuCtxPopCurrent(CUcontext* context) { return said("pop", context != NULL); }
CUresult cuDevicePrimaryCtxRelease(CUdevice device) { return said("drop-context", device == kDevice); }
CUresult cuMemUnmap(CUdeviceptr address, size_t size) {
  return said("unmap", mprotect((void*)address, size, PROT_NONE) == 0);
}
CUresult cuMemAddressFree(CUdeviceptr address, size_t size) { return said("free", munmap((void*)address, size) == 0); }
CUresult cuMemRelease(CUmemGenericAllocationHandle handle) { return said("release", handle >> 32 != 0); }
