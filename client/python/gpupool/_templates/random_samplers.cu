// Draws from the distributions. Before this file come random_engines.cuh, the types Engine, Parameter and Result, and
// two macros. DRAW is a call of a Sampler's member with the parameters `a`, `b` and `c`. ARRAYS has a bit for each of
// those that is an array.
//
// The parameters have been checked as NumPy checks them, so some may be NaN. Each rejection loop must end for those.

struct Sampler {
  static constexpr double kPi = 3.14159265358979323846;
  static constexpr double kPastInt64 = 9223372036854775808.0;
  static constexpr double kMostSmallCount = 60;  // with a mean under 10, a greater count has a chance of 1e-27

  Engine engine;
  double spare_normal;  // 0 if there is none

  // Above 0 and below 1.
  __device__ double uniform() { return ((engine.next() >> 12) + 0.5) / 4503599627370496.0; }

  // A multiple of 1 / steps, from 0 up to but not including 1.
  __device__ double fraction(double steps) { return floor(uniform() * steps) / steps; }

  // From `least` to `greatest` inclusive, both in two's complement.
  __device__ Bits integer(Bits least, Bits greatest) {
    const Bits span = greatest - least;
    Bits mask = span;
    for (int shift = 1; shift < 64; shift *= 2) mask |= mask >> shift;
    for (;;) {
      const Bits offset = engine.next() & mask;
      if (offset <= span) return least + offset;
    }
  }

  __device__ double exponential() { return -log(uniform()); }

  // Box and Muller's method, which gives two at a time.
  __device__ double normal() {
    const double spare = spare_normal;
    spare_normal = 0;
    if (spare != 0) return spare;
    const double radius = sqrt(2 * exponential()), angle = 2 * kPi * uniform();
    spare_normal = radius * sin(angle);
    return radius * cos(angle);
  }

  __device__ double cauchy() { return tan(kPi * (uniform() - 0.5)); }
  __device__ double gumbel(double loc, double scale) { return loc - scale * log(exponential()); }
  __device__ double pareto(double a) { return expm1(exponential() / a); }
  __device__ double power(double a) { return exp(-exponential() / a); }
  __device__ double rayleigh(double scale) { return scale * sqrt(2 * exponential()); }
  __device__ double weibull(double a) { return a == 0 ? 0 : pow(exponential(), 1 / a); }

  __device__ double laplace(double loc, double scale) {
    const double u = uniform();
    return loc + scale * copysign(log(2 * fmin(u, 1 - u)), u - 0.5);
  }

  __device__ double logistic(double loc, double scale) {
    const double u = uniform();
    return loc + scale * log(u / (1 - u));
  }

  __device__ double triangular(double left, double mode, double right) {
    const double u = uniform(), width = right - left;
    return u * width <= mode - left ? left + sqrt(u * width * (mode - left))
                                    : right - sqrt((1 - u) * width * (right - mode));
  }

  // Marsaglia and Tsang's method, for a shape of 1 or more.
  __device__ double large_gamma(double shape) {
    const double d = shape - 1.0 / 3, c = 1 / sqrt(9 * d);
    for (;;) {
      const double x = normal(), root = 1 + c * x;
      if (root <= 0) continue;
      const double v = root * root * root, u = uniform();
      if (u < 1 - 0.0331 * x * x * x * x || !(log(u) >= x * x / 2 + d * (1 - v + log(v)))) return d * v;
    }
  }

  __device__ double standard_gamma(double shape) {
    if (shape == 1) return exponential();
    const double large = large_gamma(shape < 1 ? shape + 1 : shape);
    return shape < 1 ? large * exp(-exponential() / fabs(shape)) : large;
  }

  // The logarithm of a gamma variate. It is finite where a tiny shape makes the variate itself underflow.
  __device__ double log_gamma(double shape) {
    const double large = log(large_gamma(shape < 1 ? shape + 1 : shape));
    return shape < 1 ? large - exponential() / fabs(shape) : large;
  }

  __device__ double scaled_gamma(double shape, double scale) { return scale * standard_gamma(shape); }
  __device__ double chisquare(double df) { return 2 * standard_gamma(df / 2); }

  __device__ double beta(double a, double b) {
    if (a >= 1 && b >= 1) {
      const double x = standard_gamma(a);
      return x / (x + standard_gamma(b));
    }
    if (a < 1e-100 && b < 1e-100) return uniform() * (a + b) < a;
    const double log_x = log_gamma(a);
    return 1 / (1 + exp(log_gamma(b) - log_x));
  }

  __device__ double standard_t(double df) {
    const double z = normal();
    return z / sqrt(chisquare(df) / df);
  }

  __device__ double f(double dfnum, double dfden) {
    const double above = chisquare(dfnum) / dfnum;
    return above / (chisquare(dfden) / dfden);
  }

  __device__ double noncentral_chisquare(double df, double nonc) {
    if (df <= 1) return nonc != nonc ? nonc : chisquare(df + 2 * poisson(nonc / 2));
    const double shifted = normal() + sqrt(nonc);
    return chisquare(df - 1) + shifted * shifted;
  }

  __device__ double noncentral_f(double dfnum, double dfden, double nonc) {
    const double above = noncentral_chisquare(dfnum, nonc) / dfnum;
    return above / (chisquare(dfden) / dfden);
  }

  // Michael, Schucany and Haas's method, with the smaller root in a form that does not cancel.
  __device__ double wald(double mean, double scale) {
    const double z = normal(), y = mean * z * z / (2 * scale), ratio = 1 + y + sqrt(y * (y + 2));
    return uniform() * (1 + ratio) <= ratio ? mean / ratio : mean * ratio;
  }

  __device__ double vonmises(double mu, double kappa) {
    const double angle = mu + vonmises_about_zero(kappa);
    return angle - 2 * kPi * rint(angle / (2 * kPi));
  }

  // Best and Fisher's method, between the uniform and the normal limits.
  __device__ double vonmises_about_zero(double kappa) {
    if (kappa < 1e-8) return kPi * (2 * uniform() - 1);
    if (!(kappa <= 1e6)) return normal() / sqrt(kappa);
    const double tau = 1 + sqrt(1 + 4 * kappa * kappa), rho = 2 * kappa / (tau + sqrt(2 * tau));
    const double r = (1 + rho * rho) / (2 * rho);
    for (;;) {
      const double turn = 2 * uniform() - 1, z = cos(kPi * turn), cosine = (1 + r * z) / (r + z);
      const double c = kappa * (r - cosine), u = uniform();
      if (u < c * (2 - c) || log(c / u) + 1 >= c) return copysign(acos(fmax(fmin(cosine, 1.0), -1.0)), turn);
    }
  }

  // The logarithm of the Poisson probability of k. Stirling's series keeps it accurate for a huge mean.
  __device__ static double log_poisson(double k, double mean) {
    if (k < 16) return (k == 0 ? 0 : k * log(mean)) - mean - lgamma(k + 1);
    const double series = (1.0 / 12 - (1.0 / 360 - 1 / (1260 * k * k)) / (k * k)) / k;
    return (k - mean) - k * log1p((k - mean) / mean) - log(2 * kPi * k) / 2 - series;
  }

  // Draws a count whose mean is under 10, by subtracting P(0), P(1) and so on from a uniform number.
  // P(0) = first, and P(k + 1) = P(k) * (start - k * step) / (k + 1). To save that division, `left` and `term` are both
  // kept multiplied by k factorial.
  __device__ double small_count(double first, double start, double step, double most) {
    for (;;) {
      double left = uniform(), term = first, count = 0;
      for (; left > term && count <= most; left *= ++count) {
        left -= term;
        term *= start - count * step;
      }
      if (count <= most) return count;  // otherwise the rounded probabilities add up to less than the draw
    }
  }

  // For a mean of 10 or more, Hormann's transformed rejection (PTRS).
  __device__ double poisson(double mean) {
    if (!(mean >= 10)) return small_count(exp(-mean), mean, 0, kMostSmallCount);
    if (mean >= kPastInt64) return mean;
    const double b = 0.931 + 2.53 * sqrt(mean), a = -0.059 + 0.02483 * b;
    for (;;) {
      const double u = uniform() - 0.5, v = uniform(), margin = 0.5 - fabs(u);
      const double k = floor((2 * a / margin + b) * u + mean + 0.43);
      if (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2)) return k;
      if (k < 0 || (margin < 0.013 && v > margin)) continue;
      if (log(v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (margin * margin) + b)) <= log_poisson(k, mean)) return k;
    }
  }

  __device__ double negative_binomial(double n, double p) { return poisson(standard_gamma(n) * (1 - p) / p); }

  __device__ double binomial(double n, double p) {
    const double rarer = binomial_up_to_half(n, fmin(p, 1 - p));
    return p <= 0.5 ? rarer : n - rarer;
  }

  // For a mean of 10 or more, Hormann's transformed rejection (BTRS).
  __device__ double binomial_up_to_half(double n, double p) {
    const double mean = n * p;
    if (!(mean > 0)) return 0;
    if (mean < 10) {
      const double odds = p / (1 - p);
      return small_count(exp(n * log1p(-p)), n * odds, odds, fmin(n, kMostSmallCount));
    }
    const double spread = sqrt(mean * (1 - p)), b = 1.15 + 2.53 * spread, a = -0.0873 + 0.0248 * b + 0.01 * p;
    for (;;) {
      const double u = uniform() - 0.5, v = uniform(), margin = 0.5 - fabs(u);
      const double k = floor((2 * a / margin + b) * u + mean + 0.5);
      if (k < 0 || k > n) continue;
      if (margin >= 0.07 && v <= 0.92 - 4.2 / b) return k;
      const double hat = v * (2.83 + 5.1 / b) * spread / (a / (margin * margin) + b);
      if (log(hat) <= log_split(k, n, p) - log_split(floor((n + 1) * p), n, p)) return k;
    }
  }

  // The logarithm of the binomial probability of k, less a term that does not depend on k.
  __device__ static double log_split(double k, double n, double p) {
    return log_poisson(k, n * p) + log_poisson(n - k, n * (1 - p));
  }

  // By symmetry, it draws the rarer kind of item, in the smaller of the sample and the rest.
  __device__ double hypergeometric(double good, double bad, double sample) {
    const double rare = fmin(good, bad), drawn = fmin(sample, good + bad - sample);
    double count = rare_among_few(rare, fmax(good, bad), drawn);
    if (drawn < sample) count = rare - count;
    return good <= bad ? count : sample - count;
  }

  // For more than 10 items, Stadlober's ratio of uniforms (HRUA).
  __device__ double rare_among_few(double rare, double common, double drawn) {
    const double total = rare + common;
    if (fmin(rare, drawn) <= 10) {  // the two counts may swap roles
      double count = 0;
      for (int i = 0; i < fmin(rare, drawn); ++i) count += uniform() * (total - i) < fmax(rare, drawn) - count;
      return count;
    }
    const double p = drawn / total, variance = rare * p * (1 - p) * common / (total - 1);
    const double width = 1.7155277699214135 * sqrt(variance + 0.5) + 0.8989161620588988;
    const double mode = floor((drawn + 1) * (rare + 1) / (total + 2));
    const double peak = log_split(mode, rare, p) + log_split(drawn - mode, common, p);
    for (;;) {
      const double u = uniform(), k = floor(rare * p + 0.5 + width * (uniform() - 0.5) / u);
      if (k < 0 || k > fmin(rare, drawn)) continue;
      if (2 * log(u) <= log_split(k, rare, p) + log_split(drawn - k, common, p) - peak) return k;
    }
  }

  __device__ double geometric(double p) { return fmax(ceil(exponential() / -log1p(-p)), 1.0); }

  // Kemp's method: a geometric variate whose own probability is random.
  __device__ double logseries(double p) { return geometric(exp(uniform() * log1p(-p))); }

  // Devroye's rejection method, cut off where int64 ends.
  __device__ double zipf(double a) {
    if (a >= 1025) return 1;
    const double excess = a - 1, reach = -expm1(-excess * log(kPastInt64)), bound = -expm1(-excess * log(2.0));
    for (;;) {
      const double x = floor(exp(-log1p(-reach * uniform()) / excess));
      if (x < kPastInt64 && uniform() * x * -expm1(-excess * log1p(1 / x)) <= bound) return x;
    }
  }
};

template <class T, class Drawn>
__device__ void store(T& to, Drawn value) {
  to = (T)value;
}
__device__ inline void store(long long& to, double count) {
  to = count < Sampler::kPastInt64 ? (long long)count : 0x7FFFFFFFFFFFFFFFLL;
}

// A parameter is a number, unless its bit is set in ARRAYS. Then it has a value for each element.
extern "C" __global__ void draw(Result* out, long long count, int per_thread, Bits key, Bits stream,
                                const Parameter* a_values, Parameter a, const Parameter* b_values, Parameter b,
                                const Parameter* c_values, Parameter c) {
  Sampler sampler = {Engine(key, stream, (Bits)blockIdx.x * blockDim.x + threadIdx.x), 0};
  long long i = (long long)blockIdx.x * blockDim.x * per_thread + threadIdx.x;
  for (int done = 0; done < per_thread && i < count; ++done, i += blockDim.x) {
    if (ARRAYS & 1) a = a_values[i];
    if (ARRAYS & 2) b = b_values[i];
    if (ARRAYS & 4) c = c_values[i];
    store(out[i], sampler.DRAW);
  }
}
