// What ndimage's kernels share. ndimage/_launch.py puts this before each source.
// Arrays are contiguous, and have fewer than 2^30 elements. Grids and blocks have one axis.

constexpr int kThreads = 256;  // in a block
constexpr int kMaxRank = 32;

struct Shape {
  int rank, size;
  int lengths[kMaxRank];
};

__device__ inline int thread_number() { return blockIdx.x * kThreads + threadIdx.x; }

// Returns an element's position along the last of its axes, and leaves its number among the axes before that.
__device__ inline int split_last(int& number, int length) {
  const int outer = static_cast<unsigned>(number) / static_cast<unsigned>(length);
  const int position = number - outer * length;
  number = outer;
  return position;
}
