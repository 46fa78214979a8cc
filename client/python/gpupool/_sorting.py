"""Sorting, searching and sets. Every sort is stable, and puts NaNs last."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import flat_or_axis, normalize_axis_index, on_host
from gpupool._core import RAISE, WRAP, apply, asarray, ndarray
from gpupool._lazy import load
from gpupool._manipulation import moveaxis

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from numpy.typing import NDArray

    from gpupool._core import _Operand
    from gpupool._user_kernels import ElementwiseKernel

__all__ = [
    "argpartition", "argsort", "digitize", "intersect1d", "isin", "lexsort", "partition", "searchsorted", "setdiff1d",
    "setxor1d", "sort", "sort_complex", "union1d", "unique", "unique_all", "unique_counts", "unique_inverse",
    "unique_values",
]  # fmt: skip


def _check_kind(kind: str | None, stable: bool | None = None) -> None:
    if kind is not None and stable is not None:
        raise ValueError("a sort takes `kind` or `stable`, not both")
    if kind is not None and kind[:1].lower() not in ("q", "h", "m", "s"):  # NumPy reads only the first letter
        raise ValueError(f"kind must be 'quicksort', 'heapsort', 'mergesort' or 'stable', not {kind!r}")


def sort(
    a: _Operand, axis: int | None = -1, kind: str | None = None, *, descending: bool = False, stable: bool | None = None
) -> ndarray:
    """Return a sorted copy."""
    _check_kind(kind, stable)
    a = asarray(a)
    return _core.sort(a.reshape(-1) if axis is None else a, 0 if axis is None else axis, bool(descending))


def argsort(
    a: _Operand, axis: int | None = -1, kind: str | None = None, *, descending: bool = False, stable: bool | None = None
) -> ndarray:
    """Return the positions that would sort the array."""
    _check_kind(kind, stable)
    return _core.argsort(*flat_or_axis(a, axis), bool(descending))


def sort_complex(a: _Operand) -> ndarray:
    """Return a sorted copy, as complex numbers."""
    result = sort(a)
    if result.dtype.kind == "c":
        return result
    return result.astype(np.complex64 if result.dtype.kind in "iu" and result.itemsize <= 2 else np.complex128)


def lexsort(keys: Iterable[_Operand], axis: int = -1) -> ndarray:
    """Return the positions that sort by the last key, then by the one before, and so on."""
    order = None
    for key in map(asarray, keys):
        if key.ndim == 0 and (order is None or order.ndim == 0):
            order = asarray(0)
        elif order is None:
            order = argsort(key, axis)
        elif key.shape != order.shape:
            raise ValueError("all keys need to be the same shape")
        else:
            order = _core.take_along_axis(
                order, argsort(_core.take_along_axis(key, order, axis, WRAP), axis), axis, WRAP
            )
    if order is None:
        raise TypeError("need sequence of keys with len > 0 in lexsort")
    return order


def _partitioned(a: _Operand, kth: int | Sequence[int], axis: int | None) -> tuple[ndarray, int]:
    a = asarray(a)
    a, axis = flat_or_axis(a, axis if axis is None else normalize_axis_index(axis, a.ndim))
    if type(kth) is int and 0 <= kth < a.shape[axis]:
        return a, axis
    places = np.atleast_1d(on_host(kth))
    if places.dtype.kind == "b" or places.ndim > 1:
        raise ValueError(f"kth is a position or a list of them, not {kth}")
    if places.dtype.kind not in "iu":
        raise TypeError(f"kth must be of integers, not {places.dtype}")
    if a.size and not all(-a.shape[axis] <= place < a.shape[axis] for place in places.tolist()):
        raise ValueError(f"kth(={kth}) out of bounds ({a.shape[axis]})")
    return a, axis


def partition(a: _Operand, kth: int | Sequence[int], axis: int | None = -1) -> ndarray:
    """Return a copy whose element `kth` is in its sorted place. It sorts fully."""
    return sort(*_partitioned(a, kth, axis))


def argpartition(a: _Operand, kth: int | Sequence[int], axis: int | None = -1) -> ndarray:
    """Return the positions that would partition the array. It sorts fully."""
    return argsort(*_partitioned(a, kth, axis))


@functools.cache
def _complex_search() -> ElementwiseKernel:
    return gpupool.ElementwiseKernel(
        "raw T sorted_re, raw T sorted_im, T re, T im, bool after_equals",
        "int64 place",
        "place = search(sorted_re, sorted_im, re, im, after_equals)",
        "search_complex",
        preamble=load("gpupool._kernel").read_template("search_complex.cuh"),
    )


def searchsorted(a: _Operand, v: _Operand, side: str = "left", sorter: _Operand | None = None) -> ndarray:
    """Return where values would go in a sorted vector."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    a = asarray(a)
    if sorter is not None:
        if (sorter := asarray(sorter)).dtype.kind not in "iu":
            raise TypeError(f"the sorter must be of integers, not {sorter.dtype}")
        if sorter.shape != a.shape:
            raise ValueError(f"the sorter has shape {sorter.shape} but the array has {a.shape}")
        a = _core.take(a, sorter, 0, RAISE)
    v = asarray(v)
    if a.ndim != 1 or (dtype := np.promote_types(a.dtype, v.dtype)).kind != "c":
        return _core.searchsorted(a, v, side == "right")
    a, v = asarray(a, dtype), asarray(v, dtype)
    return asarray(_complex_search()(a.real, a.imag, v.real, v.imag, side == "right"))


def digitize(x: _Operand, bins: _Operand, right: bool = False) -> ndarray:
    """Return the bin of each value. It waits to learn whether the edges rise or fall, unless they are in NumPy."""
    x, edges, side = asarray(x), asarray(bins), "left" if right else "right"
    if "c" in (x.dtype.kind, edges.dtype.kind):
        raise TypeError("digitize takes real values and edges")
    if edges.ndim != 1:
        raise ValueError(f"the bins' edges must be a vector, not of shape {edges.shape}")
    if edges.size < 2 or _do_edges_rise(bins if isinstance(bins, np.ndarray) else edges.get()):
        return searchsorted(edges, x, side)
    return edges.size - searchsorted(edges[::-1], x, side)


def _do_edges_rise(edges: NDArray[Any]) -> bool:
    earlier, later = edges[:-1], edges[1:]
    rises, differs = earlier < later, earlier != later
    # The first two edges that differ give the direction. NumPy takes a NaN among them for a fall.
    is_rising = bool(rises[differs.argmax()] or not differs.any())
    if (earlier > later if is_rising else rises).any():
        raise ValueError("bins must be monotonically increasing or decreasing")
    return is_rising


class UniqueAllResult(NamedTuple):
    values: ndarray
    indices: ndarray
    inverse_indices: ndarray
    counts: ndarray


class UniqueCountsResult(NamedTuple):
    values: ndarray
    counts: ndarray


class UniqueInverseResult(NamedTuple):
    values: ndarray
    inverse_indices: ndarray


def _starts_of_runs(items: ndarray, equal_nan: bool) -> ndarray:
    """Return whether each of some sorted items differs from the one before it."""
    is_first = _core.empty(len(items), bool, items)
    is_first[:1] = True
    later, earlier = items[1:], items[:-1]
    if items.ndim > 1:
        (later != earlier).any(tuple(range(1, items.ndim)), is_first[1:])
    elif equal_nan and items.dtype.kind in "fc":
        apply("logical_and", (later != earlier, earlier == earlier), is_first[1:])
    else:
        apply("not_equal", (later, earlier), is_first[1:])
    return is_first


def unique(
    ar: _Operand,
    return_index: bool = False,
    return_inverse: bool = False,
    return_counts: bool = False,
    axis: int | None = None,
    *,
    equal_nan: bool = True,
) -> Any:
    """Return the distinct elements, or slices along an axis, in order. It waits, to learn how many there are."""
    ar = asarray(ar)
    if axis is not None and ar.ndim == 1:
        normalize_axis_index(axis, 1)
        axis = None
    items = ar.reshape(-1) if axis is None else ar.swapaxes(axis, 0)
    count = len(items)
    if axis is None and not (return_index or return_inverse):
        items = sort(items)
    else:
        if axis is None:
            order = argsort(items)
        elif items.size:
            order = lexsort(moveaxis(ar, axis, 0).reshape(count, -1).T[::-1])
        else:
            order = _core.sequence(np.int64, count, 0, 1)
        items = _core.take(items, order, 0, WRAP)
    is_first = _starts_of_runs(items, equal_nan and axis is None)
    firsts = _core.flatnonzero(is_first)

    results = [_core.take(items, firsts, 0, WRAP).swapaxes(0, axis or 0)]
    if return_index:
        results.append(_core.take(order, firsts, 0, WRAP))
    if return_inverse:
        inverse = _core.empty(count, np.int64)
        _core.put_along_axis(inverse, order, 0, WRAP, is_first.cumsum() - 1)
        results.append(inverse.reshape(ar.shape) if axis is None else inverse)
    if return_counts:
        counts = _core.empty(firsts.shape, np.int64, firsts)
        apply("subtract", (firsts[1:], firsts[:-1]), counts[:-1])
        apply("subtract", (count, firsts[-1:]), counts[-1:])
        results.append(counts)
    return tuple(results) if len(results) > 1 else results[0]


def unique_all(x: _Operand, /) -> UniqueAllResult:
    """Return the distinct elements, their first positions, each element's place among them, and their counts."""
    return UniqueAllResult(*unique(x, True, True, True, equal_nan=False))


def unique_counts(x: _Operand, /) -> UniqueCountsResult:
    """Return the distinct elements and their counts."""
    return UniqueCountsResult(*unique(x, return_counts=True, equal_nan=False))


def unique_inverse(x: _Operand, /) -> UniqueInverseResult:
    """Return the distinct elements, and each element's place among them."""
    return UniqueInverseResult(*unique(x, return_inverse=True, equal_nan=False))


def unique_values(x: _Operand, /) -> ndarray:
    """Return the distinct elements. Each NaN is distinct."""
    values: ndarray = unique(x, equal_nan=False)
    return values


def isin(element: _Operand, test_elements: _Operand, assume_unique: bool = False, invert: bool = False) -> ndarray:
    """Return whether each element is among the others."""
    element, table = asarray(element), asarray(test_elements).reshape(-1)
    if table.size == 0:
        return _core.broadcast(asarray(bool(invert)), element.shape).copy()
    if {element.dtype.kind, table.dtype.kind} == {"i", "u"} and np.uint64 in (element.dtype, table.dtype):
        # Only float64 would hold both. So these integers are looked up by their bits, and then compared exactly.
        table = _core.take(table, argsort(asarray(table, np.uint64)), 0, WRAP)
        places = searchsorted(asarray(table, np.uint64), asarray(element, np.uint64))
    else:
        table = sort(table)
        places = searchsorted(table, element)
    # An element that is past the table's end wraps around to its start, which it cannot equal either.
    return apply("not_equal" if invert else "equal", (_core.take(table, places, 0, WRAP), element))


def union1d(ar1: _Operand, ar2: _Operand) -> ndarray:
    """Return the distinct elements of either array."""
    values: ndarray = unique(_core.concatenate([asarray(ar1).reshape(-1), asarray(ar2).reshape(-1)], 0))
    return values


def intersect1d(ar1: _Operand, ar2: _Operand, assume_unique: bool = False, return_indices: bool = False) -> Any:
    """Return the distinct elements of both arrays, and perhaps their first positions in each."""
    ar1, ar2 = asarray(ar1), asarray(ar2)
    dtype = np.promote_types(ar1.dtype, ar2.dtype)
    if not return_indices:
        values = unique(asarray(ar1, dtype))
        return values[isin(values, ar2)]
    (values, firsts), (others, other_firsts) = (unique(asarray(each, dtype), True) for each in (ar1, ar2))
    shared = _core.flatnonzero(isin(values, others))
    values, firsts = (_core.take(each, shared, 0, WRAP) for each in (values, firsts))
    return values, firsts, _core.take(other_firsts, searchsorted(others, values), 0, WRAP)


def setxor1d(ar1: _Operand, ar2: _Operand, assume_unique: bool = False) -> ndarray:
    """Return the distinct elements that just one of the arrays has."""
    parts = [asarray(each).reshape(-1) if assume_unique else unique(each) for each in (ar1, ar2)]
    values = sort(_core.concatenate(parts, 0))
    is_alone = _starts_of_runs(values, equal_nan=False)
    is_alone[:-1] &= is_alone[1:]  # a value is alone if it starts a run, and the next value does too
    return values[is_alone]


def setdiff1d(ar1: _Operand, ar2: _Operand, assume_unique: bool = False) -> ndarray:
    """Return the distinct elements of the first array that the second lacks."""
    values: ndarray = asarray(ar1).reshape(-1) if assume_unique else unique(ar1)
    return values[isin(values, ar2, invert=True)]
