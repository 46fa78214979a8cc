// What a worker needs from a device. A backend is made once per process and never destroyed.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>

#include "daemon/backend/job.hpp"
#include "daemon/backend/resource_cache.hpp"
#include "proto/base/units.hpp"
#include "proto/os/descriptor.hpp"
#include "proto/os/memory.hpp"

namespace gp {

struct Interface {
  Interface() = default;
  Interface(const Interface&) = delete;
  Interface& operator=(const Interface&) = delete;
  virtual ~Interface() = default;
};

inline constexpr uint64_t kSlabUnitBytes = 2 * kMiB;

// Device memory that lasts for as long as any process holds its descriptor.
class Slab : public Interface {
 public:
  virtual std::byte* data() const = 0;
  // Blocks until every byte is zero.
  virtual void clear() = 0;
};

struct NewSlab {
  std::unique_ptr<Slab> slab;
  os::Descriptor descriptor;
};

// Lets the device reach a mapping. Destroy it on the gate, before the mapping.
class Pin : public Interface {
 public:
  virtual std::byte* device_address() const = 0;
};

// Runs jobs in order, asynchronously. Used by one thread.
class Stream : public Interface {
 public:
  // The job may be changed on return. What it points to, and `resource`, must last until a later mark is reached.
  virtual void run(const Job& job, const Resource* resource, std::byte* scratch) = 0;

  // Once all earlier jobs have finished, the device stores `value` at `device_address` (unless that is null), and
  // then reached() becomes at least the number returned.
  virtual uint64_t mark(std::byte* device_address, uint64_t value) = 0;
  // No client can influence it. Cheap enough to spin on.
  virtual uint64_t reached() const = 0;

  // Ends the process with kExitDeviceFault if the device has faulted, since no mark would be reached again.
  virtual void check_health() = 0;
};

// Runs the jobs whose libraries load on first use, wait for the device and can fail on the data: kSolver and
// kConvolve. Used by one thread, which is not a dispatch thread.
class BlockingRunner : public Interface {
 public:
  // Returns 0 once the job has finished. If `scratch` is too small it does nothing, and returns the bytes it needs.
  virtual uint64_t run(const Job& job, std::span<std::byte> scratch) = 0;
};

constexpr bool is_blocking(wire::Opcode opcode) {
  return opcode == wire::Opcode::kSolver || opcode == wire::Opcode::kConvolve;
}

struct Needs {
  std::shared_ptr<const Resource> resource;  // may not be ready yet
  uint64_t scratch_bytes = 0;                // besides the resource's
};

// A loaded custom kernel. Backends derive from it.
struct LoadedKernel : Resource::Value {
  std::shared_ptr<const KernelCode> code;                 // kept, so that the next client to bring it finds it loaded
  std::optional<std::vector<ops::Parameter>> parameters;  // where the image tells
  uint32_t max_block_threads = 0;
  uint32_t max_shared_bytes = 0;
};

// All members are thread-safe.
class Backend : public Interface {
 public:
  struct Info {
    std::string name;
    std::string architecture;
    uint64_t memory_bytes;
    unsigned dispatch_threads;
    Duration spin;  // how long waiting is better done without sleeping
  };

  // What the worker lends. The caches build and destroy on the gate.
  struct Services {
    ResourceCache& plans;
    ResourceCache& kernels;
    // Compiles one of gpupool's own kernels in another process. `done` runs on any thread, with the image or the error.
    std::function<void(std::string source, std::function<void(std::string, std::optional<Error>)> done)> compile;
  };

  virtual const Info& info() const = 0;

  // Every thread calls this before any other member.
  virtual void enter_thread() = 0;

  // These block, and throw kOutOfMemory. The size is a multiple of kSlabUnitBytes, and a new slab is all zeros.
  virtual NewSlab create_slab(uint64_t bytes) = 0;
  virtual std::unique_ptr<Slab> open_slab(const os::Descriptor& descriptor, uint64_t bytes) = 0;

  // Null if it cannot be pinned. Transfers then still work, more slowly.
  virtual std::unique_ptr<Pin> pin(const os::Mapping& mapping) = 0;

  // For one dispatch thread. They share its library handles, which are warm on return.
  virtual std::vector<std::unique_ptr<Stream>> create_streams() = 0;

  virtual std::unique_ptr<BlockingRunner> create_blocking_runner() = 0;

  // For a built-in job that goes to a stream. Never blocks: what is missing starts being built. A copy between
  // contiguous operands of one dtype needs nothing, so the worker runs its own without asking.
  virtual Needs prepare(const Job& job) = 0;

  // Called on the gate.
  virtual std::unique_ptr<LoadedKernel> load(const KernelCode& code) = 0;
};

// Each worker program links one definition. It throws the reason if the device cannot be used.
std::unique_ptr<Backend> create_backend(unsigned device, const Backend::Services& services);

}  // namespace gp
