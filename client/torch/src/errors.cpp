#include "errors.hpp"

#include <c10/util/Exception.h>

namespace gpupool_torch {

void throw_for_pytorch(const gpupool::Error& error, std::string_view what) {
  const std::string message = c10::str(what, " on gpupool: ", error.what());
  switch (error.status()) {
    case GPUPOOL_INTERRUPTED: throw_python_error();
    // Libraries that retry with a smaller batch look for CUDA's words.
    case GPUPOOL_OUT_OF_MEMORY: C10_THROW_ERROR(OutOfMemoryError, "CUDA out of memory. " + message);
    case GPUPOOL_INVALID_INDEX:
    case GPUPOOL_INVALID_AXIS: C10_THROW_ERROR(IndexError, message);
    case GPUPOOL_INVALID_TYPE:
    case GPUPOOL_UNSUPPORTED: C10_THROW_ERROR(NotImplementedError, message);
    case GPUPOOL_LINALG_ERROR: C10_THROW_ERROR(LinAlgError, message);
    default: C10_THROW_ERROR(Error, message);
  }
}

}  // namespace gpupool_torch
