#include "daemon/backend/cuda/attributes.hpp"

#include <array>

namespace gp::cuda {
namespace {

constexpr auto kDeviceAttributes = std::to_array<std::pair<const char*, CUdevice_attribute>>({
    {"AsyncEngineCount", CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT},
    {"ClockRate", CU_DEVICE_ATTRIBUTE_CLOCK_RATE},
    {"ComputeCapabilityMajor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR},
    {"ComputeCapabilityMinor", CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR},
    {"ComputeMode", CU_DEVICE_ATTRIBUTE_COMPUTE_MODE},
    {"ConcurrentKernels", CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS},
    {"EccEnabled", CU_DEVICE_ATTRIBUTE_ECC_ENABLED},
    {"GlobalMemoryBusWidth", CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH},
    {"Integrated", CU_DEVICE_ATTRIBUTE_INTEGRATED},
    {"KernelExecTimeout", CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT},
    {"L2CacheSize", CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE},
    {"MaxBlockDimX", CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X},
    {"MaxBlockDimY", CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y},
    {"MaxBlockDimZ", CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z},
    {"MaxBlocksPerMultiprocessor", CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR},
    {"MaxGridDimX", CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X},
    {"MaxGridDimY", CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y},
    {"MaxGridDimZ", CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z},
    {"MaxRegistersPerBlock", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK},
    {"MaxRegistersPerMultiprocessor", CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR},
    {"MaxSharedMemoryPerBlock", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK},
    {"MaxSharedMemoryPerBlockOptin", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN},
    {"MaxSharedMemoryPerMultiprocessor", CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR},
    {"MaxThreadsPerBlock", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK},
    {"MaxThreadsPerMultiProcessor", CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR},
    {"MemoryClockRate", CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE},
    {"MultiProcessorCount", CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT},
    {"PciBusId", CU_DEVICE_ATTRIBUTE_PCI_BUS_ID},
    {"PciDeviceId", CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID},
    {"PciDomainId", CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID},
    {"SingleToDoublePrecisionPerfRatio", CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO},
    {"TotalConstantMemory", CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY},
    {"WarpSize", CU_DEVICE_ATTRIBUTE_WARP_SIZE},
});

}  // namespace

std::map<std::string, int64_t> attributes_of(const Driver& driver, CUdevice device) {
  std::map<std::string, int64_t> found;
  int value = 0;
  for (const auto& [name, which] : kDeviceAttributes) {
    if (driver.cuDeviceGetAttribute(&value, which, device) == CUDA_SUCCESS) found[name] = value;
  }
  if (driver.cuDriverGetVersion(&value) == CUDA_SUCCESS) found["DriverVersion"] = value;
  return found;
}

}  // namespace gp::cuda
