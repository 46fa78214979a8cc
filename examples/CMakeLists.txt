add_executable(align align.cpp)
target_link_libraries(align PRIVATE gpupool::client)
set_target_properties(align PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
