// The modified Bessel function of the first kind and order 0.
template <class T>
__device__ T bessel_i0(T value) {
#ifdef __CUDACC_RTC__
  return sizeof(T) == 4 ? cyl_bessel_i0f(value) : cyl_bessel_i0(value);
#else
  // The power series, or for a large argument the asymptotic one. The terms of both are positive.
  const double x = fabs((double)value);
  if (!(x < 1000)) return x * 1e308;
  double term = 1, total = 1;
  for (int k = 1; term > total * 1e-17; ++k) {
    term *= x < 25 ? x * x / (4 * k * k) : (2 * k - 1) * (2 * k - 1) / (8 * k * x);
    total += term;
  }
  return x < 25 ? total : exp(x / 2) * (total / sqrt(2 * M_PI * x)) * exp(x / 2);
#endif
}
