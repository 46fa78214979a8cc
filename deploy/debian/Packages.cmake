# gpupool, libgpupool0 and libgpupool-dev, by `cpack`.

set(library libgpupool${PROJECT_VERSION_MAJOR})
# These go only into the packages.
install(FILES gpupool.toml DESTINATION /etc/gpupool COMPONENT daemon_extras EXCLUDE_FROM_ALL)
install(FILES debian/copyright TYPE DOC COMPONENT daemon_extras EXCLUDE_FROM_ALL)
install(FILES debian/copyright DESTINATION share/doc/${library} COMPONENT library_extras EXCLUDE_FROM_ALL)
install(FILES debian/copyright DESTINATION share/doc/libgpupool-dev COMPONENT development_extras EXCLUDE_FROM_ALL)
foreach(group daemon library development)
  string(TOUPPER ${group} upper)
  set(CPACK_COMPONENT_${upper}_GROUP ${group})
  set(CPACK_COMPONENT_${upper}_EXTRAS_GROUP ${group})
  list(APPEND CPACK_COMPONENTS_ALL ${group} ${group}_extras)
endforeach()

set(GPUPOOL_MAINTAINER "The gpupool authors" CACHE STRING "For the Debian packages")
set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT ${GPUPOOL_MAINTAINER})
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")

set(CPACK_DEBIAN_DAEMON_PACKAGE_NAME gpupool)
set(CPACK_DEBIAN_DAEMON_PACKAGE_SECTION science)
set(CPACK_DEBIAN_DAEMON_DESCRIPTION "The daemon, its tool and its systemd units.")
set(CPACK_DEBIAN_DAEMON_PACKAGE_DEPENDS "systemd | systemd-standalone-sysusers | systemd-sysusers")
set(CPACK_DEBIAN_DAEMON_PACKAGE_SUGGESTS g++)  # for custom kernels on the CPU backend
foreach(name conffiles postinst prerm postrm)
  list(APPEND CPACK_DEBIAN_DAEMON_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_LIST_DIR}/${name})
endforeach()

set(CPACK_DEBIAN_LIBRARY_PACKAGE_NAME ${library})
set(CPACK_DEBIAN_LIBRARY_PACKAGE_SECTION libs)
set(CPACK_DEBIAN_LIBRARY_DESCRIPTION "The client library, for C and C++.")
set(CPACK_DEBIAN_LIBRARY_PACKAGE_RECOMMENDS "gpupool (= ${PROJECT_VERSION})")

set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_NAME libgpupool-dev)
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_DEVELOPMENT_DESCRIPTION "The client library's headers, CMake package and pkg-config file.")
set(CPACK_DEBIAN_DEVELOPMENT_PACKAGE_DEPENDS "${library} (= ${PROJECT_VERSION})")

set(CPACK_OUTPUT_CONFIG_FILE ${PROJECT_BINARY_DIR}/CPackConfig.cmake)
include(CPack)
