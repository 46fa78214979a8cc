execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_STRIP_TRAILING_WHITESPACE OUTPUT_VARIABLE nanobind_ROOT)
find_package(nanobind CONFIG REQUIRED NO_CMAKE_FIND_ROOT_PATH)

nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS
  binding/constants.cpp binding/convert.cpp binding/cv.cpp binding/dlpack.cpp binding/functions.cpp binding/indexing.cpp
  binding/jobs.cpp binding/kernels.cpp binding/model.cpp binding/module.cpp binding/ndarray.cpp binding/nn.cpp
  binding/sharing.cpp binding/subclass.cpp binding/transfer.cpp binding/views.cpp)
# binding/nn.cpp binds each gpupool_nn_ function that the C header declares.
set(c_header ${PROJECT_SOURCE_DIR}/client/include/gpupool/gpupool.h)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${c_header})
file(READ ${c_header} declarations)
string(REGEX MATCHALL "gpupool_status gpupool_nn_[a-z0-9_]+" layers "${declarations}")
list(TRANSFORM layers REPLACE ".*gpupool_nn_(.+)" "GP_ROW(\\1)")
list(JOIN layers "\n" layers)
file(CONFIGURE OUTPUT ${GPUPOOL_GENERATED}/nn_functions.inc CONTENT "${layers}\n")
target_include_directories(_core PRIVATE ${GPUPOOL_GENERATED})
target_link_libraries(_core PRIVATE gp_client)
# Other extensions, such as the PyTorch device, link to the C API in this module, so that they share its arrays. The
# symbols have a version of their own and are bound inside, so they cannot meet a libgpupool in the same process.
if(WIN32)
  set_target_properties(_core PROPERTIES SUFFIX .pyd)
else()
  target_link_options(_core PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map LINKER:-Bsymbolic
                                    LINKER:-soname,gpupool._core)
endif()
if(SKBUILD)
  # A wheel for another Python compiles only this target again, and as one file it takes a third of the time.
  set_target_properties(_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  install(TARGETS _core DESTINATION .)
  install(FILES ${NB_DIR}/LICENSE DESTINATION third-party RENAME nanobind OPTIONAL)
endif()

# An importable package in the build tree, laid out as the wheel is.
set(package ${PROJECT_BINARY_DIR}/python/gpupool)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS gpupool/*)
list(FILTER sources EXCLUDE REGEX "__pycache__$")
if(NOT SKBUILD)
  file(GLOB links ${package}/*)
  foreach(link ${links})
    if(NOT EXISTS ${link})  # its source has been renamed or deleted
      file(REMOVE ${link})
    endif()
  endforeach()
  # Windows gives a program the path by which it was run, and gpupoold looks for its helpers from there.
  foreach(source ${sources} ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/libexec)
    cmake_path(GET source FILENAME name)
    file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
  endforeach()
  # The daemon looks here for ONNX Runtime, as a wheel's daemon looks among the packages beside it.
  file(CREATE_LINK ${Python_SITEARCH} ${PROJECT_BINARY_DIR}/site-packages SYMBOLIC)
endif()
