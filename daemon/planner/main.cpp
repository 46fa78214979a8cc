// The planner process: makes FFT plans and throws them away, for as long as its link is open.
//
// cuFFT ships most of its kernels as PTX. The driver takes up to half a second to compile one, launches nothing in that
// context meanwhile, and keeps the result in its cache on disk. The planner does that compiling in a context that no
// job waits for, and the worker can then make the same plan in a millisecond or two.

#include "daemon/backend/cuda/cufft.hpp"
#include "daemon/common/answering.hpp"
#include "proto/os/system.hpp"

namespace gp {
namespace {

// Enters a context that reserves no stack, and so takes half the usual memory.
void enter_small_context(const cuda::Driver& driver, unsigned ordinal) {
  CUdevice device = 0;
  driver.check(driver.cuDeviceGet(&device, static_cast<int>(ordinal)), "open the GPU");
  driver.check(driver.cuCtxSetCurrent(driver.retain_context(device)), "enter the context");
  driver.check(driver.cuCtxSetLimit(CU_LIMIT_STACK_SIZE, 0), "return local memory");
}

ops::FftProblem problem_of(const pb::Precompile& request) {
  ops::FftProblem problem;
  problem.type = static_cast<ops::FftProblem::Type>(request.type());
  problem.is_double = request.is_double();
  problem.interleaved = request.interleaved();
  problem.batch = request.batch();
  for (const int64_t length : request.lengths()) problem.lengths.push_back(length);
  return problem;
}

Answerer prepare(const pb::Link& first) {
  os::set_environment("CUDA_DEVICE_MAX_CONNECTIONS", "1");
  static const cuda::Driver driver;
  enter_small_context(driver, first.precompile().device());
  return [](const pb::Link& request, std::vector<os::Descriptor>& /*descriptors*/) {
    cuda::FftPlan::make(driver, problem_of(request.precompile()));
    return pb::Answer();
  };
}

}  // namespace
}  // namespace gp

int main() { gp::answer_requests(gp::prepare); }
