// The Bessel functions of integer order.

namespace special {

#ifdef __CUDACC_RTC__
__device__ inline float j0(float x) { return j0f(x); }
__device__ inline float j1(float x) { return j1f(x); }
__device__ inline float y0(float x) { return y0f(x); }
__device__ inline float y1(float x) { return y1f(x); }
#endif
__device__ inline double j0(double x) { return ::j0(x); }
__device__ inline double j1(double x) { return ::j1(x); }
__device__ inline double y0(double x) { return ::y0(x); }
__device__ inline double y1(double x) { return ::y1(x); }

__device__ inline double yn(double order, double x) {
  if (!(fabs(order) < 2147483648.0)) return undefined();
  return (order < 0 ? minus_one_to(trunc(order)) : 1) * ::yn((int)fabs(order), x);
}

// I(x) by its power series (DLMF 10.25.2), for an order of 0 or 1.
template <int kOrder, int kTerms, class T>
__device__ T i_series(T x) {
  const T quarter_square = x * x / 4;
  T sum = 1;
#pragma unroll
  for (int k = kTerms; k > 0; --k) sum = 1 + sum * (quarter_square * T(1.0 / (k * (k + kOrder))));
  return kOrder == 0 ? sum : sum * x / 2;
}

// I(x), times exp(-|x|) if scaled. Large arguments take the asymptotic series (DLMF 10.40.1).
template <int kOrder, bool kScaled, class T>
__device__ T bessel_i(T x) {
  constexpr bool kSingle = sizeof(T) == 4;
  const T size = fabs(x);
  if (size < (kSingle ? 9 : 20)) {
    const T sum = i_series<kOrder, (kSingle ? 16 : 35)>(x);
    return kScaled ? sum * exp(-size) : sum;
  }
  const T inverse = 1 / size;
  T sum = 1;
#pragma unroll
  for (int k = kSingle ? 12 : 24; k > 0; --k) {
    sum = 1 + sum * (inverse * T(((2 * k - 1) * (2 * k - 1) - 4 * kOrder) / (8.0 * k)));
  }
  sum *= sqrt(inverse) * T(0.39894228040143267794);  // 1 / sqrt(2 pi)
  if (kOrder == 1) sum = copysign(sum, x);
  if (kScaled) return sum;
  const T root = exp(size / 2);  // exp(size) would overflow before the result does
  return sum * root * root;
}

// Clenshaw's recurrence for a sum of Chebyshev polynomials.
template <class T, int kCount>
__device__ T chebyshev(T t, const double (&coefficients)[kCount]) {
  T next = 0, after_next = 0;
#pragma unroll
  for (int k = kCount - 1; k > 0; --k) {
    const T current = 2 * t * next + (T(coefficients[k]) - after_next);
    after_next = next;
    next = current;
  }
  return t * next + (T(coefficients[0]) - after_next);
}

// K(x) for x up to 2 (DLMF 10.31.1), for an order of 0 or 1.
template <int kOrder>
__device__ double k_series(double x) {
  const double logarithm = log(x / 2) + kEulerGamma;
  double sum = 0, term = 1, harmonic = 0;
#pragma unroll
  for (int k = 1; k <= 13; ++k) {
    sum += term * (harmonic + kOrder * 0.5 / k - logarithm);
    term *= x * x * (0.25 / (k * (k + kOrder)));
    harmonic += 1.0 / k;
  }
  return kOrder == 0 ? sum : 1 / x - x / 2 * sum;
}

// K(x), times exp(x) if scaled.
template <int kOrder, bool kScaled, class T>
__device__ T bessel_k(T x) {
  if (x == 0) return T(infinite());
  if (x <= 2) return T(k_series<kOrder>(x)) * (kScaled ? exp(x) : T(1));
  // The Chebyshev series of sqrt(x) exp(x) K(x) in 4 / x - 1, from its values at 48 Chebyshev nodes.
  const double order_0[] = {
      1.2201515410329777,     -0.0314481013119645,     0.0015698838857300533,  -0.00012849549581627802,
      1.39498137188765e-05,   -1.8317555227191195e-06, 2.766813639445015e-07,  -4.660489897687948e-08,
      8.574034017414225e-09,  -1.6975345093890614e-09, 3.5773972814003283e-10, -7.957489244477396e-11,
      1.8559491149549264e-11, -4.514597883374519e-12,  1.1403405882073441e-12, -2.9800969231481784e-13,
      8.032890775068375e-14,  -2.2275133267462965e-14, 6.340076476276646e-15,  -1.848593377920907e-15,
      5.5120559994043335e-16, -1.6782311257549006e-16, 5.2103917776435543e-17, -1.6475805939842632e-17};
  const double order_1[] = {
      1.3603130952422213,      0.10392373657681724,    -0.002857816859622779,   0.00019521551847135162,
      -1.936197974166083e-05,  2.406484947837217e-06,  -3.5019606030878126e-07, 5.7410841254500495e-08,
      -1.0345762465678097e-08, 2.0150497551970347e-09, -4.1903547593419254e-10, 9.218315187605315e-11,
      -2.129967838427791e-11,  5.139639673482343e-12,  -1.2891739609498229e-12, 3.348419666052243e-13,
      -8.976705182010146e-14,  2.4771544242195988e-14, -7.0198370892147685e-15, 2.038703166239861e-15,
      -6.057047270643018e-16,  1.8380935752430455e-16, -5.689462849193648e-17,  1.7940510478863572e-17};
  const T scaled = (kOrder == 0 ? chebyshev(4 / x - 1, order_0) : chebyshev(4 / x - 1, order_1)) / sqrt(x);
  return kScaled ? scaled : scaled * exp(-x);
}

template <class T>
__device__ T i0(T x) {
  return bessel_i<0, false>(x);
}

template <class T>
__device__ T i0e(T x) {
  return bessel_i<0, true>(x);
}

template <class T>
__device__ T i1(T x) {
  return bessel_i<1, false>(x);
}

template <class T>
__device__ T i1e(T x) {
  return bessel_i<1, true>(x);
}

template <class T>
__device__ T k0(T x) {
  return bessel_k<0, false>(x);
}

template <class T>
__device__ T k0e(T x) {
  return bessel_k<0, true>(x);
}

template <class T>
__device__ T k1(T x) {
  return bessel_k<1, false>(x);
}

template <class T>
__device__ T k1e(T x) {
  return bessel_k<1, true>(x);
}

}  // namespace special
