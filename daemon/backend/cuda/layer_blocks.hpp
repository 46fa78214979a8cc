// How the kernels of fused layers divide their work among blocks. Built by the host compiler and by NVRTC.
#pragma once

#include "daemon/backend/cuda/arguments.hpp"
#include "daemon/backend/fused_layers.hpp"

namespace gp::cuda {

// Each row has a kernel's name, the type of its arguments, and the call that it makes.
#define GP_LAYER_KERNELS(ROW)                                              \
  ROW(kDenseNarrow, ConvolutionArgs, convolve_dense<8>(args))              \
  ROW(kDenseWide, ConvolutionArgs, convolve_dense<16>(args))               \
  ROW(kPairShort, ConvolutionArgs, convolve_pair<1>(args))                 \
  ROW(kPairTall, ConvolutionArgs, convolve_pair<2>(args))                  \
  ROW(kDepthwise3x3, ConvolutionArgs, convolve_depthwise<3>(args))         \
  ROW(kDepthwise, ConvolutionArgs, convolve_depthwise<0>(args))            \
  ROW(kLinearNarrow, LinearArgs, multiply_linear<2, false>(args))          \
  ROW(kLinearWide, LinearArgs, multiply_linear<4, false>(args))            \
  ROW(kLinearNarrowTransposed, LinearArgs, multiply_linear<2, true>(args)) \
  ROW(kLinearWideTransposed, LinearArgs, multiply_linear<4, true>(args))   \
  ROW(kAttentionShallow, AttentionArgs, attend<32>(args))                  \
  ROW(kAttentionDeep, AttentionArgs, attend<64>(args))

enum class LayerKernel : unsigned char {
#define GP_ROW(name, Arguments, ...) name,
  GP_LAYER_KERNELS(GP_ROW)
#undef GP_ROW
};

template <class Arguments>
struct LayerLaunch {
  LayerKernel kernel;
  Int64 blocks;
  unsigned threads;
  Arguments arguments;
};

constexpr int parts_of(int length, int part_length) { return (length - 1) / part_length + 1; }

// Larger blocks read less memory in total. A layer gets them if it then still has this many blocks.
inline constexpr int kEnoughBlocks = 64;

// A block of a convolution computes one part of one image, for one group of its channels.
inline constexpr int kDenseThreads = 128;
// In a pair of convolutions, a part is a tile of the first one's results. Neighbouring tiles overlap.
inline constexpr int kTileColumns = 16;
inline constexpr int kPairChannels = kDenseThreads / kTileColumns;
constexpr int tile_step(int side) { return side - (FusedConvolution::kPairedWindow - 1); }

struct ConvolutionArgs {
  FusedConvolution layer;
  ops::Divisor parts, groups;
  ops::Divisor across;  // how many tiles a row has in a pair of convolutions, and otherwise how many pixels
  ops::Divisor taps, window_columns;
};

inline LayerLaunch<ConvolutionArgs> launch_of(const FusedConvolution& layer) {
  const FusedConvolution::Window& window = layer.window;
  const bool is_pair = layer.pointwise.weights != nullptr;
  const auto launch = [&](LayerKernel kernel, int channels, int threads, int thread_pixels) {
    const int pixels = threads * thread_pixels;
    const int across = is_pair ? parts_of(layer.width, tile_step(kTileColumns) / window.column_step) : layer.width;
    const int parts = is_pair ? across * parts_of(layer.height, tile_step(pixels / kTileColumns) / window.row_step)
                              : parts_of(layer.height * layer.width, pixels);
    const int groups = parts_of(layer.channels, channels);
    const auto of = ops::Divisor::of;
    return LayerLaunch<ConvolutionArgs>{
        kernel,
        Int64{layer.images} * parts * groups,
        static_cast<unsigned>(threads),
        {layer, of(parts), of(groups), of(across), of(Int64{window.rows} * window.columns), of(window.columns)}};
  };
  using enum LayerKernel;
  if (!is_pair && (layer.is_depthwise || layer.last.weights == nullptr)) {
    return launch(window.rows == 3 && window.columns == 3 ? kDepthwise3x3 : kDepthwise, 1, kBlockThreads, 1);
  }
  const auto large =
      is_pair ? launch(kPairTall, kPairChannels, kDenseThreads, 2) : launch(kDenseWide, 16, kDenseThreads, 1);
  if (large.blocks >= kEnoughBlocks && (is_pair || layer.channels > 8)) return large;
  return is_pair ? launch(kPairShort, kPairChannels, kDenseThreads, 1) : launch(kDenseNarrow, 8, kDenseThreads, 1);
}

inline constexpr int kLinearTileRows = 32;
inline constexpr int kLinearWarps = kBlockThreads / kWarp;

struct LinearArgs {
  FusedLinear layer;
  ops::Divisor tiles_across;
  int log_splits;   // 2 to this power is how many warps split a tile's sums
  int split_terms;  // how many terms each of them takes
};

// If other clients share the GPU, they fill it, so the layer takes wide tiles however few those are. Both widths give
// the same bits.
inline LayerLaunch<LinearArgs> launch_of(const FusedLinear& layer, bool shares_gpu) {
  constexpr int kFewSteps = 3;  // for one warp; with more, its waits for memory add up
  const int steps = layer.terms / FusedLinear::kTermStep;
  int log_splits = 0;
  while (1 << log_splits < kLinearWarps && steps > kFewSteps << log_splits) ++log_splits;
  const auto launch = [&](LayerKernel kernel, int tile_columns) {
    const int across = parts_of(layer.columns, tile_columns);
    const int split_terms = parts_of(steps, 1 << log_splits) * FusedLinear::kTermStep;
    return LayerLaunch<LinearArgs>{kernel,
                                   Int64{across} * parts_of(layer.rows, kLinearTileRows * kLinearWarps >> log_splits),
                                   kBlockThreads,
                                   {layer, ops::Divisor::of(across), log_splits, split_terms}};
  };
  using enum LayerKernel;
  const auto wide = launch(layer.is_transposed ? kLinearWideTransposed : kLinearWide, 32);
  if ((shares_gpu || wide.blocks >= kEnoughBlocks) && layer.columns > 16) return wide;
  return launch(layer.is_transposed ? kLinearNarrowTransposed : kLinearNarrow, 16);
}

inline constexpr int kQueriesPerWarp = 2;
inline constexpr int kQueriesPerBlock = kQueriesPerWarp * kBlockThreads / kWarp;

using AttentionArgs = FusedAttention;

inline LayerLaunch<AttentionArgs> launch_of(const FusedAttention& layer) {
  return {layer.depth <= 32 ? LayerKernel::kAttentionShallow : LayerKernel::kAttentionDeep,
          Int64{layer.batch} * layer.heads * parts_of(layer.queries, kQueriesPerBlock), kBlockThreads, layer};
}

}  // namespace gp::cuda
