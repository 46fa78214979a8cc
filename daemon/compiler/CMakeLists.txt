gpupool_library(gp_compiler SOURCES device_variables.cpp dynamic_shared.cpp link_map.cpp ptx.cpp toolchain.cpp
                LINK gp_cubin gp_disk_cache gp_endpoint gp_link_pb)
gpupool_embed(gp_compiler daemon/compiler/signature.cuh)
gpupool_embed_table(gp_compiler user_headers daemon/compiler/include daemon/compiler/include/cupy/arrays.cuh
                    daemon/compiler/include/cupy/carray.cuh daemon/compiler/include/cupy/complex.cuh)

add_library(gp_compiler_main OBJECT main.cpp)
target_link_libraries(gp_compiler_main PUBLIC gp_answering gp_compiler)

gpupool_program(gpupool-compiler-cpu HELPER SOURCES native.cpp LINK gp_compiler_main)
gpupool_embed(gpupool-compiler-cpu daemon/backend/cpu/kernel_abi.hpp daemon/compiler/cpu_prelude.cuh)
gpupool_embed_table(gpupool-compiler-cpu cpu_headers daemon/compiler/cpu_include
                    daemon/compiler/cpu_include/cuComplex.h daemon/compiler/cpu_include/cuda_fp16.h)

if(GPUPOOL_HAS_CUDA)
  gpupool_library(gp_nvrtc SOURCES nvrtc.cpp LINK gp_compiler gp_cuda_libraries)
  target_link_libraries(gp_nvrtc PRIVATE cuda_headers)
  target_compile_definitions(gp_nvrtc PRIVATE GPUPOOL_CUDA_INCLUDE="${GPUPOOL_CUDA_HEADERS}")
  file(GLOB builtin RELATIVE ${PROJECT_SOURCE_DIR} CONFIGURE_DEPENDS
       ${PROJECT_SOURCE_DIR}/proto/ops/functors/*.hpp ${PROJECT_SOURCE_DIR}/proto/ops/kernels/*.hpp
       ${PROJECT_SOURCE_DIR}/daemon/backend/cuda/kernels/*.cuh)
  gpupool_embed_table(gp_nvrtc builtin_headers . ${builtin} daemon/backend/cuda/arguments.hpp proto/ops/arithmetic.hpp
                      proto/ops/complex.hpp proto/ops/functors.hpp proto/ops/numbers.hpp proto/ops/order.hpp
                      proto/ops/divisor.hpp proto/ops/image.hpp proto/ops/sequence.hpp
                      daemon/backend/fused_layers.hpp daemon/backend/cuda/layer_blocks.hpp)
  gpupool_program(gpupool-compiler-cuda HELPER LINK gp_compiler_main gp_nvrtc)
endif()
