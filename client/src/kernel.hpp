#pragma once

#include <bitset>
#include <memory>
#include <span>

#include "client/src/client.hpp"
#include "client/src/elementwise.hpp"

namespace gp::client {

struct Argument {
  Input input;
  std::span<const std::byte> raw;  // if not null, the argument is these bytes
};

// A custom kernel. It keeps its source, and registers that with each new session of its client. Thread-safe.
class Kernel {
 public:
  // Waits until the kernel has been compiled.
  Kernel(std::shared_ptr<Client> client, KernelSource source);

  const std::string& name() const { return source_.name; }
  // Notes that the kernel never writes through this parameter. No other thread may be using the kernel.
  void mark_read_only(size_t parameter);
  // Launches the kernel on the device of the arguments' arrays.
  void launch(const ops::LaunchShape& shape, std::span<const Argument> arguments) const;
  // The bytes of a variable of the kernel's module, on the current device.
  Array variable(const std::string& name) const;
  ops::Signature signature() const;  // on the current device

 private:
  struct Registration;
  std::shared_ptr<const Registration> registration(uint32_t device) const;

  const std::shared_ptr<Client> client_;
  const KernelSource source_;
  std::bitset<ops::kMaxKernelParameters> read_only_;
  mutable std::map<uint32_t, std::shared_ptr<const Registration>> registrations_;  // by device, under ForkGuard::lock()
};

}  // namespace gp::client
