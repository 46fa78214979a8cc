// The C API's questions about a compiled kernel.

#include "client/src/api.hpp"

using namespace gp;
using namespace gp::client;

gpupool_status gpupool_kernel_attribute(const gpupool_kernel* kernel, const char* name, uint64_t* value) {
  return guarded("attribute", [&] {
    const std::string_view wanted = &required(name);
    const ops::Signature signature = required(kernel).value.signature();
    for (const auto& [known, figure] :
         {std::pair<std::string_view, uint64_t>{"max_block_threads", signature.max_block_threads},
          {"max_dynamic_shared_bytes", signature.max_shared_bytes},
          {"static_shared_bytes", signature.static_shared_bytes},
          {"constant_bytes", signature.constant_bytes},
          {"local_bytes", signature.local_bytes},
          {"registers", signature.registers}}) {
      if (known != wanted) continue;
      required(value) = figure;
      return;
    }
    fail(Code::kInvalidValue, "a kernel has no attribute '", printable(wanted), "'");
  });
}
