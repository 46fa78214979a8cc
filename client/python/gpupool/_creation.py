"""Making arrays, with NumPy's signatures."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._core import asarray, empty, ndarray

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from gpupool._core import _Operand, _Shape


def array(obj: _Operand, dtype: DTypeLike | None = None) -> ndarray:
    """Return a new array with the values of `obj`."""
    result = asarray(obj, dtype)
    return result.copy() if result is obj else result


def asnumpy(a: _Operand) -> NDArray[Any]:
    """Return the values as a NumPy array, waiting for them if they are on the device."""
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def _like(a: _Operand) -> ndarray | NDArray[Any]:
    return a if isinstance(a, ndarray) else np.asarray(a)


def full(shape: _Shape, fill_value: _Operand, dtype: DTypeLike | None = None) -> ndarray:
    """Return a new array filled with `fill_value`, by default of that value's dtype."""
    result = empty(shape, _like(fill_value).dtype if dtype is None else dtype)
    result.fill(fill_value)
    return result


def zeros(shape: _Shape, dtype: DTypeLike | None = None) -> ndarray:
    """Return a new array of zeros, by default of float64."""
    return full(shape, 0, float if dtype is None else dtype)


def ones(shape: _Shape, dtype: DTypeLike | None = None) -> ndarray:
    """Return a new array of ones, by default of float64."""
    return full(shape, 1, float if dtype is None else dtype)


def empty_like(a: _Operand, dtype: DTypeLike | None = None) -> ndarray:
    """Return a new array shaped as `a`, with unspecified contents."""
    model = _like(a)
    return empty(model.shape, model.dtype if dtype is None else dtype)


def full_like(a: _Operand, fill_value: _Operand, dtype: DTypeLike | None = None) -> ndarray:
    """Return a new array shaped as `a`, filled with `fill_value`."""
    result = empty_like(a, dtype)
    result.fill(fill_value)
    return result


def zeros_like(a: _Operand, dtype: DTypeLike | None = None) -> ndarray:
    """Return a new array of zeros shaped as `a`."""
    return full_like(a, 0, dtype)


def ones_like(a: _Operand, dtype: DTypeLike | None = None) -> ndarray:
    """Return a new array of ones shaped as `a`."""
    return full_like(a, 1, dtype)
