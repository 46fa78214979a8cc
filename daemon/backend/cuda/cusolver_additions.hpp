// The routines that cuSOLVER gained in 11.7.1, with CUDA 12.6.2. They are declared here too, so that a worker built
// with older headers still uses them if the library has them. Newer headers make the compiler check these declarations.
#pragma once

#include <cusolverDn.h>

// NOLINTBEGIN(readability-identifier-naming,readability-redundant-declaration,readability-named-parameter)
extern "C" {

cusolverStatus_t CUSOLVERAPI cusolverDnXsyevBatched_bufferSize(cusolverDnHandle_t, cusolverDnParams_t,
                                                               cusolverEigMode_t, cublasFillMode_t, int64_t,
                                                               cudaDataType, const void*, int64_t, cudaDataType,
                                                               const void*, cudaDataType, size_t*, size_t*, int64_t);
cusolverStatus_t CUSOLVERAPI cusolverDnXsyevBatched(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t,
                                                    cublasFillMode_t, int64_t, cudaDataType, void*, int64_t,
                                                    cudaDataType, void*, cudaDataType, void*, size_t, void*, size_t,
                                                    int*, int64_t);
cusolverStatus_t CUSOLVERAPI cusolverDnXgeev_bufferSize(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t,
                                                        cusolverEigMode_t, int64_t, cudaDataType, const void*, int64_t,
                                                        cudaDataType, const void*, cudaDataType, const void*, int64_t,
                                                        cudaDataType, const void*, int64_t, cudaDataType, size_t*,
                                                        size_t*);
cusolverStatus_t CUSOLVERAPI cusolverDnXgeev(cusolverDnHandle_t, cusolverDnParams_t, cusolverEigMode_t,
                                             cusolverEigMode_t, int64_t, cudaDataType, void*, int64_t, cudaDataType,
                                             void*, cudaDataType, void*, int64_t, cudaDataType, void*, int64_t,
                                             cudaDataType, void*, size_t, void*, size_t, int*);
}
// NOLINTEND(readability-identifier-naming,readability-redundant-declaration,readability-named-parameter)
