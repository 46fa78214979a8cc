# Compiler settings, and where things go.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
if(NOT MSVC)
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE})
endif()

# Without contraction each elementwise step rounds as NumPy's does. MSVC contracts nothing under /fp:precise.
if(MSVC)
  add_compile_options(/W3 /wd4244 /wd4267 /fp:precise /permissive- /Zc:preprocessor /Zc:__cplusplus /utf-8 /bigobj)
  add_compile_definitions(_CRT_SECURE_NO_WARNINGS)
  # Another package, such as Qt's, may have loaded an older msvcp140.dll, which crashes on a constexpr mutex.
  add_compile_definitions(_DISABLE_CONSTEXPR_MUTEX_CONSTRUCTOR)
  set(GPUPOOL_UNOPTIMISED "")
else()
  add_compile_options(-Wall -Wextra -ffp-contract=off)
  # No object names the checkout, so ccache serves every checkout alike.
  add_compile_options("-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
  add_link_options(LINKER:--gc-sections)
  set(GPUPOOL_UNOPTIMISED -O0)
endif()
if(WIN32)
  add_compile_definitions(WIN32_LEAN_AND_MEAN NOMINMAX NOGDI _WIN32_WINNT=0x0A00 _USE_MATH_DEFINES)
else()
  add_compile_options(-ffunction-sections -fdata-sections)
  add_link_options(LINKER:--as-needed)
endif()
if(MINGW)
  enable_language(RC)
  add_compile_options(-Wa,-mbig-obj)
  add_link_options(-static)  # so that nothing needs the compiler's own DLLs
  # MinGW's own are inexact: the x87's sine of a large number is simply wrong, and its square root is rounded twice.
  # These come from Windows instead.
  set(functions acosh cos sin sqrt tan)
  list(TRANSFORM functions REPLACE ".+" "\\0\n\\0f\n")
  file(WRITE ${PROJECT_BINARY_DIR}/math.def "EXPORTS\n" ${functions})
  execute_process(COMMAND ${CMAKE_DLLTOOL} -D ucrtbase.dll -d math.def -l libmath.a
    WORKING_DIRECTORY ${PROJECT_BINARY_DIR} COMMAND_ERROR_IS_FATAL ANY)
  string(APPEND CMAKE_CXX_STANDARD_LIBRARIES " \"${PROJECT_BINARY_DIR}/libmath.a\"")
endif()
set(CMAKE_COMPILE_WARNING_AS_ERROR ${GPUPOOL_WERROR})
if(GPUPOOL_SANITIZE)
  add_compile_options(-fsanitize=${GPUPOOL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${GPUPOOL_SANITIZE})
  # Beside ASan, GCC's shared UBSan ignores log_path, and its reports would be lost in a daemon's log.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND GPUPOOL_SANITIZE MATCHES undefined)
    add_link_options(-static-libubsan LINKER:--exclude-libs,libubsan.a)
  endif()
endif()

# The build tree is laid out as an installation is, because the programs find each other by relative paths.
set(GPUPOOL_HELPER_DIR libexec/gpupool)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

# What makes a program's text UTF-8 on Windows. It is one of the program's sources.
if(MSVC)
  set(GPUPOOL_MANIFEST ${PROJECT_SOURCE_DIR}/proto/os/windows/program.manifest)
elseif(WIN32)
  set(GPUPOOL_MANIFEST ${PROJECT_SOURCE_DIR}/proto/os/windows/program.rc)
endif()

# An internal library. It sees only what it links.
function(gpupool_library name)
  cmake_parse_arguments(ARG "" "" "SOURCES;LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_include_directories(${name} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(${name} PUBLIC ${ARG_LINK})
endfunction()

# An installed program; with HELPER, one that only gpupoold starts. That tells it where CUDA's libraries are.
function(gpupool_program name)
  cmake_parse_arguments(ARG "HELPER" "" "SOURCES;LINK" ${ARGN})
  set(directory bin)
  if(ARG_HELPER)
    set(directory ${GPUPOOL_HELPER_DIR})
  endif()
  add_executable(${name} ${ARG_SOURCES} ${GPUPOOL_MANIFEST})
  target_link_libraries(${name} PRIVATE ${ARG_LINK})
  set_target_properties(${name} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory} SKIP_BUILD_RPATH ON)
  install(TARGETS ${name} DESTINATION ${directory} COMPONENT daemon)
endfunction()
