#include "daemon/common/helpers.hpp"

#include <algorithm>
#include <filesystem>

#include "daemon/common/cuda_libraries.hpp"
#include "daemon/common/cuda_search.hpp"
#include "proto/base/error.hpp"
#include "proto/os/library.hpp"
#include "proto/os/names.hpp"
#include "proto/os/path.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

namespace fs = std::filesystem;

fs::path installation() { return os::to_path(os::executable_directory()).parent_path(); }

std::string program_for(std::string_view role, std::string_view backend) {
  const fs::path path =
      installation() / "libexec" / "gpupool" / cat("gpupool-", role, "-", backend, os::kProgramSuffix);
  if (!fs::exists(path)) {
    fail(Code::kUnsupported, "this build has no ", backend, " backend (", printable(path.string()), " is missing",
         backend == "cuda" ? "; build again where CUDA_HOME names a toolkit)" : ")");
  }
  return path.string();
}

// Every version's libraries are on the path, since ONNX Runtime and cuDNN may be built for one that is not chosen.
std::string search_path(const std::vector<CudaPlace>& places) {
  std::vector<std::string> directories;
  const auto add = [&](const fs::path& directory) {
    if (directory.is_absolute()) directories.push_back(directory.string());
  };
  if (!places.empty()) std::ranges::for_each(places.front().libraries, add);
  add(find_cudnn(installation()));
  if (places.size() > 1) std::ranges::for_each(places.back().libraries, add);
  return os::library_search(directories);
}

// The probe picks the first version that the driver supports and that has libraries, which may be the system's own.
int ask_probe(const std::vector<CudaPlace>& places) {
  std::vector<std::string> command{program_for("probe", "cuda")};
  for (const CudaPlace& place : places) command.push_back(cat(place.major));
  for (const int major : kCudaMajors) command.push_back(cat(major));
  std::string output;
  const int code = os::Process({command, {search_path(places)}}).finish(output).code;
  if (std::ranges::count(kCudaMajors, code) != 0) return code;
  return places.empty() ? cuda_major() : places.front().major;  // the worker will say what is wrong with the driver
}

// Returns the environment that tells a helper which of NVIDIA's libraries to use.
std::vector<std::string> choose_cuda() {
  std::vector<CudaPlace> places = find_cuda(installation());
  const bool is_given = !os::environment("GPUPOOL_CUDA_MAJOR").empty();
  const int major = is_given ? cuda_major() : places.size() == 1 ? places.front().major : ask_probe(places);
  std::ranges::partition(places, [&](const CudaPlace& place) { return place.major == major; });

  const bool is_found = !places.empty() && places.front().major == major;
  std::vector<std::string> headers;
  if (is_found) {
    for (const fs::path& directory : places.front().headers) headers.push_back(directory.string());
  }
  return {search_path(places), cat("GPUPOOL_CUDA_MAJOR=", major),
          cat("GPUPOOL_CUDA_ORIGIN=", is_found ? places.front().kind : "the system's libraries"),
          cat("GPUPOOL_CUDA_HEADERS=", join(headers, {&os::kPathSeparator, 1}))};
}

// The choice is made once, so that a compiler's kernels always suit the worker.
const std::vector<std::string>& cuda_environment() {
  static const std::vector<std::string> kChoice = choose_cuda();
  return kChoice;
}

}  // namespace

os::Process::Options helper_options(std::string_view role, std::string_view backend) {
  const std::string program = program_for(role, backend);
  std::vector<std::string> environment = backend == "cuda" ? cuda_environment() : std::vector<std::string>{};
  // ONNX Runtime must not report on users' models, nor take settings from one, since those can name files.
  environment.insert(environment.end(), {"ORT_DISABLE_TELEMETRY=1", "ORT_LOAD_CONFIG_FROM_MODEL=0"});
  return {{program}, std::move(environment), true};
}

std::string describe_end(const os::Exit& exit, const std::string& last_line) {
  return cat(exit.describe(), last_line.empty() ? "" : ": ", last_line);
}

}  // namespace gp
