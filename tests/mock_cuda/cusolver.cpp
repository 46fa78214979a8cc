// A mock of cuSOLVER, which finds that every eigenvalue is 1. It does not depend on cuBLAS, so as on Windows,
// cuBLAS's routines cannot be found through it. With MOCK_IS_OLD it lacks the routines that came with 11.7.1.

#include <algorithm>

#include "daemon/backend/cuda/cusolver_additions.hpp"
#include "tests/mock_cuda/events.hpp"

// NOLINTBEGIN(readability-identifier-naming,readability-named-parameter,readability-non-const-parameter)
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
namespace {

constexpr cusolverStatus_t kSuccess = CUSOLVER_STATUS_SUCCESS;

// The real library wants 7.7 GiB for 4,096 matrices of side 54 in complex128.
size_t workspace_bytes(int64_t side, int64_t count) { return 692 * side * side * count; }

cusolverStatus_t give_sizes(size_t* on_device, size_t* on_host, size_t bytes) {
  *on_device = bytes;
  *on_host = 0;
  return kSuccess;
}

cusolverStatus_t solve(int64_t side, int64_t count, void* values, size_t given_bytes, int* infos) {
  if (given_bytes < workspace_bytes(side, count)) return CUSOLVER_STATUS_INVALID_VALUE;
  note("eigh of " + std::to_string(count));
  std::fill_n(static_cast<double*>(values), side * count, 1.0);
  std::fill_n(infos, count, 0);
  return kSuccess;
}

}  // namespace

cusolverStatus_t cusolverDnCreate(cusolverDnHandle_t*) { return kSuccess; }
cusolverStatus_t cusolverDnSetStream(cusolverDnHandle_t, cudaStream_t) { return kSuccess; }
cusolverStatus_t cusolverDnCreateParams(cusolverDnParams_t*) { return kSuccess; }
cusolverStatus_t cusolverDnCreateGesvdjInfo(gesvdjInfo_t*) { return kSuccess; }

cusolverStatus_t cusolverDnXsyevd_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t,
                                             cublasFillMode_t, int64_t side, cudaDataType, const void*, int64_t,
                                             cudaDataType, const void*, cudaDataType, size_t* on_device,
                                             size_t* on_host) {
  return give_sizes(on_device, on_host, workspace_bytes(side, 1));
}

cusolverStatus_t cusolverDnXsyevd(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, cublasFillMode_t,
                                  int64_t side, cudaDataType, void*, int64_t, cudaDataType, void* values, cudaDataType,
                                  void*, size_t bytes, void*, size_t, int* info) {
  return solve(side, 1, values, bytes, info);
}

#ifndef MOCK_IS_OLD
cusolverStatus_t cusolverDnXsyevBatched_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t,
                                                   cublasFillMode_t, int64_t side, cudaDataType, const void*, int64_t,
                                                   cudaDataType, const void*, cudaDataType, size_t* on_device,
                                                   size_t* on_host, int64_t count) {
  return give_sizes(on_device, on_host, workspace_bytes(side, count));
}

cusolverStatus_t cusolverDnXsyevBatched(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t, cublasFillMode_t,
                                        int64_t side, cudaDataType, void*, int64_t, cudaDataType, void* values,
                                        cudaDataType, void*, size_t bytes, void*, size_t, int* infos, int64_t count) {
  return solve(side, count, values, bytes, infos);
}
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
// NOLINTEND(readability-identifier-naming,readability-named-parameter,readability-non-const-parameter)
