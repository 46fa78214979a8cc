# Generated sources. They go under one directory, by the same paths as their inputs.

set(GPUPOOL_GENERATED ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${GPUPOOL_GENERATED})

# A library from a .proto file, named by its path from the root without the suffix.
function(gpupool_protobuf name stem)
  set(outputs ${GPUPOOL_GENERATED}/${stem}.pb.cc ${GPUPOOL_GENERATED}/${stem}.pb.h)
  add_custom_command(OUTPUT ${outputs}
    COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out ${GPUPOOL_GENERATED} ${PROJECT_SOURCE_DIR}/${stem}.proto
    DEPENDS ${PROJECT_SOURCE_DIR}/${stem}.proto)
  add_library(${name} STATIC ${outputs})
  target_compile_options(${name} PRIVATE -w)
  target_include_directories(${name} SYSTEM PUBLIC ${GPUPOOL_GENERATED})
  target_link_libraries(${name} PUBLIC protobuf::libprotobuf-lite ${ARGN})
endfunction()

# Lets `target` say `#include "<path>.inc"` to get each file's text as a string literal.
function(gpupool_embed target)
  foreach(path ${ARGN})
    file(READ ${PROJECT_SOURCE_DIR}/${path} text)
    file(CONFIGURE OUTPUT ${GPUPOOL_GENERATED}/${path}.inc CONTENT "R\"embedded(@text@)embedded\"\n" @ONLY)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/${path})
  endforeach()
  target_include_directories(${target} SYSTEM PRIVATE ${GPUPOOL_GENERATED})
endfunction()

# Lets `target` say `#include "<table>.inc"` to get `{"name", "text"},` for each file. A name is the path from `base`.
function(gpupool_embed_table target table base)
  gpupool_embed(${target} ${ARGN})
  set(rows "")
  foreach(path ${ARGN})
    cmake_path(RELATIVE_PATH path BASE_DIRECTORY ${base} OUTPUT_VARIABLE name)
    string(APPEND rows "{\"${name}\",\n#include \"${path}.inc\"\n},\n")
  endforeach()
  file(CONFIGURE OUTPUT ${GPUPOOL_GENERATED}/${table}.inc CONTENT "@rows@" @ONLY)
endfunction()
