set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

add_executable(bench_client client.cpp)
target_link_libraries(bench_client PRIVATE gpupool::client)
target_include_directories(bench_client PRIVATE ${PROJECT_SOURCE_DIR})

if(GPUPOOL_HAS_CUDA)
  find_library(GPUPOOL_CUDART NAMES cudart libcudart.so.13 HINTS ${GPUPOOL_CUDA_INCLUDE}/.. PATH_SUFFIXES lib64 lib)
  add_executable(bench_in_process in_process.cpp)
  target_link_libraries(bench_in_process PRIVATE cuda_headers ${GPUPOOL_CUDART})
  target_include_directories(bench_in_process PRIVATE ${PROJECT_SOURCE_DIR})
endif()
