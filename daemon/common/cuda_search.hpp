// Finding NVIDIA's libraries: in a toolkit, or among Python's packages, where PyTorch or ONNX Runtime may have put
// them.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gp {

// One copy of cuBLAS, cuFFT and NVRTC, with whatever else lies beside them.
struct CudaPlace {
  int major = 0;
  std::string kind;  // such as "CUDA_HOME" or "pip's packages". It names no path, so it is fit for a bug report
  std::vector<std::filesystem::path> libraries;
  std::vector<std::filesystem::path> headers = {};
};

// The best place for each major version that has one, with the preferred version first. `installation` is the directory
// above gpupool's `bin`.
std::vector<CudaPlace> find_cuda(const std::filesystem::path& installation);

// The directory that holds cuDNN. Empty if none is found.
std::filesystem::path find_cudnn(const std::filesystem::path& installation);

}  // namespace gp
