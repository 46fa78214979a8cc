#include "generator.hpp"

#include <ATen/EmptyTensor.h>

#include <cstring>
#include <map>

#include "device.hpp"
#include "storage.hpp"
#include "table_lock.hpp"

namespace gpupool_torch {
namespace {

// The state has the form of a CUDA generator's, so that either can restore a checkpoint of the other. The numbers that
// follow from it differ.
struct State {
  uint64_t seed;
  uint64_t offset;
};
constexpr uint64_t kOffsetStep = 4;  // CUDA accepts only multiples of this

class Generator final : public c10::GeneratorImpl {
 public:
  Generator(c10::DeviceIndex device, State state)
      : GeneratorImpl({kDeviceType, device}, c10::DispatchKeySet(c10::DispatchKey::PrivateUse1)), state_(state) {}

  void set_current_seed(uint64_t seed) override { state_ = {seed, 0}; }
  uint64_t current_seed() const override { return state_.seed; }
  void set_offset(uint64_t offset) override { state_.offset = offset; }
  uint64_t get_offset() const override { return state_.offset; }

  uint64_t seed() override {
    set_current_seed(c10::detail::getNonDeterministicRandom());
    return state_.seed;
  }

  void set_state(const c10::TensorImpl& bytes) override {
    at::detail::check_rng_state(bytes);
    TORCH_CHECK(bytes.numel() == sizeof(State), "a generator's state has ", sizeof(State), " bytes, not ",
                bytes.numel());
    std::memcpy(&state_, bytes.data(), sizeof(State));
  }

  c10::intrusive_ptr<c10::TensorImpl> get_state() const override {
    const at::TensorBase bytes = at::detail::empty_cpu({sizeof(State)}, at::kByte);
    std::memcpy(bytes.mutable_data_ptr(), &state_, sizeof(State));
    return bytes.getIntrusivePtr();
  }

 protected:
  Generator* clone_impl() const override { return new Generator(device().index(), state_); }

 private:
  State state_;
};

// Guarded by lock_tables(), and never destroyed.
struct Defaults {
  uint64_t seed = c10::detail::getNonDeterministicRandom();  // for the generators that are yet to be made
  std::map<c10::DeviceIndex, at::Generator> by_device;
};

Defaults& defaults() {
  static auto* const defaults = new Defaults;
  return *defaults;
}

c10::DeviceIndex or_current(c10::DeviceIndex device) { return device >= 0 ? device : current_device().index(); }

}  // namespace

at::Generator new_generator(c10::DeviceIndex device) {
  return at::make_generator<Generator>(or_current(device), State{c10::default_rng_seed_val, 0});
}

const at::Generator& default_generator(c10::DeviceIndex device) {
  device = or_current(device);
  const auto lock = lock_tables();
  at::Generator& generator = defaults().by_device[device];
  if (!generator.defined()) generator = at::make_generator<Generator>(device, State{defaults().seed, 0});
  return generator;
}

void seed_default_generators(uint64_t seed) {
  const auto lock = lock_tables();
  defaults().seed = seed;
  for (auto& [device, generator] : defaults().by_device) {
    const std::scoped_lock generator_lock(generator.mutex());
    generator.set_current_seed(seed);
  }
}

gpupool_distribution next_draw(int32_t kind, const std::optional<at::Generator>& generator) {
  at::Generator source = generator && generator->defined() ? *generator : default_generator(-1);
  TORCH_CHECK(source.device().type() == kDeviceType, "Expected a '", kDeviceType,
              "' device type for generator but found '", source.device().type(), "'");
  const auto lock = lock_tables();  // so that no fork happens while the generator is locked
  const std::scoped_lock generator_lock(source.mutex());
  const uint64_t offset = source.get_offset();
  source.set_offset(offset + kOffsetStep);
  return {kind, source.current_seed(), offset, {}, {}};
}

}  // namespace gpupool_torch
