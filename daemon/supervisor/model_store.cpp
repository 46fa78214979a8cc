#include "daemon/supervisor/model_store.hpp"

#include <algorithm>

#include "proto/os/system.hpp"
#include "proto/wire/model.hpp"

namespace gp {
namespace {

constexpr size_t kMostInspectors = 2;
constexpr Duration kKeepUnusedModel = 5s;
constexpr size_t kMostUnusedModels = 8;
constexpr size_t kMostOptionBytes = 64 * kKiB;
// Others wait for a client's upload as long as a slow disk would take. After that they send their own.
constexpr Duration kUploadDelay = 2s;
constexpr uint64_t kSlowBytesPerSecond = 50 * kMiB;

Duration slow_time_for(uint64_t bytes) { return 1s * static_cast<int64_t>(bytes / kSlowBytesPerSecond); }

std::string key_of(uint64_t user, pb::ModelSource source) {
  source.clear_name();
  source.clear_upload();
  return cat(user, " ", source.SerializeAsString());
}

uint64_t size_of(const pb::ModelImage& image) {
  return image.external_bytes() + image.shared_bytes() + image.graph_bytes();
}

}  // namespace

ModelStore::ModelStore(EventLoop& loop, const Settings& settings)
    : settings_(settings), inspectors_(loop, "inspector", "cpu", kMostInspectors), timer_(loop) {}

// The upload, the inspector's copy and the image are all in the host's memory at once.
uint64_t ModelStore::most_bytes_on(const Device& device) {
  return std::min(device.client_memory_bytes, os::physical_memory_bytes() / 4);
}

std::shared_ptr<const StoredModel> ModelStore::find(uint64_t user, const pb::ModelSource& source) const {
  const auto found = models_.find(key_of(user, source));
  return found != models_.end() ? found->second.model : nullptr;
}

std::shared_ptr<ModelStore::Upload> ModelStore::begin_upload(uint64_t user, const pb::ModelSource& source,
                                                             const Device& device) {
  const auto& files = source.files();
  if (files.empty() || !files[0].name().empty() || std::cmp_greater(files.size(), wire::kMaxModelFiles)) {
    fail(Code::kInvalidValue, "a model has its own file, and at most ", wire::kMaxModelFiles, " in all");
  }
  size_t option_bytes = 0;
  for (const pb::Setting& option : source.options()) option_bytes += option.ByteSizeLong() + 1;
  if (option_bytes > kMostOptionBytes)
    fail(Code::kInvalidValue, "a model's options may have ", Bytes{kMostOptionBytes});
  uint64_t bytes = 0;
  for (const pb::ModelSource::File& file : files) bytes += std::min<uint64_t>(file.bytes(), UINT64_MAX / files.size());
  if (bytes > most_bytes_on(device)) {
    fail(Code::kOutOfMemory, "the model has ", Bytes{bytes}, ", but the limit is ", Bytes{most_bytes_on(device)},
         ": the smaller of what a client may hold and a quarter of the host's memory");
  }

  std::erase_if(uploads_, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Upload>& latest = uploads_[key_of(user, source)];
  if (const auto other = latest.lock(); other && other->is_under_way()) return nullptr;
  auto upload = std::make_shared<Upload>(
      Upload{++last_number_, user, source, bytes,
             os::share(os::create_shared_memory("gpupool-upload", std::max<uint64_t>(bytes, 1))),
             Clock::now() + kUploadDelay + slow_time_for(bytes)});
  latest = upload;
  return upload;
}

void ModelStore::inspect(const std::shared_ptr<Upload>& upload, const Device& device, Done done) {
  HelperPool::Request request{{}, settings_.limits.compile_timeout, nullptr};
  pb::Inspect& inspect = *request.message.mutable_inspect();
  inspect.set_for_gpu(device.is_gpu);
  *inspect.mutable_abilities() = device.abilities;
  inspect.set_most_bytes(most_bytes_on(device));
  inspect.set_memory_bytes(settings_.limits.compile_memory_bytes);
  inspect.set_may_use_disk(settings_.limits.spill_bytes != 0);
  if (upload) {
    upload->is_with_inspector = true;
    *inspect.mutable_source() = upload->source;
    request.descriptors = {upload->memory};
    request.limit += slow_time_for(upload->bytes);
  }
  request.answers_descriptor = std::make_shared<os::Descriptor>();
  request.done = [this, upload, memory = request.answers_descriptor, done = std::move(done)](pb::Answer answer) {
    std::shared_ptr<const StoredModel> model;
    if (upload) {
      upload->is_with_inspector = false;
      upload->expected_by = {};
    }
    try {
      if (answer.failure().code() == static_cast<uint32_t>(Code::kCompileError)) {  // the inspector did not answer
        fail(Code::kInvalidValue, "ONNX Runtime cannot load this model safely: ", answer.failure().message());
      }
      if (answer.inspection().has_image()) {
        *upload->source.mutable_files() = answer.inspection().files();
        model = add(key_of(upload->user, upload->source), answer.inspection().image(), std::move(*memory));
      }
    } catch (const Error& error) {
      answer = failed_answer(error);
    }
    done(answer, model);
  };
  inspectors_.ask(std::move(request));
}

std::shared_ptr<const StoredModel> ModelStore::add(const std::string& key, pb::ModelImage image,
                                                   os::Descriptor memory) {
  if (models_.contains(key)) return models_.at(key).model;
  const auto is_unused = [](const auto& entry) { return entry.second.model.use_count() == 1; };
  const auto has_room = [&] {
    uint64_t bytes = size_of(image);
    for (const auto& [other, entry] : models_) bytes += size_of(entry.model->image);
    return bytes <= os::physical_memory_bytes() / 2;
  };
  if (std::cmp_greater_equal(std::ranges::count_if(models_, is_unused), kMostUnusedModels) || !has_room()) {
    drop_unused(Time::max());
  }
  if (!has_room())
    fail(Code::kOutOfMemory, "with this one, the daemon's models would take over half of the host's memory");
  image.set_serial(++last_number_);
  auto model = std::make_shared<const StoredModel>(StoredModel{std::move(image), os::share(std::move(memory))});
  models_[key] = {model, Clock::now()};
  tidy();
  return model;
}

void ModelStore::drop_unused(Time unused_since) {
  for (auto& [key, entry] : models_) {
    if (entry.model.use_count() > 1) entry.last_used = Clock::now();
  }
  std::erase_if(models_, [&](const auto& entry) {
    return entry.second.model.use_count() == 1 && entry.second.last_used < unused_since;
  });
}

void ModelStore::tidy() {
  drop_unused(Clock::now() - kKeepUnusedModel);
  if (!models_.empty()) timer_.start(1s, [this] { tidy(); });
}

}  // namespace gp
