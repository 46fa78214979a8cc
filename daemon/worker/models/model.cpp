#include "daemon/worker/models/model.hpp"

#include <algorithm>
#include <cstdio>
#include <unordered_map>
#include <unordered_set>

#include "daemon/onnx/element_types.hpp"
#include "daemon/onnx/values.hpp"
#include "daemon/worker/models/model_host.hpp"
#include "proto/os/fault.hpp"
#include "proto/os/system.hpp"
#include "proto/wire/model.hpp"

namespace gp {
namespace {

constexpr size_t kMostSessions = 8;
constexpr size_t kMostInstances = 64;
// One failed capture may be another thread's doing. After this many in a row, the model is the cause.
constexpr unsigned kMostFailedCaptures = 3;
// A model gets more sessions only if each adds no more than this, or an eighth of the shared weights.
constexpr uint64_t kSmallSessionBytes = 16 * kMiB;
// Other clients' transfers get their turns between the pieces of the weights.
constexpr uint64_t kWeightPieceBytes = 4 * kMiB;

std::vector<HeldValue> allocate_like(std::span<const PortValue> values, RunMemory& memory) {
  std::vector<HeldValue> held;
  for (const PortValue& value : values) {
    Allocation allocation = memory.take(value.layout.bytes());
    held.push_back({{value.position, value.layout, allocation.get()}, std::move(allocation)});
  }
  return held;
}

// Lays the values out as a client does the outputs of a packed run.
std::vector<HeldValue> allocate_packed(std::span<const PortValue> values, RunMemory& memory) {
  int64_t total_bytes = 0;
  for (const PortValue& value : values) total_bytes += wire::packed_bytes(value.layout.bytes());
  Allocation packed = memory.take(total_bytes);
  std::byte* next = packed.get();
  std::vector<HeldValue> held;
  for (const auto& [position, layout, data] : values) {
    if (const int64_t bytes = wire::packed_bytes(layout.bytes()); bytes != 0) {
      held.push_back({{position, layout, std::exchange(next, next + bytes)}, std::exchange(packed, nullptr)});
    } else {
      Allocation own = memory.take(layout.bytes());
      held.push_back({{position, layout, own.get()}, std::move(own)});
    }
  }
  return held;
}

bool fits_declaration(const Dims& shape, const pb::ModelInfo::Port& port) {
  const auto fits = [](int64_t length, const auto& axis) { return axis.length() < 0 || axis.length() == length; };
  return port.axes().empty() || std::ranges::equal(shape, port.axes(), fits);
}

}  // namespace

Model::Instance::~Instance() {
  if (!captured) return;
  --model->instances_;
  --model->host_.counters().model_instances;
}

Model::Model(ModelHost& host, pb::ModelImage image, os::Descriptor bytes)
    : host_(host),
      image_(std::move(image)),
      bytes_(std::move(bytes)),
      heap_(host.create_heap(image_.serial())),
      sessions_(host.device().captures()) {}

Model::~Model() {
  if (!is_loaded()) return;
  WorkerCounters& counters = host_.counters();
  --counters.models;
  counters.model_fused_layers -= image_.fused_layers();
  counters.model_sessions -= sessions_.size();
  counters.model_bytes -= uncounted_bytes_;
}

void Model::load(Loaded done) {
  std::unique_lock lock(mutex_);
  if (is_loaded()) {
    lock.unlock();
    return done(std::nullopt);
  }
  waiting_.push_back(std::move(done));
  if (waiting_.size() == 1) host_.post([self = shared_from_this()] { self->try_loading(false); });
}

void Model::try_loading(bool is_last_try) {
  std::optional<Error> error;
  host_.is_loading = true;
  try {
    add_session();
    ++host_.counters().models;
    host_.counters().model_fused_layers += image_.fused_layers();
  } catch (...) {
    error = current_error();
    shared_weights_.clear();
    shared_memory_.reset();
  }
  host_.is_loading = false;
  os::return_free_memory();
  // Running out of memory has made the unused models go, but they are destroyed by this same thread.
  if (error && error->code() == Code::kOutOfMemory && !is_last_try) {
    return host_.post([self = shared_from_this()] { self->try_loading(true); });
  }
  std::unique_lock lock(mutex_);
  is_loaded_.store(!error, std::memory_order_release);
  const std::vector<Loaded> waiting = std::exchange(waiting_, {});
  lock.unlock();
  for (const Loaded& done : waiting) done(error);
}

void Model::upload_shared_weights(const os::Mapping& bytes, ModelStream& stream) {
  const uint64_t size = image_.shared_bytes();
  shared_memory_ = RunMemory(heap_, host_.client_memory_bytes(), &stream).take(size);
  for (uint64_t offset = 0; offset < size; offset += kWeightPieceBytes) {
    stream.copy(shared_memory_.get() + offset, bytes.data() + image_.external_bytes() + offset,
                std::min(kWeightPieceBytes, size - offset));
    stream.wait();
  }
  for (const pb::ModelImage::SharedWeight& weight : image_.shared_weights()) {
    const Dims shape = onnx::dims_of(weight.shape());
    shared_weights_.push_back(
        onnx::wrap_array(host_.runtime(), Layout::contiguous(checked_dtype(weight.dtype()), shape),
                         shared_memory_.get() + weight.offset_bytes(), host_.runtime().device_memory()));
  }
}

void Model::add_session() {
  const bool is_first = !is_loaded();
  ++host_.sessions_begun;
  const onnx::Runtime& runtime = host_.start_runtime(image_.runtime_path());
  const os::Mapping bytes(bytes_);
  auto stream = host_.device().create_stream();
  if (is_first && image_.fused_layers() != 0) layer_kernels_ = host_.device().load_layer_kernels();
  if (is_first) upload_shared_weights(bytes, *stream);

  std::unique_ptr<const onnx::Session> session;
  uint64_t own_bytes = 0;
  {
    const std::scoped_lock lock(host_.device().capture_mutex);
    RunMemory memory(heap_, host_.client_memory_bytes(), stream.get());
    try {
      const RunMemory::Scope scope(memory);
      session = std::make_unique<onnx::Session>(runtime, image_, bytes.data(), stream->handle(), layer_kernels_.get());
    } catch (const Error& error) {
      throw Error(memory.refusal().value_or(error));
    }
    own_bytes = memory.live_bytes();
    if (is_first) describe(*session);
  }
  if (is_first && !runtime.gpu()) {
    // On the CPU, the runtime keeps many weights where it has parsed them, and does not ask the allocator.
    const uint64_t least_bytes = image_.external_bytes() + image_.graph_bytes();
    uncounted_bytes_ = least_bytes - std::min(least_bytes, own_bytes);
    host_.counters().model_bytes += uncounted_bytes_;
  }
  weight_bytes_ += own_bytes + (is_first ? uncounted_bytes_ + bytes_of(shared_memory_) : 0);
  sessions_.add(std::move(stream), std::move(session));
  ++host_.counters().model_sessions;
  may_grow_ = host_.device().captures() && !image_.has_static_inputs() && sessions_.size() < kMostSessions &&
              own_bytes <= std::max(kSmallSessionBytes, image_.shared_bytes() / 8);
}

// The shared weights are inputs of the session, but not of the model that the client has given.
void Model::describe(const onnx::Session& session) {
  info_ = session.describe();
  info_.set_has_fixed_shapes(image_.has_fixed_shapes());
  std::unordered_map<std::string_view, bool> is_input;
  for (const auto& weight : image_.shared_weights()) is_input[weight.name()] = weight.is_input();
  google::protobuf::RepeatedPtrField<pb::ModelInfo::Port> all;
  all.Swap(info_.mutable_inputs());
  for (const pb::ModelInfo::Port& port : all) {
    const auto shared = is_input.find(port.name());
    if (shared != is_input.end() && !shared->second) continue;
    (*info_.add_inputs() = port).set_has_default(port.has_default() || shared != is_input.end());
  }
  const std::unordered_set<std::string> unread(image_.unread_inputs().begin(), image_.unread_inputs().end());
  is_unread_.clear();
  for (const pb::ModelInfo::Port& port : info_.inputs()) is_unread_.push_back(unread.contains(port.name()));
}

// Keeps a session in reserve for the next new shape, so that no run waits for one to be made.
void Model::grow_later() {
  if (!may_grow_ || !sessions_.is_full() || !may_grow_.exchange(false)) return;
  host_.post([self = shared_from_this()] {
    try {
      self->add_session();
    } catch (...) {
      std::ignore = std::fprintf(stderr, "a model gets no more sessions: %s\n", current_error().what());
    }
  });
}

// A model with static inputs refuses any other shape before it runs anything, so all of its runs count as one shape.
std::unique_ptr<SessionPool::Lease> Model::ask_for_session(std::span<const PortValue> inputs, Time due) {
  std::string shape;
  if (!image_.has_static_inputs()) {
    for (const PortValue& input : inputs) shape += cat(input.position, input.layout.shape);
  }
  return std::make_unique<SessionPool::Lease>(sessions_, std::move(shape), due);
}

void Model::with_memory(const Terms& terms, const Body& body) {
  const Session& session = terms.lease.member();
  RunMemory memory(heap_, terms.limit_bytes, session.stream.get());
  try {
    const RunMemory::Scope scope(memory);
    const os::FaultScope fault_scope(kExitDeviceFault);
    body(session, memory);
  } catch (const Error& error) {
    throw Error(memory.refusal().value_or(error));
  }
  terms.lease.note_success();
  grow_later();
}

// Null for an optional input that is absent.
onnx::Value Model::value_of(const PortValue& input, const Session& session) const {
  const onnx::Runtime& runtime = host_.runtime();
  if (!info_.inputs(input.position).has_dtype()) {
    std::string encoded(input.layout.bytes(), '\0');
    session.stream->copy(reinterpret_cast<std::byte*>(encoded.data()), input.data, encoded.size());
    session.stream->wait();
    return onnx::decode_value(runtime, encoded);
  }
  // The runtime would download an input that nothing reads, unless it is told that the input is on the host already.
  if (is_unread_[input.position]) return onnx::wrap_array(runtime, input.layout, input.data, runtime.host_memory());
  if (!image_.writes_inputs()) return onnx::wrap_array(runtime, input.layout, input.data, runtime.device_memory());
  onnx::Value copy = onnx::allocate_array(runtime, input.layout, host_.allocator());
  session.stream->copy(onnx::data_of(runtime, copy.get()), input.data, input.layout.bytes());
  session.stream->wait();
  return copy;
}

std::vector<onnx::Value> Model::execute(const Session& session, std::span<const PortValue> inputs,
                                        std::span<const onnx::Session::Output> outputs,
                                        const onnx::OrtRunOptions* options) {
  std::vector<onnx::Value> values;
  std::vector<onnx::Session::Input> named;
  named.reserve(shared_weights_.size() + inputs.size());
  // The weights go first, so that an input of the same name replaces one.
  for (int index = 0; index < image_.shared_weights_size(); ++index) {
    named.push_back({image_.shared_weights(index).name().c_str(), shared_weights_[index].get()});
  }
  for (const PortValue& input : inputs) {
    values.push_back(value_of(input, session));
    if (values.back()) named.push_back({info_.inputs(input.position).name().c_str(), values.back().get()});
  }
  return session.session->run(named, outputs, options);
}

void Model::execute_into(const Session& session, std::span<const PortValue> inputs, std::span<const PortValue> outputs,
                         const onnx::OrtRunOptions* options) {
  const onnx::Runtime& runtime = host_.runtime();
  std::vector<onnx::Value> places;
  std::vector<onnx::Session::Output> named;
  for (const PortValue& output : outputs) {
    const pb::ModelInfo::Port& port = info_.outputs(output.position);
    if (!port.has_dtype() || port.dtype() != static_cast<uint32_t>(output.layout.dtype)) {
      fail(Code::kInvalidType, "the output ", printable(port.name()), " is a ", port.type());
    }
    places.push_back(onnx::wrap_array(runtime, output.layout, output.data, runtime.device_memory()));
    // Many models declare a wrong shape for an output. The runtime lets that pass only if it allocates the output.
    const bool may_write_in_place = fits_declaration(output.layout.shape, port);
    named.push_back({port.name().c_str(), may_write_in_place ? places.back().get() : nullptr, runtime.device_memory()});
  }
  const std::vector<onnx::Value> results = execute(session, inputs, named, options);
  for (size_t index = 0; index < outputs.size(); ++index) {
    const auto& [position, layout, data] = outputs[index];
    if (const Dims shape = onnx::shape_of(runtime, results[index].get()); shape != layout.shape) {
      fail(Code::kInvalidValue, "the output ", printable(named[index].name), " has shape ", shape, ", not ",
           layout.shape);
    }
    const std::byte* result = onnx::data_of(runtime, results[index].get());
    if (result != data) session.stream->copy(data, result, layout.bytes());
  }
}

void Model::run(std::span<const PortValue> inputs, std::span<const PortValue> outputs, const Terms& terms) {
  with_memory(terms, [&](const Session& session, RunMemory& /*memory*/) {
    execute_into(session, inputs, outputs, terms.options);
  });
}

// Each result is copied, since it may be one of the inputs, which the client is free to drop.
std::vector<HeldValue> Model::run_and_hold(std::span<const PortValue> inputs, std::span<const uint16_t> outputs,
                                           const Terms& terms) {
  const onnx::Runtime& runtime = host_.runtime();
  std::vector<onnx::Session::Output> named;
  for (const uint16_t position : outputs) {
    const pb::ModelInfo::Port& port = info_.outputs(position);
    named.push_back({port.name().c_str(), nullptr, port.has_dtype() ? runtime.device_memory() : runtime.host_memory()});
  }
  std::vector<HeldValue> held;
  with_memory(terms, [&](const Session& session, RunMemory& memory) {
    std::vector<onnx::Value> results = execute(session, inputs, named, terms.options);
    for (size_t index = 0; index < outputs.size(); ++index) {
      const pb::ModelInfo::Port& port = info_.outputs(outputs[index]);
      const onnx::Value result = std::move(results[index]);
      const std::string encoded = port.has_dtype() ? "" : onnx::encode_value(runtime, result.get());
      const Layout layout = port.has_dtype()
                                ? Layout::contiguous(checked_dtype(port.dtype()), onnx::shape_of(runtime, result.get()))
                                : Layout::contiguous(DType::kUInt8, {std::ssize(encoded)});
      Allocation allocation = memory.take(layout.bytes());
      held.push_back({{outputs[index], layout, allocation.get()}, std::move(allocation)});
      session.stream->copy(
          held.back().data,
          port.has_dtype() ? onnx::data_of(runtime, result.get()) : reinterpret_cast<const std::byte*>(encoded.data()),
          layout.bytes());
      if (!port.has_dtype()) session.stream->wait();
    }
  });
  return held;
}

std::vector<HeldValue> Model::hold(std::span<const PortValue> values, uint64_t limit_bytes) {
  const auto stream = host_.device().create_stream();
  std::vector<HeldValue> held;
  RunMemory memory(heap_, limit_bytes, stream.get());
  held = allocate_like(values, memory);
  for (size_t index = 0; index < values.size(); ++index) {
    stream->copy(held[index].data, values[index].data, values[index].layout.bytes());
  }
  return held;
}

bool Model::wants_instance() const {
  return image_.can_be_captured() && host_.captures() && failed_captures_ < kMostFailedCaptures &&
         instances_ < kMostInstances;
}

std::unique_ptr<Model::Instance> Model::capture(std::span<const PortValue> inputs, std::span<const PortValue> outputs,
                                                SessionPool::Lease& lease, uint64_t limit_bytes) {
  // A model that is being loaded may hold the mutex for seconds, and a run is waiting for this.
  const std::unique_lock lock(host_.device().capture_mutex, std::try_to_lock);
  try {
    return lock ? try_capturing(inputs, outputs, lease, limit_bytes) : nullptr;
  } catch (const Error& error) {
    if (error.code() != Code::kOutOfMemory && ++failed_captures_ == kMostFailedCaptures) {
      std::ignore = std::fprintf(stderr, "a model will not be captured: %s\n", printable(error.what()).c_str());
    }
    return nullptr;
  }
}

std::unique_ptr<Model::Instance> Model::try_capturing(std::span<const PortValue> inputs,
                                                      std::span<const PortValue> outputs, SessionPool::Lease& lease,
                                                      uint64_t limit_bytes) {
  auto instance = std::make_unique<Instance>();
  instance->model = shared_from_this();
  instance->pin = lease.pin(image_.has_static_inputs());
  if (!instance->pin) return nullptr;
  instance->memory = std::make_unique<RunMemory>(heap_, limit_bytes, nullptr);
  RunMemory& memory = *instance->memory;
  instance->inputs = allocate_like(inputs, memory);
  instance->outputs = allocate_packed(outputs, memory);

  const Session& session = lease.member();
  const os::FaultScope fault_scope(kExitDeviceFault);
  // The inputs are bound within the capture too. So if the runtime wants one on the host, the capture fails.
  std::unique_ptr<CapturedRun> captured;
  try {
    captured = session.stream->capture(
        [this, &session, &memory, from = std::vector<PortValue>(instance->inputs.begin(), instance->inputs.end()),
         to = std::vector<PortValue>(instance->outputs.begin(), instance->outputs.end())] {
          const RunMemory::Scope scope(memory);
          execute_into(session, from, to, host_.capture_options());
        },
        [&](std::span<const std::byte> bytes) {
          // Not from `memory`, whose freed blocks the captured kernels write.
          std::byte* kept = instance->arguments.emplace_back(heap_->allocate(bytes.size(), false)).get();
          session.stream->copy(kept, bytes.data(), bytes.size());
          session.stream->wait();
          return kept;
        });
  } catch (const Error& error) {
    session.stream->wait();
    throw Error(memory.refusal().value_or(error));
  }
  session.stream->wait();
  // The capture would refer to memory that has been freed.
  if (!memory.is_balanced()) fail(Code::kUnsupported, "an operator replaces its own memory at each run");
  failed_captures_ = 0;
  instance->captured = std::move(captured);
  ++instances_;
  ++host_.counters().model_instances;
  return instance;
}

}  // namespace gp
