// `float16`, and the arrays that the operations of ElementwiseKernel and ReductionKernel see, under CuPy's names.
#pragma once

#include <cuda_fp16.h>

#ifdef __CUDACC_RTC__
typedef long long ptrdiff_t;
#else
#include <stddef.h>
#endif

// Arithmetic on it is done in float.
class float16 {
 public:
  float16() = default;
  template <class T>
  __device__ float16(T value) : value_(__float2half(static_cast<float>(value))) {}
  __device__ operator float() const { return __half2float(value_); }

  __device__ float16& operator+=(float other) { return *this = *this + other; }
  __device__ float16& operator-=(float other) { return *this = *this - other; }
  __device__ float16& operator*=(float other) { return *this = *this * other; }
  __device__ float16& operator/=(float other) { return *this = *this / other; }

 private:
  __half value_;
};

// A kernel's argument: where an array's elements lie, in bytes from the pointer that comes with it.
template <int kRank>
struct CLayout {
  ptrdiff_t offset;
  ptrdiff_t size;
  ptrdiff_t shape[kRank + (kRank == 0)];
  ptrdiff_t strides[kRank + (kRank == 0)];

  // Of the element with this number in row-major order.
  __device__ ptrdiff_t offset_of(ptrdiff_t number) const {
    ptrdiff_t bytes = offset;
    for (int axis = kRank - 1; axis > 0; --axis) {
      // 32-bit division is several times as fast.
      const ptrdiff_t outer = size >> 32 == 0 ? (ptrdiff_t)((unsigned)number / (unsigned)shape[axis]) : number / shape[axis];
      bytes += (number - outer * shape[axis]) * strides[axis];
      number = outer;
    }
    return bytes + number * strides[0];
  }
};

template <class T, int kRank>
struct CArray {
  static const int ndim = kRank;

  __device__ ptrdiff_t size() const { return layout.size; }
  __device__ const ptrdiff_t* shape() const { return layout.shape; }
  __device__ const ptrdiff_t* strides() const { return layout.strides; }

  __device__ T& operator[](ptrdiff_t number) const { return *(T*)(base + layout.offset_of(number)); }
  // By an index for each axis.
  template <class Index>
  __device__ T& operator[](const Index* indices) const {
    ptrdiff_t bytes = layout.offset;
    for (int axis = 0; axis < kRank; ++axis) bytes += indices[axis] * layout.strides[axis];
    return *(T*)(base + bytes);
  }

  const char* base;
  CLayout<kRank> layout;
};

// The position of the element at hand, in the shape that the arguments broadcast to.
template <int kRank>
struct CIndexer {
  static const int ndim = kRank;

  __device__ ptrdiff_t size() const { return layout.size; }
  __device__ void set(ptrdiff_t number) {
    for (int axis = kRank - 1; axis >= 0; --axis) {
      indices[axis] = number % layout.shape[axis];
      number /= layout.shape[axis];
    }
  }
  __device__ const ptrdiff_t* get() const { return indices; }

  CLayout<kRank> layout;
  ptrdiff_t indices[kRank + (kRank == 0)];
};
