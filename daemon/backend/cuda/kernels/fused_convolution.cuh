// The kernels of a FusedConvolution. They are for layers that take about as long as a launch, or whose time is that of
// reading and writing memory. A thread computes one pixel, for a few channels.
#pragma once

#include "daemon/backend/cuda/layer_blocks.hpp"

namespace gp::cuda {

// Keeps a NaN.
inline float clip(float x, float low, float high) {
  x = x < low ? low : x;
  return x > high ? high : x;
}

template <int kCount>
void activate(const Activation& activation, float (&values)[kCount]) {
  const auto apply = [&](auto function) {
#pragma unroll
    for (float& x : values) x = activation.is_gate ? x * function(x) : function(x);
  };
  const float first = activation.first;
  const float second = activation.second;
  switch (activation.kind) {
    case Activation::Kind::kNone: break;
    case Activation::Kind::kClip: apply([=](float x) { return clip(x, first, second); }); break;
    case Activation::Kind::kLeaky: apply([=](float x) { return x < 0 ? first * x : x; }); break;
    case Activation::Kind::kSigmoid: apply([](float x) { return 1 / (1 + expf(-x)); }); break;
    case Activation::Kind::kHardSigmoid: apply([=](float x) { return clip(fmaf(first, x, second), 0, 1); }); break;
  }
}

// What this block computes: kChannels channels of one part of one image.
template <int kChannels>
struct ConvolutionBlock {
  explicit ConvolutionBlock(const FusedConvolution& arguments) : layer(arguments) {
    const unsigned parts = parts_of_image(layer);
    const unsigned groups = parts_of(layer.channels, kChannels);
    part = blockIdx.x % parts;
    first_channel = blockIdx.x / parts % groups * kChannels;
    image = blockIdx.x / parts / groups;
  }

  bool has(int channel) const { return first_channel + channel < layer.channels; }
  Int64 input_pixels() const { return layer.input_height * layer.input_width; }
  const float* input() const { return layer.input + image * layer.input_channels * input_pixels(); }
  bool is_inside(int y, int x) const { return y >= 0 && y < layer.input_height && x >= 0 && x < layer.input_width; }

  void start_with(const float* bias, float (&sums)[kChannels]) const {
#pragma unroll
    for (int c = 0; c < kChannels; ++c) sums[c] = bias != nullptr && has(c) ? bias[first_channel + c] : 0;
  }

  // Copies `terms` weights of each channel to shared memory, and then zeros, up to `padded_terms`.
  void share_weights(const float* weights, int terms, int padded_terms, float (*shared)[kChannels]) const {
#pragma unroll 4
    for (int i = threadIdx.x; i < padded_terms * kChannels; i += kBlockThreads) {
      const int term = i / kChannels;
      const int c = i % kChannels;
      shared[term][c] = term < terms && has(c) ? weights[Int64{first_channel + c} * terms + term] : 0;
    }
  }

  // Computes a dense stage, before its activation. All of the block's threads must call it. `read(term)` gives the
  // input that goes with a weight.
  template <class Read>
  void sum_dense(const FusedConvolution::Stage& stage, int terms, const Read& read, float (&sums)[kChannels]) const {
    constexpr int kReadAtOnce = 32;  // a small layer's time is mostly its waits for memory
    constexpr int kRound = 8;
    alignas(16) __shared__ float weights[FusedConvolution::kMostTerms][kChannels];
    start_with(stage.bias, sums);
    for (int first = 0; first < terms; first += kReadAtOnce) {
      float inputs[kReadAtOnce];
#pragma unroll
      for (int i = 0; i < kReadAtOnce; ++i) inputs[i] = first + i < terms ? read(first + i) : 0;
      if (first == 0) {
        share_weights(stage.weights, terms, parts_of(terms, kRound) * kRound, weights);
        __syncthreads();
      }
#pragma unroll
      for (int i = 0; i < kReadAtOnce; ++i) {
        if (i % kRound == 0 && first + i >= terms) break;
#pragma unroll
        for (int c = 0; c < kChannels; ++c) sums[c] = fmaf(inputs[i], weights[first + i][c], sums[c]);
      }
    }
  }

  // Adds the residual, applies the last activation, and stores the results.
  void finish(int pixel, float (&sums)[kChannels]) const {
    const Int64 pixels = layer.height * layer.width;
    const Int64 first = (image * layer.channels + first_channel) * pixels + pixel;
    if (layer.residual != nullptr) {
#pragma unroll
      for (int c = 0; c < kChannels; ++c) sums[c] += has(c) ? layer.residual[first + c * pixels] : 0;
    }
    activate(layer.last.activation, sums);
    const bool is_last = layer.puts_channels_last;
    float* output = layer.output + (is_last ? (image * pixels + pixel) * layer.channels + first_channel : first);
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      if (has(c)) output[c * (is_last ? 1 : pixels)] = sums[c];
    }
  }

  const FusedConvolution& layer;
  int part, first_channel;
  Int64 image;
};

template <int kChannels>
void convolve_dense(const FusedConvolution& layer) {
  static_assert(FusedConvolution::kMostTerms <= kBlockThreads);
  struct alignas(16) Term {
    int channel, row, column;
  };
  __shared__ Term by_number[kBlockThreads];
  const FusedConvolution::Window& window = layer.window;
  const int taps = window.rows * window.columns;
  const int own = threadIdx.x;
  by_number[own] = {own / taps, own % taps / window.columns, own % window.columns};
  __syncthreads();

  const ConvolutionBlock<kChannels> block(layer);
  const int pixels = layer.height * layer.width;
  const int pixel = block.part * kBlockThreads + own;
  const int top = min(pixel, pixels - 1) / layer.width * window.row_step - window.top;
  const int left = pixel % layer.width * window.column_step - window.left;
  const float* input = block.input();
  const auto read = [&](int number) {
    const Term term = by_number[number];
    const int y = top + term.row;
    const int x = left + term.column;
    return block.is_inside(y, x) ? input[term.channel * block.input_pixels() + (y * layer.input_width + x)] : 0;
  };
  float sums[kChannels];
  block.sum_dense(layer.last, layer.input_channels * taps, read, sums);
  if (pixel < pixels) block.finish(pixel, sums);
}

// A pointwise convolution, whose results stay in shared memory, and then a depthwise one.
template <int kChannels>
void convolve_pair(const FusedConvolution& layer) {
  static_assert(kTileSide * kTileSide == kBlockThreads);
  constexpr int kMostTaps = FusedConvolution::kMostPairedWindow * FusedConvolution::kMostPairedWindow;
  __shared__ float tile[kChannels][kTileSide][kTileSide];
  alignas(16) __shared__ float weights[kMostTaps][kChannels];
  const ConvolutionBlock<kChannels> block(layer);
  const FusedConvolution::Window& window = layer.window;
  const int rows = outputs_across_tile(window.rows, window.row_step);
  const int columns = outputs_across_tile(window.columns, window.column_step);
  const int first_y = block.part / parts_of(layer.width, columns) * rows;
  const int first_x = block.part % parts_of(layer.width, columns) * columns;
  const int row = threadIdx.x / kTileSide;
  const int column = threadIdx.x % kTileSide;

  const int y = first_y * window.row_step - window.top + row;
  const int x = first_x * window.column_step - window.left + column;
  const bool is_inside = block.is_inside(y, x);
  const float* input = block.input() + (is_inside ? y * layer.input_width + x : 0);
  float sums[kChannels];
  block.sum_dense(
      layer.pointwise, layer.input_channels, [&](int channel) { return input[channel * block.input_pixels()]; }, sums);
  activate(layer.pointwise.activation, sums);
#pragma unroll
  for (int c = 0; c < kChannels; ++c) tile[c][row][column] = is_inside ? sums[c] : 0;
  block.start_with(layer.last.bias, sums);
  block.share_weights(layer.last.weights, window.rows * window.columns, window.rows * window.columns, weights);
  __syncthreads();

  if (row >= rows || column >= columns || first_y + row >= layer.height || first_x + column >= layer.width) return;
  for (int i = 0; i < window.rows; ++i) {
    for (int j = 0; j < window.columns; ++j) {
#pragma unroll
      for (int c = 0; c < kChannels; ++c) {
        const float value = tile[c][row * window.row_step + i][column * window.column_step + j];
        sums[c] = fmaf(value, weights[i * window.columns + j][c], sums[c]);
      }
    }
  }
  block.finish((first_y + row) * layer.width + first_x + column, sums);
}

// kSide is the window's, or 0 for any window. This also runs a layer that has no weights.
template <int kSide>
void convolve_depthwise(const FusedConvolution& layer) {
  const ConvolutionBlock<1> block(layer);
  const int pixel = block.part * kBlockThreads + threadIdx.x;
  if (pixel >= layer.height * layer.width) return;
  const float* input = block.input() + block.first_channel * block.input_pixels();
  float sum[1];
  block.start_with(layer.last.bias, sum);
  if (kSide == 0 && layer.last.weights == nullptr) {
    sum[0] += input[pixel];
    return block.finish(pixel, sum);
  }
  const FusedConvolution::Window& window = layer.window;
  const int rows = kSide != 0 ? kSide : window.rows;
  const int columns = kSide != 0 ? kSide : window.columns;
  const float* weights = layer.last.weights + Int64{block.first_channel} * rows * columns;
  const int top = pixel / layer.width * window.row_step - window.top;
  const int left = pixel % layer.width * window.column_step - window.left;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      const float value = block.is_inside(top + i, left + j) ? input[(top + i) * layer.input_width + left + j] : 0;
      sum[0] = fmaf(value, weights[i * columns + j], sum[0]);
    }
  }
  block.finish(pixel, sum);
}

}  // namespace gp::cuda
