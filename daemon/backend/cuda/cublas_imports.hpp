// The functions of cuBLAS that gpupool calls by name.
#pragma once

#include <cublas_v2.h>

#include "daemon/common/cuda_libraries.hpp"

namespace gp::cuda {

struct CublasFunctions {
  GP_IMPORT(kCublas, cublasCreate);
  GP_IMPORT(kCublas, cublasDestroy);
  GP_IMPORT(kCublas, cublasGetStatusString);
  GP_IMPORT(kCublas, cublasSetMathMode);
  GP_IMPORT(kCublas, cublasSetPointerMode);
  GP_IMPORT(kCublas, cublasSetStream);
  GP_IMPORT(kCublas, cublasSetWorkspace);
  GP_IMPORT(kCublas, cublasAxpyEx_64);
  GP_IMPORT(kCublas, cublasDotEx_64);
  GP_IMPORT(kCublas, cublasDotcEx_64);
  GP_IMPORT(kCublas, cublasNrm2Ex_64);
  GP_IMPORT(kCublas, cublasScalEx_64);
  GP_IMPORT(kCublas, cublasSgemv_v2_64);
  GP_IMPORT(kCublas, cublasDgemv_v2_64);
  GP_IMPORT(kCublas, cublasCgemv_v2_64);
  GP_IMPORT(kCublas, cublasZgemv_v2_64);
  GP_IMPORT(kCublas, cublasGemmEx_64);
  GP_IMPORT(kCublas, cublasGemmBatchedEx_64);
  GP_IMPORT(kCublas, cublasGemmStridedBatchedEx_64);
};

// Loads the library at the first call.
inline const CublasFunctions& cublas() {
  static const CublasFunctions kFunctions;
  return kFunctions;
}

}  // namespace gp::cuda
