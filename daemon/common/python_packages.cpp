#include "daemon/common/python_packages.hpp"

#include <algorithm>

#include "proto/base/text.hpp"
#include "proto/os/names.hpp"
#include "proto/os/path.hpp"
#include "proto/os/system.hpp"

namespace gp {

namespace fs = std::filesystem;

std::vector<fs::path> entries_of(const fs::path& directory, std::string_view prefix) {
  std::vector<fs::path> found;
  std::error_code ignored;
  for (const auto& entry : fs::directory_iterator(directory, ignored)) {
    if (entry.path().filename().string().starts_with(prefix)) found.push_back(entry.path());
  }
  std::ranges::sort(found, std::greater(), [](const fs::path& path) { return std::pair(path.native().size(), path); });
  return found;
}

std::vector<fs::path> package_directories(const fs::path& installation) {
  // A wheel lies among the other packages. A build tree has a link to those of the Python that it was built for.
  std::vector<fs::path> directories{installation.parent_path(), installation / "site-packages"};
  for (const std::string& each : split(os::environment("PYTHONPATH"), os::kPathSeparator)) {
    directories.push_back(os::to_path(each));
  }
  std::vector<fs::path> prefixes{os::to_path(os::environment("VIRTUAL_ENV")),
                                 os::to_path(os::environment("CONDA_PREFIX")),
                                 os::to_path(os::environment("HOME")) / ".local"};
  for (const std::string& each : split(os::environment("PATH"), os::kPathSeparator)) {
    // On Windows, a Python that is no virtual environment has its program in the prefix itself.
    prefixes.insert(prefixes.end(), {(os::to_path(each) / "").parent_path().parent_path(), os::to_path(each)});
  }
  for (const fs::path& prefix : prefixes) {
    directories.push_back(prefix / "Lib" / "site-packages");
    for (const fs::path& python : entries_of(prefix / "lib", "python3")) {
      directories.insert(directories.end(), {python / "site-packages", python / "dist-packages"});
    }
  }
  // A relative path would depend on where the daemon happened to start.
  std::erase_if(directories, [](const fs::path& directory) { return !directory.is_absolute(); });
  return directories;
}

}  // namespace gp
