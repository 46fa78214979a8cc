// Filters that call the user's device function, which the macro GPUPOOL_FUNCTION names. The input is already padded.

// Casts as SciPy does on x86: a fraction is truncated, and a value outside a small integer's range wraps around.
template <class Out, class Result>
__device__ inline Out stored(Result result) {
  const bool wraps = static_cast<Out>(0.5) == 0 && (sizeof(Out) < 8 || result < 0);
  return wraps ? static_cast<Out>(static_cast<long long>(result)) : static_cast<Out>(result);
}

// `offsets` has the place of each element of the footprint, counted from the corner of the window.
template <class In, class Value, class Result, class Out, int kTaps>
__global__ void filter_windows(Out* out, Shape shape, const In* padded, Shape padded_shape, const int* offsets) {
  const int element = thread_number();
  if (element >= shape.size) return;
  int corner = 0;
  for (int axis = shape.rank - 1, rest = element, stride = 1; axis >= 0; --axis) {
    corner += split_last(rest, shape.lengths[axis]) * stride;
    stride *= padded_shape.lengths[axis];
  }
  Value values[kTaps];
  for (int tap = 0; tap < kTaps; ++tap) values[tap] = static_cast<Value>(padded[corner + offsets[tap]]);
  Result result = Result();
  GPUPOOL_FUNCTION(values, kTaps, &result);
  out[element] = stored<Out>(result);
}

// A template, so that its call is checked only against a function that is meant for it.
template <class T>
__global__ void filter_lines(T* out, ptrdiff_t length, T* padded, ptrdiff_t padded_length, int lines) {
  const int line = thread_number();
  if (line < lines) GPUPOOL_FUNCTION(padded + line * padded_length, padded_length, out + line * length, length);
}
