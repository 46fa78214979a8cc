find_package(GTest CONFIG REQUIRED)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

gpupool_library(gp_test_common SOURCES common/daemon.cpp LINK gp_endpoint GTest::gtest_main)
target_compile_definitions(gp_test_common PRIVATE GPUPOOL_DAEMON="$<TARGET_FILE:gpupoold>")

# One test per program, so that each starts its daemon once.
function(gpupool_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES})
  target_link_libraries(${name} PRIVATE gp_test_common ${ARG_LINK})
  target_compile_options(${name} PRIVATE -O0)  # they compile in half the time
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

gpupool_test(unit
  SOURCES unit/base_test.cpp unit/compiler_test.cpp unit/records_test.cpp unit/resources_test.cpp
          unit/sharing_test.cpp unit/simulator.cpp
  LINK gp_worker gp_backend_cpu gp_client gp_compiler)
gpupool_test(conformance SOURCES conformance/c_api.c conformance/api_test.cpp LINK gpupool::client)
gpupool_test(wire SOURCES process/wire_test.cpp LINK gp_client gp_control_pb)

if(GPUPOOL_HAS_CUDA)
  gpupool_test(nvrtc SOURCES unit/nvrtc_test.cpp LINK gp_nvrtc gp_backend_cuda)
endif()
