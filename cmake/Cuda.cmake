# Finds CUDA's headers, and sets GPUPOOL_HAS_CUDA.
#
# The driver and NVIDIA's libraries are loaded at run time, so the build needs only their headers. Those of CUDA 12 and
# of CUDA 13 give programs that work with both. FindCUDAToolkit is no use here, since it wants nvcc.

set(GPUPOOL_HAS_CUDA OFF)
set(GPUPOOL_HEADERS_MAJOR 13)
if(NOT GPUPOOL_CUDA)
  return()
endif()

# Sets `result` to the folders of one of NVIDIA's wheels: in the build's Python, and in the one that pip installs into.
function(gpupool_find_wheel result name)
  set(folders "")
  if(Python_EXECUTABLE)
    foreach(flag -B -I)  # -I looks past pip's isolated build
      execute_process(COMMAND ${Python_EXECUTABLE} ${flag} -c "import nvidia.${name} as it; print(it.__path__[0])"
        OUTPUT_VARIABLE folder OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
      list(APPEND folders ${folder})
    endforeach()
  endif()
  set(${result} ${folders} PARENT_SCOPE)
endfunction()

set(toolkits ${CUDAToolkit_ROOT} $ENV{CUDAToolkit_ROOT} $ENV{CUDA_HOME} $ENV{CUDA_PATH} /usr/local/cuda)
gpupool_find_wheel(cuda_wheels cu13)
gpupool_find_wheel(cudnn_wheels cudnn)

# Passes over a toolkit that is too old, and over wheels that lack some headers.
function(gpupool_check_headers result directory)
  set(version 0)
  if(EXISTS ${directory}/cuda.h AND EXISTS ${directory}/crt/host_defines.h)
    file(STRINGS ${directory}/cuda.h version REGEX "^#define CUDA_VERSION ")
    string(REGEX MATCH "[0-9]+" version "${version}")
  endif()
  if(version LESS 12040)
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

find_path(GPUPOOL_CUDA_INCLUDE cufft.h HINTS ${toolkits} ${cuda_wheels} PATH_SUFFIXES include
  VALIDATOR gpupool_check_headers)
if(NOT GPUPOOL_CUDA_INCLUDE)
  message(WARNING "No headers of CUDA 12.4 or later found (set CUDA_HOME): building the CPU backend only")
  return()
endif()

message(STATUS "Building the CUDA backend with ${GPUPOOL_CUDA_INCLUDE}")
set(GPUPOOL_HAS_CUDA ON)
file(STRINGS ${GPUPOOL_CUDA_INCLUDE}/cuda.h version REGEX "^#define CUDA_VERSION ")
string(REGEX MATCH "[0-9][0-9]" GPUPOOL_HEADERS_MAJOR "${version}")
add_library(cuda_headers INTERFACE)
target_include_directories(cuda_headers SYSTEM INTERFACE ${GPUPOOL_CUDA_INCLUDE})
# For tests and benchmarks. An RPATH, unlike a RUNPATH, also serves what cuFFT and NVRTC load for themselves.
if(NOT WIN32)
  target_link_options(cuda_headers INTERFACE LINKER:--disable-new-dtags)
endif()

if(EXISTS ${GPUPOOL_CUDA_INCLUDE}/cusolverDn.h)
  set(GPUPOOL_HAS_CUSOLVER ON)
else()
  message(WARNING "No cuSOLVER found: linalg will not work on the GPU")
endif()

# A toolkit has no cuDNN, but Python may have NVIDIA's wheel.
set(hints ${CUDNN_ROOT} $ENV{CUDNN_ROOT} ${toolkits} ${cudnn_wheels})
find_path(GPUPOOL_CUDNN_INCLUDE cudnn_graph.h HINTS ${hints} PATH_SUFFIXES include)
if(GPUPOOL_CUDNN_INCLUDE)
  set(GPUPOOL_HAS_CUDNN ON)
else()
  message(WARNING "No cuDNN 9 found (set CUDNN_ROOT): conv2d will not work on the GPU")
endif()

# The daemon also looks for the libraries beside these headers. A wheel does not, since the headers may be in a
# temporary directory of pip's, and the wheel may go to another machine.
if(NOT SKBUILD)
  set(GPUPOOL_CUDA_HEADERS ${GPUPOOL_CUDA_INCLUDE})
  find_library(GPUPOOL_CUBLAS libcublas.so.${GPUPOOL_HEADERS_MAJOR} HINTS ${GPUPOOL_CUDA_INCLUDE}/..
    PATH_SUFFIXES lib64 lib)
  find_library(GPUPOOL_CUDNN libcudnn.so.9 HINTS ${hints} PATH_SUFFIXES lib64 lib)
  cmake_path(GET GPUPOOL_CUBLAS PARENT_PATH GPUPOOL_CUDA_LIBRARIES)
  cmake_path(GET GPUPOOL_CUDNN PARENT_PATH GPUPOOL_CUDNN_LIBRARIES)
endif()
