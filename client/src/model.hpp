#pragma once

#include <unordered_map>

#include "client/src/client.hpp"
#include "client/src/model_info.hpp"
#include "client/src/model_source.hpp"

namespace gp::client {

// An ONNX model. It keeps its source, and registers it with each new session of its client. Thread-safe.
class Model {
 public:
  struct Input {
    std::string_view name;
    const Array& array;
  };

  // Waits until the model is loaded.
  Model(std::shared_ptr<Client> client, ModelSource source);

  const std::string& name() const { return source_.name(); }
  const gpupool_model_info& info() const { return info_->plain(); }

  // On the device of its inputs. It waits unless it knows the outputs' shapes from an earlier run.
  // If it `packs`, the small outputs may be views of one buffer.
  std::vector<Array> run(std::span<const Input> inputs, std::span<const std::string_view> outputs, bool packs) const;

 private:
  struct Registration;
  using Positions = std::unordered_map<std::string_view, uint16_t>;

  std::shared_ptr<const Registration> registration(uint32_t device) const;

  const std::shared_ptr<Client> client_;
  ModelSource source_;
  std::unique_ptr<const ModelInfo> info_;
  Positions inputs_, outputs_;

  // The members below are guarded by ForkGuard::lock().
  mutable std::map<uint32_t, std::shared_ptr<const Registration>> registrations_;  // by device
  // The outputs' shapes, by the inputs' shapes and the choice of outputs.
  mutable std::unordered_map<std::string, std::shared_ptr<const std::vector<Dims>>> known_shapes_;
};

}  // namespace gp::client
