// What running ONNX models needs from a backend. ONNX Runtime brings most of the kernels; the backend brings
// streams, captures and the kernels of fused layers.
#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <span>

#include "daemon/backend/fused_layers.hpp"
#include "daemon/backend/interface.hpp"

namespace gp {

// The work of one run of a model, with all of its addresses. One thread at a time may launch it.
class CapturedRun : public Interface {
 public:
  // Queues the work on one of the backend's streams.
  virtual void launch(void* stream) = 0;
};

// The stream to which one ONNX Runtime session sends its work.
class ModelStream : public Interface {
 public:
  // Null on the CPU, where all work is done by the time its call returns.
  virtual void* handle() const = 0;
  // Queues a copy. Each address may be on the device or on the host.
  virtual void copy(std::byte* to, const std::byte* from, uint64_t bytes) = 0;
  // Waits for all that has been queued. Ends the process if the device has faulted.
  virtual void wait() = 0;
  // Copies bytes from the host to device memory that lasts as long as a capture, and returns their address there.
  using Keep = std::function<std::byte*(std::span<const std::byte>)>;
  // Records the work that `run` queues, without doing it. Throws if `run` does, or if the work involves the host, and
  // so could not be replayed. What `run` refers to must outlast the result.
  virtual std::unique_ptr<CapturedRun> capture(std::function<void()> run, const Keep& keep) = 0;
};

// Each call queues one fused layer on a ModelStream, given by its handle. Thread-safe.
class LayerKernels : public Interface {
 public:
  virtual void launch(const FusedConvolution& layer, void* stream) const = 0;
  virtual void launch(const FusedLinear& layer, void* stream) const = 0;
  virtual void launch(const FusedAttention& layer, void* stream) const = 0;
};

// Thread-safe.
class ModelDevice : public Interface {
 public:
  virtual std::optional<unsigned> gpu() const = 0;
  // Whether the device captures runs. If it does, a session serves one run at a time, and a run at a new shape
  // invalidates the session's earlier captures.
  virtual bool captures() const = 0;
  virtual std::unique_ptr<ModelStream> create_stream() = 0;
  // Whether the device has the kernels of fused layers. If so, load_layer_kernels() waits until they are ready.
  virtual bool fuses_layers() const { return false; }
  virtual std::unique_ptr<const LayerKernels> load_layer_kernels() { return nullptr; }
  // Whether it can also run a FusedLinear.
  virtual bool has_tf32() const { return false; }
  // If sessions leave memory behind, the worker makes way for a new one once this many have ended.
  virtual uint64_t most_ended_sessions() const { return UINT64_MAX; }

  // Held while a session is made or destroyed, and during every capture in the process. Making or destroying a session
  // waits for the whole device, which is an error while any stream is being captured.
  std::mutex capture_mutex;
};

}  // namespace gp
