gpupool_program(gpupoold
  SOURCES async_channel.cpp child.cpp compiler_pool.cpp connection.cpp event_loop.cpp log.cpp main.cpp status.cpp
          supervisor.cpp worker_host.cpp
  LINK gp_endpoint gp_link_pb CLI11::CLI11 nlohmann_json::nlohmann_json spdlog::spdlog)
# The loop has one thread, and ThreadSanitizer does not understand fences.
set_source_files_properties(event_loop.cpp PROPERTIES COMPILE_DEFINITIONS BOOST_ASIO_DISABLE_FENCED_BLOCK)
