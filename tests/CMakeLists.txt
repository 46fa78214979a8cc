set(CMAKE_BUILD_RPATH ${GPUPOOL_CUDA_LIBRARIES})  # where a test finds NVRTC

gpupool_library(gp_simulator SOURCES common/exact_buffers.cpp common/records.cpp common/simulator.cpp
                LINK gp_worker gp_backend_cpu gp_client)
if(WIN32)
  add_subdirectory(windows)
else()
  add_subdirectory(fuzz)
endif()

find_package(GTest CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
if(NOT WIN32)  # there they stay beside the DLL
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
endif()

gpupool_library(gp_test_common SOURCES common/daemon.cpp common/processes.cpp LINK gp_endpoint GTest::gtest_main)
target_compile_definitions(gp_test_common PUBLIC GPUPOOL_DAEMON="$<TARGET_FILE:gpupoold>" GPUPOOL_TOOL="$<TARGET_FILE:gpupool>")

# One test per program, so that each starts its daemon once. The cases that APART matches are a second, run beside it.
function(gpupool_test name)
  cmake_parse_arguments(ARG "" "APART" "SOURCES;LINK" ${ARGN})
  add_executable(${name} ${ARG_SOURCES} ${GPUPOOL_MANIFEST})
  target_link_libraries(${name} PRIVATE gp_test_common ${ARG_LINK})
  target_compile_options(${name} PRIVATE ${GPUPOOL_UNOPTIMISED})  # they compile in half the time
  if(ARG_APART)
    add_test(NAME ${name} COMMAND ${name} --gtest_filter=-${ARG_APART})
    add_test(NAME ${name}-apart COMMAND ${name} --gtest_filter=${ARG_APART})
    set_tests_properties(${name}-apart PROPERTIES TIMEOUT 600)
  else()
    add_test(NAME ${name} COMMAND ${name})
  endif()
  set_tests_properties(${name} PROPERTIES TIMEOUT 600)
endfunction()

gpupool_test(unit
  SOURCES unit/base_test.cpp unit/compiler_test.cpp unit/fusion_test.cpp unit/isolation_test.cpp
          unit/known_ranges_test.cpp unit/launching_test.cpp unit/models_test.cpp unit/records_test.cpp
          unit/recovery_test.cpp unit/resources_test.cpp unit/sharing_test.cpp unit/system_test.cpp
          unit/turns_test.cpp unit/waking_test.cpp unit/watching_test.cpp
  LINK gp_simulator gp_compiler gp_supervisor)
gpupool_test(conformance
  SOURCES conformance/c_api.c conformance/api_test.cpp conformance/image_test.cpp conformance/nn_test.cpp
          conformance/padding_test.cpp conformance/transfer_test.cpp
  LINK gpupool::client)
gpupool_test(wire SOURCES process/wire_test.cpp LINK gp_client gp_control_pb gp_onnx_pb)
gpupool_test(lifecycle SOURCES process/lifecycle_test.cpp LINK gpupool::client nlohmann_json::nlohmann_json)
add_executable(tenant process/tenant.cpp ${GPUPOOL_MANIFEST})
target_link_libraries(tenant PRIVATE gpupool::client)
target_compile_options(tenant PRIVATE ${GPUPOOL_UNOPTIMISED})
add_dependencies(lifecycle tenant)
target_compile_definitions(lifecycle PRIVATE GPUPOOL_TENANT="$<TARGET_FILE:tenant>")

if(NOT WIN32)
  target_sources(unit PRIVATE unit/teams_test.cpp)
  set_source_files_properties(unit/teams_test.cpp common/capturing_model_device.cpp
                              PROPERTIES COMPILE_OPTIONS -Wno-unknown-pragmas)  # those of NVRTC
  # Under Wine, only the Python tests have ONNX Runtime.
  target_sources(conformance PRIVATE conformance/model_test.cpp)
  target_link_libraries(conformance PRIVATE gp_onnx_pb)
  add_executable(capturing-worker common/capturing_model_device.cpp)
  target_link_libraries(capturing-worker PRIVATE gp_worker_main gp_backend_cpu)
endif()

if(GPUPOOL_HAS_CUDA AND NOT WIN32)
  gpupool_test(nvrtc SOURCES unit/cards_test.cpp unit/nvrtc_test.cpp LINK gp_nvrtc gp_backend_cuda gp_simulator
               APART Nvrtc.EveryFunctor*)
  if(GPUPOOL_HAS_CUSOLVER)
    add_subdirectory(mock_cuda)
  endif()
  if(GPUPOOL_CUDA12_WHEELS)
    add_subdirectory(cuda12)
  endif()
endif()
