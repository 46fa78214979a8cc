"""Array helpers that the modules of gpupool.scipy share. Results lie on their operand's device."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool
from gpupool._common import along
from gpupool._core import asarray, empty, ndarray, view

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike

    from gpupool._core import _Operand


def floating(a: _Operand) -> ndarray:
    """Return the array in single or double precision: float16 as float32, and integers as float64."""
    a = asarray(a)
    return asarray(a, np.promote_types(a.dtype, np.float32) if a.dtype.kind in "fc" else np.float64)


def complex_of(dtype: DTypeLike) -> np.dtype[Any]:
    return np.promote_types(dtype, np.complex64)


def real_of(dtype: DTypeLike) -> np.dtype[Any]:
    return np.finfo(dtype).dtype


def zeros_beside(a: ndarray, shape: Any, dtype: DTypeLike | None = None) -> ndarray:
    result = empty(shape, a.dtype if dtype is None else dtype, a)
    result.fill(0)
    return result


def count_beside(a: ndarray, count: int, dtype: DTypeLike = np.float64) -> ndarray:
    """Return 0, 1, ... up to `count`."""
    return gpupool.arange(count, dtype=dtype, device=a.device)


def upload_beside(a: ndarray, values: ArrayLike, dtype: DTypeLike | None = None) -> ndarray:
    values = np.asarray(values, dtype)
    result = empty(values.shape, values.dtype, a)
    result.set(values)
    return result


def fitted(a: ndarray, length: int, axis: int) -> ndarray:
    """Return the array cropped, or padded with zeros, to a length along an axis that is not negative."""
    if length <= a.shape[axis]:
        return a[along(axis, slice(length))]
    padded = zeros_beside(a, (*a.shape[:axis], length, *a.shape[axis + 1 :]))
    padded[along(axis, slice(a.shape[axis]))] = a
    return padded


def complex_from(real: ndarray, imag: ndarray) -> ndarray:
    result = empty(real.shape, complex_of(real.dtype), real)
    result.real[...], result.imag[...] = real, imag
    return result


def sliding(a: ndarray, axis: int, length: int, step: int) -> ndarray:
    """Return a view in which an axis that is not negative has become two: windows `step` apart, and their elements."""
    count, stride = (a.shape[axis] - length) // step + 1, a.strides[axis]
    return view(
        a,
        (*a.shape[:axis], count, length, *a.shape[axis + 1 :]),
        (*a.strides[:axis], step * stride, stride, *a.strides[axis + 1 :]),
    )
