// A mock of libcuda, over ordinary shared memory. It copies, fills and writes fences as they are asked for, and
// runs no other kernel. By default it is an RTX 3060 under Linux that drives no display. These variables change that:
//
//   MOCK_CUDA_ATTRIBUTES  "NUMBER=VALUE,...": the device's attributes, by their numbers in cuda.h
//   MOCK_CUDA_REFUSALS    "CALL=ERROR,...": calls that fail, whatever the attributes promise
//   MOCK_CUDA_VERSION     the driver's CUDA version
//   MOCK_CUDA_FREE_MIB    how much of the 12 GiB other programs have left
//   MOCK_CUDA_WSL         there is a /dev/dxg. Other programs' memory looks free, and a full GPU is "not ready"
//   MOCK_CUDA_HOLDS       a stream's writes wait until the stream is queried or waited for
//   MOCK_CUDA_RESET       the error with which a reset is reported. A sort, or a kernel named "hang", causes the reset
//                         and purges all memory

#include <cuda.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <set>
#include <vector>

#include "daemon/backend/cuda/arguments.hpp"
#include "tests/mock_cuda/events.hpp"
#include "tests/mock_cuda/parameters.hpp"

// NOLINTBEGIN(performance-no-int-to-ptr,readability-identifier-naming,concurrency-mt-unsafe)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
struct CUstream_st {
  std::vector<gp::cuda::Notice> held;
};
struct CUmod_st {
  std::map<std::string, ParameterSizes> kernels;  // empty for PTX
};
struct CUfunc_st {
  std::string name;
  ParameterSizes parameters;
};

namespace {

constexpr size_t kMiB = size_t{1} << 20;
constexpr size_t kTotalBytes = 12288 * kMiB;

std::mutex mutex;
std::set<int> allocations;  // each is a memfd, whose number is its handle
std::map<CUdeviceptr, int> plain_allocations;
std::atomic<CUresult> sticky_error = CUDA_SUCCESS;

long setting(const char* name, long otherwise = 0) {
  const char* text = std::getenv(name);
  return text != nullptr ? std::stol(text) : otherwise;
}

std::optional<int> listed(const char* variable, const std::string& key) {
  const char* text = std::getenv(variable);
  const std::string list = std::string(",") + (text != nullptr ? text : "");
  const size_t at = list.find("," + key + "=");
  return at != std::string::npos ? std::optional(std::stoi(list.substr(at + key.size() + 2))) : std::nullopt;
}

CUresult outcome_of(const char* call) {
  return static_cast<CUresult>(listed("MOCK_CUDA_REFUSALS", call).value_or(sticky_error));
}

template <class T, class Value>
CUresult give(T* place, Value value) {
  *place = static_cast<T>(value);
  return CUDA_SUCCESS;
}

size_t size_of(int memory) {
  struct stat status{};
  fstat(memory, &status);
  return status.st_size;
}

size_t used_bytes() {
  const std::scoped_lock lock(mutex);
  size_t bytes = 0;
  for (const int memory : allocations) bytes += size_of(memory);
  return bytes;
}

size_t room_bytes() { return setting("MOCK_CUDA_FREE_MIB", kTotalBytes / kMiB) * kMiB; }
CUresult full() { return setting("MOCK_CUDA_WSL") != 0 ? CUDA_ERROR_NOT_READY : CUDA_ERROR_OUT_OF_MEMORY; }

int keep(int memory) {
  const std::scoped_lock lock(mutex);
  return *allocations.insert(memory).first;
}

int allocate(size_t bytes) {
  const int memory = memfd_create("mock-gpu", MFD_CLOEXEC);
  if (ftruncate(memory, static_cast<off_t>(bytes)) != 0) std::abort();
  return keep(memory);
}

void* at(CUdeviceptr address) { return reinterpret_cast<void*>(address); }

CUresult copy(void* to, const void* from, size_t bytes) {
  if (sticky_error == CUDA_SUCCESS) std::memmove(to, from, bytes);
  return sticky_error;
}

CUresult flush(CUstream stream) {
  const std::scoped_lock lock(mutex);
  if (stream == nullptr || sticky_error != CUDA_SUCCESS) return sticky_error;
  for (const auto& [address, value] : stream->held) static_cast<std::atomic<uint64_t>*>(at(address))->store(value);
  stream->held.clear();
  return CUDA_SUCCESS;
}

CUresult write(CUstream stream, const std::vector<gp::cuda::Notice>& notices, const char* event) {
  note(event);
  for (const gp::cuda::Notice& notice : notices) {
    const std::scoped_lock lock(mutex);
    if (notice.address != 0) stream->held.push_back(notice);
  }
  return setting("MOCK_CUDA_HOLDS") != 0 ? sticky_error.load() : flush(stream);
}

void reset(CUresult error) {
  note("reset");
  const std::scoped_lock lock(mutex);
  sticky_error = error;
  for (const int memory : allocations) {
    fallocate(memory, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(size_of(memory)));
  }
}

}  // namespace

extern "C" int access(const char* path, int mode) {
  const bool exists = std::string_view(path) == (setting("MOCK_CUDA_WSL") != 0 ? "/dev/dxg" : "/dev/nvidiactl");
  return exists ? 0 : faccessat(AT_FDCWD, path, mode, 0);
}

// The device.

CUresult cuInit(unsigned) { return outcome_of("cuInit"); }
CUresult cuDriverGetVersion(int* version) { return give(version, setting("MOCK_CUDA_VERSION", CUDA_VERSION)); }
CUresult cuGetErrorName(CUresult, const char** name) { return give(name, nullptr); }
CUresult cuGetErrorString(CUresult, const char** text) { return give(text, nullptr); }
CUresult cuDeviceGetCount(int* count) { return give(count, 1); }
CUresult cuDeviceGet(CUdevice* device, int ordinal) { return give(device, ordinal); }
CUresult cuDeviceGetName(char* name, int, CUdevice) { return copy(name, "Mock GPU", sizeof "Mock GPU"); }
CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice) { return give(uuid, CUuuid{}); }
CUresult cuDevicePrimaryCtxRetain(CUcontext*, CUdevice) { return outcome_of("cuDevicePrimaryCtxRetain"); }
CUresult cuCtxSetCurrent(CUcontext) { return CUDA_SUCCESS; }
CUresult cuCtxGetLimit(size_t* value, CUlimit) { return give(value, 1024); }

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute which, CUdevice) {
  std::map<CUdevice_attribute, int> usual{{CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8},
                                          {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 6},
                                          {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 28},
                                          {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 1536},
                                          {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 99 * 1024},
                                          {CU_DEVICE_ATTRIBUTE_CAN_USE_64_BIT_STREAM_MEM_OPS, 1},
                                          {CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED, 1}};
  return give(value, listed("MOCK_CUDA_ATTRIBUTES", std::to_string(which)).value_or(usual[which]));
}

// Memory.

CUresult cuMemGetInfo(size_t* free, size_t* total) {
  *total = kTotalBytes;
  *free = (setting("MOCK_CUDA_WSL") != 0 ? kTotalBytes : room_bytes()) - used_bytes();
  return sticky_error;
}

// Under WSL2, the memory is found only when it is first made accessible.
CUresult cuMemCreate(CUmemGenericAllocationHandle* handle, size_t bytes, const CUmemAllocationProp*,
                     unsigned long long) {
  if (const CUresult error = outcome_of("cuMemCreate")) return error;
  if (setting("MOCK_CUDA_WSL") == 0 && used_bytes() + bytes > room_bytes()) return full();
  return give(handle, allocate(bytes));
}

CUresult cuMemSetAccess(CUdeviceptr, size_t, const CUmemAccessDesc*, size_t) {
  return used_bytes() > room_bytes() ? full() : outcome_of("cuMemSetAccess");
}

CUresult cuMemRelease(CUmemGenericAllocationHandle handle) {
  const std::scoped_lock lock(mutex);
  allocations.erase(static_cast<int>(handle));
  close(static_cast<int>(handle));
  return CUDA_SUCCESS;
}

CUresult cuMemAddressReserve(CUdeviceptr* address, size_t bytes, size_t, CUdeviceptr, unsigned long long) {
  return give(address, reinterpret_cast<uintptr_t>(mmap(nullptr, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0)));
}

CUresult cuMemMap(CUdeviceptr address, size_t bytes, size_t, CUmemGenericAllocationHandle handle, unsigned long long) {
  void* mapped = mmap(at(address), bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, static_cast<int>(handle), 0);
  return mapped != MAP_FAILED ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemUnmap(CUdeviceptr address, size_t bytes) {
  return mprotect(at(address), bytes, PROT_NONE) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemAddressFree(CUdeviceptr address, size_t bytes) {
  return munmap(at(address), bytes) == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuMemExportToShareableHandle(void* exported, CUmemGenericAllocationHandle handle, CUmemAllocationHandleType,
                                      unsigned long long) {
  if (const CUresult error = outcome_of("cuMemExportToShareableHandle")) return error;
  return give(static_cast<int*>(exported), dup(static_cast<int>(handle)));
}

CUresult cuMemImportFromShareableHandle(CUmemGenericAllocationHandle* handle, void* exported,
                                        CUmemAllocationHandleType) {
  return give(handle, keep(dup(static_cast<int>(reinterpret_cast<intptr_t>(exported)))));
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t bytes) {
  if (used_bytes() + bytes > room_bytes()) return full();
  const int memory = allocate(bytes);
  cuMemAddressReserve(address, bytes, 0, 0, 0);
  const std::scoped_lock lock(mutex);
  plain_allocations[*address] = memory;
  return cuMemMap(*address, bytes, 0, memory, 0);
}

CUresult cuMemFree(CUdeviceptr address) {
  std::unique_lock lock(mutex);
  const int memory = plain_allocations.extract(address).mapped();
  lock.unlock();
  cuMemAddressFree(address, size_of(memory));
  return cuMemRelease(memory);
}

CUresult cuMemHostAlloc(void** memory, size_t bytes, unsigned) {
  return give(memory, mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANON, -1, 0));
}

CUresult cuMemHostRegister(void*, size_t, unsigned) { return outcome_of("cuMemHostRegister"); }
CUresult cuMemHostUnregister(void*) { return CUDA_SUCCESS; }
CUresult cuMemHostGetDevicePointer(CUdeviceptr* address, void* host, unsigned) {
  return give(address, reinterpret_cast<uintptr_t>(host));
}

// Streams.

CUresult cuStreamCreate(CUstream* stream, unsigned) { return give(stream, new CUstream_st); }
CUresult cuStreamSynchronize(CUstream stream) { return flush(stream); }

CUresult cuStreamDestroy(CUstream stream) {
  delete stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream) {
  note("query");
  return flush(stream);
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t n, CUstream) { return copy(at(to), at(from), n); }
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t n, CUstream) { return copy(at(to), at(from), n); }
CUresult cuMemcpyHtoDAsync(CUdeviceptr to, const void* from, size_t n, CUstream) { return copy(at(to), from, n); }

// A lone integer is the answer of kernels that did not run, to a question such as whether a matrix is finite. It is
// yes.
CUresult cuMemcpyDtoHAsync(void* to, CUdeviceptr from, size_t n, CUstream) {
  constexpr int64_t kYes = 1;
  return copy(to, n == sizeof kYes ? &kYes : at(from), n);
}

// Whole pages of zeros are punched out, so that a large GPU takes little of the host's memory.
CUresult cuMemsetD8Async(CUdeviceptr address, unsigned char value, size_t bytes, CUstream) {
  const bool is_punched = value == 0 && bytes % kMiB == 0 && madvise(at(address), bytes, MADV_REMOVE) == 0;
  if (!is_punched) std::memset(at(address), value, bytes);
  return sticky_error;
}

CUresult cuStreamBatchMemOp(CUstream stream, unsigned count, CUstreamBatchMemOpParams* operations, unsigned) {
  if (const CUresult error = outcome_of("cuStreamBatchMemOp")) return error;
  std::vector<gp::cuda::Notice> notices;
  notices.reserve(count);
  for (unsigned i = 0; i < count; ++i) {
    notices.push_back({operations[i].writeValue.address, operations[i].writeValue.value64});
  }
  return write(stream, notices, "write by stream");
}

// Kernels. One that comes as PTX is taken to have one parameter, of 8 bytes.

CUresult cuModuleLoadDataEx(CUmodule* module, const void* image, unsigned, CUjit_option*, void**) {
  const bool is_cubin = std::memcmp(image, ELFMAG, SELFMAG) == 0;
  note(is_cubin ? "load cubin" : "load ptx");
  *module = new CUmod_st;
  if (is_cubin) (*module)->kernels = kernels_of(static_cast<const char*>(image));
  return sticky_error;
}

CUresult cuModuleUnload(CUmodule module) {
  delete module;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* kernel, CUmodule module, const char* name) {
  if (module->kernels.empty()) return give(kernel, new CUfunc_st{name, {{0, 8}}});
  if (!module->kernels.contains(name)) return CUDA_ERROR_NOT_FOUND;
  return give(kernel, new CUfunc_st{name, module->kernels.at(name)});
}

CUresult cuModuleGetGlobal(CUdeviceptr*, size_t*, CUmodule, const char*) { return CUDA_ERROR_NOT_FOUND; }
CUresult cuFuncLoad(CUfunction) { return CUDA_SUCCESS; }
CUresult cuFuncSetAttribute(CUfunction, CUfunction_attribute, int) { return CUDA_SUCCESS; }

CUresult cuFuncGetAttribute(int* value, CUfunction_attribute which, CUfunction) {
  return give(value, which == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0);
}

CUresult cuFuncGetParamInfo(CUfunction kernel, size_t index, size_t*, size_t* bytes) {
  return kernel->parameters.contains(index) ? give(bytes, kernel->parameters.at(index)) : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuLaunchKernel(CUfunction kernel, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                        CUstream stream, void** arguments, void**) {
  if (sticky_error != CUDA_SUCCESS) return sticky_error;
  if (kernel->name == "gpupool_notices") {
    const auto& notices = *static_cast<const gp::cuda::Notices*>(arguments[0]);
    return write(stream, {notices.client, notices.worker}, "write by kernel");
  }
  const auto error = static_cast<CUresult>(setting("MOCK_CUDA_RESET"));
  if (error != CUDA_SUCCESS && (kernel->name == "hang" || kernel->name.starts_with("gpupool_sort"))) reset(error);
  if (kernel->name == "trap") sticky_error = CUDA_ERROR_LAUNCH_FAILED;
  return CUDA_SUCCESS;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name,readability-named-parameter)
// NOLINTEND(performance-no-int-to-ptr,readability-identifier-naming,concurrency-mt-unsafe)
