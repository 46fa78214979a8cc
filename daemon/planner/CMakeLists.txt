if(GPUPOOL_HAS_CUDA)
  gpupool_program(gpupool-planner-cuda HELPER SOURCES main.cpp LINK gp_answering gp_cufft cuda_headers)
endif()
