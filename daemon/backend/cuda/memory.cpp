#include "daemon/backend/cuda/memory.hpp"

#include <algorithm>
#include <cstdio>

#include "proto/os/gpu.hpp"

namespace gp::cuda {
namespace {

// Left unmapped on each side of a slab, so that most overruns fault instead of reaching a neighbour.
constexpr uint64_t kGapBytes = 128 * kMiB;
// Slabs leave this much of the device's memory free. The driver and the libraries may need some to load a kernel, at
// any launch. A desktop needs more, for its next window.
constexpr uint64_t kHeadroomBytes = 128 * kMiB;
constexpr uint64_t kDesktopHeadroomBytes = 512 * kMiB;
// About what a context takes, with the libraries' handles and kernels.
constexpr uint64_t kContextBytes = 512 * kMiB;

bool has_attribute(const Driver& driver, CUdevice device, CUdevice_attribute which) {
  int value = 0;
  driver.check(driver.cuDeviceGetAttribute(&value, which, device), "query the device");
  return value != 0;
}

void warn_of_no_export(const char* why) {
  std::ignore = std::fprintf(stderr, "the driver cannot export this GPU's memory (%s), %s\n", why,
                             "so no array will outlive this worker");
}

CUmemAllocationHandleType handle_type() {
  return os::gpu::kHasWin32Handles ? CU_MEM_HANDLE_TYPE_WIN32 : CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
}

bool offers_handles(const Driver& driver, CUdevice device) {
  const CUdevice_attribute kind = os::gpu::kHasWin32Handles
                                      ? CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_WIN32_HANDLE_SUPPORTED
                                      : CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED;
  const bool offers = has_attribute(driver, device, kind);
  if (!offers) warn_of_no_export("it offers no handles");
  return offers;
}

class HostPin final : public Pin {
 public:
  HostPin(const Driver& driver, std::byte* host) : driver_(driver), host_(host) {}
  ~HostPin() override { driver_.cuMemHostUnregister(host_); }

  void locate() { driver_.check(driver_.cuMemHostGetDevicePointer(&device_, host_, 0), "map host memory"); }
  std::byte* device_address() const override { return address_of(device_); }

 private:
  const Driver& driver_;
  std::byte* host_;
  CUdeviceptr device_ = 0;
};

}  // namespace

class Memory::DeviceSlab final : public Slab {
 public:
  // Takes the handle over.
  DeviceSlab(const Memory& memory, CUmemGenericAllocationHandle handle, uint64_t bytes)
      : memory_(memory), driver_(memory.driver_), handle_(handle), bytes_(bytes) {}

  ~DeviceSlab() override {
    if (mapped_) driver_.cuMemUnmap(range_ + kGapBytes, bytes_);
    if (range_ != 0) driver_.cuMemAddressFree(range_, bytes_ + 2 * kGapBytes);
    driver_.cuMemRelease(handle_);
  }

  void map() {
    driver_.check(driver_.cuMemAddressReserve(&range_, bytes_ + 2 * kGapBytes, kSlabUnitBytes, 0, 0),
                  "reserve addresses");
    driver_.check(driver_.cuMemMap(range_ + kGapBytes, bytes_, 0, handle_, 0), "map device memory");
    mapped_ = true;
    const CUmemAccessDesc access{memory_.location_, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    driver_.check(driver_.cuMemSetAccess(range_ + kGapBytes, bytes_, &access, 1), "map device memory");
  }

  std::byte* data() const override { return address_of(range_ + kGapBytes); }

  void clear() override { memory_.zero(range_ + kGapBytes, bytes_); }

 private:
  const Memory& memory_;
  const Driver& driver_;
  CUmemGenericAllocationHandle handle_;
  uint64_t bytes_;
  CUdeviceptr range_ = 0;
  bool mapped_ = false;
};

// A slab from cuMemAlloc. It needs none of the driver's virtual memory calls, and has no gaps around it.
class Memory::PlainSlab final : public Slab {
 public:
  PlainSlab(const Memory& memory, uint64_t bytes) : memory_(memory), bytes_(bytes) {
    memory.check_allocation(memory.driver_.cuMemAlloc(&start_, bytes));
  }
  ~PlainSlab() override { memory_.driver_.cuMemFree(start_); }

  std::byte* data() const override { return address_of(start_); }
  void clear() override { memory_.zero(start_, bytes_); }

 private:
  const Memory& memory_;
  uint64_t bytes_;
  CUdeviceptr start_ = 0;
};

Memory::Memory(const Driver& driver, CUdevice device, bool exports)
    : driver_(driver),
      // The driver limits kernels' time only on a GPU that drives a display.
      has_desktop_(driver.uses_wddm || has_attribute(driver, device, CU_DEVICE_ATTRIBUTE_KERNEL_EXEC_TIMEOUT)),
      exports_(exports && offers_handles(driver, device)) {
  location_.type = CU_MEM_LOCATION_TYPE_DEVICE;
  location_.id = device;
  driver.check(driver.cuStreamCreate(&clearing_, CU_STREAM_NON_BLOCKING), "create a stream");
  try {
    create_slab(kSlabUnitBytes);  // to learn whether exporting works
  } catch (const Error& error) {
    if (error.code() != Code::kOutOfMemory) throw;
  }
}

uint64_t Memory::headroom_bytes() const { return has_desktop_ ? kDesktopHeadroomBytes : kHeadroomBytes; }

// The desktop's share is spared even if it looks free: WDDM does not count all that other programs hold.
uint64_t Memory::spared_bytes(uint64_t total_bytes) const {
  return std::min(kContextBytes + headroom_bytes() + (has_desktop_ ? total_bytes / 16 : 0), total_bytes / 2);
}

void Memory::check_room(uint64_t bytes) const {
  size_t free = 0;
  size_t total = 0;
  driver_.check(driver_.cuMemGetInfo(&free, &total), "query the device");
  if (free >= bytes + headroom_bytes()) return;
  fail(Code::kOutOfMemory, "the GPU has ", Bytes{free}, " free of ", Bytes{total}, ", and ", Bytes{headroom_bytes()},
       " is left for the driver", has_desktop_ ? " and the desktop" : "");
}

void Memory::check_allocation(CUresult result) const {
  if (size_t free = 0, total = 0; (result == CUDA_ERROR_OUT_OF_MEMORY || result == CUDA_ERROR_NOT_READY) &&
                                  driver_.cuMemGetInfo(&free, &total) == CUDA_SUCCESS) {
    fail(Code::kOutOfMemory, "the GPU has ", Bytes{free}, " free of ", Bytes{total});
  }
  driver_.check(result, "allocate device memory");
}

void Memory::zero(CUdeviceptr start, uint64_t bytes) const {
  driver_.check(driver_.cuMemsetD8Async(start, 0, bytes, clearing_), "zero device memory");
  driver_.check(driver_.cuStreamSynchronize(clearing_), "zero device memory");
}

void Memory::copy(std::byte* to, const std::byte* from, uint64_t bytes) const {
  driver_.check(driver_.cuMemcpyAsync(device_pointer(to), device_pointer(from), bytes, clearing_), "copy memory");
  driver_.check(driver_.cuStreamSynchronize(clearing_), "copy memory");
}

// A driver may offer handles and then refuse them, as under WSL2. So until one slab has been exported, a failure that a
// plain slab does not share turns exporting off.
NewSlab Memory::create_slab(uint64_t bytes) const {
  check_room(bytes);
  if (!exports_) return create_plain_slab(bytes);
  try {
    NewSlab made = create_exported_slab(bytes);
    has_exported_ = true;
    return made;
  } catch (const Error& error) {
    if (has_exported_) throw;
    NewSlab made = create_plain_slab(bytes);
    if (error.code() != Code::kOutOfMemory && exports_.exchange(false)) warn_of_no_export(error.what());
    return made;
  }
}

// Each new slab is cleared, since the driver may hand back memory that another client has just freed.
NewSlab Memory::create_plain_slab(uint64_t bytes) const {
  auto slab = std::make_unique<PlainSlab>(*this, bytes);
  slab->clear();
  return {std::move(slab), {}};
}

NewSlab Memory::create_exported_slab(uint64_t bytes) const {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.requestedHandleTypes = handle_type();
  properties.location = location_;
  properties.win32HandleMetaData = os::gpu::export_attributes();
  CUmemGenericAllocationHandle handle = 0;
  check_allocation(driver_.cuMemCreate(&handle, bytes, &properties, 0));
  auto slab = std::make_unique<DeviceSlab>(*this, handle, bytes);
  slab->map();
  slab->clear();
  int64_t exported = 0;  // has room for a Windows HANDLE; a POSIX descriptor fills only the first bytes
  driver_.check(driver_.cuMemExportToShareableHandle(&exported, handle, handle_type(), 0), "export device memory");
  return {std::move(slab), os::Descriptor(static_cast<os::Descriptor::Native>(exported))};
}

std::unique_ptr<Slab> Memory::open_slab(const os::Descriptor& descriptor, uint64_t bytes) const {
  CUmemGenericAllocationHandle handle = 0;
  driver_.check(driver_.cuMemImportFromShareableHandle(&handle, address_of(descriptor.native()), handle_type()),
                "import device memory");
  auto slab = std::make_unique<DeviceSlab>(*this, handle, bytes);
  slab->map();
  return slab;
}

std::unique_ptr<Pin> Memory::pin(const os::Mapping& mapping) const {
  try {
    driver_.check(driver_.cuMemHostRegister(mapping.data(), mapping.bytes(), CU_MEMHOSTREGISTER_DEVICEMAP),
                  cat("pin ", Bytes{mapping.bytes()}));
    auto pin = std::make_unique<HostPin>(driver_, mapping.data());
    pin->locate();
    return pin;
  } catch (const Error& error) {
    std::ignore = std::fprintf(stderr, "%s; transfers from it will be slower\n", error.what());
    return nullptr;
  }
}

}  // namespace gp::cuda
