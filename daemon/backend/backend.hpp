// What a worker needs from a device. A backend is made once per process and never destroyed.
#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>

#include "daemon/backend/job.hpp"
#include "daemon/backend/model_device.hpp"
#include "daemon/backend/resource_cache.hpp"
#include "daemon/backend/variables.hpp"
#include "daemon/common/optimisations.hpp"
#include "proto/base/units.hpp"
#include "proto/os/descriptor.hpp"
#include "proto/os/memory.hpp"

namespace gp {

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

// Lets the device reach a mapping of host memory. Destroy the Pin on the loader thread, before the mapping.
class Pin : public Interface {
 public:
  virtual std::byte* device_address() const = 0;
};

// Runs jobs in order, asynchronously. A stream may hold jobs back until the next fence. Used by one thread.
class Stream : public Interface {
 public:
  // The caller may change the job once this returns. The memory that the job points to, and `resource`, must last until
  // a later fence is reached.
  virtual void run(CheckedJob job, const Resource* resource, std::byte* scratch) = 0;

  // Once all earlier jobs have finished, the device stores `value` at `device_address` (unless that is null), and
  // then reached() becomes at least the number returned, which counts the fences.
  virtual uint64_t fence(std::byte* device_address, uint64_t value) = 0;
  // The number of fences reached, which no client can influence. Reading it is cheap enough to spin on, calls no
  // driver, and is safe on any thread.
  virtual uint64_t reached() const = 0;

  // Ends the process with kExitDeviceFault if the device has faulted, since no fence would be reached again.
  virtual void check_health() = 0;
};

// A stream for one small piece of work, which may share its launches with other clients' work. It takes a batchable
// fused kernel, or jobs that its Batcher has agreed to; then a fence; and nothing more until that fence is reached.
class BatchSlot : public Stream {
 public:
  // Whether the slot's work was launched together with another slot's. Valid once the fence has been reached.
  virtual bool shared_a_launch() const = 0;
};

// Launches the work in batch slots. Each dispatch thread has its own, but a launch may take any thread's slots.
class Batcher : public Interface {
 public:
  static constexpr size_t kMostJobs = 16;

  // The slots last as long as the batcher.
  virtual std::vector<BatchSlot*> slots() = 0;
  // Whether a slot would take all of these jobs, one by one. Their operands have no addresses yet.
  virtual bool takes(std::span<const CheckedJob> jobs) = 0;
  // Launches the work that waits in the slots, unless another thread is launching. Some work may be left for a later
  // call.
  virtual void flush() = 0;
};

// Runs the operations that block (see ops::Properties). Used by one library thread.
class BlockingRunner : public Interface {
 public:
  // Returns 0 once the job has finished. If `scratch` is too small, does nothing and returns the bytes needed.
  virtual uint64_t run(CheckedJob job, std::span<std::byte> scratch) = 0;
  // The size of the scratch that run() should get. Loads the job's library, and touches no operand.
  virtual uint64_t workspace_bytes(CheckedJob job) = 0;
};

// Whether a new worker should prepare the job ahead of time, from its record alone.
inline bool can_be_warmed(const Job& job) {
  return job.opcode == wire::Opcode::kOperation && !job.properties().loads_library;
}

// What a job needs before it can go to a stream.
struct Needs {
  std::shared_ptr<const Resource> resource;  // a kernel or a plan, which may not be ready yet; or null
  uint64_t scratch_bytes = 0;                // besides what the resource asks for
};

// The result of one client's last cache lookup. With it, a client that repeats a job touches nothing that other threads
// use.
struct Memo {
  std::string key;
  std::shared_ptr<const Resource> resource;
};

// A compiled custom kernel. Clients that register the same one share it, unless its module has variables.
struct KernelCode {
  // One of the module's variables, as the compiler found it.
  struct Symbol {
    std::string name;
    bool is_constant;  // no kernel of the image writes it
    int64_t offset;  // from the entry point. This and `bytes` are for the CPU backend, whose loader cannot report them
    uint64_t bytes;
  };

  uint64_t serial;  // never reused
  std::string image;
  std::string entry;  // empty if the module is loaded only for its variables
  // Kernels with the same nonzero `instance` have one image, and may share one loaded copy of it. Other kernels never
  // share a copy.
  uint64_t instance = 0;
  std::vector<Symbol> variables = {};
};

// A loaded custom kernel. Backends derive from it.
struct LoadedKernel : Resource::Value {
  std::shared_ptr<const KernelCode> code;  // kept, so that the next client to register it finds it loaded
  std::optional<std::vector<ops::Parameter>> parameters;  // known only if the image describes them
  uint32_t max_block_threads = 0;
  uint32_t max_shared_bytes = 0;
  uint32_t registers = 0, static_shared_bytes = 0, constant_bytes = 0;
  uint64_t local_bytes = 0;                    // local memory that the device must reserve per thread
  std::shared_ptr<const Variables> variables;  // null if its module has none
};

// All members are thread-safe.
class Backend : public Interface {
 public:
  // Rough figures, for telling long jobs from short ones.
  struct Speeds {
    double bytes_per_us = 1;
    double flops_per_us = 1;
    double half_speedup = 1;          // how many times faster float16 matmuls are
    double double_slowdown = 1;       // how many times slower float64 arithmetic is
    unsigned width = 1;               // jobs that run side by side at those speeds
    unsigned blocks_to_fill = 1;      // a launch of fewer blocks leaves room for other jobs
    unsigned launches_per_fence = 1;  // the most launches of quick custom kernels between two fences
  };

  struct Info {
    std::string name;
    std::string architecture;
    uint64_t memory_bytes;
    unsigned dispatch_threads;
    // How long a dispatch thread, and a client, should spin before sleeping. A client that sleeps must be woken by a
    // dispatch thread, which may be busy.
    Duration spin, client_spin;
    Speeds speeds;
    // Whether the loader thread's calls wait for every running job, and hold up all launches meanwhile.
    bool loader_thread_stalls = false;
    uint64_t resident_threads = 0;
    uint64_t free_local_bytes = 0;        // local memory that is always reserved for each resident thread
    std::vector<std::string> uuids = {};  // of all visible GPUs, in order, as nvidia-smi prints them after "GPU-"
    uint64_t spared_bytes = 0;            // the part of `memory_bytes` that clients do not get by default
    bool resets_purge_memory = false;     // the system may reset the device, and every slab then loses its contents
  };

  // What the worker provides to a backend. The caches build and destroy their values on the loader thread.
  struct Services {
    TaskThread& loader_thread;
    ResourceCache& plans;
    ResourceCache& kernels;
    ResourceCache& graphs;
    ResourceCache& general_kernels;  // it drops nothing
    // Compiles one of gpupool's own kernels in another process. `done` runs on any thread, with the image or the error.
    // With kSometime, `done` is put off until loading the kernel would hold nobody up for long.
    using Compiled = std::function<void(std::string, std::optional<Error>)>;
    enum class Need : uint8_t { kNow, kSometime };
    std::function<void(std::string source, Need, Compiled done)> compile;
    // If a realtime client is at work, has the planner process make this plan first. `then` runs afterwards on any
    // thread, whether or not the planner succeeded.
    std::function<void(const ops::FftProblem&, std::function<void()> then)> precompile;
    // Whether a long job is in flight. Building anything would then hold up every client, so optional builds should
    // wait.
    std::function<bool()> has_long_job;
    // Whether more than one client is at work, and whether more clients are at work than there are cores for.
    std::function<bool()> has_several_clients;
    std::function<bool()> is_crowded;
    Optimisations optimisations;
    // Whether slabs are exported to the supervisor. If not, no slab needs a descriptor.
    bool exports = true;
    // Whether a GPU's fences may be written by stream memory operations. If not, a kernel writes them.
    bool uses_stream_memory_ops = true;
  };

  virtual const Info& info() const = 0;
  // What programs ask a CUDA device, each under the name that follows "cudaDevAttr", and also "DriverVersion".
  virtual std::map<std::string, int64_t> attributes() const { return {}; }
  // Which of the driver's optional features and which libraries are in use, in words for a bug report.
  virtual std::map<std::string, std::string> features() const { return {}; }

  // Every thread calls this before any other member.
  virtual void enter_thread() = 0;

  // These two block, and may throw kOutOfMemory. `bytes` is a multiple of kSlabUnitBytes. A new slab is all zeros, and
  // its descriptor is empty if the device cannot export its memory.
  virtual NewSlab create_slab(uint64_t bytes) = 0;
  virtual std::unique_ptr<Slab> open_slab(const os::Descriptor& descriptor, uint64_t bytes) = 0;

  // Copies memory; each address may be on the device or on the host. Blocks, but waits for no job stream.
  virtual void copy(std::byte* to, const std::byte* from, uint64_t bytes) = 0;

  // Returns null if the mapping cannot be pinned. Transfers then still work, more slowly.
  virtual std::unique_ptr<Pin> pin(const os::Mapping& mapping) = 0;

  struct Streams {
    static constexpr size_t kMostUrgent = 2;

    std::vector<std::unique_ptr<Stream>> ordinary;  // these share library handles
    std::unique_ptr<Batcher> batcher = nullptr;     // null if nothing is batched
    // Makes one more stream, like the ordinary ones except that the device takes its jobs first. The call waits for no
    // job.
    std::function<std::unique_ptr<Stream>()> create_urgent = nullptr;
  };
  // Creates the streams for one dispatch thread.
  virtual Streams create_streams() = 0;

  virtual std::unique_ptr<BlockingRunner> create_blocking_runner() = 0;
  virtual ModelDevice& model_device() = 0;

  // Gives what a transfer needs, or an operation that goes to a stream. Never blocks: a missing resource starts being
  // built. A copy between contiguous operands of one dtype needs nothing, so the worker runs its own copies without
  // calling this. An undo copy may be quicker with its resource, but also runs without it.
  virtual Needs prepare(CheckedJob job) = 0;

  // Like prepare(). But while the job's own kernel is being built, it may give a slower one that is ready.
  virtual Needs prepare_at_once(CheckedJob job) { return prepare(job); }

  // The `scratch_bytes` that prepare() would give. Builds nothing.
  virtual uint64_t workspace_bytes(CheckedJob job) const = 0;

  // Like prepare(), for a job that has a fused kernel. Returns nullopt if, this time, the jobs that were fused should
  // run one by one instead.
  virtual std::optional<Needs> prepare_fused_kernel(CheckedJob job, Memo& memo) = 0;

  // Called on the loader thread.
  virtual std::unique_ptr<LoadedKernel> load(const KernelCode& code) = 0;
  virtual void return_local_memory() {}
};

// Each worker program links one definition of these two.

// For a standby: does the part of create_backend()'s work that takes nothing from the device. May throw.
void prepare_backend();
// Throws the reason if the device cannot be used.
std::unique_ptr<Backend> create_backend(unsigned device, const Backend::Services& services);

}  // namespace gp
