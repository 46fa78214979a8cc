file(GLOB parts CONFIGURE_DEPENDS */*.cpp)
gpupool_library(gp_worker SOURCES client.cpp context.cpp ${parts} LINK gp_backend gp_onnx)

add_library(gp_worker_main OBJECT main.cpp warm_up_list.cpp watch_thread.cpp supervisor_link.cpp worker.cpp)
target_link_libraries(gp_worker_main PUBLIC gp_worker gp_disk_cache gp_link_pb)

gpupool_program(gpupool-worker-cpu HELPER LINK gp_worker_main gp_backend_cpu)
if(GPUPOOL_HAS_CUDA)
  gpupool_program(gpupool-worker-cuda HELPER LINK gp_worker_main gp_backend_cuda)
endif()
