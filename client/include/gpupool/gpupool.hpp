// gpupool's C++ API: inline, over the C API, whose comments apply. Failures throw gpupool::Error.
#ifndef GPUPOOL_GPUPOOL_HPP_
#define GPUPOOL_GPUPOOL_HPP_

#include <gpupool/core.hpp>
#include <gpupool/functions.hpp>

#endif  // GPUPOOL_GPUPOOL_HPP_
