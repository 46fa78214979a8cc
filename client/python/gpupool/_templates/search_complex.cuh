// Binary search among numbers that have two parts, in NumPy's order: by real part, then imaginary, with NaNs last.

template <class T>
__device__ bool comes_before(T a_re, T a_im, T b_re, T b_im) {
  const int a_nans = 2 * (a_re != a_re) + (a_im != a_im), b_nans = 2 * (b_re != b_re) + (b_im != b_im);
  if (a_nans != b_nans) return a_nans < b_nans;
  return a_re < b_re || (!(b_re < a_re) && a_im < b_im);
}

template <class Parts, class T>
__device__ long long search(const Parts& sorted_re, const Parts& sorted_im, T re, T im, bool after_equals) {
  long long first = 0, last = sorted_re.size();
  while (first < last) {
    const long long middle = (first + last) / 2;
    const T x = sorted_re[middle], y = sorted_im[middle];
    if (after_equals ? !comes_before(re, im, x, y) : comes_before(x, y, re, im)) {
      first = middle + 1;
    } else {
      last = middle;
    }
  }
  return first;
}
