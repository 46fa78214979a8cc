#include "daemon/backend/cuda/library.hpp"

#include "daemon/backend/cuda/operations.hpp"

namespace gp::cuda {

cudaDataType data_type_of(DType dtype) {
  switch (dtype) {
    case DType::kFloat16: return CUDA_R_16F;
    case DType::kBFloat16: return CUDA_R_16BF;
    case DType::kFloat32: return CUDA_R_32F;
    case DType::kFloat64: return CUDA_R_64F;
    case DType::kComplex64: return CUDA_C_32F;
    default: return CUDA_C_64F;
  }
}

#ifndef GPUPOOL_CUSOLVER
std::unique_ptr<BlockingRunner> open_library(const Driver& /*driver*/, CUstream /*stream*/,
                                             const Checked<ops::Solver>& /*job*/) {
  fail(Code::kUnsupported, "this needs cuSOLVER, which was not found when gpupool was built");
}
#endif

#ifndef GPUPOOL_CUDNN
std::unique_ptr<Dnn> create_dnn(const Driver& /*driver*/, Backend& /*backend*/, TaskThread& /*loader_thread*/) {
  struct Missing final : Dnn {
    std::shared_ptr<const Resource> plan(const Checked<ops::Convolution>& /*job*/) override { refuse(); }
    std::shared_ptr<const Resource> plan(const Checked<ops::Attention>& /*job*/) override { refuse(); }
    [[noreturn]] static void refuse() {
      fail(Code::kUnsupported,
           "this needs cuDNN 9, which was not found when gpupool was built; set CUDNN_ROOT and build again");
    }
  };
  return std::make_unique<Missing>();
}
#endif

}  // namespace gp::cuda
