#include "daemon/cli/self_test.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numbers>
#include <numeric>

#include "daemon/onnx/onnx.pb.h"
#include "proto/base/error.hpp"
#include "proto/base/units.hpp"

namespace gp::cli {
namespace {

using gpupool::Array;
using gpupool::Client;
using gpupool::Shape;
using Values = std::vector<double>;

constexpr Duration kLongestJob = 60s;
// A sequence of jobs that is repeated this often gets fused and replayed.
constexpr int kRepeats = 20;
constexpr int64_t kSide = 48;

Values tabulate(int64_t count, const std::function<double(int64_t)>& value_at) {
  Values values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = value_at(i);
  return values;
}

// Whole numbers from -5 to 5, whose sums and products are exact in every precision.
Values sample(int64_t count) {
  return tabulate(count, [](int64_t i) { return static_cast<double>((i * i / 3 + i / 7) % 11) - 5; });
}

double sum_of(int64_t count, const std::function<double(int64_t)>& term) {
  const Values terms = tabulate(count, term);
  return std::accumulate(terms.begin(), terms.end(), 0.0);
}

Values square_of(const Values& matrix) {
  return tabulate(kSide * kSide, [&](int64_t i) {
    return sum_of(kSide, [&](int64_t k) { return matrix[i / kSide * kSide + k] * matrix[k * kSide + i % kSide]; });
  });
}

Array upload(const Client& client, const Values& values, const Shape& shape, gpupool::DType dtype = GPUPOOL_FLOAT32) {
  return Array::from(values, shape, client).astype(dtype);
}

void expect(const char* what, const Array& result, const Values& wanted, double tolerance = 0) {
  const Array wide = result.dtype() == GPUPOOL_FLOAT64 ? result : result.astype(GPUPOOL_FLOAT64);
  if (!wide.future().wait_for(kLongestJob)) fail(Code::kTimeout, what, " gave no result in ", kLongestJob);
  const Values got = wide.get<double>();
  const auto is_close = [&](double a, double b) { return std::abs(a - b) <= tolerance; };
  const auto [wrong, right] = std::ranges::mismatch(got, wanted, is_close);
  if (got.size() != wanted.size()) fail(Code::kInternal, what, " gave ", got.size(), " values, not ", wanted.size());
  if (wrong == got.end()) return;
  fail(Code::kInternal, what, " gave ", std::to_string(*wrong), " at element ", wrong - got.begin(), ", not ",
       std::to_string(*right));
}

void transfers(const Client& client) {
  for (const int64_t count : {100, 1 << 20}) {
    const Values x = sample(count);
    expect("a round trip", Array::from(x, {count}, client), x);
  }
}

void elementwise(const Client& client) {
  const Values x = sample(5000);
  for (const gpupool::DType dtype : {GPUPOOL_FLOAT16, GPUPOOL_FLOAT32, GPUPOOL_FLOAT64, GPUPOOL_INT32}) {
    const Array a = upload(client, x, {5000}, dtype);
    for (int n = 0; n < kRepeats; ++n) {
      expect("a * a + n", a * a + n, tabulate(5000, [&](int64_t i) { return x[i] * x[i] + n; }));
    }
  }
  expect("sin", sin(upload(client, x, {5000})), tabulate(5000, [&](int64_t i) { return std::sin(x[i]); }), 1e-6);
}

void reductions(const Client& client) {
  Values x = sample(100'000);
  const Array a = upload(client, x, {100'000});
  std::partial_sum(x.begin(), x.end(), x.begin());
  expect("sum", sum(a), {x.back()});
  expect("cumsum", cumsum(a, 0), x);
}

void sorting(const Client& client) {
  for (const int64_t count : {100, 100'000}) {
    Values x = sample(count);
    const Array sorted = sort(upload(client, x, {count}));
    std::ranges::sort(x);
    expect("sort", sorted, x);
    const auto negatives = static_cast<double>(std::ranges::lower_bound(x, 0.0) - x.begin());
    expect("searchsorted", searchsorted(sorted, upload(client, {0}, {1})), {negatives});
  }
  expect("interp", interp(upload(client, {1, 9}, {2}), upload(client, {0, 4}, {2}), upload(client, {2, 10}, {2})),
         {4, 10});
}

void indexing(const Client& client) {
  const Array a = upload(client, {10, 20, 30, 40}, {4});
  const Array places = upload(client, {3, 0, 3}, {3}, GPUPOOL_INT64);
  expect("take", take(a, places, 0), {40, 10, 40});
  expect("add.at", a.set({places}, 1, "add"), {11, 20, 30, 42});
}

void generating(const Client& client) {
  expect("range", gpupool::range<float>(3, 1, 2, client), {1, 3, 5});
  const Array noise = gpupool::Random(1, client).normal(GPUPOOL_FLOAT32, {100'000});
  expect("the mean of normal numbers", mean(noise), {0}, 0.02);
  expect("the variance of normal numbers", var(noise), {1}, 0.03);
}

void transforms(const Client& client) {
  const Values x = sample(kSide);
  const Values magnitudes = tabulate(kSide / 2 + 1, [&](int64_t k) {
    const double step = 2 * std::numbers::pi * static_cast<double>(k) / kSide;
    return std::hypot(sum_of(kSide, [&](int64_t i) { return x[i] * std::cos(step * static_cast<double>(i)); }),
                      sum_of(kSide, [&](int64_t i) { return x[i] * std::sin(step * static_cast<double>(i)); }));
  });
  const Array spectrum = rfftn(upload(client, x, {kSide}));
  expect("rfft", abs(spectrum), magnitudes, 1e-3);
  expect("irfft", irfftn(spectrum), x, 1e-4);
}

void matmuls(const Client& client) {
  const Values x = sample(kSide * kSide);
  const Values wanted = square_of(x);
  for (const gpupool::DType dtype : {GPUPOOL_FLOAT16, GPUPOOL_FLOAT32, GPUPOOL_FLOAT64}) {
    const Array a = upload(client, x, {kSide, kSide}, dtype);
    for (int n = 0; n < kRepeats; ++n) expect("matmul", matmul(a, a), wanted);
  }
}

void vectors(const Client& client) {
  const Array x = upload(client, {3, 4}, {2});
  const Array y = upload(client, {1, 2}, {2});
  expect("dot", dot(x, y), {11});
  expect("nrm2", nrm2(x), {5}, 1e-5);
  axpy(2, x, y);
  scal(3, y);
  gemv(1, upload(client, {1, 2, 3, 4}, {2, 2}), x, 1, y);
  expect("axpy, scal and gemv", y, {32, 55});
}

// Stacks of one and of several matrices go to different routines, and so do small and large matrices.
void factorisations(const Client& client) {
  constexpr int64_t kLarge = 70;
  for (const int64_t count : {1, 3}) {
    const auto stacked = [&](const Values& one) {
      return tabulate(count * std::ssize(one), [&](int64_t i) { return one[i % std::ssize(one)]; });
    };
    const Values matrices = stacked({4, 2, 2, 7});
    const Array a = upload(client, matrices, {count, 2, 2}, GPUPOOL_FLOAT64);
    expect("inv", inv(a), stacked({7.0 / 24, -2.0 / 24, -2.0 / 24, 4.0 / 24}), 1e-12);
    expect("cholesky", cholesky(a), stacked({2, 0, 1, std::sqrt(6.0)}), 1e-12);
    const Values diagonals =
        tabulate(count * kLarge * kLarge, [](int64_t i) { return i % (kLarge * kLarge) % (kLarge + 1) == 0 ? 1 : 0; });
    const Array large = upload(client, diagonals, {count, kLarge, kLarge}, GPUPOOL_FLOAT64) * 4;
    expect("inv", inv(large) * 4, diagonals, 1e-12);
    expect("cholesky", cholesky(large) / 2, diagonals, 1e-12);
    expect("qr", abs(qr(large)[1]) / 4, diagonals, 1e-12);
    expect("eigh", eigh(a)[0], stacked({3, 8}), 1e-12);
    const auto [q, r] = qr(a);
    expect("qr", matmul(q, r), matrices, 1e-12);
    const auto [u, s, vh] = svd(a);
    expect("svd", matmul(u * s.reshape({count, 1, 2}), vh), matrices, 1e-12);
  }
}

void eigenvalues(const Client& client) {
  expect("eig", sort(abs(eig(upload(client, {4, 1, 2, 3}, {2, 2}, GPUPOOL_FLOAT64))[0])), {2, 5}, 1e-12);
}

// Points of few and of many channels have different kernels.
void images(const Client& client) {
  const gpupool_filtering correlation{GPUPOOL_CORRELATE, GPUPOOL_BORDER_CONSTANT, 0, 0, {}, {}};
  const Array taps = upload(client, {1, 10, 100}, {3});
  expect("a filter", filter(upload(client, {1, 2, 4, 8}, {4}), taps, correlation), {210, 421, 842, 84});
  const Array half_a_step = upload(client, {1, 0, 0, 0, 1, 0.5}, {2, 3}, GPUPOOL_FLOAT64);
  for (const int64_t channels : {1, 3, 40}) {
    const Shape shape{kSide, kSide, channels};
    const Values x = sample(kSide * kSide * channels);
    const Values between = tabulate(std::ssize(x), [&](int64_t i) {
      const bool is_last = i / channels % kSide == kSide - 1;
      return is_last ? x[i] : (x[i] + x[i + channels]) / 2;
    });
    const gpupool_sampling how{GPUPOOL_LINEAR, GPUPOOL_BORDER_NEAREST, 0, 1};
    expect("a warp", resample(upload(client, x, shape), half_a_step, shape, how), between);
  }
}

void convolution(const Client& client) {
  const Array image = upload(client, {1, 2, 3, 4, 5, 6}, {1, 1, 2, 3});
  expect("conv", gpupool::nn::conv(image, upload(client, {1, 10, 100, 0}, {1, 1, 2, 2})), {421, 532}, 1e-2);
}

void layers(const Client& client) {
  const Array a = upload(client, {1, 5, 2, 0, 4, 3, 8, 6}, {1, 2, 4});
  expect("max_pool", gpupool::nn::max_pool(a, 2, 2), {5, 8});
  expect("layer_norm", gpupool::nn::layer_norm(upload(client, {1, 3, 8, 2}, {2, 2}), 1), {-1, 1, 1, -1}, 1e-4);
  expect("softmax", gpupool::nn::softmax(upload(client, {0, std::log(3.0)}, {2}), 0), {0.25, 0.75}, 1e-6);
}

// On a GPU, the scores are many enough for the fused kernel. Only the first query's result is checked.
void attention(const Client& client) {
  const int64_t length = client.backend() == "cuda" ? 2048 : 128;
  constexpr int64_t kFeatures = 16;
  constexpr double kScale = 1.0 / 64;
  const Values x = sample(length * kFeatures);
  const Values weights = tabulate(length, [&](int64_t key) {
    return std::exp(kScale * sum_of(kFeatures, [&](int64_t i) { return x[i] * x[key * kFeatures + i]; }));
  });
  const Values wanted = tabulate(kFeatures, [&](int64_t i) {
    return sum_of(length, [&](int64_t key) { return weights[key] * x[key * kFeatures + i]; }) /
           sum_of(length, [&](int64_t key) { return weights[key]; });
  });
  const Array heads = upload(client, x, {1, 1, length, kFeatures}, GPUPOOL_FLOAT16);
  expect("attention", gpupool::nn::attention(heads, heads, heads, {.scale = kScale})[{0, 0, 0}], wanted, 0.02);
}

void custom_kernel(const Client& client) {
  const gpupool::Kernel reverse(
#include "daemon/cli/reverse.cu.inc"
      , "reverse", {}, client);
  Values x = sample(64);
  const Array a = upload(client, x, {64});
  reverse({.grid = {1}, .block = {64}}, a);
  std::ranges::reverse(x);
  expect("a custom kernel", a, x);
}

// The sender's write must not reach the values that it has sent.
void sharing(const Client& client) {
  const Array sent = upload(client, {1, 2, 3}, {3});
  const gpupool::Token token = sent.send();
  sent += 10;
  expect("a received array", token.open(client), {1, 2, 3});
  expect("a sent array", sent, {11, 12, 13});
}

// A model that multiplies its input `x` by itself.
std::vector<std::byte> squaring_model() {
  constexpr int kFloat = 1;
  onnx::ModelFile model;
  model.set_ir_version(8);
  model.add_opset_import()->set_version(17);
  onnx::Graph& graph = *model.mutable_graph();
  graph.set_name("square");
  onnx::ValueInfo& input = *graph.add_input();
  input.set_name("x");
  input.mutable_type()->mutable_tensor_type()->set_elem_type(kFloat);
  (*graph.add_output() = input).set_name("y");
  onnx::Node& node = *graph.add_node();
  node.set_op_type("MatMul");
  node.add_input("x");
  node.add_input("x");
  node.add_output("y");
  const std::string text = model.SerializeAsString();
  const auto bytes = std::as_bytes(std::span(text));
  return {bytes.begin(), bytes.end()};
}

void model(const Client& client) {
  const auto square = gpupool::Model::from_bytes(squaring_model(), {}, "", client);
  const Values x = sample(kSide * kSide);
  const Values wanted = square_of(x);
  const Array a = upload(client, x, {kSide, kSide});
  for (int n = 0; n < kRepeats; ++n) expect("a model", square.run({{"x", a}}).at(0), wanted);
}

constexpr auto kSelfTests = std::to_array<SelfTest>({
    {"transfers", transfers},
    {"elementwise", elementwise},
    {"reductions", reductions},
    {"sorting", sorting},
    {"indexing", indexing},
    {"generating", generating},
    {"fft", transforms},
    {"matmul", matmuls},
    {"blas", vectors},
    {"linalg", factorisations},
    {"eig", eigenvalues},
    {"images", images},
    {"convolution", convolution},
    {"layers", layers},
    {"attention", attention},
    {"kernel", custom_kernel},
    {"sharing", sharing},
    {"model", model},
});

}  // namespace

std::span<const SelfTest> self_tests() { return kSelfTests; }

}  // namespace gp::cli
