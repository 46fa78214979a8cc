// The CPU backend's stand-in for the scalar part of CUDA's header.
#pragma once

struct __half {
  __half() = default;
  __half(float number) : value(number) {}
  operator float() const { return value; }

  __half& operator+=(float other) { return *this = *this + other; }
  __half& operator-=(float other) { return *this = *this - other; }
  __half& operator*=(float other) { return *this = *this * other; }
  __half& operator/=(float other) { return *this = *this / other; }

  _Float16 value;
};
typedef __half half;

inline __half __float2half(float a) { return a; }
inline __half __float2half_rn(float a) { return a; }
inline float __half2float(__half a) { return a; }
inline __half __hadd(__half a, __half b) { return a + b; }
inline __half __hsub(__half a, __half b) { return a - b; }
inline __half __hmul(__half a, __half b) { return a * b; }
inline __half __hdiv(__half a, __half b) { return a / b; }
inline __half __hfma(__half a, __half b, __half c) { return fmaf(a, b, c); }
inline __half __hneg(__half a) { return -a; }
inline __half __habs(__half a) { return fabsf(a); }
inline __half hsqrt(__half a) { return sqrtf(a); }
inline __half hexp(__half a) { return expf(a); }
inline __half hlog(__half a) { return logf(a); }
