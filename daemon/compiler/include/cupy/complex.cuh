// `complex<T>` and its functions, for kernels written for CuPy. It is the standard library's, on either backend.
#pragma once

#ifdef __CUDACC_RTC__
#include <cuda/std/complex>
using cuda::std::complex;
#else
#include <complex>
using std::complex;
#endif
