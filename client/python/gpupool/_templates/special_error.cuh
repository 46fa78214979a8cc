// The error functions, and the normal distribution.

namespace special {

using ::erf;
using ::erfc;

#ifdef __CUDACC_RTC__

using ::erfcinv;
using ::erfcx;
using ::erfinv;

template <class T>
__device__ T ndtr(T x) {
  return normcdf(x);
}

#else  // The C library lacks these.

inline double erfcx(double x) {
  if (x < 25) return expl((long double)x * x) * erfcl(x);
  double series = 1;
  for (int k = 10; k > 0; --k) series = 1 - series * (k - 0.5) / (x * x);
  return series / x / sqrt(kPi);
}

inline double erfcinv(double y);

inline double erfinv(double y) {
  if (fabs(y) > 0.5) return copysign(erfcinv(1 - fabs(y)), y);
  double x = y;
  for (int step = 0; step < 5; ++step) x -= (erf(x) - y) * exp(x * x) * sqrt(kPi) / 2;
  return x;
}

inline double erfcinv(double y) {
  if (!(y > 0)) return y == 0 ? infinite() : undefined();
  if (y > 1.5) return -erfcinv(2 - y);
  if (y >= 0.5) return erfinv(1 - y);
  double x = sqrt(-log(y));  // above the root, from where Newton's method on log(erfc) never overshoots
  for (int step = 0; step < 7; ++step) x += (log(erfcx(x)) - x * x - log(y)) * erfcx(x) * sqrt(kPi) / 2;
  return x;
}

inline double ndtr(double x) { return erfcl(-x / sqrtl(2)) / 2; }

#endif

template <class T>
__device__ T ndtri(T p) {
  return 0 - T(1.41421356237309504880) * erfcinv(2 * p);
}

template <class T>
__device__ T log_ndtr(T x) {
  if (x < -1) return log(erfcx(x * T(-0.70710678118654752440)) / 2) - x / 2 * x;
  return log1p(-ndtr(-x));
}

}  // namespace special
