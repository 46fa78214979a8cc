if(GPUPOOL_HAS_CUDA)
  gpupool_program(gpupool-planner-cuda HELPER SOURCES main.cpp LINK gp_cufft gp_link_pb cuda_headers)
endif()
