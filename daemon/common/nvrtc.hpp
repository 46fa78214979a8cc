// NVRTC's functions, and what it can compile for.
#pragma once

#include <nvrtc.h>

#include <vector>

#include "daemon/common/cuda_libraries.hpp"

namespace gp {

struct Nvrtc {
  GP_IMPORT(kNvrtc, nvrtcAddNameExpression);
  GP_IMPORT(kNvrtc, nvrtcCompileProgram);
  GP_IMPORT(kNvrtc, nvrtcCreateProgram);
  GP_IMPORT(kNvrtc, nvrtcDestroyProgram);
  GP_IMPORT(kNvrtc, nvrtcGetCUBIN);
  GP_IMPORT(kNvrtc, nvrtcGetCUBINSize);
  GP_IMPORT(kNvrtc, nvrtcGetErrorString);
  GP_IMPORT(kNvrtc, nvrtcGetLoweredName);
  GP_IMPORT(kNvrtc, nvrtcGetNumSupportedArchs);
  GP_IMPORT(kNvrtc, nvrtcGetPTX);
  GP_IMPORT(kNvrtc, nvrtcGetPTXSize);
  GP_IMPORT(kNvrtc, nvrtcGetProgramLog);
  GP_IMPORT(kNvrtc, nvrtcGetProgramLogSize);
  GP_IMPORT(kNvrtc, nvrtcGetSupportedArchs);
  GP_IMPORT(kNvrtc, nvrtcVersion);

  // In the form of CUDA_VERSION, as 12040 for 12.4. It need not be the version of the headers.
  int version() const {
    int major = 0;
    int minor = 0;
    nvrtcVersion(&major, &minor);
    return 1000 * major + 10 * minor;
  }

  // The compute capabilities that it knows, in ascending order, as 86 for sm_86.
  std::vector<int> capabilities() const {
    int count = 0;
    nvrtcGetNumSupportedArchs(&count);
    std::vector<int> known(count);
    nvrtcGetSupportedArchs(known.data());
    return known;
  }
};

// Loads the library at the first call.
inline const Nvrtc& nvrtc() {
  static const Nvrtc kFunctions;
  return kFunctions;
}

}  // namespace gp
