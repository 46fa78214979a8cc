// What differs among GPUs from Turing to Blackwell: their speeds, and what gpupool's kernels compile to.

#include <gtest/gtest.h>

#include <regex>
#include <set>

#include "daemon/backend/cuda/fused_kernel.hpp"
#include "daemon/backend/cuda/layer_kernels.hpp"
#include "daemon/backend/cuda/operations.hpp"
#include "daemon/backend/cuda/own_kernels.hpp"
#include "daemon/backend/cuda/speeds.hpp"
#include "daemon/common/compile_target.hpp"
#include "daemon/common/cubin.hpp"
#include "daemon/compiler/toolchain.hpp"
#include "daemon/worker/intake/decode.hpp"
#include "daemon/worker/scheduling/job_times.hpp"
#include "tests/common/expect_error.hpp"
#include "tests/common/records.hpp"

namespace gp {
namespace {

using test::checked_job;

// No NVRTC knows it, so the image is PTX.
constexpr const char* kFutureArchitecture = "sm_990";

Backend::Speeds speeds_of(int capability, int processors, int megahertz, int memory_megahertz, int bus, int ratio) {
  return cuda::speeds_of({{"ComputeCapabilityMajor", capability / 10},
                          {"ComputeCapabilityMinor", capability % 10},
                          {"MultiProcessorCount", processors},
                          {"ClockRate", 1000 * megahertz},
                          {"MemoryClockRate", 1000 * memory_megahertz},
                          {"GlobalMemoryBusWidth", bus},
                          {"SingleToDoublePrecisionPerfRatio", ratio}});
}

double milliseconds_of_matmul(const Backend::Speeds& speeds, DType dtype) {
  const Layout matrix = Layout::contiguous(dtype, {1, 4096, 4096});
  const Duration time = JobTimes(speeds).estimate(checked_job(ops::Gemm{}, {matrix, matrix, matrix}));
  return std::chrono::duration<double, std::milli>(time).count();
}

// The matmul has 137 GFLOP. An RTX 3060 peaks at 12.7 TFLOPS in float32 and 0.2 in float64, and an H100 at 67 in both.
TEST(Cards, AJobsTimeFollowsTheGpuAndThePrecision) {
  const Backend::Speeds rtx_3060 = speeds_of(86, 28, 1777, 7501, 192, 64);
  const Backend::Speeds h100 = speeds_of(90, 132, 1980, 2619, 5120, 2);
  for (const auto& [speeds, dtype, at_peak] : {std::tuple(rtx_3060, DType::kFloat32, 10.8),
                                               {rtx_3060, DType::kFloat64, 690.0},
                                               {h100, DType::kFloat32, 2.05},
                                               {h100, DType::kFloat64, 2.05}}) {
    EXPECT_NEAR(milliseconds_of_matmul(speeds, dtype) / at_peak, 1.5, 0.5) << at_peak;
  }
  EXPECT_NEAR(rtx_3060.bytes_per_us / 360e3, 0.8, 0.2);
  EXPECT_NEAR(h100.bytes_per_us / 3350e3, 0.8, 0.2);
}

TEST(Cards, AGpuThatNvrtcDoesNotKnowGetsWhatItCanRun) {
  const auto target = [](int capability, std::initializer_list<int> known) {
    const auto [nearest, is_ptx] = compile_target(capability, std::span(known.begin(), known.size()));
    return cat(is_ptx ? "compute_" : "sm_", nearest);
  };
  EXPECT_EQ(target(86, {75, 80, 86, 90}), "sm_86");
  EXPECT_EQ(target(120, {75, 80, 86, 90}), "compute_90");
  EXPECT_EQ(target(121, {90, 100, 101, 120}), "sm_120");
  EXPECT_EQ(target(103, {90, 100, 101, 120}), "sm_100");
  EXPECT_TRUE(test::throws("gpupool[cuda12]", [&] { target(70, {75, 80}); }));
  EXPECT_TRUE(test::throws("compute capability 6.1", [&] { target(61, {50, 61, 75}); }));
}

std::string image_of(const std::string& source, const char* architecture) {
  pb::Compile request;
  request.set_architecture(architecture);
  request.set_builtin(true);
  request.mutable_source()->set_code(source);
  return compile(request).image();
}

std::string source_of(const Job& job) {
  return job.fused_kernel.empty() ? cuda::variant_of_any(job.checked()).source().text()
                                  : cuda::fused_kernel_source(job.checked());
}

Job warp_of(int64_t channels) {
  const Layout picture = Layout::contiguous(DType::kFloat32, {5, 5, channels});
  return checked_job(ops::Resample{{ops::Sampling::Kernel::kLinear, {}, 2, 1, 0, 0, 0}},
                     {picture, picture, Layout::contiguous(DType::kFloat64, {2, 3})});
}

Job fused_sum() {
  using enum FusedKernel::Step::Kind;
  constexpr DType kF4 = DType::kFloat32;
  const Layout layout = Layout::contiguous(kF4, {100});
  Job job;
  job.reset(wire::Opcode::kOperation, 0);
  job.fused_kernel = {{{kLoad, kF4, {}, {}, 0, true},
                       {kApply, kF4, ops::Function::kAdd, kF4, 0, false, {0, 0}},
                       {kStore, kF4, {}, {}, 1, false, {1}}},
                      layout.shape,
                      {{layout}, {layout}},
                      {},
                      {},
                      1,
                      true};
  job.check();
  return job;
}

// Each operation's samples, and the kernels that only other shapes or dtypes need.
std::set<std::string> sources_of_every_family() {
  std::set<std::string> sources{cuda::OwnKernels::kCopyKernelsSource, source_of(fused_sum()), source_of(warp_of(5)),
                                cuda::variant_of_layers().source().text()};
  for (const test::Record& record : test::sample_records()) {
    Job job;
    decode(record, 0, job);
    if (!job.is_transfer() && !cuda::variant_of_any(job.checked()).empty()) sources.insert(source_of(job));
  }
  const Layout row = Layout::contiguous(DType::kFloat32, {1, 5000});
  const Layout integers = Layout::contiguous(DType::kInt32, {1, 32, 32});
  const Layout halves = Layout::contiguous(DType::kFloat16, {256, 256});
  Layout transposed = halves;
  std::swap(transposed.strides[0], transposed.strides[1]);
  for (const Job& job : {checked_job(ops::Sort{}, {row, row}), checked_job(ops::Gemm{}, {integers, integers, integers}),
                         checked_job(ops::Elementwise{ops::Function::kCopy, DType::kFloat16}, {halves, transposed}),
                         checked_job(ops::ImageFilter{{{}, {}, 0, 0, {0, 1}, {}}}, {row, row, row})}) {
    sources.insert(source_of(job));
  }
  return sources;
}

TEST(Cards, LaunchBoundsThatAGpuCannotMeetAreReported) {
  testing::internal::CaptureStderr();
  image_of("__global__ void __launch_bounds__(384, 3) k() {}", "sm_75");
  EXPECT_NE(testing::internal::GetCapturedStderr().find("threads per SM"), std::string::npos);
}

class Families : public testing::TestWithParam<const char*> {};

// The assembler only warns of launch bounds that a GPU cannot meet, and then ignores them.
TEST_P(Families, CompileWithoutWarnings) {
  const std::set<std::string> sources = sources_of_every_family();
  EXPECT_GE(sources.size(), 20);
  for (const std::string& source : sources) {
    testing::internal::CaptureStderr();
    EXPECT_NO_THROW(image_of(source, GetParam())) << source;
    EXPECT_EQ(testing::internal::GetCapturedStderr(), "") << source;
  }
}

INSTANTIATE_TEST_SUITE_P(Cards, Families, testing::Values("sm_75", "sm_86", "sm_89", "sm_120"),
                         [](const auto& each) { return each.param; });

TEST(Cards, AFloat32WarpDoesNoDoubleArithmeticForEachChannel) {
  const auto doubles_in = [](const std::string& source) {
    const std::string ptx = image_of(source, kFutureArchitecture);
    EXPECT_FALSE(cubin::is_one(ptx));
    const std::regex arithmetic(R"(\t(add|sub|mul|div|fma|setp|cvt)\.[a-z0-9.]*f64)");
    return std::distance(std::sregex_iterator(ptx.begin(), ptx.end(), arithmetic), std::sregex_iterator());
  };
  // The channels of an interior point are unrolled.
  const auto for_two = doubles_in(source_of(warp_of(2)));
  EXPECT_GT(for_two, 0);
  EXPECT_EQ(doubles_in(source_of(warp_of(4))), for_two);
  // Every other channel goes through this member.
  EXPECT_EQ(doubles_in(R"(#include "proto/ops/image.hpp"
                          __global__ void k(gp::ops::Sampler<4, float, 2>* sampler, float* out) {
                            out[threadIdx.x] = sampler->at(threadIdx.x);
                          })"),
            0);
}

}  // namespace
}  // namespace gp
