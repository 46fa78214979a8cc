find_package(CLI11 CONFIG REQUIRED)
find_package(Eigen3 CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(spdlog CONFIG REQUIRED)

gpupool_protobuf(gp_link_pb daemon/common/link gp_control_pb)

add_subdirectory(backend)
add_subdirectory(worker)
add_subdirectory(compiler)
add_subdirectory(supervisor)
add_subdirectory(cli)
