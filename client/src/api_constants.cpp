// gpupool.h stands alone, so it repeats numbers from proto/ and from the library. The C API converts them by casting,
// and this file fails to compile if the two sides differ.

#include <gpupool/gpupool.h>

#include "client/src/blas.hpp"
#include "client/src/fft.hpp"
#include "client/src/indexing.hpp"
#include "proto/control/control.pb.h"  // for its field numbers only
#include "proto/ops/image.hpp"
#include "proto/ops/kernel.hpp"
#include "proto/wire/record.hpp"
#include "proto/wire/segment.hpp"

namespace gp::client {
namespace {

consteval bool same(auto published, auto own) { return static_cast<int64_t>(published) == static_cast<int64_t>(own); }

static_assert(same(GPUPOOL_MAX_RANK, kMaxRank));
static_assert(same(GPUPOOL_MAX_IMAGE_AXES, ops::kMaxImageAxes));
static_assert(same(GPUPOOL_ANY_DEVICE, wire::kAnyDevice));
static_assert(GPUPOOL_NO_KERNEL == ops::kNoKernel);

// gpupool_status
static_assert(same(GPUPOOL_OK, Code::kOk));
static_assert(same(GPUPOOL_INVALID_VALUE, Code::kInvalidValue));
static_assert(same(GPUPOOL_INVALID_TYPE, Code::kInvalidType));
static_assert(same(GPUPOOL_INVALID_INDEX, Code::kInvalidIndex));
static_assert(same(GPUPOOL_INVALID_AXIS, Code::kInvalidAxis));
static_assert(same(GPUPOOL_OVERFLOW, Code::kOverflow));
static_assert(same(GPUPOOL_UNSUPPORTED, Code::kUnsupported));
static_assert(same(GPUPOOL_OUT_OF_MEMORY, Code::kOutOfMemory));
static_assert(same(GPUPOOL_COMPILE_ERROR, Code::kCompileError));
static_assert(same(GPUPOOL_KERNEL_FAULT, Code::kKernelFault));
static_assert(same(GPUPOOL_JOB_TIMEOUT, Code::kJobTimeout));
static_assert(same(GPUPOOL_DEVICE_LOST, Code::kDeviceLost));
static_assert(same(GPUPOOL_DAEMON_UNAVAILABLE, Code::kDaemonUnavailable));
static_assert(same(GPUPOOL_STALE_HANDLE, Code::kStaleHandle));
static_assert(same(GPUPOOL_TIMEOUT, Code::kTimeout));
static_assert(same(GPUPOOL_INTERRUPTED, Code::kInterrupted));
static_assert(same(GPUPOOL_INTERNAL_ERROR, Code::kInternal));
static_assert(same(GPUPOOL_LINALG_ERROR, Code::kLinAlg));
static_assert(same(GPUPOOL_LINALG_ERROR, kLastCode));

// gpupool_dtype
static_assert(same(GPUPOOL_BOOL, DType::kBool));
static_assert(same(GPUPOOL_INT8, DType::kInt8));
static_assert(same(GPUPOOL_INT16, DType::kInt16));
static_assert(same(GPUPOOL_INT32, DType::kInt32));
static_assert(same(GPUPOOL_INT64, DType::kInt64));
static_assert(same(GPUPOOL_UINT8, DType::kUInt8));
static_assert(same(GPUPOOL_UINT16, DType::kUInt16));
static_assert(same(GPUPOOL_UINT32, DType::kUInt32));
static_assert(same(GPUPOOL_UINT64, DType::kUInt64));
static_assert(same(GPUPOOL_FLOAT16, DType::kFloat16));
static_assert(same(GPUPOOL_FLOAT32, DType::kFloat32));
static_assert(same(GPUPOOL_FLOAT64, DType::kFloat64));
static_assert(same(GPUPOOL_COMPLEX64, DType::kComplex64));
static_assert(same(GPUPOOL_COMPLEX128, DType::kComplex128));
static_assert(same(GPUPOOL_BFLOAT16, DType::kBFloat16));
static_assert(same(GPUPOOL_BFLOAT16, kDTypes.size() - 1));

// gpupool_priority
static_assert(same(GPUPOOL_PRIORITY_NORMAL, wire::Priority::kNormal));
static_assert(same(GPUPOOL_PRIORITY_REALTIME, wire::Priority::kRealtime));
static_assert(same(GPUPOOL_PRIORITY_BATCH, wire::Priority::kBatch));

// gpupool_gives
static_assert(same(GPUPOOL_GIVES_SAME, ops::Gives::kSame));
static_assert(same(GPUPOOL_GIVES_REAL, ops::Gives::kReal));
static_assert(same(GPUPOOL_GIVES_BOOL, ops::Gives::kBool));

// gpupool_index
static_assert(same(GPUPOOL_INTEGER, Index::Kind::kInteger));
static_assert(same(GPUPOOL_SLICE, Index::Kind::kSlice));
static_assert(same(GPUPOOL_NEW_AXIS, Index::Kind::kNewAxis));
static_assert(same(GPUPOOL_ELLIPSIS, Index::Kind::kEllipsis));
static_assert(same(GPUPOOL_ARRAY, Index::Kind::kArray));
static_assert(same(GPUPOOL_BOUNDED_ARRAY, Index::Kind::kBoundedArray));

// gpupool_bounds
static_assert(same(GPUPOOL_RAISE, Bounds::kRaise));
static_assert(same(GPUPOOL_WRAP, Bounds::kWrap));
static_assert(same(GPUPOOL_CLIP, Bounds::kClip));

// gpupool_fft_kind
static_assert(same(GPUPOOL_FFT, FftKind::kForward));
static_assert(same(GPUPOOL_IFFT, FftKind::kInverse));
static_assert(same(GPUPOOL_RFFT, FftKind::kRealForward));
static_assert(same(GPUPOOL_IRFFT, FftKind::kRealInverse));

// gpupool_fft_norm
static_assert(same(GPUPOOL_NORM_BACKWARD, FftNorm::kBackward));
static_assert(same(GPUPOOL_NORM_ORTHO, FftNorm::kOrtho));
static_assert(same(GPUPOOL_NORM_FORWARD, FftNorm::kForward));

// gpupool_transposition
static_assert(same(GPUPOOL_AS_IS, Transposition::kAsIs));
static_assert(same(GPUPOOL_TRANSPOSED, Transposition::kTransposed));
static_assert(same(GPUPOOL_CONJUGATE_TRANSPOSED, Transposition::kConjugateTransposed));

// gpupool_border
static_assert(same(GPUPOOL_BORDER_REFLECT, ops::Border::kReflect));
static_assert(same(GPUPOOL_BORDER_MIRROR, ops::Border::kMirror));
static_assert(same(GPUPOOL_BORDER_NEAREST, ops::Border::kNearest));
static_assert(same(GPUPOOL_BORDER_WRAP, ops::Border::kWrap));
static_assert(same(GPUPOOL_BORDER_CONSTANT, ops::Border::kConstant));
static_assert(same(GPUPOOL_BORDER_CUT_OFF, ops::Border::kCutOff));
static_assert(same(GPUPOOL_BORDER_OVERLAP, ops::Border::kOverlap));

// gpupool_filtering
static_assert(same(GPUPOOL_CORRELATE, ops::Filter::Kind::kCorrelate));
static_assert(same(GPUPOOL_MINIMUM, ops::Filter::Kind::kMinimum));
static_assert(same(GPUPOOL_MAXIMUM, ops::Filter::Kind::kMaximum));
static_assert(same(GPUPOOL_RANK, ops::Filter::Kind::kRank));

// gpupool_sampling
static_assert(same(GPUPOOL_NEAREST, ops::Sampling::Kernel::kNearest));
static_assert(same(GPUPOOL_LINEAR, ops::Sampling::Kernel::kLinear));
static_assert(same(GPUPOOL_B_SPLINE, ops::Sampling::Kernel::kBSpline));
static_assert(same(GPUPOOL_CUBIC, ops::Sampling::Kernel::kKeys));

// gpupool_code_format
static_assert(same(GPUPOOL_CUDA_SOURCE, pb::KernelSource::CUDA));
static_assert(same(GPUPOOL_PTX, pb::KernelSource::PTX));
static_assert(same(GPUPOOL_CUBIN, pb::KernelSource::CUBIN));

}  // namespace
}  // namespace gp::client
