"""Views with any strides. One that would reach outside its buffer raises ValueError."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from gpupool._common import listed_axes
from gpupool._core import asarray, ndarray, view

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Axes, _Operand

__all__ = ["as_strided", "sliding_window_view"]


def as_strided(x: _Operand, shape: Sequence[int] | None = None, strides: Sequence[int] | None = None) -> ndarray:
    """Return a view with this shape and these strides, in bytes."""
    x = asarray(x)
    return view(x, x.shape if shape is None else shape, x.strides if strides is None else strides)


def sliding_window_view(
    x: _Operand, window_shape: int | Sequence[int], axis: _Axes = None, *, subok: bool = False, writeable: bool = False
) -> ndarray:
    """Return a view of every window, with the windows' own axes last. It can be written, whatever `writeable` says."""
    x, widths = asarray(x), np.atleast_1d(window_shape).tolist()
    axes = range(x.ndim) if axis is None else listed_axes(axis, x.ndim)
    if len(axes) != len(widths):
        raise ValueError(f"there are {len(widths)} widths for the windows along {len(axes)} axes")
    shape = list(x.shape)
    for which, width in zip(axes, widths, strict=True):
        if not 0 <= width <= shape[which]:
            raise ValueError(f"a window of {width} does not fit an axis of {shape[which]}")
        shape[which] -= width - 1
    return view(x, shape + widths, [*x.strides, *(x.strides[which] for which in axes)])
