#include "storage.hpp"

#include <c10/core/CachingDeviceAllocator.h>

#include <map>

#include "device.hpp"
#include "errors.hpp"
#include "table_lock.hpp"

namespace gpupool_torch {
namespace {

using c10::CachingAllocator::Stat;

// A stand-in address is kMarker, plus the number of a slot above kOffsetBits, plus an offset in that slot's buffer.
// gpupool.onnxruntime uses the numbers from twice kMarker on.
constexpr uintptr_t kMarker = uintptr_t{1} << 61;
constexpr unsigned kOffsetBits = 38;
constexpr size_t kMostSlots = kMarker >> kOffsetBits;
constexpr size_t kMostBytes = (size_t{1} << kOffsetBits) - 1;

struct Slot {
  gpupool::Array buffer;
  size_t bytes = 0;
  c10::DeviceIndex device = 0;
};

struct Usage {
  Stat storages;
  Stat bytes;
};

// Guarded by lock_tables().
struct Slots {
  std::vector<Slot> all;
  std::vector<size_t> unused;
  std::map<c10::DeviceIndex, Usage> usage;
};

// Never destroyed, since tensors may be freed during the process's exit.
Slots& slots() {
  static auto* const slots = new Slots;
  return *slots;
}

size_t slot_number(const void* address) { return (std::bit_cast<uintptr_t>(address) - kMarker) >> kOffsetBits; }

void free_slot(void* address) {
  Slot freed;  // outlives the lock
  const auto lock = lock_tables();
  freed = std::exchange(slots().all[slot_number(address)], {});
  slots().unused.push_back(slot_number(address));
  slots().usage[freed.device].storages.decrease(1);
  slots().usage[freed.device].bytes.decrease(freed.bytes);
}

class Allocator final : public c10::DeviceAllocator {
 public:
  c10::DataPtr allocate(size_t bytes) override {
    TORCH_CHECK_WITH(OutOfMemoryError, bytes <= kMostBytes, "CUDA out of memory. On gpupool, a storage has at most ",
                     kMostBytes, " bytes, not ", bytes);
    return translating_errors("allocating", [&] {
      if (bytes == 0) return c10::DataPtr(nullptr, current_device());
      return address_for(gpupool::Array::empty(GPUPOOL_UINT8, {static_cast<int64_t>(bytes)}), bytes);
    });
  }

  c10::DeleterFnPtr raw_deleter() const override { return free_slot; }

  void copy_data(void* to, const void* from, size_t bytes) const override {
    if (bytes != 0) translating_errors("copying a storage", [&] { bytes_at(to, bytes).assign(bytes_at(from, bytes)); });
  }

  bool initialized() override { return true; }

  void emptyCache(c10::MempoolId_t /*pool*/) override {
    translating_errors("empty_cache", [] { gpupool::detail::check(gpupool_trim(nullptr)); });
  }

  // A client has one stream, and the daemon frees a buffer only after its last use.
  void recordStream(const c10::DataPtr& /*address*/, c10::Stream /*stream*/) override {}

  // Spare memory is the daemon's, so nothing is reserved here that is not allocated.
  c10::CachingDeviceAllocator::DeviceStats getDeviceStats(c10::DeviceIndex device) override {
    const auto lock = lock_tables();
    const auto& [storages, bytes] = slots().usage[device];
    constexpr auto kAll = static_cast<size_t>(c10::CachingAllocator::StatType::AGGREGATE);
    c10::CachingDeviceAllocator::DeviceStats stats;
    stats.allocation[kAll] = stats.segment[kAll] = stats.active[kAll] = storages;
    stats.allocated_bytes[kAll] = stats.reserved_bytes[kAll] = bytes;
    stats.active_bytes[kAll] = stats.requested_bytes[kAll] = bytes;
    return stats;
  }

  void resetAccumulatedStats(c10::DeviceIndex device) override { reset(device, &Stat::reset_accumulated); }
  void resetPeakStats(c10::DeviceIndex device) override { reset(device, &Stat::reset_peak); }

 private:
  static void reset(c10::DeviceIndex device, void (Stat::*how)()) {
    const auto lock = lock_tables();
    auto& [storages, bytes] = slots().usage[device];
    (storages.*how)();
    (bytes.*how)();
  }
};

}  // namespace

c10::Allocator* device_allocator() {
  static auto* const allocator = new Allocator;
  return allocator;
}

c10::DataPtr address_for(gpupool::Array array, size_t bytes) {
  const auto device = static_cast<c10::DeviceIndex>(array.device());
  const auto lock = lock_tables();
  auto& [all, unused, usage] = slots();
  if (unused.empty()) {
    TORCH_CHECK_WITH(OutOfMemoryError, all.size() < kMostSlots, "a process can hold ", kMostSlots, " gpupool storages");
    unused.push_back(all.size());
    all.emplace_back();
  }
  const size_t number = unused.back();
  unused.pop_back();
  all[number] = {std::move(array), bytes, device};
  usage[device].storages.increase(1);
  usage[device].bytes.increase(bytes);
  void* address = std::bit_cast<void*>(kMarker + (number << kOffsetBits));
  return {address, address, free_slot, {kDeviceType, device}};
}

bool is_stand_in(const void* address) { return slot_number(address) < kMostSlots; }

Location locate(const void* address) {
  const auto lock = lock_tables();
  const size_t number = slot_number(address);
  TORCH_CHECK(number < slots().all.size() && slots().all[number].buffer.handle() != nullptr,
              "this tensor's storage has been freed, or is not gpupool's memory");
  const Slot& slot = slots().all[number];
  return {slot.buffer, static_cast<int64_t>(std::bit_cast<uintptr_t>(address) & kMostBytes), slot.bytes};
}

gpupool::Array bytes_at(const void* address, size_t bytes) {
  const Location location = locate(address);
  const auto length = static_cast<int64_t>(bytes);
  const int64_t stride = 1;
  const gpupool_layout layout{GPUPOOL_UINT8, 1, &length, &stride, location.offset_bytes};
  return gpupool::Array(std::in_place, gpupool_view, location.buffer.handle(), &layout);
}

}  // namespace gpupool_torch
