# Mocks of NVIDIA's driver and libraries, which tests/cards.py gives to a daemon.
function(mock_library name)
  add_library(${name} MODULE ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PRIVATE cuda_headers)
  target_compile_options(${name} PRIVATE ${GPUPOOL_UNOPTIMISED})
  set_target_properties(${name} PROPERTIES
    C_VISIBILITY_PRESET default CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endfunction()

# It is preloaded, and with this SONAME the worker gets it when it opens the driver.
mock_library(mock-driver driver.cpp idle_driver_calls.c)
target_link_options(mock-driver PRIVATE LINKER:-soname,libcuda.so.1)
mock_library(mock-libraries idle_library_calls.c)
mock_library(mock-cusolver cusolver.cpp)
mock_library(mock-old-cusolver cusolver.cpp)
target_compile_definitions(mock-old-cusolver PRIVATE MOCK_IS_OLD)

# NVRTC needs no GPU, so the tests use the real one.
file(CREATE_LINK ${GPUPOOL_CUDA_LIBRARIES}/libnvrtc.so.${GPUPOOL_HEADERS_MAJOR}
  ${CMAKE_CURRENT_BINARY_DIR}/libnvrtc.so.${GPUPOOL_HEADERS_MAJOR} SYMBOLIC)
