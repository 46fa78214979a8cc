"""Numba's random number generators for kernels. They give the same numbers as in Numba."""

from __future__ import annotations

import operator

import numpy as np

from gpupool.numba_cuda import _cache
from gpupool.numba_cuda._arrays import DeviceNDArray, device_array
from gpupool.numba_cuda._symbols import DeviceName

xoroshiro128p_dtype = np.dtype([("s0", np.uint64), ("s1", np.uint64)], align=True)

xoroshiro128p_jump = DeviceName("numba.cuda.random", "xoroshiro128p_jump")
xoroshiro128p_next = DeviceName("numba.cuda.random", "xoroshiro128p_next")
xoroshiro128p_normal_float32 = DeviceName("numba.cuda.random", "xoroshiro128p_normal_float32")
xoroshiro128p_normal_float64 = DeviceName("numba.cuda.random", "xoroshiro128p_normal_float64")
xoroshiro128p_uniform_float32 = DeviceName("numba.cuda.random", "xoroshiro128p_uniform_float32")
xoroshiro128p_uniform_float64 = DeviceName("numba.cuda.random", "xoroshiro128p_uniform_float64")


def init_xoroshiro128p_states(states: DeviceNDArray, seed: int, subsequence_start: int = 0, stream: object = 0) -> None:
    """Give each state a stretch of 2**64 numbers from the seed's sequence, starting at stretch `subsequence_start`."""
    data = _cache.find_or_make("seed", len(states), int(seed) % 2**64, operator.index(subsequence_start))
    states.copy_to_device(np.frombuffer(data, xoroshiro128p_dtype))


def create_xoroshiro128p_states(n: int, seed: int, subsequence_start: int = 0, stream: object = 0) -> DeviceNDArray:
    """Return a device array with the states of `n` generators."""
    states = device_array(n, xoroshiro128p_dtype, stream=stream)
    init_xoroshiro128p_states(states, seed, subsequence_start)
    return states
