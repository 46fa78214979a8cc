#include "daemon/compiler/link_map.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <sstream>

namespace gp {
namespace {

// The name of the variable in a section. Empty unless the section holds one variable that a kernel could write.
std::string variable_in(const std::string& section) {
  constexpr auto kPrefixes =
      std::to_array<std::string_view>({".data.rel.local.", ".data.rel.", ".data.", ".data$", ".bss.", ".bss$"});
  constexpr auto kCompilersOwn = std::to_array<std::string_view>({"gpupool_signature_table", "DW.ref.", "__emutls_"});
  const auto prefix = std::ranges::find_if(kPrefixes, [&](std::string_view each) { return section.starts_with(each); });
  if (prefix == kPrefixes.end() || section.starts_with(".data.rel.ro")) return "";
  std::string name = section.substr(prefix->size());
  return std::ranges::any_of(kCompilersOwn, [&](std::string_view own) { return name.starts_with(own); }) ? "" : name;
}

// The line ends with the section's file: a library's member is `libc.a(file.o)`, and start-up code is in `crt1.o`.
bool is_of_the_runtime(const std::string& line) {
  const std::string file = line.substr(line.find_last_of("/\\") + 1);
  return file.find(')') != std::string::npos || file.starts_with("crt") || file.starts_with("dllcrt");
}

}  // namespace

// In the map, a section is listed with its name, address, size and file, and a symbol with its address and name.
void read_variables(const std::string& map, pb::KernelImage& image) {
  std::istringstream words(map);
  std::optional<uint64_t> entry_address;
  for (std::string previous, word; words >> word; previous = word) {
    if (word == image.entry() && previous.starts_with("0x")) entry_address = std::stoull(previous, nullptr, 16);
    const std::string name = variable_in(word);
    std::string rest;
    while (!name.empty() && rest.empty() && std::getline(words, rest)) {  // a long name has a line to itself
      if (rest == "\r") rest.clear();
    }
    uint64_t address = 0;
    uint64_t bytes = 0;
    std::istringstream(rest) >> std::hex >> address >> bytes;
    if (address == 0 || bytes == 0 || is_of_the_runtime(rest)) continue;
    pb::KernelImage::Symbol& variable = *image.add_variables();
    variable.set_name(name);
    variable.set_offset(static_cast<int64_t>(address));
    variable.set_bytes(bytes);
  }
  if (!entry_address) {
    fail(Code::kUnsupported, "the CPU backend cannot read this linker's map; it needs the GNU linker, ld");
  }
  for (pb::KernelImage::Symbol& variable : *image.mutable_variables()) {
    variable.set_offset(variable.offset() - static_cast<int64_t>(*entry_address));
  }
}

}  // namespace gp
