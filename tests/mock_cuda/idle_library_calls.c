/* A mock of both cuBLAS and cuFFT, whose calls succeed and do nothing. They ignore their arguments, so they are defined
 * without NVIDIA's headers, under the names that those headers give them. */

#define SUCCEEDS(name) \
  int name(void) { return 0; }

SUCCEEDS(cublasAxpyEx_64)
SUCCEEDS(cublasCgemv_v2_64)
SUCCEEDS(cublasCreate_v2)
SUCCEEDS(cublasDestroy_v2)
SUCCEEDS(cublasDgeam)
SUCCEEDS(cublasDgemv_v2_64)
SUCCEEDS(cublasDgetrfBatched)
SUCCEEDS(cublasDgetrsBatched)
SUCCEEDS(cublasDotEx_64)
SUCCEEDS(cublasDotcEx_64)
SUCCEEDS(cublasGemmBatchedEx_64)
SUCCEEDS(cublasGemmEx_64)
SUCCEEDS(cublasGemmStridedBatchedEx_64)
SUCCEEDS(cublasGetStatusString)
SUCCEEDS(cublasNrm2Ex_64)
SUCCEEDS(cublasScalEx_64)
SUCCEEDS(cublasSetMathMode)
SUCCEEDS(cublasSetPointerMode_v2)
SUCCEEDS(cublasSetStream_v2)
SUCCEEDS(cublasSetWorkspace_v2)
SUCCEEDS(cublasSgemv_v2_64)
SUCCEEDS(cublasZgemv_v2_64)

SUCCEEDS(cufftCreate)
SUCCEEDS(cufftDestroy)
SUCCEEDS(cufftMakePlanMany64)
SUCCEEDS(cufftSetAutoAllocation)
SUCCEEDS(cufftSetStream)
SUCCEEDS(cufftSetWorkArea)
SUCCEEDS(cufftXtExec)
