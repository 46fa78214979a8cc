// The incomplete gamma and beta functions, their inverses, and the distributions that reduce to them. It comes after
// special_gamma.cuh.

namespace special {

// A distribution's probabilities below and above a point. The smaller one is computed directly, and keeps its digits.
struct Tails {
  double lower, upper;
  double slope;  // the derivative of `lower` by the logarithm of the point or, for the beta distribution, of its odds
};

__device__ inline Tails from_lower(double lower, double slope = 0) { return {lower, 1 - lower, slope}; }
__device__ inline Tails from_upper(double upper, double slope = 0) { return {1 - upper, upper, slope}; }

// log(x / centre) - (x / centre - 1), without the cancellation near the centre.
__device__ inline double log_less_tangent(double x, double centre) {
  const double t = (x - centre) / centre;
  if (fabs(t) > 0.25) return log(x / centre) - t;
  const double series[] = {1. / 3, 1. / 5, 1. / 7, 1. / 9, 1. / 11, 1. / 13, 1. / 15, 1. / 17, 1. / 19};
  const double s = t / (2 + t);  // log(1 + t) is 2 atanh(s)
  return s * (2 * s * s * polynomial(s * s, series) - t);
}

// x^a exp(-x) / gamma(a)
__device__ inline double gamma_slope(double a, double x) {
  if (a < kLeastAsymptotic) return exp(a * log(x) - x - lgamma(a));
  return sqrt(a / (2 * kPi)) * exp(a * log_less_tangent(x, a) - stirling_error(a));
}

// Temme's uniform expansion (DLMF 8.12). With a above 1e5, any point whose tail does not underflow has |eta| < 0.13.
__device__ inline Tails gamma_tails_of_large_shape(double a, double x, double slope) {
  const double first[] = {-1. / 3,   1. / 12,        -2. / 135,  1. / 864,
                          1. / 2835, -139. / 777600, 1. / 25515, -571. / 261273600};
  const double second[] = {-1. / 540, -1. / 288, 1. / 378, -77. / 77760, 1. / 4860};
  const double exponent = a * log_less_tangent(x, a);
  const double eta = copysign(fmin(sqrt(-2 * exponent / a), 1.0), x - a);
  const double rest = exp(exponent) / sqrt(2 * kPi * a) * (polynomial(eta, first) + polynomial(eta, second) / a);
  const double normal = erfc(sqrt(-exponent)) / 2;
  return x < a ? from_lower(normal - rest, slope) : from_upper(normal + rest, slope);
}

// The upper tail for a and x below about 1, where the lower tail may be near 1 (DLMF 8.7.3).
__device__ inline double upper_gamma_of_small_shape(double a, double x) {
  const double rounded = 1 + a;
  const double log_factorial = rounded == 1 ? -kEulerGamma * a : lgamma(rounded) * (a / (rounded - 1));
  const double log_first = a * log(x) - log_factorial;
  double sum = 0, power = 1;
  for (int n = 1; n <= 22; ++n) {
    power *= -x / n;
    sum += power / (a + n);
  }
  return -expm1(log_first) - a * exp(log_first) * sum;
}

__device__ inline Tails gamma_tails(double a, double x) {
  if (!(a >= 0 && x >= 0) || (a == x && (a == 0 || isinf(a)))) return from_lower(undefined());
  if (x == 0 || isinf(a)) return from_lower(0);
  if (a == 0 || isinf(x)) return from_upper(0);
  const double slope = gamma_slope(a, x);
  if (a > 1e5) return gamma_tails_of_large_shape(a, x, slope);
  if (x < a + 1) {
    double sum = 1, term = 1;
    for (double n = a + 1; term > sum * kEpsilon; n += 1) {
      term *= x / n;
      sum += term;
    }
    const double lower = slope / a * sum;
    return lower > 0.95 ? from_upper(upper_gamma_of_small_shape(a, x), slope) : from_lower(lower, slope);
  }
  ContinuedFraction fraction(x - a + 1);
  for (int n = 1; n < 10000 && fraction.add(n * (a - n), x - a + (2 * n + 1));) ++n;
  return from_upper(slope / fraction.value, slope);
}

// x^a y^b / beta(a, b)
__device__ inline double beta_slope(double a, double b, double x, double y) {
  if (fmin(a, b) < kLeastAsymptotic) {
    return exp(a * (x < y ? log(x) : log1p(-y)) + b * (x < y ? log1p(-x) : log(y)) - betaln(a, b));
  }
  const double sum = a + b;
  return sqrt(a / sum * b / (2 * kPi)) * exp(a * log_less_tangent(x, a / sum) + b * log_less_tangent(y, b / sum) +
                                             (stirling_error(sum) - stirling_error(a) - stirling_error(b)));
}

// The denominator of DLMF 8.17.22. It converges for x below the mean, in at most about sqrt(max(a, b)) terms.
__device__ inline double beta_fraction(double a, double b, double x) {
  ContinuedFraction fraction(1);
  for (int m = 0; m < 100000; ++m) {
    const double n = a + 2 * m;
    const bool odd_counts = fraction.add(-(a + m) / n * ((a + b + m) / (n + 1)) * x, 1);
    const bool even_counts = fraction.add((m + 1) / (n + 1) * ((b - m - 1) / (n + 2)) * x, 1);
    if (!odd_counts && !even_counts) return fraction.value;
  }
  return undefined();
}

// `y` is 1 - x, which the caller may know more exactly than that.
__device__ inline Tails beta_tails(double a, double b, double x, double y) {
  if (!(a >= 0 && b >= 0 && x >= 0 && y >= 0) || (a == b && (a == 0 || isinf(a)))) return from_lower(undefined());
  if (x == 0) return from_lower(0);
  if (y == 0 || a == 0 || isinf(b)) return from_upper(0);
  if (b == 0 || isinf(a)) return from_lower(0);
  const double slope = beta_slope(a, b, x, y);
  if (x * (b + 1) < y * (a + 1)) return from_lower(slope / a / beta_fraction(a, b, x), slope);
  return from_upper(slope / b / beta_fraction(b, a, y), slope);
}

// Returns the point above 0 at which `tails_at` gives these two tails. It takes Newton's steps on the logarithms of the
// point and of the smaller tail, and bisects where a step leaves the bracket.
template <class TailsAt>
__device__ double quantile(const TailsAt& tails_at, double lower, double upper, double point) {
  if (!(lower >= 0 && upper >= 0)) return undefined();
  if (lower == 0 || upper == 0) return lower == 0 ? 0 : infinite();
  const double least = 1e-308, greatest = 1e308;
  double below = least, above = greatest;
  for (int iteration = 0; iteration < 200; ++iteration) {
    const Tails tails = tails_at(point);
    if (isnan(tails.lower)) return undefined();
    const double tail = lower < upper ? tails.lower : tails.upper;
    const double shortfall = lower < upper ? log(lower / tail) : log(tail / upper);
    const double step = shortfall * tail / tails.slope;
    if (fabs(step) < 1e-11) return point * exp(step);
    (shortfall > 0 ? below : above) = point;
    if (above < 2 * least || below > greatest / 2) return above < 1 ? 0 : infinite();
    point *= exp(step);
    if (!(point > below && point < above)) point = sqrt(below) * sqrt(above);
  }
  return point;
}

struct GammaTailsAt {
  double a;
  __device__ Tails operator()(double x) const { return gamma_tails(a, x); }
};

struct BetaTailsAt {
  double a, b;
  __device__ Tails operator()(double odds) const { return beta_tails(a, b, odds / (1 + odds), 1 / (1 + odds)); }
};

__device__ inline double gamma_quantile(double a, double lower, double upper) {
  return a > 0 ? quantile(GammaTailsAt{a}, lower, upper, a) : undefined();
}

// Returns x / (1 - x).
__device__ inline double beta_quantile_odds(double a, double b, double lower, double upper) {
  return a > 0 && b > 0 ? quantile(BetaTailsAt{a, b}, lower, upper, a / b) : undefined();
}

__device__ inline double from_odds(double odds) { return isinf(odds) ? 1 : odds / (1 + odds); }

__device__ inline double gammainc(double a, double x) { return gamma_tails(a, x).lower; }
__device__ inline double gammaincc(double a, double x) { return gamma_tails(a, x).upper; }
__device__ inline double gammaincinv(double a, double p) { return gamma_quantile(a, p, 1 - p); }
__device__ inline double gammainccinv(double a, double q) { return gamma_quantile(a, 1 - q, q); }
__device__ inline double betainc(double a, double b, double x) { return beta_tails(a, b, x, 1 - x).lower; }
__device__ inline double betaincinv(double a, double b, double p) {
  return from_odds(beta_quantile_odds(a, b, p, 1 - p));
}

__device__ inline double chdtr(double v, double x) { return gammainc(v / 2, x / 2); }
__device__ inline double chdtrc(double v, double x) { return gammaincc(v / 2, x / 2); }
__device__ inline double chdtri(double v, double q) { return 2 * gammainccinv(v / 2, q); }

__device__ inline double gdtr(double rate, double a, double x) { return x < 0 ? undefined() : gammainc(a, rate * x); }
__device__ inline double gdtrc(double rate, double a, double x) { return x < 0 ? undefined() : gammaincc(a, rate * x); }

__device__ inline double pdtr(double k, double mean) { return k < 0 ? undefined() : gammaincc(floor(k) + 1, mean); }
__device__ inline double pdtrc(double k, double mean) { return k < 0 ? undefined() : gammainc(floor(k) + 1, mean); }
__device__ inline double pdtri(double k, double p) { return p < 1 ? gammainccinv(trunc(k) + 1, p) : undefined(); }

__device__ inline Tails f_tails(double m, double n, double x) {
  if (!(m > 0 && n > 0 && x >= 0)) return from_lower(undefined());
  return isinf(x) ? from_upper(0) : BetaTailsAt{m / 2, n / 2}(m * x / n);
}

__device__ inline double fdtr(double m, double n, double x) { return f_tails(m, n, x).lower; }
__device__ inline double fdtrc(double m, double n, double x) { return f_tails(m, n, x).upper; }
__device__ inline double fdtri(double m, double n, double p) {
  return beta_quantile_odds(m / 2, n / 2, p, 1 - p) * n / m;
}

__device__ inline bool is_probability(double p) { return p >= 0 && p <= 1; }

__device__ inline double bdtr(double k, double n, double p) {
  k = floor(k), n = trunc(n);
  if (!(is_probability(p) && k >= 0 && k <= n)) return undefined();
  return k == n ? 1 : beta_tails(k + 1, n - k, p, 1 - p).upper;
}

__device__ inline double bdtrc(double k, double n, double p) {
  k = floor(k), n = trunc(n);
  if (!(is_probability(p) && k <= n)) return undefined();
  return k < 0 ? 1 : k == n ? 0 : betainc(k + 1, n - k, p);
}

__device__ inline double bdtri(double k, double n, double y) {
  return from_odds(beta_quantile_odds(floor(k) + 1, trunc(n) - floor(k), 1 - y, y));
}

__device__ inline Tails negative_binomial_tails(double k, double n, double p) {
  return trunc(k) >= 0 && n >= 1 ? beta_tails(trunc(n), trunc(k) + 1, p, 1 - p) : from_lower(undefined());
}

__device__ inline double nbdtr(double k, double n, double p) { return negative_binomial_tails(k, n, p).lower; }
__device__ inline double nbdtrc(double k, double n, double p) { return negative_binomial_tails(k, n, p).upper; }
__device__ inline double nbdtri(double k, double n, double y) { return betaincinv(trunc(n), trunc(k) + 1, y); }

}  // namespace special
