// Turns a model's files into a pb::ModelImage, which names no file.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "daemon/common/link.pb.h"
#include "daemon/onnx/onnx.pb.h"
#include "daemon/onnx/runtime.hpp"
#include "proto/os/descriptor.hpp"

namespace gp::inspector {

// By the name that the model has for each. The model's own file has the empty name.
using Files = std::map<std::string, std::string>;

class ImageBuilder {
 public:
  // `files` must outlast this. Throws if the model is malformed, or if its image would exceed `most_bytes`.
  ImageBuilder(const Files& files, uint64_t most_bytes);

  // The files that the model names, and that were not given. If there are any, nothing else may be called.
  std::set<std::string> missing_files() const;

  // Call it once. On a device that captures models, a model of many shapes gets shared weights, since each captured
  // shape needs a session of its own.
  os::Descriptor build(const pb::Inspect& request, const onnx::Runtime& runtime, pb::ModelImage& image);

 private:
  // Bytes that go into the image before the graph.
  struct Part {
    uint64_t offset_bytes;
    std::string_view bytes;
  };
  struct Region {
    uint64_t add(std::string_view part);

    std::vector<Part> parts;
    uint64_t bytes = 0;
  };

  // These go through every graph, node and tensor of the model, at any depth.
  void survey(onnx::Graph& graph);
  void survey(onnx::Attribute& attribute);
  void survey(onnx::Node& node);
  void survey(onnx::SparseTensor& tensor);
  void survey(onnx::Tensor& tensor);
  void check_running_statistics() const;
  std::string_view external_data_of(const onnx::Tensor& tensor) const;
  void count(uint64_t bytes);
  bool share(const onnx::Tensor& tensor, const std::string& name, pb::ModelImage& image);
  void share_weights(pb::ModelImage& image);
  void place_external_data();

  const Files& files_;
  const uint64_t most_bytes_;
  const bool is_opaque_;  // the model is in the runtime's own format, which cannot name a file
  onnx::ModelFile model_;
  onnx::Graph removed_;  // keeps the data of the weights that have become inputs
  std::set<onnx::Tensor*> external_tensors_;
  std::set<std::string> read_names_;  // of the values that a node reads or a graph gives
  std::vector<const onnx::Node*> training_norms_;
  Region external_, shared_;
  uint64_t counted_bytes_ = 0;
};

}  // namespace gp::inspector
