// cuBLAS is column-major, and so sees a row-major matrix as its transpose. So c = a b is asked for as c' = b' a', where
// ' means transposed.

#include "daemon/backend/cuda/cublas.hpp"

#include "daemon/backend/cuda/cublas_imports.hpp"
#include "daemon/backend/cuda/library.hpp"

namespace gp::cuda {
namespace {

// alpha or beta, in the precision that cuBLAS computes in. A real type reads only the first part.
class Coefficient {
 public:
  Coefficient(const ops::Coefficient& value, DType dtype)
      : wide_{value[0], value[1]},
        narrow_(ops::convert<ops::Complex64>(wide_)),
        is_wide_(real_of(dtype) == DType::kFloat64) {}

  const void* data() const { return is_wide_ ? static_cast<const void*>(&wide_) : &narrow_; }

 private:
  ops::Complex128 wide_;
  ops::Complex64 narrow_;
  bool is_wide_;
};

ops::MatrixOrder order_of(const Operand& matrix) { return ops::matrix_order(matrix).value_or(ops::MatrixOrder{}); }

cublasOperation_t operation(const Operand& matrix) { return order_of(matrix).by_columns ? CUBLAS_OP_T : CUBLAS_OP_N; }

cublasComputeType_t compute_type_of(const Checked<ops::Gemm>& job) {
  const DType precision = real_of(job.operands[0].dtype);
  if (precision == DType::kFloat64) return CUBLAS_COMPUTE_64F;
  return precision == DType::kFloat32 && job.op.allows_tf32 != 0 ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
}

cublasStatus_t gemm(cublasHandle_t handle, const Checked<ops::Gemm>& job) {
  const Operand& c = job.operands[0];
  const Operand& a = job.operands[1];
  const Operand& b = job.operands[2];
  const Coefficient alpha(job.op.alpha, c.dtype);
  const Coefficient beta(job.op.beta, c.dtype);
  const cudaDataType type = data_type_of(c.dtype);
  const cublasComputeType_t compute = compute_type_of(job);
  if (c.shape[0] == 1) {
    return cublas().cublasGemmEx_64(handle, operation(b), operation(a), c.shape[2], c.shape[1], a.shape[2],
                                    alpha.data(), b.data, type, order_of(b).leading, a.data, type, order_of(a).leading,
                                    beta.data(), c.data, type, order_of(c).leading, compute, CUBLAS_GEMM_DEFAULT);
  }
  const auto step = [](const Operand& matrix) { return matrix.strides[0] / itemsize(matrix.dtype); };
  return cublas().cublasGemmStridedBatchedEx_64(handle, operation(b), operation(a), c.shape[2], c.shape[1], a.shape[2],
                                                alpha.data(), b.data, type, order_of(b).leading, step(b), a.data, type,
                                                order_of(a).leading, step(a), beta.data(), c.data, type,
                                                order_of(c).leading, step(c), c.shape[0], compute, CUBLAS_GEMM_DEFAULT);
}

template <class T, auto kMember>
cublasStatus_t gemv(cublasHandle_t handle, const Checked<ops::Gemv>& job) {
  const Operand& y = job.operands[0];
  const Operand& a = job.operands[1];
  const Operand& x = job.operands[2];
  const Coefficient alpha(job.op.alpha, y.dtype);
  const Coefficient beta(job.op.beta, y.dtype);
  const auto [by_columns, leading] = order_of(a);
  return (cublas().*kMember)(handle, by_columns ? CUBLAS_OP_N : CUBLAS_OP_T, a.shape[by_columns ? 0 : 1],
                             a.shape[by_columns ? 1 : 0], static_cast<const T*>(alpha.data()),
                             reinterpret_cast<const T*>(a.data), leading, reinterpret_cast<const T*>(x.data),
                             ops::increment(x), static_cast<const T*>(beta.data()), reinterpret_cast<T*>(y.data),
                             ops::increment(y));
}

// A hash that is equal for matmuls that differ only in their addresses and coefficients.
uint64_t kind_of(const Checked<ops::Gemm>& job) {
  std::array<int64_t, 3 * 5 + 2> parts{static_cast<int64_t>(job.operands[0].dtype), compute_type_of(job)};
  auto next = parts.begin() + 2;
  for (const Operand& matrix : job.operands) {
    const std::array layout{matrix.shape[0], matrix.shape[1], matrix.shape[2], matrix.strides[1], matrix.strides[2]};
    next = std::ranges::copy(layout, next).out;
  }
  return std::hash<std::string_view>()({reinterpret_cast<const char*>(parts.data()), sizeof parts});
}

void check(const Driver& driver, CUstream stream, cublasStatus_t status) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  driver.check_health(stream);
  const Code code = status == CUBLAS_STATUS_ALLOC_FAILED    ? Code::kOutOfMemory
                    : status == CUBLAS_STATUS_NOT_SUPPORTED ? Code::kUnsupported
                                                            : Code::kInternal;
  fail(code, "cuBLAS: ", cublas().cublasGetStatusString(status));
}

}  // namespace

Blas::Blas(const Driver& driver) : driver_(driver) {
  check(driver, nullptr, cublas().cublasCreate(&handle_));
  check(driver, nullptr, cublas().cublasSetMathMode(handle_, CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION));
}

Blas::~Blas() { cublas().cublasDestroy(handle_); }

// The size depends on the job alone, since it decides which algorithm cuBLAS picks, and so the result's last bits.
uint64_t Blas::scratch_bytes(const Checked<ops::Gemm>& job) {
  int64_t bytes = 0;
  for (const Operand& operand : job.operands) bytes += operand.bytes();
  return bytes > static_cast<int64_t>(8 * kMiB) ? 32 * kMiB : kSmallScratchBytes;
}

void Blas::set_up(CUstream stream, std::span<std::byte> scratch, Scalars scalars) {
  check(driver_, stream, cublas().cublasSetStream(handle_, stream));  // this drops the handle's workspace
  check(driver_, stream, cublas().cublasSetWorkspace(handle_, scratch.data(), scratch.size()));
  const auto mode = scalars == Scalars::kOnDevice ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST;
  check(driver_, stream, cublas().cublasSetPointerMode(handle_, mode));
}

void Blas::run(CUstream stream, const Checked<ops::Gemm>& job, std::byte* scratch) {
  set_up(stream, {scratch, scratch_bytes(job)});
  check(driver_, stream, gemm(handle_, job));
  const uint64_t kind = kind_of(job);
  kinds_run_[kind % kinds_run_.size()] = kind;
}

void Blas::run(CUstream stream, const Checked<ops::Gemv>& job, std::byte* scratch) {
  const cudaDataType type = data_type_of(job.operands[0].dtype);
  const auto typed = type == CUDA_R_32F   ? gemv<float, &CublasFunctions::cublasSgemv_v2_64>
                     : type == CUDA_R_64F ? gemv<double, &CublasFunctions::cublasDgemv_v2_64>
                     : type == CUDA_C_32F ? gemv<cuComplex, &CublasFunctions::cublasCgemv_v2_64>
                                          : gemv<cuDoubleComplex, &CublasFunctions::cublasZgemv_v2_64>;
  set_up(stream, {scratch, kSmallScratchBytes});
  check(driver_, stream, typed(handle_, job));
}

void Blas::run(CUstream stream, const Checked<ops::Axpy>& job, std::byte* scratch) {
  const Operand& y = job.operands[0];
  const Operand& x = job.operands[1];
  const cudaDataType type = data_type_of(x.dtype);
  set_up(stream, {scratch, kSmallScratchBytes});
  check(driver_, stream,
        cublas().cublasAxpyEx_64(handle_, x.shape[0], Coefficient(job.op.alpha, x.dtype).data(), type, x.data, type,
                                 ops::increment(x), y.data, type, ops::increment(y), type));
}

void Blas::run(CUstream stream, const Checked<ops::Scal>& job, std::byte* scratch) {
  const Operand& x = job.operands[0];
  const cudaDataType type = data_type_of(x.dtype);
  set_up(stream, {scratch, kSmallScratchBytes});
  check(driver_, stream,
        cublas().cublasScalEx_64(handle_, x.shape[0], Coefficient(job.op.alpha, x.dtype).data(), type, x.data, type,
                                 ops::increment(x), type));
}

void Blas::run(CUstream stream, const Checked<ops::Dot>& job, std::byte* scratch) {
  const Operand& x = job.operands[1];
  const Operand& y = job.operands[2];
  const cudaDataType type = data_type_of(x.dtype);
  const auto dot = job.op.conjugates_x != 0 && is_complex(x.dtype) ? cublas().cublasDotcEx_64 : cublas().cublasDotEx_64;
  set_up(stream, {scratch, kSmallScratchBytes}, Scalars::kOnDevice);
  check(driver_, stream,
        dot(handle_, x.shape[0], x.data, type, ops::increment(x), y.data, type, ops::increment(y), job.operands[0].data,
            type, type));
}

void Blas::run(CUstream stream, const Checked<ops::Nrm2>& job, std::byte* scratch) {
  const Operand& out = job.operands[0];
  const Operand& x = job.operands[1];
  set_up(stream, {scratch, kSmallScratchBytes}, Scalars::kOnDevice);
  check(driver_, stream,
        cublas().cublasNrm2Ex_64(handle_, x.shape[0], x.data, data_type_of(x.dtype), ops::increment(x), out.data,
                                 data_type_of(out.dtype), data_type_of(out.dtype)));
}

bool Blas::has_run_like(const Checked<ops::Gemm>& job) const {
  const uint64_t kind = kind_of(job);
  return kinds_run_[kind % kinds_run_.size()] == kind;
}

bool Blas::run_together(CUstream stream, const Checked<ops::Gemm>& job, int64_t count, const std::byte* matrices,
                        std::byte* scratch) {
  const Operand& c = job.operands[0];
  const Operand& a = job.operands[1];
  const Operand& b = job.operands[2];
  const cudaDataType type = data_type_of(c.dtype);
  const Coefficient alpha(job.op.alpha, c.dtype);
  const Coefficient beta(job.op.beta, c.dtype);
  const auto* addresses = reinterpret_cast<void* const*>(matrices);
  set_up(stream, {scratch, scratch_bytes(job)});
  return cublas().cublasGemmBatchedEx_64(handle_, operation(b), operation(a), c.shape[2], c.shape[1], a.shape[2],
                                         alpha.data(), addresses + 2 * count, type, order_of(b).leading,
                                         addresses + count, type, order_of(a).leading, beta.data(), addresses, type,
                                         order_of(c).leading, count, compute_type_of(job),
                                         CUBLAS_GEMM_DEFAULT) == CUBLAS_STATUS_SUCCESS;
}

}  // namespace gp::cuda
