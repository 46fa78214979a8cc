// The kernel of a FusedAttention. A block takes a few queries of one head through all of its keys, a tile at a time.
// It keeps each query's largest score so far, and rescales its sums whenever that grows.
#pragma once

#include "daemon/backend/cuda/layer_blocks.hpp"

namespace gp::cuda {

// One head's matrix in a view. Outside of it, every element reads as 0.
template <class T>
struct HeadMatrix {
  T& operator()(int row, int column) const { return data[row * strides[2] + column * strides[3]]; }
  float or_zero(int row, int column) const { return row < rows && column < columns ? (*this)(row, column) : 0; }

  T* data;
  const int* strides;
  int rows, columns;
};

template <class T>
HeadMatrix<T> matrix_of(const FusedAttention::View<T>& view, int batch, int head, int rows, int columns) {
  return {view.data + batch * view.strides[0] + head * view.strides[1], view.strides, rows, columns};
}

template <class Combine>
float over_warp(float value, const Combine& combine) {
#pragma unroll
  for (unsigned bit = 1; bit < kWarp; bit *= 2) value = combine(value, __shfl_xor_sync(~0U, value, bit));
  return value;
}

inline float scale_of(const FusedAttention& layer) {
  float scale = 1;
#pragma unroll
  for (const FusedAttention::Factor& factor : layer.factors) {
    if (factor.value != nullptr) scale = factor.divides ? scale / *factor.value : scale * *factor.value;
  }
  return scale;
}

// kDepth is at least the layer's depth.
template <int kDepth>
void attend(const FusedAttention& layer) {
  constexpr int kKeys = 4096 / kDepth;  // in a tile
  constexpr int kKeysPerLane = kKeys / kWarp;
  constexpr int kDepthPerLane = kDepth / kWarp;
  constexpr int kThreads = kBlockThreads;
  alignas(16) __shared__ float queries[kQueriesPerBlock][kDepth];
  alignas(16) __shared__ float keys[kKeys][kDepth + 4];  // padded, so that a warp's reads fall in different banks
  alignas(16) __shared__ float weights[kQueriesPerBlock][kKeys];
  __shared__ float values[kKeys][kDepth];

  const int parts = parts_of(layer.queries, kQueriesPerBlock);
  const int first_query = blockIdx.x % parts * kQueriesPerBlock;
  const int head = blockIdx.x / parts % layer.heads;
  const int batch = blockIdx.x / parts / layer.heads;
  const auto query = matrix_of(layer.query, batch, head, layer.queries, layer.depth);
  const auto key = matrix_of(layer.key, batch, head, layer.depth, layer.keys);
  const auto value = matrix_of(layer.value, batch, head, layer.keys, layer.depth);
  const auto mask = matrix_of(layer.mask, batch, head, layer.mask.data != nullptr ? layer.queries : 0, layer.keys);
  const int thread = threadIdx.x;
  const int lane = thread % kWarp;
  const int first_row = thread / kWarp * kQueriesPerWarp;
  const float scale = scale_of(layer);
  const float minus_infinity = -__int_as_float(0x7f800000);

  float largest[kQueriesPerWarp];
  float total[kQueriesPerWarp] = {};  // of this lane's weights
  float sums[kQueriesPerWarp][kDepthPerLane] = {};
#pragma unroll
  for (float& each : largest) each = minus_infinity;

  for (int first_key = 0; first_key < layer.keys; first_key += kKeys) {
    // All the reads come before the writes, so that they wait for memory together.
    constexpr int kPerThread = kKeys * kDepth / kThreads;
    constexpr int kRowsAtOnce = kThreads / kDepth;
    float own_keys[kPerThread];
    float own_values[kPerThread];
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      own_keys[i] = key.or_zero(thread % kDepth, first_key + i * kRowsAtOnce + thread / kDepth);
      own_values[i] = value.or_zero(first_key + i * kRowsAtOnce + thread / kDepth, thread % kDepth);
    }
    if (first_key == 0) {
#pragma unroll
      for (int i = 0; i < kQueriesPerBlock / kRowsAtOnce; ++i) {
        const int row = i * kRowsAtOnce + thread / kDepth;
        queries[row][thread % kDepth] = query.or_zero(first_query + row, thread % kDepth);
      }
    }
    __syncthreads();  // the last tile has been used
#pragma unroll
    for (int i = 0; i < kPerThread; ++i) {
      keys[i * kRowsAtOnce + thread / kDepth][thread % kDepth] = own_keys[i];
      values[i * kRowsAtOnce + thread / kDepth][thread % kDepth] = own_values[i];
    }
    __syncthreads();

    float scores[kQueriesPerWarp][kKeysPerLane] = {};
#pragma unroll 16
    for (int d = 0; d < kDepth; ++d) {
#pragma unroll
      for (int r = 0; r < kQueriesPerWarp; ++r) {
#pragma unroll
        for (int k = 0; k < kKeysPerLane; ++k) {
          scores[r][k] = fmaf(queries[first_row + r][d], keys[k * kWarp + lane][d], scores[r][k]);
        }
      }
    }
#pragma unroll
    for (int r = 0; r < kQueriesPerWarp; ++r) {
      float own_largest = largest[r];
#pragma unroll
      for (int k = 0; k < kKeysPerLane; ++k) {
        const int column = first_key + k * kWarp + lane;
        const float score = scores[r][k] * scale + mask.or_zero(first_query + first_row + r, column);
        scores[r][k] = column < layer.keys ? score : minus_infinity;
        own_largest = fmaxf(own_largest, scores[r][k]);
      }
      const float new_largest = over_warp(own_largest, [](float a, float b) { return fmaxf(a, b); });
      const float shift = new_largest != minus_infinity ? new_largest : 0;  // every key so far may be masked
      const float rescale = expf(largest[r] - shift);
      largest[r] = new_largest;
      total[r] *= rescale;
#pragma unroll
      for (float& sum : sums[r]) sum *= rescale;
#pragma unroll
      for (int k = 0; k < kKeysPerLane; ++k) {
        const float weight = expf(scores[r][k] - shift);
        weights[first_row + r][k * kWarp + lane] = weight;
        total[r] += weight;
      }
    }
    __syncthreads();

#pragma unroll 32
    for (int k = 0; k < kKeys; ++k) {
#pragma unroll
      for (int r = 0; r < kQueriesPerWarp; ++r) {
#pragma unroll
        for (int d = 0; d < kDepthPerLane; ++d) {
          sums[r][d] = fmaf(weights[first_row + r][k], values[k][d * kWarp + lane], sums[r][d]);
        }
      }
    }
  }

  const auto output = matrix_of(layer.output, batch, head, layer.queries, layer.depth);
#pragma unroll
  for (int r = 0; r < kQueriesPerWarp; ++r) {
    const float divisor = over_warp(total[r], [](float a, float b) { return a + b; });
    const int row = first_query + first_row + r;
#pragma unroll
    for (int d = 0; d < kDepthPerLane; ++d) {
      const int column = d * kWarp + lane;
      if (row < layer.queries && column < layer.depth) output(row, column) = sums[r][d] / divisor;
    }
  }
}

}  // namespace gp::cuda
