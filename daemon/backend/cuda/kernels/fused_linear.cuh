// The kernel of a FusedLinear. A small matmul has too few tiles to fill a GPU, so up to all of a block's warps split
// the sums of one tile. Each warp reads its operands straight into the registers from which the tensor cores take them.
#pragma once

#include "daemon/backend/cuda/kernels/activation.cuh"
#include "daemon/backend/cuda/layer_blocks.hpp"

namespace gp::cuda {

#ifdef __CUDACC_RTC__
// Adds the product of a 16x8 and an 8x8 matrix, rounded to TF32. With g = lane / 4 and t = lane % 4, a lane has
//   a at (g, t), (g + 8, t), (g, t + 4) and (g + 8, t + 4);
//   b at (t, g) and (t + 4, g);
//   sums at (g, 2t), (g, 2t + 1), (g + 8, 2t) and (g + 8, 2t + 1).
inline void multiply_add_tf32(float (&sums)[4], const float (&a)[4], const float (&b)[2]) {
#if __CUDA_ARCH__ >= 800
  const auto rounded = [](float x) {
    unsigned bits;
    asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return bits;
  };
  asm("mma.sync.aligned.m16n8k8.row.col.f32.tf32.tf32.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, "
      "%3};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
      : "r"(rounded(a[0])), "r"(rounded(a[1])), "r"(rounded(a[2])), "r"(rounded(a[3])), "r"(rounded(b[0])),
        "r"(rounded(b[1])));
#else
  __trap();  // no model gets such a layer on this GPU
#endif
}
#endif

template <int kCount>
struct alignas(4 * kCount) Floats {
  static Floats at(const float* place) { return *reinterpret_cast<const Floats*>(place); }

  float values[kCount];
};

// A lane's share of kTermStep terms of a tile's sums. The order of the terms, and of the columns, is free as long as
// both operands and the results agree on it. So a lane takes four neighbouring terms, which one instruction reads, and
// column g of each of its kProducts products is column g * kProducts + product of the tile.
template <int kProducts, bool kTransposed>
struct LinearOperands {
  void read(const FusedLinear& layer, int row, int column, int term) {
#pragma unroll
    for (int i = 0; i < 4; ++i)
      inputs[i] = Floats<4>::at(layer.input + (min(row + 8 * i, layer.rows - 1) * layer.terms + term));
    if constexpr (kTransposed) {
#pragma unroll
      for (int p = 0; p < kProducts; ++p) {
        const auto four =
            Floats<4>::at(layer.stage.weights + (min(column + p, layer.columns - 1) * layer.terms + term));
#pragma unroll
        for (int i = 0; i < 4; ++i) weights[i].values[p] = four.values[i];
      }
    } else {
      const float* first = layer.stage.weights + (term * layer.columns + min(column, layer.columns - kProducts));
#pragma unroll
      for (int i = 0; i < 4; ++i) weights[i] = Floats<kProducts>::at(first + i * layer.columns);
    }
  }

  void add_to(float (&sums)[2][kProducts][4]) const {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const float* upper = inputs[2 * half].values;
        const float* lower = inputs[2 * half + 1].values;
#pragma unroll
        for (int p = 0; p < kProducts; ++p) {
          multiply_add_tf32(sums[half][p], {upper[i], lower[i], upper[i + 1], lower[i + 1]},
                            {weights[i].values[p], weights[i + 1].values[p]});
        }
      }
    }
  }

  Floats<4> inputs[4];           // by row, eight apart
  Floats<kProducts> weights[4];  // by term
};

// A tile has kLinearTileRows rows and 8 * kProducts columns. A block's tiles lie one below the other.
template <int kProducts, bool kTransposed>
void multiply_linear(const LinearArgs& args) {
  constexpr int kColumns = 8 * kProducts;
  constexpr int kStep = FusedLinear::kTermStep;
  // The reads of this many steps wait for memory together. More would leave no registers for a second block.
  constexpr int kAtOnce = kProducts == 2 ? 3 : 2;
  alignas(16) __shared__ float partial_sums[kLinearWarps][kLinearTileRows][kColumns + 4];  // padded, for the banks
  const FusedLinear& layer = args.layer;
  const int splits = 1 << args.log_splits;
  const int block_rows = kLinearTileRows * kLinearWarps >> args.log_splits;
  const int first_row = args.tiles_across.quotient(blockIdx.x) * block_rows;
  const int first_column = args.tiles_across.remainder(blockIdx.x) * kColumns;
  const int warp = threadIdx.x / kWarp;
  const int g = threadIdx.x % kWarp / 4;
  const int t = threadIdx.x % 4;

  float sums[2][kProducts][4] = {};
  const int row = first_row + (warp >> args.log_splits) * kLinearTileRows + g;
  const int first_term = (warp & (splits - 1)) * args.split_terms;
  const int end_term = min(first_term + args.split_terms, layer.terms);
#pragma unroll 1
  for (int term = first_term; term < end_term; term += kAtOnce * kStep) {
    LinearOperands<kProducts, kTransposed> operands[kAtOnce];
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (term + i * kStep < end_term)
        operands[i].read(layer, row, first_column + g * kProducts, term + i * kStep + 4 * t);
    }
#pragma unroll
    for (int i = 0; i < kAtOnce; ++i) {
      if (term + i * kStep < end_term) operands[i].add_to(sums);
    }
  }
#pragma unroll
  for (int half = 0; half < 2; ++half) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
      for (int p = 0; p < kProducts; ++p) {
        partial_sums[warp][16 * half + i / 2 * 8 + g][(2 * t + i % 2) * kProducts + p] = sums[half][p][i];
      }
    }
  }

  // A thread finishes a few rows of one column, in each of the block's tiles.
  constexpr int kRowsAtOnce = kBlockThreads / kColumns;
  constexpr int kCount = kLinearTileRows / kRowsAtOnce;
  const int own_row = threadIdx.x / kColumns;
  const int own_column = threadIdx.x % kColumns;
  const int column = min(first_column + own_column, layer.columns - 1);
  const float bias = layer.stage.bias != nullptr ? layer.stage.bias[column] : 0;
  float residuals[kCount] = {};
  const auto read_residuals = [&](int top) {
    if (layer.residual == nullptr) return;
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      residuals[i] = layer.residual[min(top + i * kRowsAtOnce, layer.rows - 1) * layer.columns + column];
    }
  };
  read_residuals(first_row + own_row);
  __syncthreads();
#pragma unroll 1
  for (int first_warp = 0, top = first_row + own_row; first_warp < kLinearWarps;
       first_warp += splits, top += kLinearTileRows) {
    float results[kCount];
#pragma unroll
    for (int i = 0; i < kCount; ++i) results[i] = bias + residuals[i];
    if (first_warp + splits < kLinearWarps) read_residuals(top + kLinearTileRows);
#pragma unroll 2
    for (int each = first_warp; each < first_warp + splits; ++each) {
#pragma unroll
      for (int i = 0; i < kCount; ++i) results[i] += partial_sums[each][own_row + i * kRowsAtOnce][own_column];
    }
    activate(layer.stage.activation, results);
#pragma unroll
    for (int i = 0; i < kCount; ++i) {
      const int each_row = top + i * kRowsAtOnce;
      if (each_row < layer.rows && first_column + own_column < layer.columns) {
        layer.output[each_row * layer.columns + column] = results[i];
      }
    }
  }
}

}  // namespace gp::cuda
