#include "daemon/compiler/device_variables.hpp"

#include <algorithm>
#include <regex>

#include "daemon/common/cubin.hpp"
#include "daemon/compiler/ptx.hpp"

namespace gp {
namespace {

bool starts_with_any(std::string_view name, std::initializer_list<std::string_view> prefixes) {
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) { return name.starts_with(prefix); });
}

// String literals, initial values of local arrays, and tables of virtual functions and of the math library. The last
// four prefixes are Numba's: its strings, its constant arrays, and pointers that only its CPU target uses.
bool is_compilers_own(std::string_view name) {
  return starts_with_any(
      name, {"$str", "__cudart_", "__unnamed_", "__const_", "__const.", "_ZTV", ".nv.", "gpupool_signature_",
             "_ZN17gpupool_signature", "__conststring__", "_$_bytes_", "_cudapy_cmem", "_ZN08NumbaEnv"});
}

// Whether the mangled name is in a namespace that the toolkit reserves. A program may have its own namespace `cuda`, so
// that name alone is not enough.
bool is_of_the_toolkit(std::string_view name) {
  // nvcc puts what has internal linkage inside a namespace named after the file.
  static const std::regex kReserved(
      R"(_ZN?St|_ZN(\d{1,3}_INTERNAL_\w{0,255}?)?)"
      R"((4cuda(3std|3ptx|6device|\d{1,3}__)|6thrust\d\dTHRUST_|3cub\d\dCUB_|2nv6target))");
  return name.find("__cccl_") != std::string_view::npos ||
         std::regex_search(name.begin(), name.end(), kReserved, std::regex_constants::match_continuous);
}

void add(pb::KernelImage& image, const std::string& name, bool is_constant) {
  if (is_compilers_own(name)) return;
  pb::KernelImage::Symbol& symbol = *image.add_variables();
  symbol.set_name(name);
  symbol.set_is_constant(is_constant);
}

}  // namespace

void add_variables_of_ptx(std::string_view ptx, bool has_no_kernel, pb::KernelImage& image) {
  for (const auto& [name, is_used, may_be_written] : ptx::variables_of(ptx)) {
    const bool is_a_constant_of_the_toolkit = !may_be_written && is_of_the_toolkit(name);
    if (is_used ? !is_a_constant_of_the_toolkit : has_no_kernel && !name.starts_with("_Z"))
      add(image, name, !may_be_written);
  }
}

void add_variables_of_cubin(pb::KernelImage& image) {
  for (const auto& [name, is_constant] : cubin::variables_of(image.image())) {
    if (!is_of_the_toolkit(name)) add(image, name, is_constant);
  }
}

}  // namespace gp
