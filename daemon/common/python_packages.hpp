// Where the daemon looks for what pip has installed. Only its own environment says where; a client never does.
#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace gp {

// The entries whose names start with `prefix`, with the highest version first.
std::vector<std::filesystem::path> entries_of(const std::filesystem::path& directory, std::string_view prefix);

// The directories where Python packages may be, from the most to the least specific. The first is the one that holds
// `installation`, which is the directory above gpupool's `bin`.
std::vector<std::filesystem::path> package_directories(const std::filesystem::path& installation);

}  // namespace gp
