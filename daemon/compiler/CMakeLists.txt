gpupool_library(gp_compiler SOURCES disk_cache.cpp dynamic_shared.cpp toolchain.cpp LINK gp_endpoint gp_link_pb)
gpupool_embed(gp_compiler daemon/compiler/signature.cuh)

add_library(gp_compiler_main OBJECT main.cpp)
target_link_libraries(gp_compiler_main PUBLIC gp_compiler)

gpupool_program(gpupool-compiler-cpu HELPER SOURCES native.cpp LINK gp_compiler_main)
gpupool_embed(gpupool-compiler-cpu daemon/backend/cpu/kernel_abi.hpp daemon/compiler/cpu_prelude.cuh)

if(GPUPOOL_HAS_CUDA)
  gpupool_library(gp_nvrtc SOURCES nvrtc.cpp LINK gp_compiler)
  target_link_libraries(gp_nvrtc PRIVATE cuda_headers ${GPUPOOL_NVRTC})
  target_compile_definitions(gp_nvrtc PRIVATE GPUPOOL_CUDA_INCLUDE="${GPUPOOL_CUDA_INCLUDE}")
  gpupool_embed(gp_nvrtc proto/ops/numbers.hpp proto/ops/arithmetic.hpp proto/ops/functors.hpp
                daemon/backend/cuda/elementwise_args.hpp daemon/backend/cuda/elementwise.cuh)
  gpupool_program(gpupool-compiler-cuda HELPER LINK gp_compiler_main gp_nvrtc)
endif()
