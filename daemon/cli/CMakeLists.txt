gpupool_program(gpupool
  SOURCES admin.cpp device_report.cpp doctor.cpp findings.cpp main.cpp run.cpp self_test.cpp status.cpp top.cpp trace.cpp
  LINK gp_client gp_endpoint gp_helpers gp_link_pb gp_onnx_pb CLI11::CLI11 nlohmann_json::nlohmann_json)
gpupool_embed(gpupool daemon/cli/reverse.cu)
# These files are mostly library templates, and their speed does not matter. Optimising would double their compile time.
set_source_files_properties(device_report.cpp doctor.cpp main.cpp self_test.cpp status.cpp top.cpp
  PROPERTIES COMPILE_OPTIONS "${GPUPOOL_UNOPTIMISED}")

# `gpupool run` needs this file even where there is no Python package. A wheel has it inside the package.
if(NOT SKBUILD)
  set(startup ${PROJECT_SOURCE_DIR}/client/python/gpupool/_startup/sitecustomize.py)
  configure_file(${startup} ${PROJECT_BINARY_DIR}/share/gpupool/_startup/sitecustomize.py COPYONLY)
  install(FILES ${startup} DESTINATION share/gpupool/_startup COMPONENT daemon)
endif()
