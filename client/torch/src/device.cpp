#include "device.hpp"

#include <ATen/detail/PrivateUse1HooksInterface.h>
#include <c10/core/impl/DeviceGuardImplInterface.h>

#include "errors.hpp"
#include "generator.hpp"
#include "pinned.hpp"
#include "storage.hpp"
#include "tensors.hpp"

namespace gpupool_torch {
namespace {

c10::DeviceIndex device_count() noexcept {
  uint32_t count = 0;
  return gpupool_devices(nullptr, nullptr, &count) == GPUPOOL_OK ? static_cast<c10::DeviceIndex>(count) : 0;
}

// Calls `body` with the device current. An index of -1 means the current device.
template <class Body>
decltype(auto) on_device(c10::DeviceIndex device, std::string_view what, const Body& body) {
  const gpupool::OnDevice guard(device >= 0 ? device : current_device().index());
  return translating_errors(what, body);
}

struct Event {
  gpupool::Future future;
  gpupool::Array clock;  // holds nothing unless the event is timed
};

// A client's jobs on one device run in order, so all of PyTorch's streams there are the same one.
class Guard final : public c10::impl::DeviceGuardImplInterface {
 public:
  c10::DeviceType type() const override { return kDeviceType; }
  c10::DeviceIndex deviceCount() const noexcept override { return device_count(); }
  c10::Device getDevice() const override { return current_device(); }

  void setDevice(c10::Device device) const override {
    const uint32_t count = translating_errors("choosing a device", [] { return gpupool::Client().device_count(); });
    TORCH_CHECK(std::cmp_less(device.index(), count), "invalid device ordinal: there is no ", device,
                ", since this process has ", count, " of gpupool's devices");
    uncheckedSetDevice(device);
  }
  void uncheckedSetDevice(c10::Device device) const noexcept override {
    if (device.has_index()) gpupool_use_device(device.index());
  }
  c10::Device exchangeDevice(c10::Device device) const override {
    const c10::Device before = current_device();
    if (device != before) setDevice(device);
    return before;
  }

  c10::Stream getStream(c10::Device device) const override {
    return c10::Stream(c10::Stream::DEFAULT, device.has_index() ? device : current_device());
  }
  c10::Stream getDefaultStream(c10::Device device) const override { return getStream(device); }
  c10::Stream getNewStream(c10::Device device, int /*priority*/) const override { return getStream(device); }
  c10::Stream getStreamFromGlobalPool(c10::Device device, bool /*urgent*/) const override { return getStream(device); }
  c10::Stream exchangeStream(c10::Stream stream) const override { return getStream(stream.device()); }

  bool queryStream(const c10::Stream& stream) const override {
    // A new future is never ready at once, and so could never show an idle stream.
    synchronizeStream(stream);
    return true;
  }
  void synchronizeStream(const c10::Stream& stream) const override { synchronizeDevice(stream.device_index()); }
  void synchronizeDevice(c10::DeviceIndex device) const override {
    on_device(device, "synchronize", [] { gpupool::Client().synchronize(); });
  }

  void record(void** event, const c10::Stream& stream, c10::DeviceIndex device, c10::EventFlag flag) const override {
    auto* recorded = on_device(stream.device_index(), "recording an event", [&] {
      const bool is_timed = flag == c10::EventFlag::BACKEND_DEFAULT;
      const gpupool::Array clock = is_timed ? gpupool::Array(std::in_place, gpupool_clock, nullptr) : gpupool::Array();
      // The future of an array reports no other job's failure, which so stays for the next synchronize().
      return new Event{(is_timed ? clock : gpupool::Array::empty(GPUPOOL_BOOL, {0})).future(), clock};
    });
    destroyEvent(std::exchange(*event, recorded), device);
  }
  void destroyEvent(void* event, c10::DeviceIndex /*device*/) const noexcept override {
    delete static_cast<Event*>(event);
  }
  // Copies between devices wait, so no other order between them can be seen.
  void block(void* /*event*/, const c10::Stream& /*stream*/) const override {}
  bool queryEvent(void* event) const override {
    return event == nullptr || translating_errors("query", [&] { return copy_of(event).future.ready(); });
  }
  void synchronizeEvent(void* event) const override {
    if (event != nullptr) translating_errors("synchronize", [&] { copy_of(event).future.wait(); });
  }
  double elapsedTime(void* start, void* end, c10::DeviceIndex /*device*/) const override {
    TORCH_CHECK_VALUE(start != nullptr && end != nullptr, "both events must be recorded before they are compared");
    const std::array events{copy_of(start), copy_of(end)};
    return translating_errors("elapsed_time", [&] {
      return static_cast<double>(events[1].clock.item<int64_t>() - events[0].clock.item<int64_t>()) / 1e6;
    });
  }

 private:
  // A wait lets other threads run, and one of them may record the event again.
  static Event copy_of(void* event) { return *static_cast<Event*>(event); }
};

class Hooks final : public at::PrivateUse1HooksInterface {
 public:
  bool isBuilt() const override { return true; }
  bool isAvailable() const override { return device_count() > 0; }
  bool hasPrimaryContext(c10::DeviceIndex /*device*/) const override { return true; }

  c10::DeviceIndex deviceCount() const override { return device_count(); }
  c10::DeviceIndex getCurrentDevice() const override { return current_device().index(); }
  void setCurrentDevice(c10::DeviceIndex device) const override { Guard().setDevice({kDeviceType, device}); }
  c10::DeviceIndex exchangeDevice(c10::DeviceIndex device) const override {
    return Guard().exchangeDevice({kDeviceType, device}).index();
  }
  c10::DeviceIndex maybeExchangeDevice(c10::DeviceIndex device) const override { return exchangeDevice(device); }
  c10::Device getDeviceFromPtr(void* address) const override {
    return {kDeviceType, static_cast<c10::DeviceIndex>(locate(address).buffer.device())};
  }

  const at::Generator& getDefaultGenerator(c10::DeviceIndex device) const override { return default_generator(device); }
  at::Generator getNewGenerator(c10::DeviceIndex device) const override { return new_generator(device); }

  c10::Allocator* getPinnedMemoryAllocator() const override { return pinned_allocator(); }
  bool isPinnedPtr(const void* address) const override { return is_pinned(address); }

  void resizePrivateUse1Bytes(const c10::Storage& storage, size_t bytes) const override {
    resize_storage(storage, bytes);
  }
};

}  // namespace

c10::Device current_device() {
  const uint32_t index = translating_errors("connecting", [] { return gpupool::Client().device(); });
  return {kDeviceType, static_cast<c10::DeviceIndex>(index)};
}

void register_device() {
  // PyTorch keeps these for the life of the process.
  static auto* const guard = new Guard;
  static auto* const hooks = new Hooks;
  c10::impl::registerDeviceGuard(kDeviceType, guard);
  at::RegisterPrivateUse1HooksInterface(hooks);
  c10::SetAllocator(kDeviceType, device_allocator());
}

void forget_cuda() { c10::impl::registerDeviceGuard(c10::kCUDA, nullptr); }

}  // namespace gpupool_torch
