// Connected components by union-find, and the boxes around labels.
//
// Each element of the mask has a parent: itself if it is a root, and otherwise an earlier element of its component. So
// a finished component's root is its first element. Only a compare-and-swap gives a root a parent. Any thread may
// overwrite another element's parent with one of its ancestors, so those races, and stale reads, do no harm.

// An element starts with its run's first element as its parent, but runs are cut at multiples of this length.
constexpr int kMaxRun = 32;

// A neighbour that comes earlier. It is outside the array if the element is first along an axis whose bit is in
// `backward`, or last along one whose bit is in `forward`.
struct Neighbour {
  int offset;
  unsigned backward, forward;
};

// Halves the path as it goes.
template <class Int>
__device__ inline int root_of(Int* parents, int element) {
  for (int parent = parents[element]; parent != element;) {
    const int grandparent = parents[parent];
    if (grandparent == parent) return parent;
    parents[element] = grandparent;
    element = grandparent;
    parent = parents[element];
  }
  return element;
}

__device__ inline void unite(int* parents, int a, int b) {
  volatile int* const current = parents;  // reading past the cache saves failed swaps
  while (true) {
    a = root_of(current, a);
    b = root_of(current, b);
    if (a == b) return;
    const int later = max(a, b);
    b = min(a, b);
    a = atomicCAS(parents + later, later, b);
    if (a == later) return;
  }
}

// `joins_rows` says whether neighbours along the last axis are connected.
__global__ void start_runs(int* parents, const bool* mask, int size, int width, bool joins_rows) {
  const int element = thread_number();
  if (element >= size) return;
  int first = element;
  if (joins_rows && mask[element]) {
    const int limit = element - element % width % kMaxRun;
    while (first > limit && mask[first - 1]) --first;
  }
  parents[element] = mask[element] ? first : -1;
}

__global__ void join_neighbours(int* parents, const bool* mask, Shape shape, const Neighbour* neighbours, int count,
                                bool joins_rows) {
  const int element = thread_number();
  if (element >= shape.size || !mask[element]) return;
  unsigned at_start = 0, at_end = 0;
  int column = 0;
  for (int axis = shape.rank - 1, rest = element; axis >= 0; --axis) {
    const int position = split_last(rest, shape.lengths[axis]);
    at_start |= static_cast<unsigned>(position == 0) << axis;
    at_end |= static_cast<unsigned>(position == shape.lengths[axis] - 1) << axis;
    if (axis == shape.rank - 1) column = position;
  }
  const bool continues_run = joins_rows && column > 0 && mask[element - 1];
  if (continues_run && column % kMaxRun == 0) unite(parents, element, element - 1);
  for (int i = 0; i < count; ++i) {
    const Neighbour neighbour = neighbours[i];
    const int other = element + neighbour.offset;
    if ((at_start & neighbour.backward) != 0 || (at_end & neighbour.forward) != 0 || !mask[other]) continue;
    // If both continue a run, the two elements before them make the same link.
    const bool other_starts_row = column == 1 && (neighbour.backward >> (shape.rank - 1) & 1) != 0;
    if (!continues_run || other_starts_row || !mask[other - 1]) unite(parents, element, other);
  }
}

// Gives each element of the mask the value at its root, and the other elements 0.
template <class T>
__global__ void read_roots(T* out, int* parents, const T* values, int size) {
  const int element = thread_number();
  if (element < size) out[element] = parents[element] < 0 ? T() : values[root_of(parents, element)];
}

// Marks the root of each seed. The seeds are in the mask.
__global__ void mark_roots(bool* marks, int* parents, const bool* seeds, int size) {
  const int element = thread_number();
  if (element >= size || !seeds[element]) return;
  const int root = root_of(parents, element);
  if (!marks[root]) marks[root] = true;
}

// Widens the box of each label from 1 to `count` to hold its elements. `starts` and `stops` have a row for each label.
template <class Label>
__global__ void widen_boxes(int* starts, int* stops, int count, const Label* labels, Shape shape) {
  // In order, every row would widen a large box again. In a scrambled order, a box soon has nearly its final size.
  constexpr unsigned long long kLargePrime = 2654435761;
  const int element = static_cast<int>(blockIdx.x * kLargePrime % gridDim.x) * kThreads + threadIdx.x;
  if (element >= shape.size) return;
  const Label label = labels[element];
  if (label < 1 || static_cast<unsigned long long>(label) > static_cast<unsigned long long>(count)) return;
  const int row = (static_cast<int>(label) - 1) * shape.rank;
  for (int axis = shape.rank - 1, rest = element; axis >= 0; --axis) {
    const int position = split_last(rest, shape.lengths[axis]);
    const bool is_inner = axis == shape.rank - 1 && position > 0 && position < shape.lengths[axis] - 1;
    if (is_inner && labels[element - 1] == label && labels[element + 1] == label) return;  // the run's ends suffice
    // Boxes only widen, so a stale read costs no more than a needless atomic.
    if (position < starts[row + axis]) atomicMin(starts + row + axis, position);
    if (position >= stops[row + axis]) atomicMax(stops + row + axis, position + 1);
  }
}
