// The inspector process: parses each model, and loads it once on the CPU, before a worker sees it. A model that crashes
// the runtime, hangs it, or makes it take too much memory then ends only this process.

#include "daemon/common/answering.hpp"
#include "daemon/inspector/find_runtime.hpp"
#include "daemon/inspector/image_builder.hpp"
#include "daemon/onnx/session.hpp"
#include "proto/control/model_files.hpp"
#include "proto/os/confine.hpp"
#include "proto/os/memory.hpp"
#include "proto/os/system.hpp"

namespace gp::inspector {
namespace {

// The runtime holds several copies of the weights while it optimises a model.
constexpr uint64_t kMostCopies = 6;
constexpr size_t kMostDescriptionBytes = 16 * kMiB;  // so that it fits in a message to the client

struct Loaded {
  explicit Loaded(bool for_gpu) : installation(find_runtime(for_gpu)), runtime(installation.library, 1, std::nullopt) {}

  const Installation installation;
  const onnx::Runtime runtime;
};

const Loaded& load_runtime(bool for_gpu, pb::Inspection& inspection) {
  static const Loaded& loaded = *new Loaded(for_gpu);
  const auto& [library, has_both_packages] = loaded.installation;
  const char* clash = "the packages onnxruntime and onnxruntime-gpu are both installed, and overwrite each other";
  if (for_gpu && !loaded.runtime.has_cuda_provider()) {
    fail(Code::kUnsupported, "the ONNX Runtime at ", printable(library), " has no CUDA provider, because ",
         has_both_packages ? clash : "it is the package for the CPU", "; ", kReinstall);
  }
  inspection.set_runtime_version(loaded.runtime.version());
  if (has_both_packages) inspection.set_runtime_warning(cat(clash, "; ", kReinstall));
  return loaded;
}

// The client can still write to its upload, so everything that follows works on a copy.
Files copy_files(const pb::ModelSource& source, const os::Mapping& upload, pb::Inspection& inspection) {
  Files files;
  const char* next = reinterpret_cast<const char*>(upload.data());
  for (const pb::ModelSource::File& file : source.files()) {
    const std::string& copy = files[file.name()].assign(next, file.bytes());
    (*inspection.add_files() = file).set_digest(digest_of(std::as_bytes(std::span(copy))));
    next += file.bytes();
  }
  return files;
}

void try_loading(const onnx::Runtime& runtime, const pb::ModelImage& image, const os::Mapping& bytes, bool for_gpu) {
  try {
    if (onnx::Session(runtime, image, bytes.data()).describe().ByteSizeLong() > kMostDescriptionBytes) {
      fail(Code::kInvalidValue, "a model's metadata, inputs and outputs may take ", Bytes{kMostDescriptionBytes});
    }
  } catch (const Error& error) {
    // Some operators and types exist only on a GPU, so the worker must say whether it has them.
    if (!for_gpu || error.code() != Code::kUnsupported) throw;
  }
}

pb::Answer inspect(const pb::Inspect& request, std::vector<os::Descriptor>& descriptors) {
  const std::vector<os::Descriptor> upload = std::exchange(descriptors, {});
  pb::Answer answer;
  pb::Inspection& inspection = *answer.mutable_inspection();
  os::limit_memory(UINT64_MAX);
  const Loaded& loaded = load_runtime(request.for_gpu(), inspection);
  if (request.source().files().empty()) return answer;

  pb::ModelImage image;
  {
    const os::Mapping uploaded(upload.at(0));
    if (request.memory_bytes() != 0) os::limit_memory(request.memory_bytes() + kMostCopies * uploaded.bytes());
    const Files files = copy_files(request.source(), uploaded, inspection);
    ImageBuilder builder(files, request.most_bytes());
    for (const std::string& name : builder.missing_files()) inspection.add_missing_files(name);
    if (!inspection.missing_files().empty()) return answer;
    descriptors.push_back(builder.build(request, loaded.runtime, image));
  }
  image.set_runtime_path(loaded.installation.library);
  try_loading(loaded.runtime, image, os::Mapping(descriptors[0]), request.for_gpu());
  *inspection.mutable_image() = std::move(image);
  os::return_free_memory();
  return answer;
}

}  // namespace
}  // namespace gp::inspector

int main() {
  gp::answer_requests([](const gp::pb::Link& /*first*/) -> gp::Answerer {
    return [](const gp::pb::Link& request, std::vector<gp::os::Descriptor>& descriptors) {
      return gp::inspector::inspect(request.inspect(), descriptors);
    };
  });
}
