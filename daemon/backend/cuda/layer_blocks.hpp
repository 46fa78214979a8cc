// How the kernels of fused layers divide their work among blocks. Built by the host compiler and by NVRTC.
#pragma once

#include "daemon/backend/cuda/arguments.hpp"
#include "daemon/backend/fused_layers.hpp"

namespace gp::cuda {

// Each row has a kernel's name, the type of its arguments, and the call that it makes.
#define GP_LAYER_KERNELS(ROW)                                       \
  ROW(kDenseNarrow, FusedConvolution, convolve_dense<4>(args))      \
  ROW(kDenseWide, FusedConvolution, convolve_dense<16>(args))       \
  ROW(kPairNarrow, FusedConvolution, convolve_pair<4>(args))        \
  ROW(kPairWide, FusedConvolution, convolve_pair<16>(args))         \
  ROW(kDepthwise3x3, FusedConvolution, convolve_depthwise<3>(args)) \
  ROW(kDepthwise, FusedConvolution, convolve_depthwise<0>(args))    \
  ROW(kAttentionShallow, FusedAttention, attend<32>(args))          \
  ROW(kAttentionDeep, FusedAttention, attend<64>(args))

enum class LayerKernel : unsigned char {
#define GP_ROW(name, Arguments, call) name,
  GP_LAYER_KERNELS(GP_ROW)
#undef GP_ROW
};

// Each block has kBlockThreads threads.
struct LayerLaunch {
  LayerKernel kernel;
  Int64 blocks;
};

constexpr int parts_of(int length, int part_length) { return (length - 1) / part_length + 1; }

// A block of a pair of convolutions computes the first for a square tile of pixels. Neighbouring tiles overlap.
inline constexpr int kTileSide = 16;
constexpr int outputs_across_tile(int window, int step) { return (kTileSide - window) / step + 1; }

// A block of a convolution computes one part of one image, for a few of its channels.
constexpr int parts_of_image(const FusedConvolution& layer) {
  if (layer.pointwise.weights == nullptr) return parts_of(layer.height * layer.width, kBlockThreads);
  return parts_of(layer.height, outputs_across_tile(layer.window.rows, layer.window.row_step)) *
         parts_of(layer.width, outputs_across_tile(layer.window.columns, layer.window.column_step));
}

constexpr LayerLaunch launch_of(const FusedConvolution& layer) {
  // A block with more channels reads the input less often, but a small layer needs many blocks to be quick.
  constexpr int kEnoughBlocks = 128;
  const Int64 parts = Int64{layer.images} * parts_of_image(layer);
  const bool is_pair = layer.pointwise.weights != nullptr;
  if (!is_pair && (layer.is_depthwise || layer.last.weights == nullptr)) {
    const bool is_3x3 = layer.window.rows == 3 && layer.window.columns == 3;
    return {is_3x3 ? LayerKernel::kDepthwise3x3 : LayerKernel::kDepthwise, parts * layer.channels};
  }
  if (const Int64 blocks = parts * parts_of(layer.channels, 16); blocks >= kEnoughBlocks && layer.channels > 8) {
    return {is_pair ? LayerKernel::kPairWide : LayerKernel::kDenseWide, blocks};
  }
  return {is_pair ? LayerKernel::kPairNarrow : LayerKernel::kDenseNarrow, parts * parts_of(layer.channels, 4)};
}

inline constexpr int kQueriesPerWarp = 2;
inline constexpr int kQueriesPerBlock = kQueriesPerWarp * kBlockThreads / kWarp;

constexpr LayerLaunch launch_of(const FusedAttention& layer) {
  return {layer.depth <= 32 ? LayerKernel::kAttentionShallow : LayerKernel::kAttentionDeep,
          Int64{layer.batch} * layer.heads * parts_of(layer.queries, kQueriesPerBlock)};
}

}  // namespace gp::cuda
