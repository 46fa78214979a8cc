// The layers of neural networks from C++. The Python tests compare the same C functions with references at length.

#include <cmath>

#include "tests/conformance/fixture.hpp"

namespace gpupool {
namespace {

using Floats = std::vector<float>;

class Layers : public Connected {
 protected:
  Array of(const Floats& values, const std::vector<int64_t>& shape) const {
    return Array::from(values, shape, client_);
  }
};

void expect_close(const Array& array, const Floats& wanted) {
  const Floats got = array.get<float>();
  ASSERT_EQ(got.size(), wanted.size());
  for (size_t i = 0; i < got.size(); ++i) EXPECT_NEAR(got[i], wanted[i], 1e-5) << i;
}

TEST_F(Layers, ConvolutionAndItsGradients) {
  const Array signal = of({1, 2, 3, 4, 5}, {1, 1, 5});
  const Array taps = of({1, 10}, {1, 1, 2});
  expect_close(nn::conv(signal, taps, of({100}, {1}), {.stride = 2}), {121, 143});
  const Array gradient = of({1, 2}, {1, 1, 2});
  expect_close(nn::conv_input_gradient(gradient, taps, 5, {.stride = 2}), {1, 10, 2, 20, 0});
  expect_close(nn::conv_weight_gradient(gradient, signal, 2, {.stride = 2}), {7, 10});
  expect_close(nn::conv_transpose(gradient, taps, {}, {.stride = 2}, 1), {1, 10, 2, 20, 0});
  expect_close(nn::matmul(of({1, 2}, {1, 2}), of({3, 4}, {2, 1}), {.tf32 = true}), {11});
  EXPECT_TRUE(refuses(GPUPOOL_INVALID_VALUE, "stride needs one value, not 2",
                      [&] { nn::conv(signal, taps, {}, {.stride = {1, 1}}); }));
}

TEST_F(Layers, AttentionAndTheStatisticsOfANorm) {
  const Array zeros = of({0, 0}, {1, 1, 2, 1});
  const Array values = of({2, 4}, {1, 1, 2, 1});
  expect_close(nn::attention(zeros, zeros, values), {3, 3});
  expect_close(nn::attention(zeros, zeros, values, {.causal = true}), {2, 3});
  EXPECT_TRUE(refuses(GPUPOOL_INVALID_VALUE, "do not match", [&] { nn::attention(zeros, zeros, values.transpose()); }));

  gpupool_array* result = nullptr;
  const auto [means, variances] =
      detail::two_of(gpupool_normalise, of({1, 3, 2, 8}, {2, 1, 1, 2}).handle(), nullptr, nullptr, 0, 0.0, &result);
  expect_close(Array::adopt(result), {-1, 1, -1, 1});
  expect_close(means, {2, 5});
  expect_close(variances, {1, 9});
}

TEST_F(Layers, BFloat16HasTheRangeOfFloat32AndRoundsToEven) {
  const Array x = of({257, 259, 0x1p100F, -3}, {2, 2}).astype(GPUPOOL_BFLOAT16);
  const auto values = [](const Array& array) {
    EXPECT_EQ(array.dtype(), GPUPOOL_BFLOAT16);
    return array.astype(GPUPOOL_FLOAT32).get<float>();
  };
  EXPECT_EQ(values(x), (Floats{256, 260, 0x1p100F, -3}));
  EXPECT_EQ(values(sort(x * 2)), (Floats{512, 520, -6, 0x1p101F}));
  EXPECT_EQ(values(matmul(x[0], x[0])), Floats{133120});  // of 133136
  EXPECT_EQ(values(sum(ones(GPUPOOL_BFLOAT16, {1024}, client_))), Floats{1024});
  EXPECT_EQ((x + x.astype(GPUPOOL_FLOAT16)).dtype(), GPUPOOL_FLOAT32);
}

TEST_F(Layers, Pooling) {
  const Array image = of({1, 5, 2, 0, 4, 3, 8, 6}, {1, 2, 4});
  expect_close(nn::max_pool(image, 2, 2), {5, 8});
  EXPECT_EQ(nn::max_pool(image, 2, {1, 4}, {.indices = true}).get<int64_t>(), (std::vector<int64_t>{1, 6}));
  expect_close(nn::avg_pool(image, 2, {2, 3}, {.ceil_mode = true}), {23.0F / 6, 3});
  expect_close(nn::adaptive_avg_pool(image, 2, 1), {29.0F / 8});
  expect_close(nn::adaptive_max_pool(image, 2, {2, 1}), {5, 8});
}

TEST_F(Layers, Norms) {
  const Array batch = of({1, 3, 2, 8}, {2, 2});
  expect_close(nn::layer_norm(batch, 1, {.weights = of({2, 3}, {2}), .epsilon = 0}), {-2, 3, -2, 3});
  expect_close(nn::group_norm(batch, 1, {.biases = of({2, 3}, {2}), .epsilon = 0}), {1, 4, 1, 4});
  const Array mean = of({0, 0}, {2});
  const Array variance = of({1, 4}, {2});
  expect_close(nn::batch_norm(batch, mean, variance, {.epsilon = 0}), {1, 1.5, 2, 4});
  expect_close(nn::batch_norm(batch, mean, variance, {.training = true, .momentum = 0.5, .epsilon = 0}),
               {-1, -1, 1, 1});
  expect_close(mean, {0.75, 2.75});
  expect_close(variance, {0.75, 8.25});
}

TEST_F(Layers, Softmax) {
  const Array scores = of({0, std::log(3.0F)}, {2});
  expect_close(nn::softmax(scores, -1), {0.25, 0.75});
  expect_close(nn::log_softmax(scores, 0), {std::log(0.25F), std::log(0.75F)});
}

}  // namespace
}  // namespace gpupool
