// Reductions over labelled regions. Each element has a slot, which is the number of its region's total, or -1.

// An element's slot is the first place of its label in the sorted index.
template <class Label, class Index>
__global__ void find_slots(int* slots, const Label* labels, int size, const Index* index, int count) {
  const int element = thread_number();
  if (element >= size) return;
  const Index label = static_cast<Index>(labels[element]);
  int low = 0, high = count;
  // Most indexes list consecutive labels, so try the place that the label would have in one of those.
  if (count > 0 && label >= index[0] && label < index[0] + count) {
    const int guess = min(static_cast<int>(label - index[0]), count - 1);
    if (index[guess] == label && (guess == 0 || index[guess - 1] != label)) low = high = guess;
  }
  while (low < high) {
    const int middle = (low + high) / 2;
    if (index[middle] < label) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  slots[element] = low < count && index[low] == label ? low : -1;
}

struct Sum {
  template <class T>
  __device__ static T combine(T a, T b) {
    return a + b;
  }

  template <class T>
  __device__ static void update(T* total, T value) {
    if (value != 0) atomicAdd(total, value);
  }
};

// A NaN counts as greater than any number.
template <bool kGreatest>
struct Extreme {
  template <class T>
  __device__ static bool beats(T a, T b) {
    return kGreatest ? b < a || (a != a && b == b) : a < b || (b != b && a == a);
  }

  template <class T>
  __device__ static T combine(T a, T b) {
    return beats(a, b) ? a : b;
  }

  template <class T>
  __device__ static void update(T* total, T value) {
    static_assert(sizeof(T) == sizeof(unsigned long long), "totals have 64 bits");
    unsigned long long* const cell = reinterpret_cast<unsigned long long*>(total);
    unsigned long long bits, seen = *static_cast<volatile unsigned long long*>(cell);
    memcpy(&bits, &value, sizeof bits);
    while (true) {
      T current;
      memcpy(&current, &seen, sizeof current);
      if (!beats(value, current)) return;
      const unsigned long long expected = seen;
      seen = atomicCAS(cell, expected, bits);
      if (seen == expected) return;
    }
  }
};

typedef Extreme<false> Least;
typedef Extreme<true> Greatest;

constexpr int kRunLength = 8;  // a thread takes this many consecutive elements, which often share a slot
constexpr int kSharedCells = 2048;

// Combines the values into their slots' totals. Without `each_has_value`, one value stands for all. Updates of few
// totals would contend, so a block then keeps as many copies of the totals as fit in shared memory.
template <class Operation, class Value, class Total>
__global__ void reduce_slots(Total* totals, int count, Total identity, const int* slots, int size, const Value* values,
                             bool each_has_value) {
  __shared__ Total cells[kSharedCells];
  const int copies = min(kSharedCells / count, kThreads);
  for (int cell = threadIdx.x; cell < copies * count; cell += kThreads) cells[cell] = identity;
  __syncthreads();

  const int own_cells = copies == 0 ? 0 : threadIdx.x % copies * count;
  for (int first = thread_number() * kRunLength; first < size; first += gridDim.x * kThreads * kRunLength) {
    const int end = min(first + kRunLength, size);
    Total total = identity;
    for (int element = first; element < end; ++element) {
      const int slot = slots[element];
      if (slot < 0) continue;
      total = Operation::combine(total, static_cast<Total>(values[each_has_value ? element : 0]));
      if (element + 1 < end && slots[element + 1] == slot) continue;
      if (copies == 0) {
        Operation::update(totals + slot, total);
      } else {
        Operation::update(cells + own_cells + slot, total);
      }
      total = identity;
    }
  }
  __syncthreads();

  for (int slot = threadIdx.x; copies != 0 && slot < count; slot += kThreads) {
    Total total = identity;
    for (int copy = 0; copy < copies; ++copy) total = Operation::combine(total, cells[copy * count + slot]);
    Operation::update(totals + slot, total);
  }
}
