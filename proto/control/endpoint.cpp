#include "proto/control/endpoint.hpp"

#include <filesystem>

#include "proto/base/error.hpp"
#include "proto/os/system.hpp"
#include "proto/wire/segment.hpp"

namespace gp {

std::string choose_backend(std::string_view asked) {
  std::string backend = asked.empty() ? os::environment("GPUPOOL_BACKEND") : std::string(asked);
  if (backend.empty()) return "auto";
  if (backend != "auto" && backend != "cuda" && backend != "cpu") {
    fail(Code::kInvalidValue, asked.empty() ? "GPUPOOL_BACKEND" : "the backend", " is '", printable(backend),
         "' but must be auto, cuda or cpu");
  }
  return backend;
}

std::string choose_socket(std::string_view asked, bool cpu_only) {
  const std::string path = asked.empty() ? os::environment("GPUPOOL_SOCKET") : std::string(asked);
  if (!path.empty()) return std::filesystem::absolute(path).string();
  cpu_only = cpu_only || os::environment("GPUPOOL_BACKEND") == "cpu";
  return cat(os::runtime_directory(), "/", version(), "-p", wire::kProtocolVersion, cpu_only ? "-cpu" : "", ".sock");
}

}  // namespace gp
