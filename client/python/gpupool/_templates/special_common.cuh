// What the special functions share. Each function of gpupool.scipy.special is the function of the same name in the
// namespace `special`. A template computes in the precision of its arguments, and any other function in double.

namespace special {

constexpr double kPi = 3.14159265358979323846;
constexpr double kEulerGamma = 0.57721566490153286061;
constexpr double kLogRootTwoPi = 0.91893853320467274178;
constexpr double kEpsilon = 1.1102230246251565e-16;  // the unit roundoff of double

__device__ inline double infinite() { return __longlong_as_double(0x7ff0000000000000LL); }
__device__ inline double undefined() { return __longlong_as_double(0x7ff8000000000000LL); }

__device__ inline bool is_integer(double x) { return x == floor(x); }
__device__ inline bool is_odd(double integer) { return floor(integer / 2) != integer / 2; }
__device__ inline double minus_one_to(double integer) { return is_odd(integer) ? -1 : 1; }

// sin(pi x) and cos(pi x), with exact zeros.
__device__ inline double sin_pi(double x) { return minus_one_to(rint(x)) * sin(kPi * (x - rint(x))); }
__device__ inline double cos_pi(double x) { return minus_one_to(rint(x)) * sin(kPi * (0.5 - fabs(x - rint(x)))); }

// The coefficients start with the constant one.
template <class T, int kCount>
__device__ T polynomial(T x, const double (&coefficients)[kCount]) {
  T sum = T(coefficients[kCount - 1]);
#pragma unroll
  for (int k = kCount - 2; k >= 0; --k) sum = sum * x + T(coefficients[k]);
  return sum;
}

// Evaluates b0 + a1 / (b1 + a2 / (b2 + ...)) one term at a time, by Lentz's method.
struct ContinuedFraction {
  double value, numerators, denominators;  // the last two are ratios of successive convergents' parts

  __device__ explicit ContinuedFraction(double b0) : value(nonzero(b0)), numerators(value), denominators(0) {}

  // Returns whether the term still changed the value.
  __device__ bool add(double a, double b) {
    numerators = nonzero(b + a / numerators);
    denominators = 1 / nonzero(b + a * denominators);
    const double factor = numerators * denominators;
    value *= factor;
    return fabs(factor - 1) > 4 * kEpsilon;
  }

  __device__ static double nonzero(double x) { return x == 0 ? 1e-300 : x; }
};

}  // namespace special
