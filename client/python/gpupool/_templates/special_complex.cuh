// The special functions that take complex arguments. It comes after special_gamma.cuh.

namespace special {

typedef complex<double> Complex;

__device__ inline bool is_pole(Complex z) { return z.imag() == 0 && is_pole(z.real()); }
__device__ inline bool is_finite(Complex z) { return isfinite(z.real()) && isfinite(z.imag()); }

// 1 - exp(2 pi i z), for z on or above the real axis. It has the zeros of sin(pi z), but never overflows.
__device__ inline Complex reflection_factor(Complex z) {
  const double x = z.real() - rint(z.real()), decay = -2 * kPi * z.imag();
  return Complex(2 * exp(decay) * sin_pi(x) * sin_pi(x) - expm1(decay), -exp(decay) * sin_pi(2 * x));
}

// For a real part of at least 0.
__device__ inline Complex loggamma_on_right(Complex z) {
  Complex shifts = 0;
  while (abs(z) < kLeastAsymptotic) {
    shifts += log(z * (z + 1.0));  // the two arguments add up to less than pi, so no branch is crossed
    z += 2.0;
  }
  return (z - 0.5) * log(z) - z + kLogRootTwoPi + stirling_error(z) - shifts;
}

__device__ inline Complex loggamma(Complex z) {
  if (is_pole(z) || !is_finite(z)) return Complex(undefined(), undefined());
  if (z.real() >= 0) return loggamma_on_right(z);
  const Complex above(z.real(), fabs(z.imag()));
  const Complex result = 2 * kLogRootTwoPi + Complex(0, kPi) * (above - 0.5) - log(reflection_factor(above)) -
                         loggamma_on_right(1.0 - above);
  return signbit(z.imag()) ? conj(result) : result;
}

__device__ inline Complex gamma(Complex z) { return exp(loggamma(z)); }
__device__ inline Complex rgamma(Complex z) { return is_pole(z) ? Complex(0) : exp(-loggamma(z)); }

__device__ inline Complex digamma(Complex z) {
  if (is_pole(z)) return Complex(undefined(), undefined());
  Complex sum = 0;
  if (z.real() < 0) {
    const Complex cotangent = Complex(0, 1) * (1.0 - 2.0 / reflection_factor(Complex(z.real(), fabs(z.imag()))));
    sum = kPi * (z.imag() < 0 ? conj(cotangent) : cotangent);
    z = 1.0 - z;
  }
  for (; abs(z) < kLeastAsymptotic; z += 1.0) sum += 1.0 / z;
  return asymptotic_digamma(z) - sum;
}

__device__ inline Complex log_one_plus(Complex z) {
  const double x = z.real(), y = z.imag();
  return abs(z) < 0.5 ? Complex(log1p(x * (2 + x) + y * y) / 2, atan2(y, 1 + x)) : log(1.0 + z);
}

__device__ inline Complex times_unless_zero(Complex x, Complex logarithm) {
  return x == 0.0 && !isnan(logarithm.imag()) ? Complex(0) : x * logarithm;
}

__device__ inline Complex xlogy(Complex x, Complex y) { return times_unless_zero(x, log(y)); }
__device__ inline Complex xlog1py(Complex x, Complex y) { return times_unless_zero(x, log_one_plus(y)); }

}  // namespace special
