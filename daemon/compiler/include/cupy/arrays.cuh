// The arrays that the code of an ElementwiseKernel or ReductionKernel sees, under CuPy's names.
#pragma once

#ifndef __CUDACC_RTC__
#include <stddef.h>
#endif

// A kernel's argument: where an array's elements lie, in bytes from the pointer that comes with it.
template <int kRank>
struct CLayout {
  ptrdiff_t size;
  ptrdiff_t shape[kRank + (kRank == 0)];
  ptrdiff_t strides[kRank + (kRank == 0)];

  // The byte offset of the element with this number in row-major order.
  __device__ ptrdiff_t offset_of(ptrdiff_t number) const {
    ptrdiff_t bytes = 0;
    for (int axis = kRank - 1; axis > 0; --axis) {
      // 32-bit division is several times as fast as 64-bit.
      const ptrdiff_t outer =
          size >> 32 == 0 ? (ptrdiff_t)((unsigned)number / (unsigned)shape[axis]) : number / shape[axis];
      bytes += (number - outer * shape[axis]) * strides[axis];
      number = outer;
    }
    return bytes + number * strides[0];
  }

  // Whether the elements follow each other in row-major order.
  __device__ bool is_packed(ptrdiff_t item_bytes) const {
    for (int axis = kRank - 1; axis >= 0; item_bytes *= shape[axis--]) {
      if (strides[axis] != item_bytes) return false;
    }
    return true;
  }
};

template <class T, int kRank>
struct CArray {
  static const int ndim = kRank;

  __device__ ptrdiff_t size() const { return layout.size; }
  __device__ const ptrdiff_t* shape() const { return layout.shape; }
  __device__ const ptrdiff_t* strides() const { return layout.strides; }

  __device__ T& operator[](ptrdiff_t number) const {
    return is_packed ? ((T*)base)[number] : *(T*)(base + layout.offset_of(number));
  }
  // Takes one index for each axis.
  template <class Index>
  __device__ T& operator[](const Index* indices) const {
    ptrdiff_t bytes = 0;
    for (int axis = 0; axis < kRank; ++axis) bytes += indices[axis] * layout.strides[axis];
    return *(T*)(base + bytes);
  }

  const char* base;
  CLayout<kRank> layout;
  bool is_packed;  // if so, finding an element by its number takes no division
};

// The position of the current element, in the shape that the arguments broadcast to.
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
