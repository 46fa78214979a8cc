// Lets an ordinary C++ compiler build CUDA source. It comes after kernel_abi.hpp and before the user's code. One
// operating-system thread runs a whole launch, and switches between CUDA threads only at barriers. So per-block state
// is thread_local, and every plain update is atomic.

#include <assert.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define __global__
#define __device__
#define __host__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
#define __shared__ thread_local

#define GPUPOOL_VECTORS(name, T)                                                \
  struct name##1 { T x; };                                                      \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  inline name##1 make_##name##1(T x) { return {x}; }                            \
  inline name##2 make_##name##2(T x, T y) { return {x, y}; }                    \
  inline name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }            \
  inline name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
GPUPOOL_VECTORS(char, signed char)
GPUPOOL_VECTORS(uchar, unsigned char)
GPUPOOL_VECTORS(short, short)
GPUPOOL_VECTORS(ushort, unsigned short)
GPUPOOL_VECTORS(int, int)
GPUPOOL_VECTORS(uint, unsigned)
GPUPOOL_VECTORS(longlong, long long)
GPUPOOL_VECTORS(ulonglong, unsigned long long)
GPUPOOL_VECTORS(float, float)
GPUPOOL_VECTORS(double, double)
#undef GPUPOOL_VECTORS

typedef uint3 dim3;
static thread_local uint3 threadIdx, blockIdx, blockDim, gridDim;
static const int warpSize = 32;

namespace gpupool_cpu {

static thread_local const GpupoolThread* thread;

inline uint3 triple(const unsigned* values) { return {values[0], values[1], values[2]}; }

static inline void become(const GpupoolThread* self) {
  thread = self;
  threadIdx = triple(self->thread_index);
}

static inline int barrier(int vote) {
  const GpupoolThread* self = thread;
  const int votes = self->barrier(self->scheduler, vote);
  become(self);
  return votes;
}

alignas(128) static thread_local char dynamic_shared[kGpupoolSharedBytes];

// The compiler turns `extern __shared__ T name[];` into a pointer that this initialises.
struct DynamicShared {
  template <class T>
  operator T*() const {
    return reinterpret_cast<T*>(dynamic_shared);
  }
};

template <class T>
struct Same {
  typedef T Type;
};

template <unsigned... kValues>
struct Indices {};
template <unsigned kCount, unsigned... kValues>
struct Count : Count<kCount - 1, kCount - 1, kValues...> {};
template <unsigned... kValues>
struct Count<0, kValues...> : Indices<kValues...> {};

template <class T>
T argument(const void* bytes) {
  alignas(T) char value[sizeof(T)];
  memcpy(value, bytes, sizeof value);
  return *reinterpret_cast<T*>(value);
}

template <class... Parameters, unsigned... kIndex>
void call(void (*kernel)(Parameters...), void** arguments, Indices<kIndex...>) {
  kernel(argument<Parameters>(arguments[kIndex])...);
}

template <class... Parameters>
static void run_thread(void (*kernel)(Parameters...), const GpupoolThread* self) {
  become(self);
  blockIdx = triple(self->block_index);
  blockDim = triple(self->block);
  gridDim = triple(self->grid);
  call(kernel, self->arguments, Count<sizeof...(Parameters)>());
}

}  // namespace gpupool_cpu

static inline void __syncthreads() { gpupool_cpu::barrier(0); }
static inline int __syncthreads_count(int vote) { return gpupool_cpu::barrier(vote); }
static inline int __syncthreads_or(int vote) { return gpupool_cpu::barrier(vote) != 0; }
static inline int __syncthreads_and(int vote) { return gpupool_cpu::barrier(!vote) == 0; }
inline void __threadfence() {}
inline void __threadfence_block() {}
inline void __trap() { __builtin_trap(); }

#define GPUPOOL_ATOMIC(name, update)                              \
  template <class T>                                              \
  T name(T* address, typename gpupool_cpu::Same<T>::Type value) { \
    const T old = *address;                                       \
    *address = update;                                            \
    return old;                                                   \
  }
GPUPOOL_ATOMIC(atomicAdd, old + value)
GPUPOOL_ATOMIC(atomicSub, old - value)
GPUPOOL_ATOMIC(atomicExch, value)
GPUPOOL_ATOMIC(atomicMin, value < old ? value : old)
GPUPOOL_ATOMIC(atomicMax, value > old ? value : old)
GPUPOOL_ATOMIC(atomicAnd, old& value)
GPUPOOL_ATOMIC(atomicOr, old | value)
GPUPOOL_ATOMIC(atomicXor, old ^ value)
GPUPOOL_ATOMIC(atomicInc, old >= value ? 0 : old + 1)
GPUPOOL_ATOMIC(atomicDec, old == 0 || old > value ? value : old - 1)
#undef GPUPOOL_ATOMIC

template <class T>
T atomicCAS(T* address, typename gpupool_cpu::Same<T>::Type expected, typename gpupool_cpu::Same<T>::Type value) {
  const T old = *address;
  if (old == expected) *address = value;
  return old;
}

template <class T>
T __ldg(const T* address) {
  return *address;
}

// Like CUDA's, min and max prefer a number to a NaN.
template <class A, class B>
auto min(A a, B b) -> decltype(a + b) {
  return b < a || a != a ? b : a;
}
template <class A, class B>
auto max(A a, B b) -> decltype(a + b) {
  return b > a || a != a ? b : a;
}

// These are macros because the C library declares functions with the same names.
#define __expf expf
#define __logf logf
#define __log2f log2f
#define __powf powf
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __exp10f exp10f
#define __log10f log10f
#define __sincosf sincosf
#define rsqrtf(x) (1.0f / sqrtf(x))
#define rsqrt(x) (1 / sqrt(x))
inline float __fdividef(float a, float b) { return a / b; }
inline float __saturatef(float x) { return fminf(fmaxf(x, 0), 1); }
inline int __float2int_rn(float x) { return static_cast<int>(rintf(x)); }
inline int __float2int_rd(float x) { return static_cast<int>(floorf(x)); }
inline int __float2int_ru(float x) { return static_cast<int>(ceilf(x)); }
inline int __float2int_rz(float x) { return static_cast<int>(x); }
inline float __int2float_rn(int x) { return static_cast<float>(x); }
inline float __fadd_rn(float a, float b) { return a + b; }
inline float __fsub_rn(float a, float b) { return a - b; }
inline float __fmul_rn(float a, float b) { return a * b; }
inline float __fdiv_rn(float a, float b) { return a / b; }
inline float __fmaf_rn(float a, float b, float c) { return fmaf(a, b, c); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fsqrt_rn(float x) { return sqrtf(x); }
inline float __frsqrt_rn(float x) { return static_cast<float>(1 / sqrt(static_cast<double>(x))); }
inline int __float_as_int(float x) { return gpupool_cpu::argument<int>(&x); }
inline unsigned __float_as_uint(float x) { return gpupool_cpu::argument<unsigned>(&x); }
inline float __int_as_float(int x) { return gpupool_cpu::argument<float>(&x); }
inline float __uint_as_float(unsigned x) { return gpupool_cpu::argument<float>(&x); }
inline long long __double_as_longlong(double x) { return gpupool_cpu::argument<long long>(&x); }
inline double __longlong_as_double(long long x) { return gpupool_cpu::argument<double>(&x); }
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __popcll(unsigned long long x) { return __builtin_popcountll(x); }
inline int __clz(int x) { return x == 0 ? 32 : __builtin_clz(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
