gpupool_program(gpupoold
  SOURCES async_channel.cpp child.cpp compiler_pool.cpp connection.cpp event_loop.cpp log.cpp main.cpp status.cpp
          supervisor.cpp worker_host.cpp
  LINK gp_endpoint gp_link_pb CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog)
