gpupool_library(gp_backend SOURCES resource_cache.cpp task_thread.cpp LINK gp_ops gp_os)

gpupool_library(gp_backend_cpu
  SOURCES cpu/backend.cpp cpu/blas.cpp cpu/convert.cpp cpu/elementwise.cpp cpu/fft.cpp cpu/kernel.cpp
  LINK gp_backend)
target_link_libraries(gp_backend_cpu PRIVATE Eigen3::Eigen)
target_compile_definitions(gp_backend_cpu PRIVATE EIGEN_MPL2_ONLY)
find_library(GPUPOOL_OPENBLAS_LIBRARY openblas)
if(GPUPOOL_OPENBLAS AND GPUPOOL_OPENBLAS_LIBRARY)
  target_compile_definitions(gp_backend_cpu PRIVATE EIGEN_USE_BLAS)
  target_link_libraries(gp_backend_cpu PRIVATE ${GPUPOOL_OPENBLAS_LIBRARY})
endif()

if(GPUPOOL_HAS_CUDA)
  gpupool_library(gp_backend_cuda
    SOURCES cuda/backend.cpp cuda/blas.cpp cuda/driver.cpp cuda/elementwise.cpp cuda/elementwise_source.cpp
            cuda/fft.cpp cuda/memory.cpp cuda/module.cpp
    LINK gp_backend)
  target_link_libraries(gp_backend_cuda PRIVATE cuda_headers ${GPUPOOL_CUBLAS} ${GPUPOOL_CUFFT})
endif()
