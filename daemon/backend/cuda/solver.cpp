// Factorisations by cuSOLVER. A stack of small matrices goes to a batched routine of cuSOLVER or cuBLAS, where there is
// one.

#include <cusolverDn.h>

#include <algorithm>
#include <vector>

#include "daemon/backend/cuda/cublas_imports.hpp"
#include "daemon/backend/cuda/cusolver_additions.hpp"
#include "daemon/backend/cuda/library.hpp"
#include "daemon/backend/cuda/operations.hpp"

// NOLINTBEGIN(bugprone-macro-parentheses)
#define GP_SOLVER(name) reinterpret_cast<decltype(&::name)>(cusolver().symbol(#name))
// The same routine for the job's dtype. Its four forms differ only in what their pointers point to.
#define GP_TYPED(name) reinterpret_cast<decltype(&::name)>(typed_symbol(#name, dtype_))
// NOLINTEND(bugprone-macro-parentheses)

namespace gp::cuda {
namespace {

// The batched routines count their workspaces in int.
constexpr int64_t kMaxAtOnce = 16384;
// A stack whose workspace would exceed this is factorised in batches. A workspace can be forty times the stack's size.
constexpr uint64_t kMostWorkspaceBytes = kGiB;
constexpr int64_t kMaxBatchedSide = 256;
constexpr int64_t kMaxJacobiSide = 32;

const os::Library& cusolver() { return load(CudaLibrary::kCusolver); }

bool cusolver_has(const char* routine) {
  try {
    return cusolver().symbol(routine) != nullptr;
  } catch (const Error&) {
    return false;
  }
}

// The position of a dtype among float32, float64, complex64 and complex128.
size_t form_of(DType dtype) { return (is_complex(dtype) ? 2 : 0) + (real_of(dtype) == DType::kFloat64 ? 1 : 0); }

// Finds the routine for `dtype`, given the name of its single-precision form. Each routine is looked up in its
// own library, since on Windows a look-up does not search a library's dependencies.
void* typed_symbol(std::string name, DType dtype) {
  const size_t letter = name.find('S');
  name[letter] = std::string_view("SDCZ")[form_of(dtype)];
  if (is_complex(dtype) && name.compare(letter + 1, 2, "or") == 0) name.replace(letter + 1, 2, "un");
  return (name.starts_with("cublas") ? load(CudaLibrary::kCublas) : cusolver()).symbol(name.c_str());
}

struct Handles {
  const Driver& driver;
  CUstream stream;
  cusolverDnHandle_t solver = nullptr;
  cusolverDnParams_t params = nullptr;
  gesvdjInfo_t jacobi = nullptr;
  cublasHandle_t blas = nullptr;
  bool has_syev_batched = cusolver_has("cusolverDnXsyevBatched");

  void check(cusolverStatus_t status) const {
    if (status == CUSOLVER_STATUS_SUCCESS) return;
    driver.check_health(stream);
    if (status == CUSOLVER_STATUS_ALLOC_FAILED) fail(Code::kOutOfMemory, "cuSOLVER has no memory");
    fail(status == CUSOLVER_STATUS_NOT_SUPPORTED ? Code::kUnsupported : Code::kInternal, "cuSOLVER failed with error ",
         static_cast<int>(status));
  }
  void check(cublasStatus_t status) const {
    if (status == CUBLAS_STATUS_SUCCESS) return;
    driver.check_health(stream);
    fail(status == CUBLAS_STATUS_ALLOC_FAILED ? Code::kOutOfMemory : Code::kInternal,
         "cuBLAS: ", cublas().cublasGetStatusString(status));
  }
};

// Some consecutive matrices of a job. Each routine sizes and takes its workspaces, and stops if the scratch is too
// small.
class Batch : private Handles {
 public:
  Batch(const Handles& handles, const Checked<ops::Solver>& job, int64_t first, int64_t count, Workspace& workspace)
      : Handles(handles),
        job_(job),
        workspace_(workspace),
        dtype_(job.operands[0].dtype),
        type_(data_type_of(dtype_)),
        first_(first),
        count_(count),
        m_(job.operands[0].shape[2]),
        n_(job.operands[0].shape[1]),
        vectors_(job.op.vectors != 0 ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR),
        infos_(workspace.take<int>(count_ + 1)) {}

  void run() {
    using enum ops::Factorisation;
    const ops::Factorisation which = job_.op.factorisation;
    const bool batched = job_.operands[0].shape[0] > 1 && m_ <= kMaxBatchedSide;
    switch (which) {
      case kCholesky: batched ? cholesky_together() : cholesky(); break;
      case kLu:
      case kSolve: batched ? lu_together(which == kSolve) : lu(which == kSolve); break;
      case kQr: qr(); break;
      case kSvd: batched&& m_ <= kMaxJacobiSide && (m_ == n_ || job_.op.complete != 0) ? svd_together() : svd(); break;
      case kHermitianEig: batched&& has_syev_batched ? hermitian_eig_together() : hermitian_eig(); break;
      case kEig: eig(); break;
    }
    if (workspace_.too_small()) return;
    std::vector<int> infos(count_);
    driver.check(driver.cuMemcpyDtoHAsync(infos.data(), address(infos_), count_ * sizeof(int), stream),
                 "read a status");
    driver.check(driver.cuStreamSynchronize(stream), "factorise");
    for (int i = 0; i < count_; ++i) {
      if (infos[i] < 0) fail(Code::kInternal, "cuSOLVER refused its argument ", -infos[i]);
      if (infos[i] > 0 && which != kLu) ops::fail_on_matrix(which, first_ + i, job_.operands[0].shape[0]);
    }
  }

 private:
  static CUdeviceptr address(const void* place) { return device_pointer(static_cast<const std::byte*>(place)); }

  // An operand's part for one matrix; null if the job has no such operand.
  template <class T = float>
  T* at(size_t which, int64_t item = 0) const {
    if (which >= job_.operands.size()) return nullptr;
    const Operand& operand = job_.operands[which];
    return reinterpret_cast<T*>(operand.data + operand.bytes() / operand.shape[0] * (first_ + item));
  }

  float* take_elements(int64_t count) { return reinterpret_cast<float*>(workspace_.take(count * itemsize(dtype_))); }

  // Takes the workspaces that a generic (cusolverDnX) routine's size query has just asked for.
  void take_work() {
    work_ = workspace_.take(work_bytes_);
    host_work_.resize(host_bytes_);
  }

  // How many matrices to process: none if the scratch is too small.
  int items() const { return workspace_.too_small() ? 0 : count_; }

  // Uploads an array of the addresses of one operand's matrices, and returns its address on the device.
  float** addresses_of(size_t which) {
    auto* place = workspace_.take<float*>(count_);
    if (place == nullptr) return nullptr;
    std::vector<float*> addresses(count_);
    for (int i = 0; i < count_; ++i) addresses[i] = at(which, i);
    // The source is pageable memory, so the call has copied it by the time it returns.
    driver.check(driver.cuMemcpyHtoDAsync(address(static_cast<void*>(place)), static_cast<void*>(addresses.data()),
                                          count_ * sizeof(float*), stream),
                 "upload");
    return place;
  }

  void cholesky() {
    check(GP_SOLVER(cusolverDnXpotrf_bufferSize)(solver, params, kLower, n_, type_, at(0), n_, type_, &work_bytes_,
                                                 &host_bytes_));
    take_work();
    for (int i = 0; i < items(); ++i) {
      check(GP_SOLVER(cusolverDnXpotrf)(solver, params, kLower, n_, type_, at(0, i), n_, type_, work_, work_bytes_,
                                        host_work_.data(), host_bytes_, infos_ + i));
    }
  }

  void cholesky_together() {
    float** a = addresses_of(0);
    if (items() != 0) check(GP_TYPED(cusolverDnSpotrfBatched)(solver, kLower, n_, a, n_, infos_, count_));
  }

  void lu(bool solves) {
    int size = 0;
    check(GP_TYPED(cusolverDnSgetrf_bufferSize)(solver, n_, n_, at(0), n_, &size));
    float* work = take_elements(size);
    int* spare_pivots = workspace_.take<int>(n_);
    for (int i = 0; i < items(); ++i) {
      int* pivots = solves ? spare_pivots : at<int>(1, i);
      check(GP_TYPED(cusolverDnSgetrf)(solver, n_, n_, at(0, i), n_, work, pivots, infos_ + i));
      if (!solves) continue;
      check(GP_TYPED(cusolverDnSgetrs)(solver, CUBLAS_OP_N, n_, job_.operands[1].shape[1], at(0, i), n_, pivots,
                                       at(1, i), n_, infos_ + count_));
    }
  }

  void lu_together(bool solves) {
    float** a = addresses_of(0);
    float** b = solves ? addresses_of(1) : nullptr;
    int* pivots = solves ? workspace_.take<int>(int64_t{count_} * n_) : at<int>(1);
    if (items() == 0) return;
    check(GP_TYPED(cublasSgetrfBatched)(blas, n_, a, n_, pivots, infos_, count_));
    if (!solves) return;
    int refused = 0;
    check(GP_TYPED(cublasSgetrsBatched)(blas, CUBLAS_OP_N, n_, job_.operands[1].shape[1], a, n_, pivots, b, n_,
                                        &refused, count_));
    if (refused != 0) fail(Code::kInternal, "cuBLAS refused its argument ", -refused);
  }

  void qr() {
    const int reflectors = std::min(m_, n_);
    const int columns = job_.operands[1].shape[1];
    float* scales = take_elements(reflectors);
    int size = 0;
    int size_for_q = 0;
    check(GP_TYPED(cusolverDnSgeqrf_bufferSize)(solver, m_, n_, at(0), m_, &size));
    check(GP_TYPED(cusolverDnSorgqr_bufferSize)(solver, m_, columns, reflectors, at(1), m_, scales, &size_for_q));
    size = std::max(size, size_for_q);
    float* work = take_elements(size);
    for (int i = 0; i < items(); ++i) {
      check(GP_TYPED(cusolverDnSgeqrf)(solver, m_, n_, at(0, i), m_, scales, work, size, infos_ + i));
      driver.check(
          driver.cuMemcpyDtoDAsync(address(at(1, i)), address(at(0, i)), itemsize(dtype_) * m_ * reflectors, stream),
          "copy");
      check(GP_TYPED(cusolverDnSorgqr)(solver, m_, columns, reflectors, at(1, i), m_, scales, work, size, infos_ + i));
    }
  }

  void svd() {
    const bool vectors = job_.op.vectors != 0;
    const signed char left = !vectors ? 'N' : job_.op.complete != 0 ? 'A' : 'S';
    const signed char right = vectors ? 'S' : 'N';
    const cudaDataType real = data_type_of(real_of(dtype_));
    float* adjoint = take_elements(vectors ? int64_t{n_} * n_ : 0);
    check(GP_SOLVER(cusolverDnXgesvd_bufferSize)(solver, params, left, right, m_, n_, type_, at(0), m_, real, at(1),
                                                 type_, at(2), m_, type_, at(3), n_, type_, &work_bytes_,
                                                 &host_bytes_));
    take_work();
    const ops::Complex128 wide_one{1, 0};
    const ops::Complex64 narrow_one{1, 0};
    const ops::Complex128 zero{0, 0};
    const auto* one = real == CUDA_R_64F ? reinterpret_cast<const float*>(&wide_one) : &narrow_one.re;
    for (int i = 0; i < items(); ++i) {
      check(GP_SOLVER(cusolverDnXgesvd)(solver, params, left, right, m_, n_, type_, at(0, i), m_, real, at(1, i), type_,
                                        at(2, i), m_, type_, adjoint, n_, type_, work_, work_bytes_, host_work_.data(),
                                        host_bytes_, infos_ + i));
      if (!vectors) continue;
      check(GP_TYPED(cublasSgeam)(blas, CUBLAS_OP_C, CUBLAS_OP_N, n_, n_, one, adjoint, n_,
                                  reinterpret_cast<const float*>(&zero), adjoint, n_, at(3, i), n_));
    }
  }

  void svd_together() {
    // The batched routine wants room for the vectors even when they are not asked for.
    const bool vectors = job_.op.vectors != 0;
    float* u = vectors ? at(2) : take_elements(int64_t{count_} * m_ * m_);
    float* v = vectors ? at(3) : take_elements(int64_t{count_} * n_ * n_);
    int size = 0;
    check(GP_TYPED(cusolverDnSgesvdjBatched_bufferSize)(solver, vectors_, m_, n_, at(0), m_, at(1), u, m_, v, n_, &size,
                                                        jacobi, count_));
    float* work = take_elements(size);
    if (items() == 0) return;
    check(GP_TYPED(cusolverDnSgesvdjBatched)(solver, vectors_, m_, n_, at(0), m_, at(1), u, m_, v, n_, work, size,
                                             infos_, jacobi, count_));
  }

  void hermitian_eig() {
    const cudaDataType real = data_type_of(real_of(dtype_));
    check(GP_SOLVER(cusolverDnXsyevd_bufferSize)(solver, params, vectors_, kLower, n_, type_, at(0), n_, real, at(1),
                                                 type_, &work_bytes_, &host_bytes_));
    take_work();
    for (int i = 0; i < items(); ++i) {
      check(GP_SOLVER(cusolverDnXsyevd)(solver, params, vectors_, kLower, n_, type_, at(0, i), n_, real, at(1, i),
                                        type_, work_, work_bytes_, host_work_.data(), host_bytes_, infos_ + i));
    }
  }

  void hermitian_eig_together() {
    const cudaDataType real = data_type_of(real_of(dtype_));
    check(GP_SOLVER(cusolverDnXsyevBatched_bufferSize)(solver, params, vectors_, kLower, n_, type_, at(0), n_, real,
                                                       at(1), type_, &work_bytes_, &host_bytes_, count_));
    take_work();
    if (items() == 0) return;
    check(GP_SOLVER(cusolverDnXsyevBatched)(solver, params, vectors_, kLower, n_, type_, at(0), n_, real, at(1), type_,
                                            work_, work_bytes_, host_work_.data(), host_bytes_, infos_, count_));
  }

  void eig() {
    if (!cusolver_has("cusolverDnXgeev")) {
      fail(Code::kUnsupported, "this needs cuSOLVER 11.7.1, of CUDA 12.6.2, and the daemon has loaded an older one; ",
           "upgrade nvidia-cusolver-cu12 or the toolkit, and then run `gpupool stop`");
    }
    const cudaDataType complex = data_type_of(job_.operands[1].dtype);
    check(GP_SOLVER(cusolverDnXgeev_bufferSize)(solver, params, CUSOLVER_EIG_MODE_NOVECTOR, vectors_, n_, type_, at(0),
                                                n_, complex, at(1), type_, nullptr, n_, type_, at(2), n_, type_,
                                                &work_bytes_, &host_bytes_));
    take_work();
    for (int i = 0; i < items(); ++i) {
      check(GP_SOLVER(cusolverDnXgeev)(solver, params, CUSOLVER_EIG_MODE_NOVECTOR, vectors_, n_, type_, at(0, i), n_,
                                       complex, at(1, i), type_, nullptr, n_, type_, at(2, i), n_, type_, work_,
                                       work_bytes_, host_work_.data(), host_bytes_, infos_ + i));
      driver.check(driver.cuStreamSynchronize(stream), "factorise");  // geev runs partly on the host, in host_work_
    }
  }

  static constexpr cublasFillMode_t kLower = CUBLAS_FILL_MODE_LOWER;

  const Checked<ops::Solver>& job_;
  Workspace& workspace_;
  const DType dtype_;
  const cudaDataType type_;
  const int64_t first_;
  const int count_, m_, n_;
  const cusolverEigMode_t vectors_;
  int* const infos_;  // one per matrix, and a spare
  size_t work_bytes_ = 0;
  size_t host_bytes_ = 0;
  std::byte* work_ = nullptr;
  std::vector<std::byte> host_work_;
};

// A Solver lasts as long as the process, so it never destroys its handles.
class Solver final : public BlockingRunner {
 public:
  Solver(const Driver& driver, CUstream stream) : handles_{driver, stream} {
    handles_.check(GP_SOLVER(cusolverDnCreate)(&handles_.solver));
    handles_.check(GP_SOLVER(cusolverDnSetStream)(handles_.solver, stream));
    handles_.check(GP_SOLVER(cusolverDnCreateParams)(&handles_.params));
    handles_.check(GP_SOLVER(cusolverDnCreateGesvdjInfo)(&handles_.jacobi));
    handles_.check(cublas().cublasCreate(&handles_.blas));
    handles_.check(cublas().cublasSetStream(handles_.blas, stream));
  }

  uint64_t run(CheckedJob any, std::span<std::byte> scratch) override {
    const Checked job = any.as<ops::Solver>();
    const Split split = split_within(job, std::min<uint64_t>(scratch.size(), kMostWorkspaceBytes));
    if (split.workspace_bytes > scratch.size()) return workspace_bytes(any);
    for (int64_t first = 0, count = job.operands[0].shape[0]; first < count; first += split.at_once) {
      Workspace workspace(scratch);
      Batch(handles_, job, first, std::min(split.at_once, count - first), workspace).run();
      if (workspace.too_small()) fail(Code::kInternal, "cuSOLVER wants more room than it said");
    }
    return 0;
  }

  uint64_t workspace_bytes(CheckedJob job) override {
    Job sized = *job;
    for (Operand& operand : sized.operands) operand.data = address_of(kSlabUnitBytes);
    const uint64_t most_bytes = std::min(kMostWorkspaceBytes, job->most_scratch_bytes);
    return split_within(sized.checked().as<ops::Solver>(), most_bytes).workspace_bytes;
  }

 private:
  // How a stack is cut into batches.
  struct Split {
    int64_t at_once;
    uint64_t workspace_bytes;
  };

  // Every batch needs some scratch, so one that gets none only asks the library for sizes. Those calls read no matrix.
  uint64_t batch_workspace_bytes(const Checked<ops::Solver>& job, int64_t count) const {
    Workspace none({});
    if (count != 0) Batch(handles_, job, 0, count, none).run();
    return none.wanted_bytes();
  }

  // Halves the batches until their workspace fits, or they have one matrix each.
  Split split_within(const Checked<ops::Solver>& job, uint64_t most_bytes) const {
    const int64_t count = job.operands[0].shape[0];
    for (int64_t at_once = std::clamp<int64_t>(count, 1, kMaxAtOnce);; at_once = (at_once + 1) / 2) {
      const uint64_t bytes =
          std::max(batch_workspace_bytes(job, std::min(at_once, count)), batch_workspace_bytes(job, count % at_once));
      if (bytes <= most_bytes || at_once == 1) return {at_once, bytes};
    }
  }

  Handles handles_;
};

}  // namespace

std::unique_ptr<BlockingRunner> open_library(const Driver& driver, CUstream stream,
                                             const Checked<ops::Solver>& /*job*/) {
  return std::make_unique<Solver>(driver, stream);
}

}  // namespace gp::cuda
