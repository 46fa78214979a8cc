#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "proto/base/error.hpp"
#include "proto/os/system.hpp"

namespace gp {

// The program for a role ("worker" or "compiler") and a backend. Throws if this build has none.
inline std::string helper_path(std::string_view role, std::string_view backend) {
  const auto path = std::filesystem::path(os::executable_directory()).parent_path() / "libexec" / "gpupool" /
                    cat("gpupool-", role, "-", backend);
  if (!std::filesystem::exists(path)) {
    fail(Code::kUnsupported, "this build has no ", backend, " backend (", printable(path.string()), " is missing",
         backend == "cuda" ? "; build again where CUDA_HOME names a toolkit)" : ")");
  }
  return path.string();
}

}  // namespace gp
