#include "daemon/backend/cuda/nvrtc_check.hpp"

#include "daemon/common/compile_target.hpp"
#include "daemon/common/nvrtc.hpp"

namespace gp::cuda {

void check_nvrtc(const Driver& driver, int capability) {
  if (compile_target(capability, nvrtc().capabilities()).is_ptx && driver.version() < nvrtc().version()) {
    fail(Code::kUnsupported, "NVRTC ", cuda_version_text(nvrtc().version()),
         " does not know this GPU, and the driver is too old for its PTX; install a newer driver");
  }
}

}  // namespace gp::cuda
