// The kernels of a FusedConvolution. They are for layers that take about as long as a launch, or whose time is that of
// reading and writing memory. A small layer gives each multiprocessor only a few warps, so its time is that of one
// thread's instructions and waits for memory.
#pragma once

#include "daemon/backend/cuda/kernels/activation.cuh"
#include "daemon/backend/cuda/layer_blocks.hpp"

namespace gp::cuda {

// What this block computes: kChannels channels of one part of one image. Offsets within an image fit 32 bits.
template <int kChannels>
struct ConvolutionBlock {
  explicit ConvolutionBlock(const ConvolutionArgs& args)
      : layer(args.layer),
        part(args.parts.remainder(blockIdx.x)),
        first_channel(args.groups.remainder(args.parts.quotient(blockIdx.x)) * kChannels),
        image(args.groups.quotient(args.parts.quotient(blockIdx.x))),
        input_pixels(layer.input_height * layer.input_width),
        input(layer.input + image * (layer.input_channels * input_pixels)) {}

  // The last group's surplus channels repeat the layer's last channel, and are never stored.
  int channel(int c) const { return min(first_channel + c, layer.channels - 1); }
  float bias_of(const LayerStage& stage, int c) const { return stage.bias != nullptr ? stage.bias[channel(c)] : 0; }
  bool is_inside(int y, int x) const {
    return static_cast<unsigned>(y) < static_cast<unsigned>(layer.input_height) &&
           static_cast<unsigned>(x) < static_cast<unsigned>(layer.input_width);
  }

  // Computes a dense stage for this thread's pixels, before its activation. All of the block's threads must call it.
  // `read(pixel, term)` gives the input that goes with a weight, and 0 beyond the last term.
  template <int kPixels, class Read>
  void sum_dense(const LayerStage& stage, int terms, const Read& read, float (&sums)[kPixels][kChannels]) const {
    static_assert(FusedConvolution::kMostTerms <= kDenseThreads);
    constexpr int kAtOnce = 16;  // these terms are added while the next ones' inputs are on their way
    alignas(16) __shared__ float weights[kDenseThreads][kChannels];
    float next[kPixels][kAtOnce];
    const auto read_next = [&](int first) {
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
#pragma unroll
        for (int p = 0; p < kPixels; ++p) next[p][i] = read(p, first + i);
      }
    };
    read_next(0);
    const int own = threadIdx.x;
    float own_weights[kChannels];
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      own_weights[c] = own < terms ? stage.weights[channel(c) * terms + own] : 0;
      sums[0][c] = bias_of(stage, c);
    }
#pragma unroll
    for (int c = 0; c < kChannels; ++c) {
      weights[own][c] = own_weights[c];
#pragma unroll
      for (auto& pixel : sums) pixel[c] = sums[0][c];
    }
    __syncthreads();

#pragma unroll 1
    for (int first = 0; first < terms; first += kAtOnce) {
      float inputs[kPixels][kAtOnce];
      memcpy(inputs, next, sizeof inputs);
      if (first + kAtOnce < terms) read_next(first + kAtOnce);
#pragma unroll
      for (int i = 0; i < kAtOnce; ++i) {
#pragma unroll
        for (int p = 0; p < kPixels; ++p) {
#pragma unroll
          for (int c = 0; c < kChannels; ++c) sums[p][c] = fmaf(inputs[p][i], weights[first + i][c], sums[p][c]);
        }
      }
    }
  }

  // Adds the residual, applies the last activation, and stores the first `count` values. The first of them is of
  // channel `c` of the block, at `pixel`. Each next one is so many channels and pixels further.
  template <int kCount>
  void finish(float (&values)[kCount], int count, int c, int pixel, int channel_step, int pixel_step) const {
    const int pixels = layer.height * layer.width;
    const Int64 start = image * (layer.channels * pixels);
    int offset = (first_channel + c) * pixels + pixel;
    int step = channel_step * pixels + pixel_step;
    if (layer.residual != nullptr) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) values[i] += i < count ? layer.residual[start + (offset + i * step)] : 0;
    }
    activate(layer.last.activation, values);
    if (layer.puts_channels_last) {
      offset = pixel * layer.channels + first_channel + c;
      step = pixel_step * layer.channels + channel_step;
    }
    float* output = layer.output + start;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      if (i < count) output[offset + i * step] = values[i];
    }
  }

  const FusedConvolution& layer;
  const int part, first_channel;
  const Int64 image;
  const int input_pixels;
  const float* const input;
};

// A thread computes one pixel.
template <int kChannels>
void convolve_dense(const ConvolutionArgs& args) {
  const FusedConvolution& layer = args.layer;
  const ConvolutionBlock<kChannels> block(args);
  const int own = threadIdx.x;
  const int pixels = layer.height * layer.width;
  const int pixel = block.part * kDenseThreads + own;
  const int terms = layer.input_channels * args.taps.value;
  const int top = args.across.quotient(min(pixel, pixels - 1)) * layer.window.row_step - layer.window.top;
  const int left = args.across.remainder(pixel) * layer.window.column_step - layer.window.left;

  struct alignas(16) Term {
    int plane, row, column;  // the offset of its channel, and its place in the window
  };
  constexpr int kOutside = -0x40000000;  // a row that is in no image
  __shared__ Term by_number[kDenseThreads];
  const int tap = args.taps.remainder(own);
  by_number[own] = {static_cast<int>(args.taps.quotient(min(own, terms - 1))) * block.input_pixels,
                    own < terms ? static_cast<int>(args.window_columns.quotient(tap)) : kOutside,
                    static_cast<int>(args.window_columns.remainder(tap))};
  __syncthreads();
  const auto read = [&](int /*pixel*/, int number) {
    const Term term = by_number[number];
    const int y = top + term.row;
    const int x = left + term.column;
    const bool is_inside = block.is_inside(y, x);
    const float value = block.input[is_inside ? term.plane + y * layer.input_width + x : 0];  // with no branch
    return is_inside ? value : 0;
  };
  float sums[1][kChannels];
  block.sum_dense(layer.last, terms, read, sums);
  if (pixel < pixels) block.finish(sums[0], layer.channels - block.first_channel, 0, pixel, 1, 0);
}

// A pointwise convolution, whose results stay in shared memory, and then a depthwise one. In the first, a thread takes
// kPixels pixels of one column of the tile. In the second, it goes down that column in one channel.
template <int kPixels>
void convolve_pair(const ConvolutionArgs& args) {
  constexpr int kWindow = FusedConvolution::kPairedWindow;
  constexpr int kRows = kPixels * kPairChannels;  // of the tile
  constexpr int kRowStep = tile_step(kRows);
  constexpr int kColumnStep = tile_step(kTileColumns);
  __shared__ float tile[kPairChannels][kRows + 1][kTileColumns];  // padded, so that reads fall in different banks
  const FusedConvolution& layer = args.layer;
  const FusedConvolution::Window& window = layer.window;
  const ConvolutionBlock<kPairChannels> block(args);
  const int top = args.across.quotient(block.part) * kRowStep;  // these two are in the padded input
  const int left = args.across.remainder(block.part) * kColumnStep;
  const int line = threadIdx.x / kTileColumns;  // the thread's first row, and later its channel
  const int column = threadIdx.x % kTileColumns;

  float weights[kWindow * kWindow];
#pragma unroll
  for (int tap = 0; tap < kWindow * kWindow; ++tap)
    weights[tap] = layer.last.weights[block.channel(line) * (kWindow * kWindow) + tap];
  const float bias = block.bias_of(layer.last, line);

  bool is_inside[kPixels];
  int offsets[kPixels];
#pragma unroll
  for (int p = 0; p < kPixels; ++p) {
    const int y = top - window.top + p * kPairChannels + line;
    const int x = left - window.left + column;
    is_inside[p] = block.is_inside(y, x);
    offsets[p] = is_inside[p] ? y * layer.input_width + x : 0;
  }
  const auto read = [&](int p, int channel) {
    const float* plane = block.input + Int64{channel} * block.input_pixels;
    return channel < layer.input_channels ? plane[offsets[p]] : 0;
  };
  float sums[kPixels][kPairChannels];
  block.sum_dense(layer.pointwise, layer.input_channels, read, sums);
#pragma unroll
  for (int p = 0; p < kPixels; ++p) {
    activate(layer.pointwise.activation, sums[p]);
#pragma unroll
    for (int c = 0; c < kPairChannels; ++c) tile[c][p * kPairChannels + line][column] = is_inside[p] ? sums[p][c] : 0;
  }
  __syncthreads();

  // Each step is 1 or 2.
  const int y = top >> (window.row_step - 1);
  const int x = (left + column) >> (window.column_step - 1);
  const bool has_results = column < kColumnStep && (column & (window.column_step - 1)) == 0 && x < layer.width;
  if (!has_results || block.first_channel + line >= layer.channels) return;
  float results[kRowStep];
#pragma unroll
  for (int row = 0; row < kRowStep; ++row) {
    results[row] = bias;
#pragma unroll
    for (int tap = 0; tap < kWindow * kWindow; ++tap) {
      results[row] = fmaf(tile[line][row + tap / kWindow][column + tap % kWindow], weights[tap], results[row]);
    }
  }
#pragma unroll
  for (int row = 0; row < kRowStep / 2; ++row) results[row] = window.row_step == 2 ? results[2 * row] : results[row];
  const int rows = min(kRowStep >> (window.row_step - 1), layer.height - y);
  block.finish(results, rows, line, y * layer.width + x, 0, layer.width);
}

// kSide is the window's, or 0 for any window. This also runs a layer that has no weights.
template <int kSide>
void convolve_depthwise(const ConvolutionArgs& args) {
  const FusedConvolution& layer = args.layer;
  const FusedConvolution::Window& window = layer.window;
  const ConvolutionBlock<1> block(args);
  const int pixel = block.part * kBlockThreads + threadIdx.x;
  if (pixel >= layer.height * layer.width) return;
  const float* input = block.input + block.first_channel * block.input_pixels;
  float sum[1] = {block.bias_of(layer.last, 0)};
  if (kSide == 0 && layer.last.weights == nullptr) {
    sum[0] += input[pixel];
    return block.finish(sum, 1, 0, pixel, 0, 0);
  }
  const int rows = kSide != 0 ? kSide : window.rows;
  const int columns = kSide != 0 ? kSide : window.columns;
  const float* weights = layer.last.weights + block.first_channel * rows * columns;
  const int top = args.across.quotient(pixel) * window.row_step - window.top;
  const int left = args.across.remainder(pixel) * window.column_step - window.left;
  for (int i = 0; i < rows; ++i) {
    for (int j = 0; j < columns; ++j) {
      const float value = block.is_inside(top + i, left + j) ? input[(top + i) * layer.input_width + left + j] : 0;
      sum[0] = fmaf(value, weights[i * columns + j], sum[0]);
    }
  }
  block.finish(sum, 1, 0, pixel, 0, 0);
}

}  // namespace gp::cuda
