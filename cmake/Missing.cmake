# What a build says on a machine that lacks its tools or libraries. It is read before project().

function(gpupool_fail_for_lack_of)
  list(JOIN ARGN ", " missing)
  if(CMAKE_HOST_WIN32)
    set(cure "Set CMAKE_TOOLCHAIN_FILE to vcpkg's, which installs them. See docs/windows.md.")
  else()
    file(STRINGS ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/debian-packages.txt packages REGEX "^[a-z]")
    list(JOIN packages " " packages)
    # CMake does not wrap an indented line.
    set(cure "On Debian or Ubuntu, this installs all that it needs:\n  sudo apt-get install ${packages} python3-dev")
  endif()
  message(FATAL_ERROR "gpupool's build cannot find ${missing}. ${cure}")
endfunction()

if(NOT (CMAKE_HOST_WIN32 OR CMAKE_CXX_COMPILER OR CMAKE_TOOLCHAIN_FILE))
  separate_arguments(named UNIX_COMMAND "$ENV{CXX}")
  list(POP_FRONT named compiler)
  find_program(GPUPOOL_ANY_COMPILER NAMES ${compiler} c++ g++ clang++ NO_CACHE)
  if(NOT GPUPOOL_ANY_COMPILER)
    gpupool_fail_for_lack_of("a C++ compiler")
  endif()
endif()
