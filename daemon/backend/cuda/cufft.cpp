#include "daemon/backend/cuda/cufft.hpp"

#include <cufftXt.h>

#include <array>

#include "daemon/common/cuda_libraries.hpp"
#include "proto/base/units.hpp"

namespace gp::cuda {
namespace {

struct CufftFunctions {
  GP_IMPORT(kCufft, cufftCreate);
  GP_IMPORT(kCufft, cufftDestroy);
  GP_IMPORT(kCufft, cufftMakePlanMany64);
  GP_IMPORT(kCufft, cufftSetAutoAllocation);
  GP_IMPORT(kCufft, cufftSetStream);
  GP_IMPORT(kCufft, cufftSetWorkArea);
  GP_IMPORT(kCufft, cufftXtExec);
};

// Loads the library at the first call.
const CufftFunctions& cufft() {
  static const CufftFunctions kFunctions;
  return kFunctions;
}

void check(const Driver& driver, CUstream stream, cufftResult result, std::string_view doing) {
  if (result == CUFFT_SUCCESS) return;
  driver.check_health(stream);
  if (result == CUFFT_ALLOC_FAILED) fail(Code::kOutOfMemory, "cuFFT has no memory to ", doing);
  if (result == CUFFT_INVALID_SIZE || result == CUFFT_NOT_SUPPORTED) fail(Code::kUnsupported, "cuFFT cannot ", doing);
  fail(Code::kInternal, "cuFFT failed to ", doing, ", with error ", static_cast<int>(result));
}

}  // namespace

FftPlan::FftPlan(const Driver& driver) : driver_(driver) {
  check(driver, nullptr, cufft().cufftCreate(&handle_), "make a plan");
}

FftPlan::~FftPlan() { cufft().cufftDestroy(handle_); }

std::unique_ptr<FftPlan> FftPlan::make(const Driver& driver, const ops::FftProblem& problem) {
  const auto& [type, is_double, interleaved, batch, lengths] = problem;
  constexpr std::array<std::array<cufftType, 2>, 3> kTypes{
      {{CUFFT_C2C, CUFFT_Z2Z}, {CUFFT_R2C, CUFFT_D2Z}, {CUFFT_C2R, CUFFT_Z2D}}};
  const std::string doing = cat("plan ", batch, " transforms of shape ", lengths);
  auto plan = std::make_unique<FftPlan>(driver);
  check(driver, nullptr, cufft().cufftSetAutoAllocation(plan->handle_, 0), doing);
  std::array<long long, 3> sizes{};
  std::ranges::copy(lengths, sizes.begin());
  long long* embedding = interleaved ? sizes.data() : nullptr;  // null: packed, and the steps are ignored
  size_t work_bytes = 0;
  check(driver, nullptr,
        cufft().cufftMakePlanMany64(plan->handle_, static_cast<int>(lengths.size()), sizes.data(), embedding, batch, 1,
                                    embedding, batch, 1, kTypes[static_cast<size_t>(type)][is_double ? 1 : 0], batch,
                                    &work_bytes),
        doing);
  plan->scratch_bytes = work_bytes;
  // An estimate, since cuFFT does not report a plan's size. Twiddles and, for awkward lengths, padded chirps come to a
  // few numbers per point.
  plan->held_bytes = 64 * kKiB;
  for (const int64_t length : lengths) plan->held_bytes += length * (is_double ? 64 : 32);
  return plan;
}

void FftPlan::run(CUstream stream, std::byte* in, std::byte* out, bool inverse, std::byte* scratch) {
  const std::scoped_lock lock(mutex_);
  check(driver_, stream, cufft().cufftSetStream(handle_, stream), "use a stream");
  if (scratch_bytes != 0) check(driver_, stream, cufft().cufftSetWorkArea(handle_, scratch), "use a workspace");
  check(driver_, stream, cufft().cufftXtExec(handle_, in, out, inverse ? CUFFT_INVERSE : CUFFT_FORWARD), "transform");
}

}  // namespace gp::cuda
