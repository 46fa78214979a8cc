#pragma once

#include <map>
#include <memory>

#include "daemon/supervisor/client_record.hpp"
#include "daemon/supervisor/helper_pool.hpp"
#include "daemon/supervisor/settings.hpp"

namespace gp {

// The models of one device and domain, as the inspector has passed them. Each is kept while any client has it, for the
// sake of the next worker and the next client, and for a few seconds more.
class ModelStore {
 public:
  // A model's files on their way from a client to the inspector.
  struct Upload {
    // Whether another client that has the same model should wait for this one.
    bool is_under_way() const { return is_with_inspector || Clock::now() < expected_by; }

    uint64_t id;
    uint64_t user;
    pb::ModelSource source;
    uint64_t bytes;
    os::SharedDescriptor memory;
    Time expected_by;
    bool is_with_inspector = false;
  };
  // What the inspector must know about the device.
  struct Device {
    bool is_gpu;
    pb::ModelAbilities abilities;
    uint64_t client_memory_bytes;
  };
  // The model is null if the answer is a failure, or names missing files.
  using Done = std::function<void(const pb::Answer&, const std::shared_ptr<const StoredModel>&)>;

  ModelStore(EventLoop& loop, const Settings& settings);

  // A model is shared only among one user's clients. Null if there is none.
  std::shared_ptr<const StoredModel> find(uint64_t user, const pb::ModelSource& source) const;
  // Null if the same model is under way already. Throws if the request is not valid, or the model is too large.
  std::shared_ptr<Upload> begin_upload(uint64_t user, const pb::ModelSource& source, const Device& device);
  // With no upload, it asks only about the runtime.
  void inspect(const std::shared_ptr<Upload>& upload, const Device& device, Done done);

 private:
  struct Entry {
    std::shared_ptr<const StoredModel> model;
    Time last_used;
  };

  static uint64_t most_bytes_on(const Device& device);
  std::shared_ptr<const StoredModel> add(const std::string& key, pb::ModelImage image, os::Descriptor memory);
  void drop_unused(Time unused_since);
  void tidy();

  const Settings& settings_;
  HelperPool inspectors_;
  Timer timer_;
  std::map<std::string, Entry> models_;
  std::map<std::string, std::weak_ptr<Upload>> uploads_;
  uint64_t last_number_ = 0;  // of an upload or a model
};

}  // namespace gp
