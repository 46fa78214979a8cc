gpupool_program(gpupool
  SOURCES admin.cpp doctor.cpp main.cpp status.cpp
  LINK gp_endpoint gp_link_pb CLI11::CLI11 nlohmann_json::nlohmann_json)
