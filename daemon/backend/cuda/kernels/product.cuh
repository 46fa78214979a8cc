// Matrix products of integers and bools, which cuBLAS lacks. A block makes one tile of the result.
#pragma once

#include "daemon/backend/cuda/arguments.hpp"
#include "proto/ops/functors.hpp"

namespace gp::cuda {

template <class T>
void product(const ProductArgs& args) {
  __shared__ T left[kProductTile][kProductTile];
  __shared__ T right[kProductTile][kProductTile];
  const UInt64 across = (args.columns + kProductTile - 1) / kProductTile;
  const UInt64 down = (args.rows + kProductTile - 1) / kProductTile;
  const unsigned x = threadIdx.x % kProductTile;
  const unsigned y = threadIdx.x / kProductTile;
  const UInt64 column = blockIdx.x % across * kProductTile + x;
  const UInt64 row = blockIdx.x / across % down * kProductTile + y;
  const UInt64 item = blockIdx.x / across / down;
  const auto at = [&](const ProductArgs::Matrices& m, UInt64 i, UInt64 j) -> T& {
    return *reinterpret_cast<T*>(m.address + item * m.batch_stride + i * m.row_stride + j * m.column_stride);
  };

  T sum{};
  for (UInt64 first = 0; first < args.depth; first += kProductTile) {
    left[y][x] = row < args.rows && first + x < args.depth ? at(args.a, row, first + x) : T{};
    right[y][x] = column < args.columns && first + y < args.depth ? at(args.b, first + y, column) : T{};
    __syncthreads();
#pragma unroll
    for (unsigned k = 0; k < kProductTile; ++k) {
      sum = ops::evaluate<ops::Add>(sum, ops::evaluate<ops::Multiply>(left[y][k], right[k][x]));
    }
    __syncthreads();
  }
  if (row < args.rows && column < args.columns) at(args.c, row, column) = sum;
}

}  // namespace gp::cuda
