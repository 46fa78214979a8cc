#pragma once

#include <functional>
#include <span>
#include <vector>

#include "daemon/worker/models/model_memory.hpp"
#include "daemon/worker/models/session_pool.hpp"

namespace gp {

class ModelHost;

// An input or an output of one run. The layout is contiguous. An encoded value is a vector of bytes.
struct PortValue {
  uint16_t position;
  Layout layout;
  std::byte* data;
};

// One that the worker keeps in a model's own memory.
struct HeldValue : PortValue {
  Allocation memory;
};

// A model in the worker, which all of its clients share. Thread-safe. Destroy it on the host's thread.
class Model : public std::enable_shared_from_this<Model> {
 public:
  // A captured run, with inputs, outputs and activations of its own. Destroy it on the host's thread.
  struct Instance {
    ~Instance();

    std::shared_ptr<Model> model;
    SessionPool::Pin pin;
    std::unique_ptr<RunMemory> memory;
    std::vector<HeldValue> inputs, outputs;  // the first packed output owns the memory of all that are packed
    std::vector<Allocation> arguments;       // of kernels that take them from memory
    std::unique_ptr<CapturedRun> captured;
  };

  // What a run may use, and how it can be stopped.
  struct Terms {
    SessionPool::Lease& lease;
    uint64_t limit_bytes;
    const onnx::OrtRunOptions* options;
  };

  Model(ModelHost& host, pb::ModelImage image, os::Descriptor bytes);
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  ModelHost& host() const { return host_; }
  bool is_loaded() const { return is_loaded_.load(std::memory_order_acquire); }
  // Starts loading it if need be, and calls `done` on any thread. After a failure, the next call tries again.
  using Loaded = std::function<void(const std::optional<Error>&)>;
  void load(Loaded done);

  // The rest is for a loaded model.

  const pb::ModelInfo& info() const { return info_; }
  // What the model takes while nothing runs, without its instances.
  uint64_t weight_bytes() const { return weight_bytes_; }
  // Whether capture() may succeed. Never blocks.
  bool wants_instance() const;

  // Joins the queue for a session that can take these inputs. Never blocks.
  std::unique_ptr<SessionPool::Lease> ask_for_session(std::span<const PortValue> inputs, Time due);

  // These block.
  void run(std::span<const PortValue> inputs, std::span<const PortValue> outputs, const Terms& terms);
  std::vector<HeldValue> run_and_hold(std::span<const PortValue> inputs, std::span<const uint16_t> outputs,
                                      const Terms& terms);
  std::vector<HeldValue> hold(std::span<const PortValue> values, uint64_t limit_bytes);
  // For the shapes that run() has just had under the same lease; only the layouts are used. Null if the run cannot be
  // captured now.
  std::unique_ptr<Instance> capture(std::span<const PortValue> inputs, std::span<const PortValue> outputs,
                                    SessionPool::Lease& lease, uint64_t limit_bytes);

 private:
  using Session = SessionPool::Member;
  using Body = std::function<void(const Session&, RunMemory&)>;

  void try_loading(bool is_last_try);
  void upload_shared_weights(const os::Mapping& bytes, ModelStream& stream);
  void add_session();
  void describe(const onnx::Session& session);
  void grow_later();

  std::unique_ptr<Instance> try_capturing(std::span<const PortValue> inputs, std::span<const PortValue> outputs,
                                          SessionPool::Lease& lease, uint64_t limit_bytes);
  onnx::Value value_of(const PortValue& input, const Session& session) const;
  void with_memory(const Terms& terms, const Body& body);
  std::vector<onnx::Value> execute(const Session& session, std::span<const PortValue> inputs,
                                   std::span<const onnx::Session::Output> outputs, const onnx::OrtRunOptions* options);
  void execute_into(const Session& session, std::span<const PortValue> inputs, std::span<const PortValue> outputs,
                    const onnx::OrtRunOptions* options);

  ModelHost& host_;
  const pb::ModelImage image_;
  const os::Descriptor bytes_;
  const std::shared_ptr<ModelHeap> heap_;

  std::mutex mutex_;
  std::vector<Loaded> waiting_;  // not empty while it is being loaded
  std::atomic<bool> is_loaded_ = false;

  // These do not change once it is loaded.
  pb::ModelInfo info_;
  std::vector<bool> is_unread_;  // by input
  std::unique_ptr<const LayerKernels> layer_kernels_;
  Allocation shared_memory_;
  std::vector<onnx::Value> shared_weights_;  // as in the image
  uint64_t uncounted_bytes_ = 0;             // of weights that the runtime has allocated by itself

  SessionPool sessions_;
  std::atomic<uint64_t> weight_bytes_ = 0;
  std::atomic<bool> may_grow_ = false;  // false while a session is being added, and once no more may be
  std::atomic<size_t> instances_ = 0;
  std::atomic<unsigned> failed_captures_ = 0;
};

}  // namespace gp
