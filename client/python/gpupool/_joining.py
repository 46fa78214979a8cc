"""Joining, splitting, repeating and shifting arrays."""

from __future__ import annotations

import itertools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import (
    along,
    check_cast,
    flat_or_axis,
    into,
    listed_axes,
    normalize_axis_index,
    on_host,
    one_axis,
)
from gpupool._core import WRAP, asarray, broadcast, ndarray
from gpupool._errors import UnsupportedError
from gpupool._indexing import cycled, index_array
from gpupool._manipulation import atleast_1d, atleast_2d, atleast_3d, expand_dims, moveaxis
from gpupool._numpy_versions import result_type

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from gpupool._core import _Axes, _DType, _Operand

    _Arrays = Iterable[_Operand]
    _Cuts = int | Sequence[int] | ndarray

__all__ = [
    "append", "array_split", "c_", "column_stack", "concat", "concatenate", "delete", "dsplit", "dstack", "hsplit",
    "hstack", "insert", "r_", "repeat", "resize", "roll", "split", "stack", "tile", "unstack", "vsplit", "vstack",
]  # fmt: skip

_MOST_AXES_ROLLED_AT_ONCE = 3  # each one doubles the count of jobs


def _check_casts(arrays: list[ndarray], dtype: _DType, casting: str) -> None:
    for a in arrays if dtype is not None else ():
        check_cast(a.dtype, np.dtype(dtype), casting)


def concatenate(
    tup: _Arrays, axis: int | None = 0, out: ndarray | None = None, *, dtype: _DType = None, casting: str = "same_kind"
) -> ndarray:
    """Join arrays along an axis, or with None, flattened."""
    arrays = [asarray(a) if axis is not None else asarray(a).reshape(-1) for a in tup]
    _check_casts(arrays, dtype, casting)
    return into(out, _core.concatenate(arrays, 0 if axis is None else one_axis(axis), dtype), casting)


concat = concatenate


def stack(
    tup: _Arrays, axis: int = 0, out: ndarray | None = None, *, dtype: _DType = None, casting: str = "same_kind"
) -> ndarray:
    """Join arrays of one shape along a new axis."""
    arrays = [asarray(a) for a in tup]
    _check_casts(arrays, dtype, casting)
    return into(out, _core.stack(arrays, one_axis(axis), dtype), casting)


def vstack(tup: _Arrays, *, dtype: _DType = None, casting: str = "same_kind") -> ndarray:
    """Join arrays as rows."""
    return concatenate(map(atleast_2d, tup), 0, dtype=dtype, casting=casting)


def hstack(tup: _Arrays, *, dtype: _DType = None, casting: str = "same_kind") -> ndarray:
    """Join arrays along the second axis, or vectors end to end."""
    arrays = [atleast_1d(a) for a in tup]
    return concatenate(arrays, 1 if arrays and arrays[0].ndim > 1 else 0, dtype=dtype, casting=casting)


def dstack(tup: _Arrays) -> ndarray:
    """Join arrays along the third axis."""
    return concatenate(map(atleast_3d, tup), 2)


def column_stack(tup: _Arrays) -> ndarray:
    """Join arrays along the second axis, taking vectors as columns."""
    return concatenate((a if a.ndim > 1 else a.reshape(-1, 1) for a in map(asarray, tup)), 1)


def append(arr: _Operand, values: _Operand, axis: int | None = None) -> ndarray:
    """Join two arrays, by default flattened."""
    return concatenate((arr, values), axis)


def _flat_or_own_axis(arr: _Operand, axis: int | None) -> tuple[ndarray, int]:
    """As flat_or_axis, but an array of no dimensions has no axis to name."""
    arr = asarray(arr)
    return (arr.reshape(-1), 0) if axis is None else (arr, normalize_axis_index(axis, arr.ndim))


def delete(arr: _Operand, obj: Any, axis: int | None = None) -> ndarray:
    """Return a copy without some positions of an axis."""
    arr, axis = _flat_or_own_axis(arr, axis)
    length = arr.shape[axis]
    if isinstance(obj, int | np.integer) and not isinstance(obj, bool):
        if not -length <= obj < length:
            raise IndexError(f"index {obj} is out of bounds for axis {axis} with size {length}")
        obj = slice(int(obj) % length, int(obj) % length + 1)
    if isinstance(obj, slice) and abs((gone := range(length)[obj]).step) == 1:
        first = min(gone[0], gone[-1]) if gone else 0
        before, after = arr[along(axis, slice(first))], arr[along(axis, slice(first + len(gone), None))]
        return _core.concatenate([before, after], axis)
    if not isinstance(obj, slice):
        obj = obj if isinstance(obj, ndarray) else index_array(obj)[0]
        if obj.dtype.kind == "b" and obj.shape != (length,):
            raise ValueError(f"a mask for an axis of {length} must be a vector as long, but has shape {obj.shape}")
    kept = _core.empty(length, bool, arr)
    kept.fill(True)
    kept[obj] = False
    return arr[along(axis, kept)]


def unstack(x: _Operand, /, *, axis: int = 0) -> tuple[ndarray, ...]:
    """Return a view for each position along an axis."""
    return tuple(moveaxis(x, axis, 0))


def _split(a: ndarray, cuts: Any, axis: int, must_be_equal: bool) -> list[ndarray]:
    if type(cuts) is int or np.ndim(cuts := on_host(cuts)) == 0:
        return _core.split_evenly(a, cuts, axis, must_be_equal)
    axis = normalize_axis_index(axis, a.ndim)
    return [a[along(axis, slice(start, stop))] for start, stop in itertools.pairwise([0, *cuts, None])]


def array_split(ary: _Operand, indices_or_sections: _Cuts, axis: int = 0) -> list[ndarray]:
    """Return views between some positions, or a number of views of nearly equal length."""
    return _split(asarray(ary), indices_or_sections, axis, False)


def split(ary: _Operand, indices_or_sections: _Cuts, axis: int = 0) -> list[ndarray]:
    """Return views between some positions, or a number of views of equal length."""
    return _split(asarray(ary), indices_or_sections, axis, True)


def vsplit(ary: _Operand, indices_or_sections: _Cuts) -> list[ndarray]:
    """Split the first axis."""
    if (ary := asarray(ary)).ndim < 2:
        raise ValueError(f"vsplit needs at least two dimensions, but the array has {ary.ndim}")
    return split(ary, indices_or_sections, 0)


def hsplit(ary: _Operand, indices_or_sections: _Cuts) -> list[ndarray]:
    """Split the second axis, or a vector."""
    ary = asarray(ary)
    return split(ary, indices_or_sections, 1 if ary.ndim > 1 else 0)


def dsplit(ary: _Operand, indices_or_sections: _Cuts) -> list[ndarray]:
    """Split the third axis."""
    return split(ary, indices_or_sections, 2)


def tile(A: _Operand, reps: int | Sequence[int]) -> ndarray:
    """Repeat the whole array along each axis."""
    a, counts = asarray(A), [*map(operator.index, np.atleast_1d(on_host(reps)).tolist())]
    rank = max(a.ndim, len(counts))
    pairs = list(zip([1] * (rank - len(counts)) + counts, (1,) * (rank - a.ndim) + a.shape, strict=True))
    spread = a.reshape([each for _, length in pairs for each in (1, length)])
    return (
        broadcast(spread, [each for pair in pairs for each in pair])
        .copy()
        .reshape([count * length for count, length in pairs])
    )


def repeat(a: _Operand, repeats: _Operand, axis: int | None = None) -> ndarray:
    """Repeat each element, all equally or each by its own count. Counts in an array mean a wait."""
    a, axis = flat_or_axis(a, axis)
    before, length, after = a.shape[:axis], a.shape[axis], a.shape[axis + 1 :]
    if isinstance(repeats, int | np.integer):
        spread = broadcast(expand_dims(a, axis + 1), (*before, length, int(repeats), *after))
        return spread.copy().reshape(*before, length * int(repeats), *after)
    counts = asarray(repeats)
    if counts.size and counts.dtype.kind not in "biu":
        raise TypeError(f"repeats must be integers, not {counts.dtype}")
    if counts.ndim > 1 or counts.size not in (1, length):
        raise ValueError(
            f"repeats must be one count, or have the same length as the axis, {length}, not {counts.shape}"
        )
    counts = broadcast(asarray(counts, np.int64), length)
    if not _core.is_within(counts, 0, 2**63 - 1):
        raise ValueError("repeats may not contain negative values.")
    places = _core.sequence(np.int64, int(counts.sum()), 0, 1)
    return _core.take(a, _core.searchsorted(counts.cumsum(), places, True), axis, WRAP)


def roll(a: _Operand, shift: int | Sequence[int] | ndarray, axis: _Axes = None) -> ndarray:
    """Shift elements along axes, or the flattened array, bringing those that fall off back at the start."""
    a = asarray(a)
    if axis is None:
        return roll(a.reshape(-1), shift, 0).reshape(a.shape)
    axes, shape, totals = listed_axes(axis, a.ndim), a.shape, [0] * a.ndim
    amounts = [shift] * len(axes) if type(shift) is int else on_host(shift)
    is_paired = isinstance(amounts, list | tuple) and [*map(type, amounts)] == [int] * len(axes)
    for amount, which in zip(amounts, axes, strict=True) if is_paired else np.broadcast(amounts, axes):
        totals[which] += int(amount)
    moved = [(which, total % shape[which]) for which, total in enumerate(totals) if a.size and total % shape[which]]
    for first in range(0, max(len(moved), 1), _MOST_AXES_ROLLED_AT_ONCE):
        a = _rolled(a, moved[first : first + _MOST_AXES_ROLLED_AT_ONCE])
    return a


def _rolled(a: ndarray, shifts: list[tuple[int, int]]) -> ndarray:
    """Return a copy that is rolled along some axes. Each axis cuts it in two, and each block is copied once."""
    result = _core.empty(a.shape, a.dtype, a)
    parts = [[(slice(None), slice(None))]] * a.ndim  # along each axis, pairs of a new place and an old one
    for axis, shift in shifts:
        parts[axis] = [(slice(shift, None), slice(-shift)), (slice(shift), slice(-shift, None))]
    for block in itertools.product(*parts):
        result[tuple([new for new, _ in block])] = a[tuple([old for _, old in block])]
    return result


def insert(
    arr: _Operand, obj: int | slice | Sequence[int] | ndarray, values: _Operand, axis: int | None = None
) -> ndarray:
    """Return a copy with values before some positions of an axis."""
    arr, axis = _flat_or_own_axis(arr, axis)
    new, length = asarray(values, arr.dtype), arr.shape[axis]
    places = np.arange(*obj.indices(length)) if isinstance(obj, slice) else np.asarray(on_host(obj))
    if places.dtype.kind == "b":
        if places.ndim != 1:
            raise ValueError(f"a mask of positions must be a vector, but has shape {places.shape}")
        places = np.flatnonzero(places)
    if places.size and (
        places.dtype.kind not in "iu" or places.ndim > 1 or not -length <= places.min() <= places.max() <= length
    ):
        raise IndexError(f"{obj} are not positions in or at the end of axis {axis} with size {length}")
    if places.size == 1:  # there may be any number of values
        new = new[(None,) * (arr.ndim - new.ndim)]
        new = moveaxis(new, 0, axis) if places.ndim == 0 else new
        return _inserted_at(arr, axis, places.item(), new)
    places = np.where(places < 0, places + length, places).astype(np.int64)
    places[np.argsort(places, kind="stable")] += np.arange(places.size)
    result = _core.empty((*arr.shape[:axis], length + places.size, *arr.shape[axis + 1 :]), arr.dtype, arr)
    result[along(axis, places)] = new
    # An old element moves on by one for each new one that goes before it.
    olds_before_each_new = asarray(np.sort(places) - np.arange(places.size))
    olds = _core.sequence(np.int64, length, 0, 1)
    result[along(axis, olds + _core.searchsorted(olds_before_each_new, olds, True))] = arr
    return result


def _inserted_at(arr: ndarray, axis: int, place: int, new: ndarray) -> ndarray:
    before, after = arr[along(axis, slice(place))], arr[along(axis, slice(place, None))]
    start, stop = before.shape[axis], before.shape[axis] + new.shape[axis]
    result = _core.empty((*arr.shape[:axis], stop + after.shape[axis], *arr.shape[axis + 1 :]), arr.dtype, arr)
    for part, values in ((slice(start), before), (slice(start, stop), new), (slice(stop, None), after)):
        result[along(axis, part)] = values
    return result


def resize(a: _Operand, new_shape: int | Sequence[int]) -> ndarray:
    """Return the elements in a new shape, repeated or cut short to fill it."""
    a = asarray(a).reshape(-1)
    result = _core.empty(new_shape, a.dtype)
    result[...] = cycled(a, result.size, a.dtype).reshape(result.shape) if a.size else 0
    return result


class _Joiner:
    """Indexed with arrays and numbers, it joins them."""

    def __init__(self, as_columns: bool) -> None:
        self._as_columns = as_columns

    def __getitem__(self, key: Any) -> ndarray:
        items = key if isinstance(key, tuple) else (key,)
        if any(isinstance(item, str | slice) for item in items):
            raise UnsupportedError("r_ and c_ take arrays and numbers, not slices or directives")
        arrays = [atleast_1d(item) for item in items]
        kinds: list[Any] = [item if np.isscalar(item) else a.dtype for item, a in zip(items, arrays, strict=True)]
        dtype = result_type(*kinds)
        if self._as_columns:
            return _core.concatenate([a[:, None] if a.ndim == 1 else a for a in arrays], -1, dtype)
        return _core.concatenate(arrays, 0, dtype)


r_, c_ = _Joiner(as_columns=False), _Joiner(as_columns=True)
