// The special functions that are made of logarithms, exponentials and sines.

namespace special {

template <class T>
__device__ T expit(T x) {
  return 1 / (1 + exp(-x));
}

template <class T>
__device__ T log_expit(T x) {
  return (x < 0 ? x : T(0)) - log1p(exp(-fabs(x)));
}

template <class T>
__device__ T logit(T p) {
  return p > T(0.25) && p <= 1 ? log1p((2 * p - 1) / (1 - p)) : log(p / (1 - p));
}

template <class T>
__device__ T xlogy(T x, T y) {
  return x == 0 && !isnan(y) ? T(0) : x * log(y);
}

template <class T>
__device__ T xlog1py(T x, T y) {
  return x == 0 && !isnan(y) ? T(0) : x * log1p(y);
}

template <class T>
__device__ T entr(T x) {
  return x < 0 ? T(-infinite()) : x == 0 ? T(0) : -x * log(x);
}

// log(x / y) for positive numbers, even if the quotient is near 1 or out of range.
template <class T>
__device__ T log_ratio(T x, T y) {
  const T ratio = x / y;
  if (ratio > T(0.5) && ratio < 2) return log1p((x - y) / y);
  return ratio > T(1e-30) && ratio < T(1e30) ? log(ratio) : log(x) - log(y);
}

template <class T>
__device__ T rel_entr(T x, T y) {
  if (isnan(x) || isnan(y)) return T(undefined());
  return x > 0 && y > 0 ? x * log_ratio(x, y) : x == 0 && y >= 0 ? T(0) : T(infinite());
}

template <class T>
__device__ T kl_div(T x, T y) {
  return x >= 0 && y >= 0 && (y > 0 || x == 0) ? rel_entr(x, y) + (y - x) : rel_entr(x, y);
}

template <class T>
__device__ T huber(T delta, T r) {
  return delta < 0 ? T(infinite()) : fabs(r) <= delta ? r * r / 2 : delta * (fabs(r) - delta / 2);
}

template <class T>
__device__ T pseudo_huber(T delta, T r) {
  if (delta < 0) return T(infinite());
  if (delta == 0 || r == 0) return 0;
  return isinf(r) ? delta * fabs(r) : r * (r / (1 + hypot(T(1), r / delta)));
}

// The Box-Cox transform, given the logarithm of its argument.
__device__ inline double box_cox_of_log(double logarithm, double power) {
  const double exponent = power * logarithm;
  if (power == 0 || fabs(exponent) < kEpsilon) return logarithm;
  return exponent < 700 ? expm1(exponent) / power : copysign(exp(exponent - log(fabs(power))), power);
}

// The inverse of box_cox_of_log.
__device__ inline double log_of_box_cox(double y, double power) {
  const double product = power * y;
  if (power == 0 || fabs(product) < kEpsilon) return y;
  return (product > 1e300 ? log(fabs(power)) + log(fabs(y)) : log1p(product)) / power;
}

__device__ inline double boxcox(double x, double power) { return box_cox_of_log(log(x), power); }
__device__ inline double boxcox1p(double x, double power) { return box_cox_of_log(log1p(x), power); }
__device__ inline double inv_boxcox(double y, double power) { return exp(log_of_box_cox(y, power)); }
__device__ inline double inv_boxcox1p(double y, double power) { return expm1(log_of_box_cox(y, power)); }

__device__ inline double exprel(double x) { return x == 0 ? 1 : x > 717 ? infinite() : expm1(x) / x; }

template <class T>
__device__ T cosm1(T x) {
  const T sine = sin(x / 2);
  return -2 * sine * sine;
}

using ::exp10;

// The sine of an angle in degrees plus some right angles. The reduction is exact, and so are the zeros.
__device__ inline double sine_of_degrees(double degrees, int right_angles) {
  const double reduced = fmod(degrees, 360.0), nearest = rint(reduced / 90);
  if (isnan(reduced)) return reduced;
  const double radians = (reduced - 90 * nearest) * (kPi / 180);
  const int quadrant = (int)nearest + right_angles;
  const double value = quadrant & 1 ? cos(radians) : sin(radians);
  return quadrant & 2 ? 0 - value : value;
}

__device__ inline double sindg(double x) { return sine_of_degrees(x, 0); }
__device__ inline double cosdg(double x) { return sine_of_degrees(x, 1); }

// The cosine of 45 degrees and its sine may round differently, yet their ratio must be 1.
__device__ inline double ratio_at_degrees(double x, double above, double below) {
  if (below == 0) return infinite();
  return fabs(fmod(x, 90.0)) == 45 ? copysign(1.0, above * below) : above / below;
}

__device__ inline double tandg(double x) { return ratio_at_degrees(x, sindg(x), cosdg(x)); }
__device__ inline double cotdg(double x) { return ratio_at_degrees(x, cosdg(x), sindg(x)); }

__device__ inline double radian(double degrees, double minutes, double seconds) {
  return ((degrees * 60 + minutes) * 60 + seconds) * (kPi / 648000);
}

}  // namespace special
