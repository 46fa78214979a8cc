"""Statistics of labelled regions.

With no `labels`, a function measures the whole input. With no `index`, it measures the elements whose label is
positive, as one region. With one label as the index it measures that region, and with several it measures each.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import on_host
from gpupool._core import apply, asarray, broadcast, ndarray
from gpupool.ndimage._regions import Regions, slot_sizes
from gpupool.ndimage._settings import real_input

if TYPE_CHECKING:
    from collections.abc import Callable

    from numpy.typing import DTypeLike

    from gpupool._core import _Operand

    _Optional = _Operand | None
    _Positions = tuple[int, ...] | list[tuple[int, ...]]

__all__ = [
    "center_of_mass", "extrema", "histogram", "labeled_comprehension", "maximum", "maximum_position", "mean", "median",
    "minimum", "minimum_position", "standard_deviation", "sum", "sum_labels", "variance",
]  # fmt: skip


def _selected(input: _Operand, labels: _Optional, index: _Optional) -> tuple[ndarray, ndarray | Regions | None]:
    """Return the input, broadcast against the labels, and what to measure: several regions, a mask, or None for all."""
    a = asarray(input)
    if labels is None:
        return a, None
    labels = asarray(labels)
    shape = np.broadcast_shapes(a.shape, labels.shape)
    a, labels = broadcast(a, shape), broadcast(labels, shape)
    if index is None:
        return a, labels > 0
    if np.isscalar(index) or getattr(index, "ndim", None) == 0:
        return a, labels == index
    return real_input(a), Regions(labels, index)


def _sum(a: ndarray, chosen: ndarray | Regions | None) -> ndarray:
    if isinstance(chosen, Regions):
        return chosen.sums(a.reshape(-1))
    return (a if chosen is None else apply("where", (chosen, a, a.dtype.type(0)))).sum()


def _mean(a: ndarray, chosen: ndarray | Regions | None) -> ndarray:
    count = chosen.sizes if isinstance(chosen, Regions) else np.float64(a.size) if chosen is None else chosen.sum()
    return _sum(a, chosen) / count


def _in_order(result: ndarray, chosen: ndarray | Regions | None) -> ndarray:
    return chosen.in_index_order(result) if isinstance(chosen, Regions) else result


def _elements(a: ndarray, mask: ndarray | None) -> ndarray:
    return a.reshape(-1) if mask is None else a[mask]


def sum_labels(input: _Operand, labels: _Optional = None, index: _Optional = None) -> ndarray:
    """Return the sum of each region."""
    a, chosen = _selected(input, labels, index)
    return _in_order(_sum(a, chosen), chosen)


def sum(input: _Operand, labels: _Optional = None, index: _Optional = None) -> ndarray:
    """Return `sum_labels`."""
    return sum_labels(input, labels, index)


def mean(input: _Operand, labels: _Optional = None, index: _Optional = None) -> ndarray:
    """Return the mean of each region, or NaN for an empty one."""
    a, chosen = _selected(input, labels, index)
    return _in_order(_mean(a, chosen), chosen)


def variance(input: _Operand, labels: _Optional = None, index: _Optional = None) -> ndarray:
    """Return the variance of each region, or NaN for an empty one."""
    a, chosen = _selected(input, labels, index)
    if isinstance(chosen, Regions):
        deviations = a.reshape(-1) - chosen.spread(_mean(a, chosen))
    elif a.dtype.kind in "fc":  # as in SciPy, one region's deviations keep the input's dtype
        deviations = a - _mean(asarray(a, np.promote_types(a.dtype, np.float32)), chosen).astype(a.dtype)
    else:
        deviations = a - _mean(a, chosen)
    return _in_order(_mean(deviations * deviations.conj(), chosen), chosen)


def standard_deviation(input: _Operand, labels: _Optional = None, index: _Optional = None) -> ndarray:
    """Return the standard deviation of each region, or NaN for an empty one."""
    return apply("sqrt", (variance(input, labels, index),))


def center_of_mass(
    input: _Operand, labels: _Optional = None, index: _Optional = None
) -> tuple[ndarray, ...] | list[ndarray]:
    """Return the centre of mass of one region as a tuple, or those of several as a list of arrays."""
    a, chosen = _selected(input, labels, index)
    if a.ndim == 0:
        raise IndexError("an array of no dimensions has no centre of mass")
    mass, centre = _sum(a, chosen), []
    for axis, length in enumerate(a.shape):
        places = _core.sequence(np.float64, length, 0, 1).reshape(length, *[1] * (a.ndim - 1 - axis))
        centre.append(_in_order(_sum(a * places, chosen) / mass, chosen))
    return list(_core.stack(centre, centre[0].ndim)) if isinstance(chosen, Regions) else tuple(centre)


def _extreme(a: ndarray, chosen: ndarray | Regions | None, greatest: bool) -> ndarray:
    if isinstance(chosen, Regions):
        return chosen.in_index_order(chosen.extremes(a.reshape(-1), greatest))
    values = _elements(a, chosen)
    return values.max() if greatest else values.min()


def _extreme_and_position(a: ndarray, chosen: ndarray | Regions | None, greatest: bool) -> tuple[ndarray, _Positions]:
    flat = a.reshape(-1)
    if isinstance(chosen, Regions):
        values = chosen.extremes(flat, greatest)
        positions = chosen.in_index_order(chosen.first_positions(flat, values)).get().reshape(-1)
        indices = [each.tolist() for each in np.unravel_index(positions, a.shape)]
        return chosen.in_index_order(values), list(zip(*indices, strict=True))
    members = None if chosen is None else _core.flatnonzero(chosen)
    values = flat if members is None else flat[members]
    place = values.argmax() if greatest else values.argmin()
    position = int(place if members is None else members[place])
    return flat[position].copy(), tuple(map(int, np.unravel_index(position, a.shape)))


def minimum(input: _Operand, labels: _Optional = None, index: _Optional = None) -> ndarray:
    """Return the least value of each region."""
    return _extreme(*_selected(input, labels, index), greatest=False)


def maximum(input: _Operand, labels: _Optional = None, index: _Optional = None) -> ndarray:
    """Return the greatest value of each region."""
    return _extreme(*_selected(input, labels, index), greatest=True)


def minimum_position(input: _Operand, labels: _Optional = None, index: _Optional = None) -> _Positions:
    """Return where each region first has its least value. Waits."""
    return _extreme_and_position(*_selected(input, labels, index), greatest=False)[1]


def maximum_position(input: _Operand, labels: _Optional = None, index: _Optional = None) -> _Positions:
    """Return where each region first has its greatest value. Waits."""
    return _extreme_and_position(*_selected(input, labels, index), greatest=True)[1]


def extrema(
    input: _Operand, labels: _Optional = None, index: _Optional = None
) -> tuple[ndarray, ndarray, _Positions, _Positions]:
    """Return the least and greatest values of each region, and their positions. Waits."""
    a, chosen = _selected(input, labels, index)
    least, least_at = _extreme_and_position(a, chosen, greatest=False)
    greatest, greatest_at = _extreme_and_position(a, chosen, greatest=True)
    return least, greatest, least_at, greatest_at


def median(input: _Operand, labels: _Optional = None, index: _Optional = None) -> ndarray:
    """Return the median of each region."""
    a, chosen = _selected(input, labels, index)
    if isinstance(chosen, Regions):
        return chosen.in_index_order(chosen.medians(a.reshape(-1)))
    return gpupool.median(_elements(a, chosen))


def _check_index(labels: _Optional, index: _Optional) -> None:
    if labels is None and index is not None:
        raise ValueError("index without defined labels")


def histogram(
    input: _Operand, min: float, max: float, bins: int, labels: _Optional = None, index: _Optional = None
) -> ndarray | list[ndarray | None] | None:
    """Return the counts in equal bins. With an index it waits, and a region that is empty gives None."""
    _check_index(labels, index)
    a, chosen = _selected(input, labels, index)
    edges = np.linspace(on_host(min), on_host(max), bins + 1)
    if not isinstance(chosen, Regions):
        values = _elements(a, chosen)
        return gpupool.histogram(values, edges)[0] if values.size or index is None else None
    if edges[0] > edges[-1]:
        raise ValueError(f"a histogram's min cannot exceed its max, but they are {min} and {max}")
    flat = asarray(a, np.float64).reshape(-1)
    counted = (chosen.slots >= 0) & (flat >= edges[0]) & (flat <= edges[-1])
    cells = chosen.slots * bins + _core.searchsorted(asarray(edges[1:-1]), flat, True)
    counts = slot_sizes(apply("where", (counted, cells, -1)).astype(np.int32), chosen.count * bins)
    rows = chosen.in_index_order(counts.reshape(chosen.count, bins)).astype(np.int64).reshape(chosen.count, bins)
    sizes = chosen.in_index_order(chosen.sizes).reshape(-1).tolist()
    return [row if size else None for row, size in zip(rows, sizes, strict=True)]


def labeled_comprehension(
    input: _Operand,
    labels: _Optional,
    index: _Optional,
    func: Callable[..., Any],
    out_dtype: DTypeLike,
    default: Any,
    pass_positions: bool = False,
) -> Any:
    """Call `func` with each region's values, and perhaps their flat positions. An empty region gives `default`. Waits.

    With an `out_dtype` of `object`, the results for several regions come as a list.
    """
    _check_index(labels, index)
    a, chosen = _selected(input, labels, index)
    flat = a.reshape(-1)
    if isinstance(chosen, Regions):
        positions = _core.argsort(chosen.slots, 0, False)
        starts, stops = (chosen.in_index_order(each) for each in chosen.bounds())
        shape, runs = starts.shape, list(map(slice, starts.reshape(-1).tolist(), stops.reshape(-1).tolist()))
    else:
        positions = gpupool.arange(a.size) if chosen is None else _core.flatnonzero(chosen)
        shape, runs = (), [slice(0, positions.size)]
    arguments = [flat[positions], positions] if pass_positions else [flat[positions]]
    if index is None:
        return func(*arguments)
    results = [func(*(each[run] for each in arguments)) if run.stop > run.start else default for run in runs]
    if np.dtype(out_dtype) == object:
        return results if shape else results[0]
    out = _core.empty(len(results), out_dtype)
    for i, result in enumerate(results):
        out[i] = math.nan if result is None else result
    return out.reshape(shape)
