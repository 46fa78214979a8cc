"""Instantiates and launches the kernels of gpupool.scipy's templates."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from gpupool._core import is_contiguous, ndarray
from gpupool._kernel import RawKernel, read_template
from gpupool._parameters import C_TYPES

_THREADS = 128


@functools.lru_cache(256)
def kernel(source: str, function: str, *parameters: int | np.dtype[Any]) -> RawKernel:
    """Return a function of a source file in _templates, with these template parameters."""
    listed = ", ".join(C_TYPES[each] if isinstance(each, np.dtype) else str(each) for each in parameters)
    header = "#include <cupy/complex.cuh>\n" if "complex" in listed else ""  # it is slow to compile
    return RawKernel(header + read_template(source), f"{function}<{listed}>")


def launch(function: RawKernel, count: int, *args: object) -> None:
    """Run a kernel on `count` threads. It gets that count as its last argument."""
    if count:
        threads = _THREADS if count > 1 << 14 else 32  # a few threads are spread over many multiprocessors
        function(-(-count // threads), threads, (*args, count))


def index_dtype(*sizes: int) -> np.dtype[Any]:
    """Return the type for a kernel's indices. Dividing 32-bit integers is several times as fast."""
    return np.dtype(np.int32 if max(sizes) < 1 << 30 else np.int64)


def packed(a: ndarray, dtype: np.dtype[Any]) -> ndarray:
    """Return the array, contiguous and in a dtype."""
    return a if a.dtype == dtype and is_contiguous(a) else a.astype(dtype, order="C")
