// The exponential integrals, and the complete elliptic integrals.

namespace special {

// The power series of DLMF 8.19.8, for x up to 1.
__device__ inline double expn_series(double n, double x) {
  double sum = 0, power = 1, digamma = -kEulerGamma;
#pragma unroll
  for (int k = 0; k < 20; ++k) {
    sum += power * (k == n - 1 ? digamma - log(x) : 1 / (n - 1 - k));
    power *= x * (-1.0 / (k + 1));
    digamma += 1.0 / (k + 1);
  }
  return sum;
}

__device__ inline double expn(double n, double x) {
  n = trunc(n);
  if (!(n >= 0 && x >= 0)) return undefined();
  if (x == 0) return n < 2 ? infinite() : 1 / (n - 1);
  if (n == 0 || isinf(x)) return exp(-x) / x;
  if (x <= 1) return expn_series(n, x);
  // The continued fraction of DLMF 8.19.17, contracted, from a depth at which it has converged.
  double tail = 0;
  for (int k = 10 + (int)(100 / x); k > 0; --k) tail = k * (n + k - 1) / (x + n + 2 * k - tail);
  return exp(-x) / (x + n - tail);
}

__device__ inline double exp1(double x) { return expn(1, x); }

__device__ inline double expi(double x) {
  if (!(x > 0)) return -exp1(-x);
  if (isinf(x)) return x;
  double sum = 0;
  if (x > 40) {
    for (int k = 38; k > 0; --k) sum = 1 + sum * k / x;
    return exp(x / 2) / x * sum * exp(x / 2);
  }
  double term = x;
  for (int k = 1; term > sum * kEpsilon; ++k) {
    sum += term;
    term *= x * k / ((k + 1) * (k + 1));
  }
  return kEulerGamma + log(x) + sum;
}

// K and E at the parameter 1 - complement, by the arithmetic-geometric mean (DLMF 19.8).
struct Elliptic {
  double first, second;

  __device__ explicit Elliptic(double complement) {
    double a = 1, b = sqrt(complement), weight = 0.25, rest = (1 + complement) / 2;
    for (; fabs(a - b) > 1e-8 * a; weight *= 2) {
      rest -= weight * (a - b) * (a - b);
      const double mean = (a + b) / 2;
      b = sqrt(a) * sqrt(b);
      a = mean;
    }
    first = kPi / (a + b);
    second = first * (rest - weight * (a - b) * (a - b));
  }
};

__device__ inline double ellipkm1(double p) { return p == 0 ? infinite() : Elliptic(p).first; }
__device__ inline double ellipk(double m) { return ellipkm1(1 - m); }
__device__ inline double ellipe(double m) { return m == 1 ? 1 : m == -infinite() ? -m : Elliptic(1 - m).second; }

}  // namespace special
