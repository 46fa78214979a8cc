gpupool_library(gp_base
  SOURCES base/dims.cpp base/dtype.cpp base/error.cpp base/layout.cpp base/range_allocator.cpp base/text.cpp
  LINK Boost::headers)

gpupool_library(gp_ops
  SOURCES ops/convolution.cpp ops/elementwise.cpp ops/image_rules.cpp ops/kernel.cpp ops/solver.cpp
  LINK gp_base)

gpupool_library(gp_os
  SOURCES os/linux/channel.cpp os/linux/descriptor.cpp os/linux/fiber.cpp os/linux/library.cpp os/linux/memory.cpp
          os/linux/process.cpp os/linux/socket.cpp os/linux/system.cpp os/linux/wake.cpp
  LINK gp_base Threads::Threads ${CMAKE_DL_LIBS})

gpupool_library(gp_endpoint SOURCES control/endpoint.cpp control/version.cpp LINK gp_os)
set_source_files_properties(control/version.cpp PROPERTIES COMPILE_DEFINITIONS GPUPOOL_VERSION="${PROJECT_VERSION}")

gpupool_protobuf(gp_control_pb proto/control/control)
