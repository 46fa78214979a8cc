// The gamma function of a real argument, its relatives, and the zeta functions.

namespace special {

__device__ inline bool is_pole(double x) { return x <= 0 && is_integer(x); }

template <class T>
__device__ T gamma(T x) {
  return tgamma(x);
}

template <class T>
__device__ T gammaln(T x) {
  return isinf(x) ? x : lgamma(x);
}

template <class T>
__device__ T loggamma(T x) {
  return x < 0 ? T(undefined()) : lgamma(x);
}

__device__ inline double gammasgn(double x) {
  if (x >= 0) return copysign(1.0, x);
  return isnan(x) || is_pole(x) ? undefined() : minus_one_to(floor(x));
}

__device__ inline double rgamma(double x) {
  if (fabs(x) < 1e-100) return x;
  if (is_pole(x)) return 0;
  return fabs(x) < 170 ? 1 / tgamma(x) : gammasgn(x) * exp(-lgamma(x));
}

// From here on, the next two series are as exact as a double.
constexpr double kLeastAsymptotic = 10;

// log(gamma(x)) less Stirling's approximation of it.
template <class T>
__device__ T stirling_error(T x) {
  const double series[] = {1. / 12,   -1. / 360,      1. / 1260, -1. / 1680,
                           1. / 1188, -691. / 360360, 1. / 156,  -3617. / 122400};
  const T inverse = T(1) / x;
  return polynomial(inverse * inverse, series) * inverse;
}

template <class T>
__device__ T asymptotic_digamma(T x) {
  const double series[] = {1. / 12, -1. / 120, 1. / 252, -1. / 240, 1. / 132, -691. / 32760, 1. / 12, -3617. / 8160};
  const T inverse = T(1) / x;
  return log(x) - inverse * (T(0.5) + inverse * polynomial(inverse * inverse, series));
}

__device__ inline double digamma(double x) {
  if (is_pole(x)) return x == 0 ? copysign(infinite(), -x) : undefined();
  double reflection = 0;
  if (x < 0) {
    reflection = kPi / tan(kPi * (x - rint(x)));
    x = 1 - x;
  }
  double numerator = 0, denominator = 1;  // of 1 / x + 1 / (x + 1) + ..., so as to divide once
  for (; x < kLeastAsymptotic; x += 1) {
    numerator = numerator * x + denominator;
    denominator *= x;
  }
  return asymptotic_digamma(x) - numerator / denominator - reflection;
}

// log |gamma(a + m) / gamma(a)|, without the cancellation where a is large.
__device__ inline double log_gamma_ratio(double a, double m) {
  if (fmin(a, a + m) < kLeastAsymptotic || isinf(a + m)) return lgamma(a + m) - lgamma(a);
  return (a - 0.5) * log1p(m / a) + m * (log(a + m) - 1) + (stirling_error(a + m) - stirling_error(a));
}

__device__ inline double poch(double a, double m) {
  if (m == 0) return 1;
  if (is_integer(m) && fabs(m) <= 32) {
    double product = 1;
    for (int k = 0; k < fabs(m); ++k) product *= m > 0 ? a + k : a - (k + 1);
    return m > 0 ? product : product == 0 ? infinite() : 1 / product;
  }
  if (is_pole(a)) return is_pole(a + m) ? minus_one_to(m) * exp(log_gamma_ratio(1 - a - m, m)) : 0 * m;
  if (is_pole(a + m)) return infinite();
  return gammasgn(a + m) * gammasgn(a) * exp(log_gamma_ratio(a, m));
}

struct SignedLog {
  double sign, magnitude;  // the second is a logarithm
};

__device__ inline SignedLog signed_log_beta(double a, double b) {
  if (!(a > -infinite() && b > -infinite())) return {1, undefined()};
  double sign = 1;
  double high = fmax(a, b), low = fmin(a, b);
  if (is_pole(low) || is_pole(high)) {
    // The limit is finite only where gamma(a + b) has a pole that cancels this one.
    if (!is_integer(high) || high <= 0 || low + high > 0) return {1, infinite()};
    sign = minus_one_to(high);
    low = 1 - low - high;
  }
  if (is_pole(low + high) || isinf(high)) return {1, -infinite()};
  sign *= gammasgn(low) * gammasgn(high) * gammasgn(low + high);
  return {sign, lgamma(fmin(low, high)) - log_gamma_ratio(fmax(low, high), fmin(low, high))};
}

__device__ inline double betaln(double a, double b) { return signed_log_beta(a, b).magnitude; }

__device__ inline double beta(double a, double b) {
  if (a > 1e-100 && b > 1e-100 && a + b < 100) return tgamma(a) / tgamma(a + b) * tgamma(b);
  const SignedLog result = signed_log_beta(a, b);
  return result.sign * exp(result.magnitude);
}

__device__ inline double binom(double n, double k) {
  if (isnan(n) || (n < 0 && is_integer(n))) return undefined();
  if (is_integer(n) && is_integer(k) && k > n / 2) k = n - k;
  if (is_integer(k) && k <= 32) {
    double product = k >= 0;
    for (int i = 1; i <= k; ++i) product = product * (n - (k - i)) / i;
    return product;
  }
  if (k > 1 + n && n > -1) {  // reflected, since 1 + n - k would lose the fraction of n
    return (sin_pi(k) * cos_pi(n) - cos_pi(k) * sin_pi(n)) / kPi * beta(1 + n, k - n);
  }
  return 1 / (n + 1) / beta(1 + n - k, 1 + k);
}

// The sum of (q + k)^-x over k from 0, for q > 0 and x > -1, by the Euler-Maclaurin formula.
__device__ inline double power_sum(double x, double q) {
  double sum = 0;
  for (; q < 10 + x; q += 1) {
    const double term = pow(q, -x);
    sum += term;
    if (term <= sum * kEpsilon / 64) return sum;
  }
  // The Bernoulli numbers B(2k) over (2k)!.
  const double weights[] = {1. / 12,
                            -1. / 720,
                            1. / 30240,
                            -1. / 1209600,
                            1. / 47900160,
                            -691. / 1307674368000,
                            1. / 74724249600,
                            -3617. / 10670622842880000.,
                            43867. / 5109094217170944000.,
                            -174611. / 802857662698291200000.};
  double tail = 0.5, derivative = x / q;
#pragma unroll
  for (int k = 0; k < 10; ++k) {
    tail += weights[k] * derivative;
    derivative *= (x + 2 * k + 1) / q * ((x + 2 * k + 2) / q);
  }
  return sum + pow(q, 1 - x) * (1 / (x - 1) + tail / q);
}

__device__ inline double zeta(double x, double q) {
  if (x == 1) return infinite();
  if (x < 1) return undefined();
  if (is_pole(q)) return infinite();
  if (isnan(x)) return x;
  if (isinf(x)) return pow(q, -x);
  if (!(q < 0)) return power_sum(x, q);
  if (!is_integer(x)) return undefined();
  const double fraction = q - floor(q);
  return power_sum(x, fraction) + minus_one_to(x) * (power_sum(x, 1 - fraction) - power_sum(x, 1 - q));
}

__device__ inline double riemann_zeta(double x) {
  if (!(x < -0.25)) return power_sum(x, 1);
  const double factor = 2 * sin_pi(x / 2) * power_sum(1 - x, 1);
  if (factor == 0) return 0;
  return factor * (x > -160 ? tgamma(1 - x) * pow(2 * kPi, x - 1) : exp(lgamma(1 - x) + (x - 1) * 2 * kLogRootTwoPi));
}

__device__ inline double zetac(double x) { return x > 1 ? power_sum(x, 2) : riemann_zeta(x) - 1; }

__device__ inline double polygamma(double n, double x) {
  if (n == 0) return digamma(x);
  return is_integer(n) ? -minus_one_to(n) * tgamma(n + 1) * zeta(n + 1, x) : undefined();
}

}  // namespace special
