gpupool_library(gp_worker
  SOURCES blocking_pool.cpp buffer_table.cpp check.cpp client.cpp context.cpp decode.cpp dispatcher.cpp exchange.cpp
          executor.cpp executor_sharing.cpp heap.cpp host_segments.cpp lane.cpp offer_table.cpp pending_graph.cpp
          ring_reader.cpp slab_pool.cpp
  LINK gp_backend)

add_library(gp_worker_main OBJECT main.cpp supervisor_link.cpp worker.cpp)
target_link_libraries(gp_worker_main PUBLIC gp_worker gp_link_pb)

gpupool_program(gpupool-worker-cpu HELPER LINK gp_worker_main gp_backend_cpu)
if(GPUPOOL_HAS_CUDA)
  gpupool_program(gpupool-worker-cuda HELPER LINK gp_worker_main gp_backend_cuda)
endif()
