"""Minimum, maximum and rank filters."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._common import all_axes
from gpupool._core import MAXIMUM, MINIMUM, RANK, asarray, ndarray
from gpupool.ndimage._settings import delivered, dtype_of, real_input
from gpupool.ndimage._windows import boxes_of, check_rank, checked_length, filtered, footprint_of, in_turn, window_axes

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gpupool._core import _Axes, _Operand
    from gpupool.ndimage._settings import Ints, Modes, Output

__all__ = [
    "maximum_filter", "maximum_filter1d", "median_filter", "minimum_filter", "minimum_filter1d", "percentile_filter",
    "rank_filter",
]  # fmt: skip


def _in_dtype(cval: float, dtype: np.dtype[Any]) -> float:
    """Return the fill value as an element of the input. SciPy casts it so, except in a filter along one axis."""
    if dtype.kind not in "iu" or not math.isfinite(cval):
        return cval
    return float(np.array(int(cval) % 2**64, np.uint64).astype(dtype))


def extreme(
    kind: int,
    input: _Operand,
    size: Ints | None,
    footprint: _Operand | None,
    heights: NDArray[Any] | None,
    output: Output,
    mode: Modes,
    cval: float,
    origin: Ints,
    axes: _Axes,
) -> ndarray:
    """Return the least or greatest of each neighbourhood plus the heights."""
    a = real_input(input)
    if size is not None and footprint is None and heights is None:
        boxes = boxes_of(a, size, mode, origin, axes)
        steps = [(axis, np.zeros(n, "f4"), border, shift) for axis, n, border, shift in boxes]
        return in_turn(a, output, kind, cval, steps)
    which, origins = window_axes(axes, origin, a.ndim)
    if heights is not None and footprint is None:
        size = heights.shape
        check_rank(heights, which)
    chosen = footprint_of(size, footprint, len(which))
    check_rank(chosen, which)
    if heights is None and chosen.all():
        return extreme(kind, a, chosen.shape, None, None, output, mode, cval, origin, axes)
    if not isinstance(mode, str):
        raise RuntimeError("only a filter over a whole box takes a mode for each axis")
    if heights is not None and heights.shape != chosen.shape:
        raise RuntimeError(f"the structure has the shape {heights.shape}, but the footprint has {chosen.shape}")
    weights = np.where(chosen, 0 if heights is None else heights, math.nan)
    if a.dtype.kind in "iu":  # SciPy truncates every height but the first
        later = np.flatnonzero(chosen)[1:]
        weights.flat[later] = np.trunc(weights.flat[later])
    fill, dtype = _in_dtype(cval, a.dtype), dtype_of(output, a.dtype)
    return delivered(output, filtered(a, weights, kind, mode, fill, which, origins, dtype))


def minimum_filter(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Operand | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the least of each neighbourhood."""
    return extreme(MINIMUM, input, size, footprint, None, output, mode, cval, origin, axes)


def maximum_filter(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Operand | None = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the greatest of each neighbourhood."""
    return extreme(MAXIMUM, input, size, footprint, None, output, mode, cval, origin, axes)


def minimum_filter1d(
    input: _Operand,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> ndarray:
    """Return the least of a run around each element."""
    return minimum_filter(input, checked_length(size), None, output, mode, cval, origin, axes=axis)


def maximum_filter1d(
    input: _Operand,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: int = 0,
) -> ndarray:
    """Return the greatest of a run around each element."""
    return maximum_filter(input, checked_length(size), None, output, mode, cval, origin, axes=axis)


def rank_filter(
    input: _Operand,
    rank: int,
    size: Ints | None = None,
    footprint: _Operand | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the element of each neighbourhood that has `rank` before it in sorted order."""
    a = real_input(input)
    which, origins = window_axes(axes, origin, a.ndim)
    chosen = footprint_of(size, footprint, len(which))
    count = np.count_nonzero(chosen)
    if not -count <= operator.index(rank) < count:
        raise RuntimeError(f"rank {rank} is not within the footprint's {count} elements")
    weights = np.where(chosen, np.float32(0), math.nan)
    return delivered(
        output,
        filtered(
            a,
            weights,
            RANK,
            mode,
            _in_dtype(cval, a.dtype),
            which,
            origins,
            dtype_of(output, a.dtype),
            int(rank % count),
        ),
    )


def percentile_filter(
    input: _Operand,
    percentile: float,
    size: Ints | None = None,
    footprint: _Operand | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return a percentile of each neighbourhood."""
    if not -100 <= percentile <= 100:
        raise RuntimeError(f"invalid percentile: {percentile}")
    a = asarray(input)
    chosen = footprint_of(size, footprint, len(all_axes(axes, a.ndim)))
    count = int(np.count_nonzero(chosen))
    rank = min(int(count * (percentile + 100 if percentile < 0 else percentile) / 100), count - 1)
    return rank_filter(a, rank, None, chosen, output, mode, cval, origin, axes=axes)


def median_filter(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Operand | None = None,
    output: Output = None,
    mode: str = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the median of each neighbourhood."""
    return percentile_filter(input, 50, size, footprint, output, mode, cval, origin, axes=axes)
