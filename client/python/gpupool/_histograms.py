"""Counting values in bins."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import on_host
from gpupool._core import WRAP, asarray, ndarray
from gpupool._creation import zeros
from gpupool._errors import UnsupportedError
from gpupool._manipulation import atleast_2d
from gpupool._reductions import diff

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from gpupool._core import _DType, _Operand

    _Range = tuple[float, float] | None

__all__ = ["bincount", "histogram", "histogram2d", "histogramdd"]

_MOST_TOTALS = 2**16
_LEAST_VALUES_PER_TOTAL = 256


def _tally(bins: ndarray, count: int, weights: ndarray | None, dtype: _DType) -> ndarray:
    """Return each bin's total.

    A GPU makes the additions to one place one after another, which is slow if there are few bins. So each bin then gets
    a row of `width` partial totals, which are summed at the end.
    """

    def add(totals: ndarray, part: slice, shape: tuple[int, ...]) -> ndarray:
        added = 1 if weights is None else weights[part].reshape(shape)
        _core.put_along_axis(totals, bins[part].reshape(shape), 0, WRAP, added, "add")
        return totals

    width = min(_MOST_TOTALS, bins.size // _LEAST_VALUES_PER_TOTAL) // max(count, 1)
    if width <= 1:
        return add(zeros(count, dtype), slice(None), (bins.size,))
    rows, left_over = divmod(bins.size, width)
    partial_totals = add(zeros((count, width), dtype), slice(rows * width), (rows, width))
    return add(partial_totals.sum(1), slice(rows * width, None), (left_over,))


def bincount(x: _Operand, weights: _Operand | None = None, minlength: int | None = 0) -> ndarray:
    """Return how often each integer occurs. It waits, to learn the largest."""
    has_dtype, x, length = hasattr(x, "dtype"), asarray(x), operator.index(minlength or 0)
    if x.ndim != 1 or length < 0:
        raise ValueError("bincount takes a vector, and a minlength that is not negative")
    if x.dtype.kind not in "biu" and (x.size or has_dtype):
        raise TypeError(f"bincount takes integers, not {x.dtype}")
    if x.size == 0:
        return zeros(length, np.int64)
    weights = None if weights is None else asarray(weights).astype(np.float64, casting="safe", copy=False)
    if weights is not None and weights.shape != x.shape:
        raise ValueError(f"the weights have shape {weights.shape} but the values have {x.shape}")
    least, greatest = x.min(), x.max()
    if int(least) < 0:
        raise ValueError("bincount takes no negative values")
    bins = x if x.dtype.kind in "iu" else x.astype(np.uint8)
    return _tally(bins, max(length, int(greatest) + 1), weights, np.int64 if weights is None else np.float64)


def _extremes(values: ndarray, bins: Any, bounds: _Range) -> NDArray[Any]:
    """Return all that NumPy needs of the values to place the edges: their dtype, and perhaps the least and greatest."""
    if isinstance(bins, str):
        raise UnsupportedError(f"bins are a count or their edges, not an estimator such as {bins!r}")
    if values.dtype.kind == "c":
        raise TypeError("a histogram takes real values")
    searched = bounds is None and np.ndim(bins) == 0 and values.size > 0
    return asarray([values.min(), values.max()]).get() if searched else np.empty(0, values.dtype)


def _limits(bounds: _Range) -> Any:
    return None if bounds is None else [on_host(bound) for bound in bounds]


def _edges_of_column(values: ndarray, bins: Any, bounds: _Range) -> ndarray:
    """Return histogramdd's edges. Unlike histogram's, they are not rounded to the dtype of the values."""
    bins = on_host(bins)
    return asarray(np.histogramdd(_extremes(values, bins, bounds)[:, None], [bins], [_limits(bounds)])[1][0])


def _bins(values: ndarray, edges: ndarray) -> ndarray:
    """Return each value's bin, where bin 0 lies below the first edge. The last edge belongs to the bin below it."""
    return _core.searchsorted(edges, values, True) - (values == edges[-1])


def _count(columns: Sequence[ndarray], edges: Sequence[ndarray], weights: ndarray | None, density: bool) -> ndarray:
    # Each axis gets an extra bin at each end, for the values beyond its edges.
    flat, shape = _bins(columns[0], edges[0]), [axis.size + 1 for axis in edges]
    for values, axis in zip(columns[1:], edges[1:], strict=True):
        flat = flat * (axis.size + 1) + _bins(values, axis)
    if weights is None:
        counts = _tally(flat, math.prod(shape), None, np.int64)
    else:
        wide = np.int64 if weights.dtype.kind in "biu" else np.promote_types(weights.dtype, np.float64)
        counts = asarray(_tally(flat, math.prod(shape), weights.reshape(-1), wide), weights.dtype)
    counts = counts.reshape(shape)[(slice(1, -1),) * len(shape)].copy()
    if not density:
        return counts
    total = counts.sum()
    for which, axis in enumerate(edges):
        counts = counts / diff(axis).astype(np.float64).reshape(-1, *[1] * (len(edges) - which - 1))
    return counts / total


def histogram(
    a: _Operand, bins: Any = 10, range: _Range = None, density: bool = False, weights: _Operand | None = None
) -> tuple[ndarray, ndarray]:
    """Return the count in each bin, and the bins' edges. Without a range or edges it waits, to learn the extremes."""
    a, bins, weights = asarray(a), on_host(bins), None if weights is None else asarray(weights)
    if weights is not None and weights.shape != a.shape:
        raise ValueError(f"the weights have shape {weights.shape} but the values have {a.shape}")
    values = asarray(a, np.uint8 if a.dtype == bool else None).reshape(-1)
    edges = asarray(np.histogram_bin_edges(_extremes(values, bins, range), bins, _limits(range)))
    return _count([values], [edges], weights, density), edges


def histogramdd(
    sample: Any,
    bins: Any = 10,
    range: Sequence[_Range] | None = None,
    density: bool = False,
    weights: _Operand | None = None,
) -> tuple[ndarray, list[ndarray]]:
    """Return the count in each cell, and the edges along each axis. An array has a point in each row."""
    points = asarray(sample)
    columns = list(atleast_2d(points.T if hasattr(sample, "shape") else points))
    each_axis = bins if isinstance(bins, list | tuple) or np.ndim(on_host(bins)) else [bins] * len(columns)
    bounds = [None] * len(columns) if range is None else range
    edges = [_edges_of_column(*axis) for axis in zip(columns, each_axis, bounds, strict=True)]
    if weights is not None:
        weights = asarray(weights).astype(np.float64, casting="safe", copy=False)
        if weights.shape != columns[0].shape:
            raise ValueError(f"the weights have shape {weights.shape} but there are {columns[0].size} points")
    counts = _count(columns, edges, weights, density)
    return asarray(counts, np.float64), edges


def histogram2d(
    x: _Operand,
    y: _Operand,
    bins: Any = 10,
    range: Sequence[_Range] | None = None,
    density: bool = False,
    weights: _Operand | None = None,
) -> tuple[ndarray, ndarray, ndarray]:
    """Return the count in each cell, and the edges along x and y."""
    shared_edges = hasattr(bins, "__len__") and len(bins) != 2
    counts, edges = histogramdd(
        [asarray(x), asarray(y)], [bins, bins] if shared_edges else bins, range, density, weights
    )
    return counts, edges[0], edges[1]
