#include "daemon/worker/models/client_models.hpp"

#include <algorithm>
#include <set>

namespace gp {
namespace {

using wire::ModelStep;

constexpr size_t kMostShapes = 64;  // of one model
constexpr size_t kMostOwnInstances = 8;
constexpr size_t kMostCalls = 256;
constexpr Duration kKeepIdleInstance = 10s;

[[noreturn]] void fail_as_lost() { fail(Code::kStaleHandle, "the worker no longer holds the values of this call"); }

struct OutputCopy {
  const Operand* to;
  const std::byte* from;
  int64_t bytes;
};

// If the client has packed its outputs as the instance has, they need only one copy.
std::vector<OutputCopy> copies_of_outputs(std::span<const HeldValue> outputs, std::span<const Operand> operands) {
  std::vector<OutputCopy> copies;
  std::optional<size_t> last_packed;
  for (size_t index = 0; index < outputs.size(); ++index) {
    const OutputCopy next{&operands[index], outputs[index].data, outputs[index].layout.bytes()};
    if (wire::packed_bytes(next.bytes) != 0) {
      OutputCopy* earlier = last_packed ? &copies[*last_packed] : nullptr;
      if (earlier != nullptr && earlier->to->handle == next.to->handle &&
          next.to->data - earlier->to->data == next.from - earlier->from) {
        earlier->bytes = next.from - earlier->from + next.bytes;
        continue;
      }
      last_packed = copies.size();
    }
    copies.push_back(next);
  }
  return copies;
}

}  // namespace

// No job of the client's is in flight any more. Instances are destroyed on the host's thread.
ClientModels::~ClientModels() {
  lease_.reset();
  if (task_) {  // which may have made an instance
    ModelHost& host = task_->model->host();
    host.post([task = std::move(task_)] {});
  }
  const auto dispose = [](Entry& entry) { entry.model->host().post([shapes = std::move(entry.shapes)] {}); };
  for (auto& [id, entry] : models_) dispose(entry);
  for (Dropped& dropped : dropped_) dispose(dropped.entry);
}

void ClientModels::add(uint64_t id, ClientModel model, bool is_handed_over) {
  const bool has_it = std::ranges::count(models_, model.model, [](const auto& each) { return each.second.model; }) != 0;
  if (!is_handed_over && !has_it && model.model->weight_bytes() > client_.memory.room_bytes()) {
    fail(Code::kOutOfMemory, "the model's weights take ", Bytes{model.model->weight_bytes()},
         ", but a client may hold ", Bytes{client_.context.client_memory_bytes}, " and this one has ",
         Bytes{client_.memory.room_bytes()}, " left");
  }
  models_.insert({id, {std::move(model)}});
  count_bytes();
}

// The supervisor keeps the model until its runs have retired, since a new worker would need it for them.
void ClientModels::drop(const Job& job) {
  if (auto found = models_.extract(job.launch.kernel)) {
    dropped_.push_back({job.ticket, found.key(), std::move(found.mapped())});
  }
}

std::vector<uint64_t> ClientModels::retire(uint64_t ticket) {
  std::vector<uint64_t> gone;
  for (; !dropped_.empty() && dropped_.front().ticket <= ticket; dropped_.pop_front()) {
    Dropped& dropped = dropped_.front();
    dropped.entry.model->host().post([shapes = std::move(dropped.entry.shapes)] {});
    std::erase_if(calls_, [&](const auto& each) { return each.second.model == dropped.id; });
    gone.push_back(dropped.id);
  }
  if (!gone.empty()) count_bytes();
  return gone;
}

const ClientModel* ClientModels::find(const Job& job) const {
  const auto found = job.opcode == wire::Opcode::kRunModel ? models_.find(job.model.id) : models_.end();
  return found != models_.end() ? &found->second : nullptr;
}

ClientModels::Entry& ClientModels::entry_for(const Job& job) {
  if (find(job) == nullptr) fail(Code::kStaleHandle, job.model.id, " names no model of this client");
  return models_.at(job.model.id);
}

void ClientModels::count_bytes() {
  std::set<const Model*> counted;
  uint64_t bytes = 0;
  instance_bytes_ = 0;
  for (const auto& [id, entry] : models_) {
    if (counted.insert(entry.model.get()).second) bytes += entry.model->weight_bytes();
    for (const auto& [key, shape] : entry.shapes)
      instance_bytes_ += shape.instance ? shape.instance->memory->bytes() : 0;
  }
  for (const auto& [number, call] : calls_) {
    for (const HeldValue& value : call.values) bytes += bytes_of(value.memory);
  }
  client_.ledger.model_bytes.store(bytes + instance_bytes_, std::memory_order_relaxed);
}

bool ClientModels::prepare(const Job& job) {
  Model& model = *entry_for(job).model;
  if (!loading_ && !model.is_loaded()) {
    loading_ = std::make_shared<LibraryThreads::Call>();
    model.load([call = loading_](const std::optional<Error>& error) {
      call->error = error;
      call->done.store(true, std::memory_order_release);
    });
  }
  if (loading_) {
    if (!loading_->is_done()) return false;
    if (const auto error = std::exchange(loading_, nullptr)->error) throw Error(*error);
    count_bytes();
  }
  const auto are_below = [](std::span<const uint16_t> positions, int count) {
    return std::ranges::all_of(positions, [&](int position) { return position < count; });
  };
  if (!are_below(job.model.inputs, model.info().inputs_size()) ||
      !are_below(job.model.outputs, model.info().outputs_size())) {
    fail(Code::kInvalidValue, "the model has no such input or output");
  }
  return true;
}

std::string ClientModels::shape_of(const Job& job) {
  std::string key = ResourceCache::key(job.model.step, job.model.inputs.size(), job.model.outputs.size());
  for (const auto* positions : {&job.model.inputs, &job.model.outputs}) {
    for (const uint16_t position : *positions) key += ResourceCache::key(position);
  }
  for (const Operand& operand : job.operands) {
    key += ResourceCache::key(operand.dtype, static_cast<uint8_t>(operand.rank()));
    for (const int64_t length : operand.shape) key += ResourceCache::key(length);
  }
  return key;
}

bool ClientModels::has_instance(const Job& job) {
  std::map<std::string, Shape>& shapes = entry_for(job).shapes;
  const auto found = shapes.find(shape_of(job));
  replayed_ = found != shapes.end() && found->second.instance ? &found->second : nullptr;
  return replayed_ != nullptr;
}

void ClientModels::replay(Job& job, Lane& lane) {
  Shape& shape = *std::exchange(replayed_, nullptr);
  shape.last_replay = job.ticket;
  shape.last_run = Clock::now();
  const Model::Instance& instance = *shape.instance;
  const auto copy = [&](std::byte* to, const std::byte* from, int64_t bytes) {
    if (bytes != 0) lane.run(copy_job(to, from, bytes, job.ticket).checked(), nullptr, nullptr);
  };
  const Operand* operand = job.operands.data();
  for (const HeldValue& input : instance.inputs) copy(input.data, operand++->data, input.layout.bytes());
  job.model.captured = instance.captured.get();
  lane.run(job.checked(), nullptr, nullptr);
  for (const auto& [to, from, bytes] : copies_of_outputs(instance.outputs, {operand, instance.outputs.size()})) {
    copy(to->data, from, bytes);
  }
  count_up(client_.ledger.model_replays);
}

std::vector<HeldValue> ClientModels::take_held(const Job& job, std::span<const uint16_t> positions) {
  const auto call = calls_.find(job.model.call);
  if (call == calls_.end() || call->second.model != job.model.id) fail_as_lost();
  std::vector<HeldValue>& held = call->second.values;
  std::vector<HeldValue> taken;
  for (const uint16_t position : positions) {
    const auto found = std::ranges::find(held, position, &HeldValue::position);
    if (found == held.end()) fail_as_lost();
    taken.push_back(std::move(*found));
    held.erase(found);
  }
  if (held.empty()) calls_.erase(call);
  return taken;
}

bool ClientModels::has_session(const Job& job) {
  if (!job.is_custom()) return true;
  if (!lease_) {
    const auto call = job.model.step == ModelStep::kDescribe ? calls_.find(job.model.call) : calls_.end();
    std::vector<PortValue> inputs;
    if (call != calls_.end()) inputs.assign(call->second.values.begin(), call->second.values.end());
    std::ranges::copy(inputs_of(job), std::back_inserter(inputs));
    lease_ = entry_for(job).model->ask_for_session(inputs, Clock::now() + patience_of(client_.ledger.priority));
  }
  return lease_->try_take();
}

// A capture that cannot be made is tried again, ever more seldom.
bool ClientModels::is_due_for_capture(const Job& job) {
  Entry& entry = entry_for(job);
  if (job.model.step != ModelStep::kRun || !entry.model->wants_instance()) return false;
  const auto found = entry.shapes.find(shape_of(job));
  if (found == entry.shapes.end()) return false;
  Shape& shape = found->second;
  const auto has_instance = [](const auto& each) { return each.second.instance != nullptr; };
  if (shape.runs < shape.capture_at ||
      std::cmp_equal(std::ranges::count_if(entry.shapes, has_instance), kMostOwnInstances)) {
    return false;
  }
  shape.capture_at = 2 * shape.runs;
  return true;
}

std::shared_ptr<LibraryThreads::Call> ClientModels::start(const Job& job) {
  const auto task = std::make_shared<ModelTask>(entry_for(job).model, job);
  task->lease = std::move(lease_);
  const auto call = calls_.find(job.model.call);
  const bool has_call = call != calls_.end() && call->second.model == job.model.id;
  const size_t staged = has_call ? call->second.values.size() : 0;
  if (job.model.step == ModelStep::kCollect) task->given = take_held(job, job.model.outputs);
  if (job.model.step == ModelStep::kStage &&
      std::cmp_greater(staged + job.model.inputs.size(), task->model->info().inputs_size())) {
    fail(Code::kInvalidValue, "the call has more inputs than its model");
  }
  if (job.model.step == ModelStep::kDescribe) {
    if (staged != job.model.staged_count || (call != calls_.end() && !has_call)) fail_as_lost();
    if (has_call) task->given = std::move(calls_.extract(call).mapped().values);
  }
  // Instances are only an optimisation, so they take nothing from a run, and leave half of the room for arrays.
  task->limit_bytes = client_.memory.room_bytes() + instance_bytes_;
  if (is_due_for_capture(job)) task->instance_limit_bytes = client_.memory.room_bytes() / 2;
  task_ = task;
  return task->model->host().run_threads().run(client_.ledger.priority, client_.id, job,
                                               [task, &backend = client_.context.backend] { task->run(backend); });
}

void ClientModels::cancel() {
  stop_waiting();
  if (task_) task_->cancel();
}

void ClientModels::finish(const Job& job, const LibraryThreads::Call& call) {
  const std::shared_ptr<ModelTask> task = std::move(task_);
  if (!call.error && !task->held.empty()) {
    if (calls_.size() >= kMostCalls) calls_.erase(calls_.begin());
    Call& unfinished = calls_[job.model.call];
    if (std::exchange(unfinished.model, job.model.id) != job.model.id) unfinished.values.clear();
    std::ranges::move(task->held, std::back_inserter(unfinished.values));
    unfinished.since = Clock::now();
  }
  if (!call.error && job.model.step == ModelStep::kRun) note_run(job, std::move(task->instance));
  count_bytes();
  if (call.error) throw Error(*call.error);
}

void ClientModels::note_run(const Job& job, std::unique_ptr<Model::Instance> instance) {
  std::map<std::string, Shape>& shapes = entry_for(job).shapes;
  Shape& shape = shapes[shape_of(job)];
  ++shape.runs;
  shape.last_run = Clock::now();
  shape.instance = std::move(instance);
  if (shapes.size() <= kMostShapes) return;
  // Fewer shapes have an instance than are kept, so the one that goes has none.
  shapes.erase(std::ranges::min_element(
      shapes, {}, [](const auto& each) { return std::pair(each.second.instance != nullptr, each.second.last_run); }));
}

void ClientModels::drop_instances(Time idle_since, const std::shared_ptr<void>& until_done) {
  for (auto& [id, entry] : models_) {
    for (auto& [key, shape] : entry.shapes) {
      if (!shape.instance || shape.last_run >= idle_since || shape.last_replay > client_.ledger.retired) continue;
      entry.model->host().post([instance = std::move(shape.instance), until_done]() mutable { instance.reset(); });
    }
  }
  count_bytes();
}

void ClientModels::tidy() {
  if (models_.empty()) return;
  const Time now = Clock::now();
  std::erase_if(calls_, [&](const auto& each) { return each.second.since + wire::kCallLifetime < now; });
  drop_instances(now - kKeepIdleInstance, nullptr);
}

}  // namespace gp
