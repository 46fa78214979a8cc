// The kernels of gpupool.scipy.signal. Arrays are contiguous. One that is filtered along an axis has the shape
// (outer, length, inner), where `length` is that axis.

template <class Index, int kRank>
struct Convolution {
  Index signal[kRank], filter[kRank], out[kRank];  // shapes
  Index first[kRank];                              // where the output starts in the full convolution
};

// Adds up the products over the axes from kAxis on, for one place in the full convolution.
template <int kAxis, class T, class Index, int kRank>
__device__ void add_products(T& sum, const T* signal, const T* filter, const Convolution<Index, kRank>& shapes,
                             const Index (&place)[kRank], Index signal_row, Index filter_row) {
  const Index centre = place[kAxis], length = shapes.signal[kAxis], taps = shapes.filter[kAxis];
  const Index end = centre < taps ? centre + 1 : taps;
  for (Index k = centre < length ? 0 : centre - length + 1; k < end; ++k) {
    const Index in_signal = signal_row * length + (centre - k), in_filter = filter_row * taps + k;
    if constexpr (kAxis + 1 == kRank) {
      sum += signal[in_signal] * filter[in_filter];
    } else {
      add_products<kAxis + 1>(sum, signal, filter, shapes, place, in_signal, in_filter);
    }
  }
}

__device__ inline long long thread_number() { return (long long)blockIdx.x * blockDim.x + threadIdx.x; }

// One thread for each of the `count` outputs.
template <class T, class Index, int kRank>
__global__ void convolve(const T* __restrict__ signal, const T* __restrict__ filter, T* __restrict__ out,
                         Convolution<Index, kRank> shapes, long long count) {
  if (thread_number() >= count) return;
  Index place[kRank], rest = thread_number();
#pragma unroll
  for (int axis = kRank - 1; axis > 0; --axis) {
    place[axis] = rest % shapes.out[axis] + shapes.first[axis];
    rest /= shapes.out[axis];
  }
  place[0] = rest + shapes.first[0];
  T sum = T(0);
  add_products<0>(sum, signal, filter, shapes, place, Index(0), Index(0));
  out[thread_number()] = sum;
}

// Output j is sample first + j * down of the signal after it has been upsampled and filtered. One thread for each of
// the `count` outputs.
template <class T, class Index>
__global__ void upfirdn(const T* __restrict__ x, const T* __restrict__ filter, T* __restrict__ out, Index length,
                        Index inner, Index taps, Index up, Index down, Index first, Index out_length, long long count) {
  if (thread_number() >= count) return;
  const Index number = thread_number(), row = number / inner, outer = row / out_length;
  const Index place = first + (row - outer * out_length) * down;
  const T* line = x + outer * length * inner + (number - row * inner);
  const Index newest = place / up < length ? place / up : length - 1;
  const Index oldest = place < taps ? 0 : (place - taps) / up + 1;
  T sum = T(0);
  for (Index i = oldest; i <= newest; ++i) sum += line[i * inner] * filter[place - i * up];
  out[number] = sum;
}

// Runs a cascade of recursive filters, each in transposed direct form II, and computes in the type Wide. Each line is
// cut into `chunks` chunks, and each of the `count` threads filters one.
// `coefficients` has the shape (kSections, 2, kOrder + 1): the numerators, and the denominators, which start with 1.
// `states` has the shape (outer, chunks, inner, kSections, kOrder), and goes from the chunks' starts to their ends.
template <class T, class Wide, int kSections, int kOrder>
__global__ void filter_chunks(const T* __restrict__ x, T* __restrict__ y, const Wide* __restrict__ coefficients,
                              Wide* __restrict__ states, long long length, long long inner, long long chunk_length,
                              long long chunks, bool writes_y, long long count) {
  const long long number = thread_number();
  if (number >= count) return;
  const long long start = number / inner % chunks * chunk_length;
  const long long steps = length - start < chunk_length ? length - start : chunk_length;
  const long long offset = (number / inner / chunks * length + start) * inner + number % inner;
  constexpr int kStates = kSections * kOrder;
  Wide state[kStates];
#pragma unroll
  for (int k = 0; k < kStates; ++k) state[k] = states[number * kStates + k];

  // Samples are loaded in groups, so that the loads' latencies overlap.
  constexpr int kGroup = kStates <= 16 ? 16 : 2;
  for (long long done = 0; done < steps; done += kGroup) {
    T samples[kGroup];
#pragma unroll
    for (int i = 0; i < kGroup; ++i) samples[i] = done + i < steps ? x[offset + (done + i) * inner] : T(0);
#pragma unroll
    for (int i = 0; i < kGroup; ++i) {
      if (done + i >= steps) break;
      Wide value = Wide(samples[i]);
#pragma unroll
      for (int section = 0; section < kSections; ++section) {
        const Wide* b = coefficients + section * 2 * (kOrder + 1);
        const Wide* a = b + kOrder + 1;
        Wide* z = state + section * kOrder;
        const Wide in = value;
        value = b[0] * in + z[0];
#pragma unroll
        for (int k = 1; k < kOrder; ++k) z[k - 1] = z[k] + b[k] * in - a[k] * value;
        z[kOrder - 1] = b[kOrder] * in - a[kOrder] * value;
      }
      if (writes_y) y[offset + (done + i) * inner] = T(value);
    }
  }
#pragma unroll
  for (int k = 0; k < kStates; ++k) states[number * kStates + k] = state[k];
}

// Finds the state at the start of each chunk. `from_rest` has the states in which the chunks end if they start at rest.
// Row k of `transition` is the state in which a chunk of zeros ends if it starts from unit state k. One thread for each
// of the `count` lines.
template <class Wide, int kStates>
__global__ void carry_states(const Wide* __restrict__ initial, const Wide* __restrict__ from_rest,
                             const Wide* __restrict__ transition, Wide* __restrict__ starts, long long inner,
                             long long chunks, long long count) {
  const long long line = thread_number();
  if (line >= count) return;
  Wide state[kStates];
#pragma unroll
  for (int k = 0; k < kStates; ++k) state[k] = initial[line * kStates + k];
  long long place = (line / inner * chunks * inner + line % inner) * kStates;
  for (long long chunk = 0; chunk < chunks; ++chunk, place += inner * kStates) {
    Wide next[kStates];
#pragma unroll
    for (int k = 0; k < kStates; ++k) next[k] = from_rest[place + k];
#pragma unroll
    for (int j = 0; j < kStates; ++j) {
      starts[place + j] = state[j];
#pragma unroll
      for (int k = 0; k < kStates; ++k) next[k] += state[j] * transition[j * kStates + k];
    }
#pragma unroll
    for (int k = 0; k < kStates; ++k) state[k] = next[k];
  }
}
