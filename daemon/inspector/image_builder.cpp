#include "daemon/inspector/image_builder.hpp"

#include <algorithm>
#include <climits>

#include "daemon/inspector/analysis.hpp"
#include "daemon/inspector/fusion.hpp"
#include "daemon/inspector/onnx_messages.hpp"
#include "daemon/onnx/session.hpp"
#include "proto/os/memory.hpp"
#include "proto/os/scratch_file.hpp"
#include "proto/os/system.hpp"
#include "proto/wire/model.hpp"

namespace gp::inspector {
namespace {

using onnx::fail_as_runtime;
using onnx::kInvalidGraph;

constexpr int kExternalLocation = 1;
constexpr uint64_t kWeightAlignment = 256;
// A smaller tensor stays in the graph, where the runtime can read it as a shape, or fold it into its neighbours.
constexpr uint64_t kLeastSeparateBytes = 4 * kKiB;
constexpr uint64_t kLeastBytesOnDisk = 32 * kMiB;  // of an image
constexpr size_t kMostNameBytes = 4096;

const std::string* find_entry(const onnx::Tensor& tensor, std::string_view key) {
  const auto found = std::ranges::find(tensor.external_data(), key, &onnx::Entry::key);
  return found != tensor.external_data().end() ? &found->value() : nullptr;
}

const std::string& location_of(const onnx::Tensor& tensor) {
  const std::string* location = find_entry(tensor, "location");
  if (location == nullptr || location->empty() || location->size() > kMostNameBytes) {
    fail_as_runtime(kInvalidGraph, cat("the tensor '", tensor.name(), "' is external, but names no valid file"));
  }
  return *location;
}

std::optional<uint64_t> number_entry(const onnx::Tensor& tensor, std::string_view key) {
  const std::string* text = find_entry(tensor, key);
  if (text == nullptr) return std::nullopt;
  const std::optional<uint64_t> number = whole_number(*text);
  if (!number) {
    fail_as_runtime(kInvalidGraph, cat("the ", key, " of the tensor '", tensor.name(), "' is not a number"));
  }
  return number;
}

uint64_t bytes_of(const onnx::Tensor& tensor) {
  return onnx::tensor_bytes(type_of(tensor), onnx::dims_of(tensor.dims()));
}

}  // namespace

uint64_t ImageBuilder::Region::add(std::string_view part) {
  parts.push_back({bytes, part});
  bytes += round_up(part.size(), kWeightAlignment);
  return parts.back().offset_bytes;
}

ImageBuilder::ImageBuilder(const Files& files, uint64_t most_bytes)
    : files_(files),
      most_bytes_(most_bytes),
      is_opaque_(files.at("").size() > 8 && files.at("").substr(4, 4) == "ORTM") {
  const std::string& bytes = files.at("");
  count(bytes.size());
  if (is_opaque_) return;
  if (bytes.starts_with("version https://git-lfs")) {
    fail_as_runtime(onnx::kInvalidProtobuf, "the file is a Git LFS pointer, not a model; run `git lfs pull`");
  }
  if (bytes.size() > INT_MAX || !model_.ParseFromString(bytes)) {
    fail_as_runtime(onnx::kInvalidProtobuf,
                    "Protobuf parsing failed: the file is cut short, damaged, or no ONNX model");
  }
  if (!model_.has_graph()) fail_as_runtime(onnx::kInvalidArgument, "No graph was found in the protobuf.");
  model_.clear_training_info();
  survey(*model_.mutable_graph());
  for (onnx::Function& function : *model_.mutable_functions()) {
    for (onnx::Node& node : *function.mutable_node()) survey(node);
    for (onnx::Attribute& attribute : *function.mutable_attribute_proto()) survey(attribute);
  }
}

// The parser has limited how deeply graphs nest.
void ImageBuilder::survey(onnx::Graph& graph) {
  for (const onnx::ValueInfo& output : graph.output()) read_names_.insert(output.name());
  for (onnx::Node& node : *graph.mutable_node()) survey(node);
  for (onnx::Tensor& tensor : *graph.mutable_initializer()) survey(tensor);
  for (onnx::SparseTensor& tensor : *graph.mutable_sparse_initializer()) survey(tensor);
}

void ImageBuilder::survey(onnx::Node& node) {
  if (node.op_type() == "EPContext") {
    fail(Code::kUnsupported, "the model has an EPContext node, which holds code for another execution provider");
  }
  if (node.op_type() == "BatchNormalization" && node.output_size() > 1) training_norms_.push_back(&node);
  read_names_.insert(node.input().begin(), node.input().end());
  for (onnx::Attribute& attribute : *node.mutable_attribute()) survey(attribute);
}

void ImageBuilder::survey(onnx::Attribute& attribute) {
  if (attribute.has_t()) survey(*attribute.mutable_t());
  if (attribute.has_g()) survey(*attribute.mutable_g());
  if (attribute.has_sparse_tensor()) survey(*attribute.mutable_sparse_tensor());
  for (onnx::Tensor& tensor : *attribute.mutable_tensors()) survey(tensor);
  for (onnx::Graph& graph : *attribute.mutable_graphs()) survey(graph);
  for (onnx::SparseTensor& tensor : *attribute.mutable_sparse_tensors()) survey(tensor);
}

void ImageBuilder::survey(onnx::SparseTensor& tensor) {
  if (tensor.has_values()) survey(*tensor.mutable_values());
  if (tensor.has_indices()) survey(*tensor.mutable_indices());
}

void ImageBuilder::survey(onnx::Tensor& tensor) {
  if (tensor.data_location() == kExternalLocation) {
    external_tensors_.insert(&tensor);
  } else {
    tensor.clear_external_data();
  }
}

// In training mode, the runtime updates a batch norm's mean and variance in place. If those are part of the model, each
// run would then see what other clients' runs had left there.
void ImageBuilder::check_running_statistics() const {
  std::set<std::string> given;
  for (const onnx::ValueInfo& input : model_.graph().input()) given.insert(input.name());
  for (const onnx::Tensor& tensor : model_.graph().initializer()) given.erase(tensor.name());
  for (const onnx::Node* norm : training_norms_) {
    const bool are_given = norm->input_size() == 5 && given.contains(norm->input(3)) && given.contains(norm->input(4));
    const auto is_read = [&](const std::string& name) { return !name.empty() && read_names_.contains(name); };
    if (!are_given && std::any_of(norm->output().begin() + 1, norm->output().end(), is_read)) {
      fail(Code::kUnsupported,
           "the model keeps running statistics in a BatchNormalization that is in training mode, "
           "and its clients would share them; export it for inference, or make them inputs");
    }
  }
}

std::set<std::string> ImageBuilder::missing_files() const {
  std::set<std::string> missing;
  for (const onnx::Tensor* tensor : external_tensors_) {
    if (!files_.contains(location_of(*tensor))) missing.insert(location_of(*tensor));
    if (missing.size() + files_.size() > wire::kMaxModelFiles) {
      fail(Code::kUnsupported, "a model may have ", wire::kMaxModelFiles, " files; save its external data as one");
    }
  }
  return missing;
}

std::string_view ImageBuilder::external_data_of(const onnx::Tensor& tensor) const {
  const std::string_view file = files_.at(location_of(tensor));
  const uint64_t offset = number_entry(tensor, "offset").value_or(0);
  const uint64_t bytes = bytes_of(tensor);
  if (const uint64_t length = number_entry(tensor, "length").value_or(0); length != 0 && length != bytes) {
    fail_as_runtime(kInvalidGraph, cat("the tensor '", tensor.name(), "' needs ", bytes, " bytes but has ", length));
  }
  if (offset > file.size() || bytes > file.size() - offset) {
    fail_as_runtime(kInvalidGraph, cat(location_of(tensor), " is cut short: it has ", file.size(), " bytes, but '",
                                       tensor.name(), "' needs ", bytes, " from offset ", offset));
  }
  return file.substr(offset, bytes);
}

// Many tensors may name the same bytes of a file, so an image can be far larger than its files.
void ImageBuilder::count(uint64_t bytes) {
  counted_bytes_ += bytes;
  if (counted_bytes_ > most_bytes_) {
    fail(Code::kOutOfMemory, "the model's weights exceed the ", Bytes{most_bytes_}, " that a model may have here");
  }
}

// Makes the tensor an input of the graph, if it is a weight. The caller then removes it from the graph.
bool ImageBuilder::share(const onnx::Tensor& tensor, const std::string& name, pb::ModelImage& image) {
  if (!read_names_.contains(name)) return false;  // the runtime drops it
  const std::optional<DType> dtype = type_of(tensor).dtype;
  // Tensors of wider integers are indices and shapes, which operators tend to read on the host.
  if (!dtype || (kind(*dtype) != Kind::kFloat && *dtype != DType::kInt8 && *dtype != DType::kUInt8)) return false;
  const bool is_external = tensor.data_location() == kExternalLocation;
  const std::string_view floats(reinterpret_cast<const char*>(tensor.float_data().data()),
                                *dtype == DType::kFloat32 ? sizeof(float) * tensor.float_data().size() : 0);
  const std::string_view data = is_external             ? external_data_of(tensor)
                                : tensor.has_raw_data() ? tensor.raw_data()
                                                        : floats;
  if (data.size() < kLeastSeparateBytes || data.size() != bytes_of(tensor)) return false;

  if (is_external) count(data.size());
  pb::ModelImage::SharedWeight& weight = *image.add_shared_weights();
  weight.set_name(name);
  weight.set_dtype(static_cast<uint32_t>(*dtype));
  *weight.mutable_shape() = tensor.dims();
  weight.set_offset_bytes(shared_.add(data));
  external_tensors_.erase(const_cast<onnx::Tensor*>(&tensor));
  return true;
}

// The runtime can also be given a session's initializers from outside. But its optimisers change some initializers
// without renaming them, and the values given would then replace the changed ones. An input is never changed.
void ImageBuilder::share_weights(pb::ModelImage& image) {
  // Moves messages without copying them, so that their data stays where it is.
  const auto move_if = [](auto& from, auto& to, const auto& should_move) {
    int kept = 0;
    for (int index = 0; index < from.size(); ++index) {
      if (!should_move(from[index])) from.SwapElements(kept++, index);
    }
    while (from.size() > kept) to.AddAllocated(from.ReleaseLast());
  };
  onnx::Graph& graph = *model_.mutable_graph();
  move_if(*graph.mutable_initializer(), *removed_.mutable_initializer(),
          [&](const onnx::Tensor& tensor) { return share(tensor, tensor.name(), image); });
  move_if(*graph.mutable_node(), *removed_.mutable_node(), [&](const onnx::Node& node) {
    const bool is_tensor = is_operator(&node, "Constant") && node.output_size() == 1 && node.attribute_size() == 1 &&
                           node.attribute(0).has_t();
    return is_tensor && share(node.attribute(0).t(), node.output(0), image);
  });

  std::set<std::string> inputs;
  for (const onnx::ValueInfo& input : graph.input()) inputs.insert(input.name());
  for (pb::ModelImage::SharedWeight& weight : *image.mutable_shared_weights()) {
    if (inputs.contains(weight.name())) {
      weight.set_is_input(can_replace_initializers(model_));
    } else {
      add_input(graph, weight.name(), onnx::element_number_of(checked_dtype(weight.dtype())), weight.shape());
    }
  }
}

// The runtime takes external data from memory only for the main graph's initializers. The rest goes into the graph.
void ImageBuilder::place_external_data() {
  for (onnx::Tensor& tensor : *model_.mutable_graph()->mutable_initializer()) {
    if (!external_tensors_.contains(&tensor) || bytes_of(tensor) < kLeastSeparateBytes) continue;
    const std::string_view data = external_data_of(tensor);
    count(data.size());
    tensor.clear_external_data();
    for (const auto& [key, value] : {std::pair{"location", std::string(onnx::kWeightsFile)},
                                     {"offset", cat(external_.add(data))},
                                     {"length", cat(data.size())}}) {
      onnx::Entry& entry = *tensor.add_external_data();
      entry.set_key(key);
      entry.set_value(value);
    }
    external_tensors_.erase(&tensor);
  }
  for (onnx::Tensor* tensor : std::exchange(external_tensors_, {})) {
    const std::string_view data = external_data_of(*tensor);
    count(data.size());
    tensor->set_raw_data(data.data(), data.size());
    tensor->clear_external_data();
    tensor->clear_data_location();
  }
}

os::Descriptor ImageBuilder::build(const pb::Inspect& request, const onnx::Runtime& runtime, pb::ModelImage& image) {
  *image.mutable_options() = request.source().options();
  image.set_writes_inputs(is_opaque_);  // nothing is known of its operators
  if (!is_opaque_) {
    check_running_statistics();
    image.set_writes_inputs(!training_norms_.empty());
    for (const onnx::ValueInfo& input : model_.graph().input()) {
      if (!read_names_.contains(input.name())) image.add_unread_inputs(input.name());
    }
    const Analysis analysis = analyse(model_);
    image.set_has_static_inputs(analysis.has_static_inputs);
    image.set_has_fixed_shapes(analysis.has_fixed_shapes);
    image.set_can_be_captured(analysis.can_be_captured && !image.writes_inputs());
    image.set_suits_channels_last(analysis.suits_channels_last);
    if (request.abilities().captures() && !analysis.has_static_inputs) share_weights(image);
    place_external_data();
    if (request.abilities().fuses_layers() && image.can_be_captured()) {
      fuse_layers(runtime, request.abilities().has_tf32(), model_, image);
    }
  }
  const uint64_t graph_bytes = is_opaque_ ? files_.at("").size() : model_.ByteSizeLong();
  if (graph_bytes > INT_MAX) {
    fail(Code::kUnsupported, "a model may have 2 GiB besides the external data of its main graph's initializers");
  }
  image.set_external_bytes(external_.bytes);
  image.set_shared_bytes(shared_.bytes);
  image.set_graph_bytes(graph_bytes);

  // The supervisor keeps the image for as long as the model is in use, but it is read only to make a session.
  const uint64_t bytes = external_.bytes + shared_.bytes + graph_bytes;
  os::Descriptor memory = request.may_use_disk() && bytes >= kLeastBytesOnDisk
                              ? os::create_disk_backed_memory(os::cache_directory(), "gpupool-model", bytes)
                              : os::create_shared_memory("gpupool-model", bytes);
  const os::Mapping mapping(memory);
  mapping.populate();
  char* next = reinterpret_cast<char*>(mapping.data());
  for (const Region* region : {&external_, &shared_}) {
    for (const Part& part : region->parts) std::ranges::copy(part.bytes, next + part.offset_bytes);
    next += region->bytes;
  }
  if (is_opaque_) {
    std::ranges::copy(files_.at(""), next);
  } else {
    model_.SerializeWithCachedSizesToArray(reinterpret_cast<uint8_t*>(next));
  }
  return memory;
}

}  // namespace gp::inspector
