gpupool_library(gp_base
  SOURCES base/dims.cpp base/dtype.cpp base/error.cpp base/layout.cpp base/range_allocator.cpp base/text.cpp
  LINK Boost::headers)

file(GLOB operations CONFIGURE_DEPENDS ops/*.cpp)
gpupool_library(gp_ops SOURCES ${operations} LINK gp_base)

set(system abstract_socket accounts confine family fault fiber fork_lock gpu input_file library lineage memory names platform
           process restrictions scratch_file service socket sweeper system terminal transport user_unit wake)
if(WIN32)
  list(APPEND system api launch pipe requests security sincos)
  list(TRANSFORM system PREPEND os/windows/)
  set(libraries advapi32 bcrypt)
else()
  list(APPEND system descriptor)
  list(TRANSFORM system PREPEND os/linux/)
  set(libraries ${CMAKE_DL_LIBS})
endif()
list(TRANSFORM system APPEND .cpp)
gpupool_library(gp_os SOURCES os/channel.cpp os/copy.cpp os/screen.cpp ${system} LINK gp_base Threads::Threads ${libraries})

gpupool_library(gp_endpoint SOURCES control/endpoint.cpp control/model_files.cpp control/version.cpp LINK gp_os)
set_source_files_properties(control/version.cpp PROPERTIES COMPILE_DEFINITIONS GPUPOOL_VERSION="${PROJECT_VERSION}")

gpupool_protobuf(gp_control_pb proto/control/control)
