// How a GPU shares a portable kernel, or a resampling, among the threads of a block. Here the host runs the GPU's
// kernels, and the results must be the CPU backend's.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "daemon/backend/cpu/operations.hpp"
#include "daemon/backend/cuda/arguments.hpp"
#include "daemon/backend/image_tasks.hpp"
#include "tests/common/cuda_on_host.hpp"
#include "tests/common/daemon.hpp"
#include "tests/common/records.hpp"

// These come last, since they need tests/common/cuda_on_host.hpp.
#include "daemon/backend/cuda/kernels/image.cuh"
#include "daemon/backend/cuda/kernels/teams.cuh"

namespace gp::cuda {
namespace {

template <class Kernel>
void run_blocks(const Kernel& kernel, const ops::Teams& teams) {
  const unsigned teams_in_block = kBlockThreads / teams.lanes;
  launch_on_host((teams.count - 1) / teams_in_block + 1, kBlockThreads,
                 [&] { run_teams<double>(TeamArgs<Kernel>{kernel, teams}); });
}

// The inputs are float64, and are small integers, so that maxima tie. `shift` is added to the diagonals of operand 1.
template <class Op>
void expect_layouts_like_the_cpu(const Op& op, const std::vector<Layout>& layouts, double shift = 0) {
  Job job = test::checked_job(op, layouts);
  std::mt19937 random(test::seed());
  std::vector<std::vector<double>> on_cpu;
  for (const Layout& layout : layouts) {
    std::ranges::generate(on_cpu.emplace_back(layout.count()), [&] { return static_cast<double>(random() % 20); });
  }
  const int64_t side = layouts[1].shape.back();
  for (int64_t row = 0; row < layouts[1].count() / side && shift != 0; ++row) {
    on_cpu[1][row * side + row % side] += shift;
  }
  auto in_blocks = on_cpu;
  std::vector<double> scratch(kKiB);
  const auto bind = [&](std::vector<std::vector<double>>& buffers) {
    for (size_t i = 0; i < buffers.size(); ++i) job.operands[i].data = reinterpret_cast<std::byte*>(buffers[i].data());
    return reinterpret_cast<std::byte*>(scratch.data());
  };
  cpu::run_job(job.checked(), nullptr, bind(on_cpu));
  std::ranges::fill(scratch, 0);
  op.launch(job.operands, bind(in_blocks), [](const auto& kernel, const auto& teams) { run_blocks(kernel, teams); });
  for (size_t i = 0; i < on_cpu.size(); ++i) {
    const auto agree = [&](double a, double b) {
      return is_integer(layouts[i].dtype) ? std::bit_cast<int64_t>(a) == std::bit_cast<int64_t>(b)
                                          : std::abs(a - b) <= 1e-10;
    };
    EXPECT_TRUE(std::ranges::equal(on_cpu[i], in_blocks[i], agree)) << cat(op.name(), layouts[1].shape, " operand ", i);
  }
}

// Every operand is float64, except perhaps the first.
template <class Op>
void expect_like_the_cpu(const Op& op, std::initializer_list<Dims> shapes, DType out = DType::kFloat64) {
  std::vector<Layout> layouts;
  for (const Dims& shape : shapes) layouts.push_back(Layout::contiguous(std::exchange(out, DType::kFloat64), shape));
  expect_layouts_like_the_cpu(op, layouts);
}

TEST(Teams, Pooling) {
  using enum ops::PoolKind;
  for (const ops::PoolKind kind : {kMaximum, kIndexOfMaximum, kAverage}) {
    const DType out = kind == kIndexOfMaximum ? DType::kInt64 : DType::kFloat64;
    expect_like_the_cpu(ops::Pool{.kind = kind, .is_adaptive = 1}, {{3, 1, 2}, {3, 30, 41}}, out);
    expect_like_the_cpu(ops::Pool{.kind = kind, .size = {3, 4, 5}, .stride = {2, 2, 2}, .padding = {1, 2, 0}},
                        {{2, 3, 4, 2}, {2, 5, 6, 7}}, out);
  }
}

TEST(Teams, Normalising) {
  using enum ops::Normalise::Statistics;
  const Dims rows{9, 2, 3, 25};
  expect_like_the_cpu(ops::Normalise{kOfEachSample, 1, 1, {}, 0.1}, {rows, rows, {2, 3}, {2, 3}});
  const Dims in_parts{3, 2, 1, 5001};
  expect_like_the_cpu(ops::Normalise{kOfTheBatch, 0, 0, {}, 0.1}, {in_parts, in_parts, {2}, {2}});
}

// A warp that reaches past every edge. Its threads never meet, so they run one after another.
void expect_warp_like_the_cpu(int64_t channels, void (*kernel)(const ops::SamplingTask<float>&)) {
  const Layout picture = Layout::contiguous(DType::kFloat32, {40, 30, channels});
  for (const ops::Border border : {ops::Border::kConstant, ops::Border::kMirror}) {
    Job job = test::checked_job(ops::Resample{{ops::Sampling::Kernel::kLinear, border, 2, 1, 7, 0, 0}},
                                {picture, picture, Layout::contiguous(DType::kFloat64, {2, 3})});
    std::vector<float> in(picture.count());
    std::ranges::generate(in, [value = 0]() mutable { return static_cast<float>(value = (value + 37) % 101); });
    std::array map{1.25, 0.125, -6.0, -0.25, 1.5, -3.0};
    job.operands[1].data = reinterpret_cast<std::byte*>(in.data());
    job.operands[2].data = reinterpret_cast<std::byte*>(map.data());
    std::vector<float> on_cpu(2 * in.size(), -1);  // the second half must stay as it is
    std::vector<float> in_blocks = on_cpu;
    job.operands[0].data = reinterpret_cast<std::byte*>(on_cpu.data());
    cpu::run_job(job.checked(), nullptr, nullptr);
    job.operands[0].data = reinterpret_cast<std::byte*>(in_blocks.data());
    const auto task = sampling_task<float>(job.checked().as<ops::Resample>());
    for (blockIdx.x = 0; blockIdx.x < resampling_blocks(task.points, task.channels); ++blockIdx.x) {
      for (threadIdx.x = 0; threadIdx.x < kBlockThreads; ++threadIdx.x) kernel(task);
    }
    EXPECT_TRUE(in_blocks == on_cpu) << channels;
  }
}

TEST(Teams, Resampling) {
  expect_warp_like_the_cpu(1, resample<2, 2, 2, 1, double>);
  expect_warp_like_the_cpu(3, resample<2, 2, 2, 3, double>);
  for (const int64_t channels : {5, 70}) expect_warp_like_the_cpu(channels, resample_many_channels<2, 2, 2, double>);
}

TEST(Teams, Interpolation) { expect_like_the_cpu(ops::Interpolation{}, {{2500}, {2500}, {2}, {2}, {1}, {1}}); }

// The sizes give teams of one thread, of part of a warp, and of several warps.
TEST(Teams, SmallFactorisations) {
  using enum ops::Factorisation;
  using enum DType;
  constexpr double kMakesDefinite = 300;  // more than the sum of any row
  constexpr double kMakesRegular = 0.5;   // no matrix of integers has an eigenvalue of -0.5
  for (const auto& [batch, side] : {std::pair<int64_t, int64_t>{300, 1}, {40, 3}, {2, 13}}) {
    const auto matrices = [&](int64_t rows, int64_t columns) {
      return Layout::contiguous(kFloat64, {batch, rows, columns});
    };
    const Layout square = matrices(side, side);
    const Layout wide = matrices(side, side + 2);
    const Layout failures = Layout::contiguous(kInt64, {batch});
    expect_layouts_like_the_cpu(ops::SmallSolver{kCholesky}, {square, square, failures}, kMakesDefinite);
    expect_layouts_like_the_cpu(ops::SmallSolver{kLu}, {square, square, Layout::contiguous(kInt32, {batch, side})});
    expect_layouts_like_the_cpu(ops::SmallSolver{kSolve}, {square, square, failures}, kMakesRegular);
    expect_layouts_like_the_cpu(ops::SmallSolver{kSolve}, {wide, square, failures, wide}, kMakesRegular);
    expect_layouts_like_the_cpu(ops::SmallSolver{kQr}, {wide, wide, square});
  }
}

TEST(Teams, Jacobi) {
  using enum ops::Factorisation;
  constexpr double kMakesRegular = 300.5;  // the vectors of a zero singular value would depend on rounding
  for (const auto& [batch, side] : {std::pair<int64_t, int64_t>{300, 1}, {40, 3}, {5, 4}, {1, 9}}) {
    for (const ops::Jacobi& op : {ops::Jacobi{kSvd}, ops::Jacobi{kSvd, 1, 1}, ops::Jacobi{kHermitianEig, 1}}) {
      const Layout a = Layout::contiguous(DType::kFloat64, {batch, op.factorisation == kSvd ? side + 2 : side, side});
      std::vector<Layout> layouts = op.outputs(a);
      layouts.insert(layouts.begin() + 1, a);
      expect_layouts_like_the_cpu(op, layouts, kMakesRegular);
    }
  }
}

TEST(Teams, Softmax) {
  for (const Dims& shape : {Dims{5, 600, 1}, Dims{2, 100, 3}, Dims{1, 70, 40}}) {
    expect_like_the_cpu(ops::Softmax{}, {shape, shape});
  }
}

}  // namespace
}  // namespace gp::cuda
