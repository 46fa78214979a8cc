// The kernels of gpupool.scipy.linalg.

// Solves triangular systems of up to kMaxRows rows in place. A block takes kColumns right-hand sides of one system, and
// has a thread for each row. Strides count elements, and the columns of `x` are adjacent.
template <class T, int kMaxRows, int kColumns>
__global__ void substitute(const T* __restrict__ a, T* __restrict__ x, int rows, long long columns,
                           long long a_matrix_stride, long long a_row_stride, long long a_column_stride,
                           long long x_matrix_stride, bool lower, bool unit_diagonal) {
  __shared__ double2 storage[kMaxRows * kColumns * sizeof(T) / sizeof(double2)];  // T may have a constructor
  T* solved = reinterpret_cast<T*>(storage);
  const long long groups = (columns + kColumns - 1) / kColumns;
  const long long matrix = blockIdx.x / groups, first_column = blockIdx.x % groups * kColumns;
  // Threads are numbered in the order in which their rows are solved.
  const int turn = threadIdx.x, row = lower ? turn : rows - 1 - turn;
  const T* coefficient = a + matrix * a_matrix_stride + row * a_row_stride + (lower ? 0 : rows - 1) * a_column_stride;
  T* place = x + matrix * x_matrix_stride + row * columns + first_column;

  T values[kColumns];
#pragma unroll
  for (int c = 0; c < kColumns; ++c) values[c] = first_column + c < columns ? place[c] : T(0);
  // Each step waits for the one before. So that it need not wait for memory too, coefficients are loaded in batches.
  constexpr int kBatch = 16;
  const long long stride = lower ? a_column_stride : -a_column_stride;
  for (int first = 0; first < rows; first += kBatch) {
    T factors[kBatch];
#pragma unroll
    for (int i = 0; i < kBatch; ++i) factors[i] = first + i <= turn ? coefficient[(first + i) * stride] : T(0);
#pragma unroll
    for (int i = 0; i < kBatch; ++i) {
      const int step = first + i;
      if (step == turn) {
#pragma unroll
        for (int c = 0; c < kColumns; ++c) {
          if (!unit_diagonal) values[c] /= factors[i];
          solved[step * kColumns + c] = values[c];
        }
      }
      __syncthreads();
      if (step < turn) {
#pragma unroll
        for (int c = 0; c < kColumns; ++c) values[c] -= factors[i] * solved[step * kColumns + c];
      }
    }
  }
#pragma unroll
  for (int c = 0; c < kColumns; ++c) {
    if (first_column + c < columns) place[c] = values[c];
  }
}

// Applies LAPACK's row swaps to the numbers from 0, and ignores a swap that is out of range. One thread for each of the
// `count` matrices.
template <class Index>
__global__ void apply_swaps(const Index* __restrict__ pivots, Index* __restrict__ orders, Index swaps, Index rows,
                            long long count) {
  const long long matrix = (long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (matrix >= count) return;
  Index* order = orders + matrix * rows;
  for (Index row = 0; row < rows; ++row) order[row] = row;
  for (Index row = 0; row < swaps; ++row) {
    const Index other = pivots[matrix * swaps + row];
    if (other < 0 || other >= rows) continue;
    const Index moved = order[other];
    order[other] = order[row];
    order[row] = moved;
  }
}
