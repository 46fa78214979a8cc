"""NumPy arrays in pinned memory, which the device reads and writes directly."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpupool._transfers import empty_host

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from gpupool._core import _DType, _Shape, ndarray


def empty_pinned(shape: _Shape, dtype: DTypeLike = float, order: Literal["C", "F"] = "C") -> NDArray[Any]:
    """Return a pinned NumPy array with unspecified contents."""
    return empty_host(shape, dtype, order)


def zeros_pinned(shape: _Shape, dtype: DTypeLike = float, order: Literal["C", "F"] = "C") -> NDArray[Any]:
    """Return a pinned NumPy array of zeros."""
    pinned = empty_host(shape, dtype, order)
    pinned[...] = np.zeros((), pinned.dtype)
    return pinned


def empty_like_pinned(
    a: ndarray | NDArray[Any], dtype: _DType = None, order: str = "K", subok: None = None, shape: _Shape | None = None
) -> NDArray[Any]:
    """Return a pinned NumPy array with the shape, dtype and layout of an array of either kind."""
    if subok is not None:
        raise TypeError("subok is not supported")
    order = order.upper()
    if order not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be 'C', 'F', 'A' or 'K', not {order!r}")
    dtype = a.dtype if dtype is None else dtype
    lengths = a.shape if shape is None else np.broadcast_shapes(shape)
    if order == "K" and len(lengths) == a.ndim and not a.flags.forc:
        slowest_first = sorted(range(a.ndim), key=lambda axis: -abs(a.strides[axis]))
        return empty_host([lengths[axis] for axis in slowest_first], dtype).transpose(np.argsort(slowest_first))
    follows_input = order == "A" or (order == "K" and len(lengths) == a.ndim)
    return empty_host(lengths, dtype, "F" if order == "F" or (follows_input and a.flags.fnc) else "C")


def zeros_like_pinned(
    a: ndarray | NDArray[Any], dtype: _DType = None, order: str = "K", subok: None = None, shape: _Shape | None = None
) -> NDArray[Any]:
    """Return a pinned NumPy array of zeros, with the shape, dtype and layout of an array of either kind."""
    pinned = empty_like_pinned(a, dtype, order, subok, shape)
    pinned[...] = np.zeros((), pinned.dtype)
    return pinned
