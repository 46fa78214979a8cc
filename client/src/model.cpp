#include "client/src/model.hpp"

#include <algorithm>

#include "client/src/elementwise.hpp"
#include "client/src/transfer.hpp"
#include "proto/wire/model.hpp"

namespace gp::client {
namespace {

using wire::ModelStep;

constexpr size_t kMostKnownShapes = 1024;
constexpr size_t kMostViews = ops::kMaxViews;
// A call starts again if its worker was replaced between two of its records.
constexpr int kMostTries = 4;

std::atomic<uint64_t> last_call = 0;

// Some of a model's inputs or outputs.
struct Ports {
  size_t size() const { return positions.size(); }
  Ports part(size_t first, size_t count) const {
    return {{&positions[first], &positions[first] + count}, {&arrays[first], &arrays[first] + count}};
  }

  std::vector<uint16_t> positions;
  std::vector<Array> arrays;
};

// How many of these arrays fit in a record, beside that many more positions and one more small view.
size_t count_fitting(std::span<const Array> arrays, size_t other_positions) {
  constexpr size_t kFixedBytes = 128;
  size_t bytes = kFixedBytes + other_positions * sizeof(uint16_t);
  size_t count = 0;
  for (; count < std::min(arrays.size(), kMostViews - 1); ++count) {
    bytes += sizeof(uint16_t) + sizeof(wire::ViewHeader) + 2 * sizeof(int64_t) * arrays[count].rank();
    if (bytes > wire::kMaxRecordBytes) break;
  }
  return count;
}

// The records of one run, as in proto/wire/model.hpp.
class Call {
 public:
  Call(std::shared_ptr<Session> session, uint64_t model, const gpupool_model_info& info, const Ports& inputs,
       std::span<const uint16_t> outputs)
      : session_(std::move(session)), model_(model), info_(info), inputs_(inputs), outputs_(outputs) {}

  // Submits one record, and does not wait. Nothing if the run does not fit in one.
  std::optional<std::vector<Array>> run_at_once(const std::vector<Dims>& shapes, bool packs) const {
    std::vector<Array> results = packs ? make_packed_outputs(shapes) : make_outputs(shapes);
    std::vector<Array> all = inputs_.arrays;
    all.insert(all.end(), results.begin(), results.end());
    if (count_fitting(all, 0) != all.size()) return std::nullopt;
    submit({model_, 0, ModelStep::kRun, 0, 0, 0}, inputs_, outputs_, results);
    return results;
  }

  std::vector<Array> run_in_steps(uint64_t number) const {
    const Ports results{{outputs_.begin(), outputs_.end()}, make_outputs(describe(number, stage(number)))};
    for (size_t first = 0, count = 0; first < results.size(); first += count) {
      count = count_fitting(std::span(results.arrays).subspan(first), 0);
      const Ports part = results.part(first, count);
      submit({model_, number, ModelStep::kCollect, 0, 0, 0}, {}, part.positions, part.arrays);
      Future::of(part.arrays[0]).wait();
    }
    return results.arrays;
  }

 private:
  DType dtype_of_output(size_t index) const {
    const gpupool_dtype dtype = info_.outputs[outputs_[index]].dtype;
    return dtype != GPUPOOL_ENCODED ? checked_dtype(dtype) : DType::kUInt8;
  }

  std::vector<Array> make_outputs(const std::vector<Dims>& shapes) const {
    std::vector<Array> results;
    results.reserve(shapes.size());
    for (size_t index = 0; index < shapes.size(); ++index) {
      results.push_back(Array::empty(session_, dtype_of_output(index), shapes[index]));
    }
    return results;
  }

  std::vector<Array> make_packed_outputs(const std::vector<Dims>& shapes) const {
    std::vector<Array> results;
    results.reserve(shapes.size());
    int64_t total_bytes = 0;
    for (size_t index = 0; index < shapes.size(); ++index) {
      Layout layout = Layout::contiguous(dtype_of_output(index), shapes[index]);
      const int64_t bytes = wire::packed_bytes(layout.bytes());
      layout.offset_bytes = std::exchange(total_bytes, total_bytes + bytes);
      results.push_back(bytes != 0 ? Array{layout, nullptr} : Array::empty(session_, layout.dtype, layout.shape));
    }
    const auto packed = total_bytes != 0 ? Array::empty(session_, DType::kUInt8, {total_bytes}).buffer : nullptr;
    for (Array& result : results) {
      if (!result.buffer) result.buffer = packed;
    }
    return results;
  }

  void submit(wire::RunModel run, const Ports& inputs, std::span<const uint16_t> outputs,
              std::span<const Array> written) const {
    run.input_count = static_cast<uint16_t>(inputs.size());
    run.output_count = static_cast<uint16_t>(outputs.size());
    wire::RecordBuilder record(wire::Opcode::kRunModel, wire::RecordHeader::kFlush);
    record.param(run);
    for (const std::span<const uint16_t> positions : {std::span(inputs.positions), outputs}) {
      if (!positions.empty()) record.param_bytes(positions.data(), positions.size_bytes());
    }
    for (const Array& array : inputs.arrays) array.add_to(record, wire::Access::kRead);
    for (const Array& array : written) array.add_to(record, wire::Access::kWrite);
    session_->submit(record);
  }

  // Has the worker hold the first inputs, until the rest fit in one record. Returns how many it holds.
  size_t stage(uint64_t number) const {
    for (size_t first = 0;;) {
      const size_t count = count_fitting(std::span(inputs_.arrays).subspan(first), outputs_.size());
      if (first + count == inputs_.size()) return first;
      const Array receipt = Array::empty(session_, DType::kUInt8, {1});
      submit({model_, number, ModelStep::kStage, 0, 0, 0}, inputs_.part(first, count), {}, {&receipt, 1});
      Future::of(receipt).wait();
      first += count;
    }
  }

  std::vector<Dims> describe(uint64_t number, size_t staged) const {
    std::vector<wire::OutputShape> described(outputs_.size());
    const auto bytes = std::as_writable_bytes(std::span(described));
    const Array on_device = Array::empty(session_, DType::kUInt8, {std::ssize(bytes)});
    submit({model_, number, ModelStep::kDescribe, 0, 0, staged},
           staged == 0 ? inputs_ : inputs_.part(staged, inputs_.size() - staged), outputs_, {&on_device, 1});
    download(on_device, bytes);
    std::vector<Dims> shapes;
    shapes.reserve(described.size());
    for (const auto& [rank, lengths] : described)
      shapes.emplace_back(std::span(lengths).first(std::min(rank, uint64_t{kMaxRank})));
    return shapes;
  }

  const std::shared_ptr<Session> session_;
  const uint64_t model_;
  const gpupool_model_info& info_;
  const Ports& inputs_;
  const std::span<const uint16_t> outputs_;
};

std::string key_of(const Ports& inputs, std::span<const uint16_t> outputs) {
  std::string key;
  const auto add = [&](const auto& values) {
    key.append(reinterpret_cast<const char*>(std::data(values)), std::size(values) * sizeof(*std::data(values)));
  };
  add(std::array{inputs.size()});
  add(inputs.positions);
  for (const Array& array : inputs.arrays) {
    add(std::array{static_cast<uint8_t>(array.dtype), static_cast<uint8_t>(array.rank())});
    add(array.shape);
  }
  add(outputs);
  return key;
}

uint16_t position_in(const std::unordered_map<std::string_view, uint16_t>& positions, std::string_view name,
                     const char* what) {
  const auto found = positions.find(name);
  if (found == positions.end()) fail(Code::kInvalidValue, "the model has no ", what, " named '", printable(name), "'");
  return found->second;
}

}  // namespace

struct Model::Registration {
  Registration(std::shared_ptr<Session> owner, uint64_t number) : session(std::move(owner)), id(number) {}
  Registration(const Registration&) = delete;
  Registration& operator=(const Registration&) = delete;
  ~Registration() { session->drop_kernel(id); }

  const std::shared_ptr<Session> session;
  const uint64_t id;
};

Model::Model(std::shared_ptr<Client> client, ModelSource source)
    : client_(std::move(client)), source_(std::move(source)) {
  const std::shared_ptr<Session> session = client_->session();
  info_ = std::make_unique<ModelInfo>(source_.load_first(*session));
  registrations_[session->device()] = std::make_shared<Registration>(session, info_->id());
  if (std::max(info().input_count, info().output_count) > UINT16_MAX) {
    fail(Code::kUnsupported, "a model may have ", UINT16_MAX, " inputs, and as many outputs");
  }
  for (size_t index = 0; index < info().input_count; ++index) inputs_.emplace(info().inputs[index].name, index);
  for (size_t index = 0; index < info().output_count; ++index) outputs_.emplace(info().outputs[index].name, index);
}

std::shared_ptr<const Model::Registration> Model::registration(uint32_t device) const {
  auto lock = ForkGuard::lock();
  auto known = registrations_[device];
  lock.unlock();
  if (known && known->session->seems_open()) return known;

  const std::shared_ptr<Session> session = client_->session_on({device});
  auto fresh = std::make_shared<const Registration>(session, ModelInfo(source_.load(*session)).id());
  lock.lock();
  const auto replaced = std::exchange(registrations_[device], fresh);
  lock.unlock();
  return fresh;
}

std::vector<Array> Model::run(std::span<const Input> inputs, std::span<const std::string_view> outputs,
                              bool packs) const {
  if (outputs.empty() || outputs.size() > wire::kMaxRunOutputs) {
    fail(Code::kInvalidValue, "a run gives 1 to ", wire::kMaxRunOutputs, " outputs, not ", outputs.size());
  }
  const auto model = registration(inputs.empty() ? client_->session()->device() : inputs[0].array.session().device());
  Ports given;
  for (const auto& [name, array] : inputs) {
    array.session().check_open();
    if (array.buffer->session != model->session) {
      fail(Code::kInvalidValue, "the input '", printable(name), "' belongs to another client or device");
    }
    given.positions.push_back(position_in(inputs_, name, "input"));
    const bool is_ready = array.is_contiguous() && array.offset_bytes % wire::kModelOperandAlignment == 0;
    given.arrays.push_back(is_ready ? array : copy(array));
  }
  std::vector<uint16_t> wanted;
  wanted.reserve(outputs.size());
  for (const std::string_view name : outputs) wanted.push_back(position_in(outputs_, name, "output"));
  const Call call(model->session, model->id, info(), given, wanted);

  const std::string key = key_of(given, wanted);
  auto lock = ForkGuard::lock();
  const auto known = known_shapes_.contains(key) ? known_shapes_.at(key) : nullptr;
  lock.unlock();
  if (auto results = known ? call.run_at_once(*known, packs && wanted.size() > 1) : std::nullopt)
    return std::move(*results);

  for (int tries = 1;; ++tries) {
    try {
      std::vector<Array> results = call.run_in_steps(++last_call);
      if (info().has_fixed_shapes == 0) return results;
      auto shapes = std::make_shared<std::vector<Dims>>();
      for (const Array& result : results) shapes->push_back(result.shape);
      lock.lock();
      if (known_shapes_.size() == kMostKnownShapes) known_shapes_.clear();
      known_shapes_[key] = std::move(shapes);
      lock.unlock();
      return results;
    } catch (const JobFailure& failure) {
      if (failure.code() != Code::kStaleHandle || tries == kMostTries) throw;
    }
  }
}

}  // namespace gp::client
