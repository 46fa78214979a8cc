gpupool_library(gp_backend SOURCES resource_cache.cpp task_thread.cpp LINK gp_ops gp_os)

gpupool_library(gp_backend_cpu
  SOURCES cpu/backend.cpp cpu/blas.cpp cpu/convert.cpp cpu/convolve.cpp cpu/elementwise.cpp cpu/fft.cpp cpu/fold.cpp
          cpu/generate.cpp cpu/image.cpp cpu/indexed.cpp cpu/kernel.cpp cpu/loops.cpp cpu/solver.cpp cpu/sort.cpp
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
    SOURCES cuda/backend.cpp cuda/blas.cpp cuda/driver.cpp cuda/elementwise.cpp cuda/fft.cpp cuda/fold.cpp
            cuda/library.cpp cuda/memory.cpp cuda/module.cpp cuda/sort.cpp cuda/variant.cpp
    LINK gp_backend)
  target_link_libraries(gp_backend_cuda PRIVATE cuda_headers ${GPUPOOL_CUBLAS} ${GPUPOOL_CUFFT})
  # These two are loaded on first use, so they are not linked.
  if(GPUPOOL_HAS_CUSOLVER)
    target_sources(gp_backend_cuda PRIVATE cuda/solver.cpp)
    target_compile_definitions(gp_backend_cuda PRIVATE GPUPOOL_CUSOLVER="${GPUPOOL_CUSOLVER}")
  endif()
  if(GPUPOOL_CUDNN AND GPUPOOL_CUDNN_INCLUDE)
    target_sources(gp_backend_cuda PRIVATE cuda/dnn.cpp)
    target_include_directories(gp_backend_cuda SYSTEM PRIVATE ${GPUPOOL_CUDNN_INCLUDE})
    target_compile_definitions(gp_backend_cuda PRIVATE GPUPOOL_CUDNN="${GPUPOOL_CUDNN}")
  endif()
endif()
