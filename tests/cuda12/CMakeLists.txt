# The CUDA backend, compiled a second time with the headers of CUDA 12's wheels. `scripts/test cuda12` builds it.

file(GLOB headers ${GPUPOOL_CUDA12_WHEELS}/nvidia/*/include)

# cuda12_program(NAME TARGET... LINK ...): a program from the sources of those targets.
function(cuda12_program name)
  cmake_parse_arguments(ARG "" "" LINK ${ARGN})
  add_executable(${name} EXCLUDE_FROM_ALL)
  foreach(target ${ARG_UNPARSED_ARGUMENTS})
    get_target_property(directory ${target} SOURCE_DIR)
    get_target_property(sources ${target} SOURCES)
    foreach(source ${sources})
      cmake_path(ABSOLUTE_PATH source BASE_DIRECTORY ${directory})
      target_sources(${name} PRIVATE ${source})
    endforeach()
  endforeach()
  target_include_directories(${name} SYSTEM PRIVATE ${headers})
  target_compile_definitions(${name} PRIVATE GPUPOOL_CUDNN GPUPOOL_CUSOLVER GPUPOOL_CUDA_INCLUDE="")
  target_compile_options(${name} PRIVATE ${GPUPOOL_UNOPTIMISED})
  target_link_libraries(${name} PRIVATE gp_cuda_libraries ${ARG_LINK})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

cuda12_program(worker-cuda12 gp_cufft gp_backend_cuda LINK gp_worker_main gp_cubin)
cuda12_program(compiler-cuda12 gp_nvrtc LINK gp_compiler_main)
add_custom_target(cuda12 DEPENDS worker-cuda12 compiler-cuda12)
