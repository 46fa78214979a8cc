// The CPU backend's stand-in for CUDA's header.
#pragma once

#define GPUPOOL_COMPLEX(Name, T, f)                                                                \
  typedef T##2 Name;                                                                               \
  inline Name make_##Name(T re, T im) { return {re, im}; }                                         \
  inline T cuCreal##f(Name a) { return a.x; }                                                      \
  inline T cuCimag##f(Name a) { return a.y; }                                                      \
  inline T cuCabs##f(Name a) { return hypot(a.x, a.y); }                                           \
  inline Name cuConj##f(Name a) { return {a.x, -a.y}; }                                            \
  inline Name cuCadd##f(Name a, Name b) { return {a.x + b.x, a.y + b.y}; }                         \
  inline Name cuCsub##f(Name a, Name b) { return {a.x - b.x, a.y - b.y}; }                         \
  inline Name cuCmul##f(Name a, Name b) { return {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x}; } \
  inline Name cuCfma##f(Name a, Name b, Name c) { return cuCadd##f(cuCmul##f(a, b), c); }          \
  inline Name cuCdiv##f(Name a, Name b) {                                                          \
    const T length = cuCabs##f(b);                                                                 \
    return cuCmul##f({a.x / length, a.y / length}, {b.x / length, -b.y / length});                 \
  }
GPUPOOL_COMPLEX(cuFloatComplex, float, f)
GPUPOOL_COMPLEX(cuDoubleComplex, double, )
#undef GPUPOOL_COMPLEX

typedef cuFloatComplex cuComplex;
inline cuComplex make_cuComplex(float re, float im) { return {re, im}; }
