// How NVIDIA's driver and libraries differ between Linux and Windows. This needs none of their headers.
#pragma once

#include <span>
#include <string>
#include <vector>

namespace gp::os::gpu {

extern const char* const kDriver;
// The file name of the library "cublas", "cufft", "nvrtc", "cusolver" or "cudnn".
std::string library_name(const std::string& library, int major_version);
// The directories that hold libraries, relative to the root of a toolkit or a wheel.
std::span<const char* const> library_directories();
// The roots at which NVIDIA's installer puts a toolkit.
std::vector<std::string> usual_toolkits(int major_version);
// Why this user may not use the driver. Empty if they may.
std::string why_forbidden();

// Neither has_driver() nor inventory() loads the driver.
bool has_driver();
struct Inventory {
  bool has_mig = false;
  // The UUIDs of the GPUs that this process may open, in lower case and in the order of the PCI bus. Empty if unknown.
  std::vector<std::string> uuids;
};
Inventory inventory();

// Whether device memory is exported as a Win32 handle. Otherwise it is a file descriptor.
extern const bool kHasWin32Handles;
// The value for CUmemAllocationProp's win32HandleMetaData, which lets only this user open the memory. It is never
// freed.
void* export_attributes();
// Whether GPUs go through Windows's display driver model, WDDM, as they do under WSL2 too. On Windows itself, a GPU in
// TCC mode does not.
bool has_wddm();

}  // namespace gp::os::gpu
