"""Taking and putting elements by position."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import cast_safely, flat_or_axis, into, on_host
from gpupool._core import CLIP, RAISE, WRAP, apply, asarray, broadcast, is_contiguous, ndarray

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable, Sequence

    from numpy.typing import NDArray

    from gpupool._core import _Operand

__all__ = [
    "argwhere", "choose", "compress", "diag_indices", "diag_indices_from", "diagonal", "extract", "fill_diagonal",
    "flatnonzero", "ix_", "mask_indices", "nonzero", "place", "put", "put_along_axis", "putmask", "ravel_multi_index",
    "take", "take_along_axis", "tril_indices", "tril_indices_from", "triu_indices", "triu_indices_from",
    "unravel_index",
]  # fmt: skip


def index_array(item: Any) -> tuple[ndarray] | tuple[ndarray, int, int]:
    """Return an item of a key as an array, with its least and greatest values if they are integers on the host."""
    if hasattr(item, "__cupy_get_ndarray__"):
        return (asarray(item),)
    try:
        values = np.asarray(item)
    except TypeError:  # a list of gpupool arrays
        return (asarray(item),)
    if values.size == 0 and not isinstance(item, np.ndarray):
        return (asarray(values, np.int64),)
    if values.dtype.kind not in "biu":
        raise IndexError(
            "only integers, slices (`:`), ellipsis (`...`), None and integer or boolean arrays are valid indices"
        )
    if values.dtype.kind == "b" or values.size == 0:
        return (asarray(values),)
    return asarray(values), int(values.min()), int(values.max())


def _positions(indices: _Operand, length: int, mode: str) -> tuple[ndarray, int]:
    """Return integers on the device, and how the device is to treat their bounds."""
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    positions, *bounds = (indices,) if isinstance(indices, ndarray) else index_array(indices)
    known_inside = bool(bounds) and -length <= bounds[0] <= bounds[1] < length
    treatment = CLIP if mode == "clip" else WRAP if mode == "wrap" or known_inside else RAISE
    return asarray(positions, np.int64) if positions.dtype.kind == "b" else positions, treatment


def take(
    a: _Operand, indices: _Operand, axis: int | None = None, out: ndarray | None = None, mode: str = "raise"
) -> ndarray:
    """Return the elements at some positions of an axis. Checking positions that are on the device may wait."""
    a, axis = flat_or_axis(a, axis)
    positions, treatment = _positions(indices, a.shape[axis], mode)
    return into(out, _core.take(a, positions, axis, treatment))


def take_along_axis(a: _Operand, indices: _Operand, axis: int | None = -1) -> ndarray:
    """Return, for each line along an axis, its elements at that line of `indices`."""
    a = asarray(a)
    return _core.take_along_axis(a.reshape(-1) if axis is None else a, asarray(indices), axis or 0, RAISE)


def _write_flat(a: ndarray, positions: ndarray, treatment: int, values: _Operand) -> None:
    flat = (a if is_contiguous(a) else a.copy()).reshape(-1)
    _core.put_along_axis(flat, positions, 0, treatment, values)
    if not is_contiguous(a):
        a[...] = flat.reshape(a.shape)


def put_along_axis(arr: ndarray, indices: _Operand, values: _Operand, axis: int | None) -> None:
    """Write where take_along_axis reads."""
    if axis is None:
        _write_flat(arr, asarray(indices), RAISE, values)
    else:
        _core.put_along_axis(arr, asarray(indices), axis, RAISE, values)


def cycled(values: _Operand, count: int, dtype: np.dtype[Any]) -> ndarray:
    """Return `count` of the values, starting again as often as needed."""
    flat = asarray(values, dtype).reshape(-1)
    if flat.size in (1, count):
        return _core.broadcast(flat, (count,))
    return _core.take(flat, _core.sequence(np.int64, count, 0, 1), 0, WRAP)


def put(a: ndarray, ind: _Operand, v: _Operand, mode: str = "raise") -> None:
    """Write values at positions of the flattened array."""
    positions, treatment = _positions(ind, a.size, mode)
    if (v := asarray(v, a.dtype)).size:
        _write_flat(a, positions.reshape(-1), treatment, cycled(v, positions.size, a.dtype))


def putmask(a: ndarray, mask: _Operand, values: _Operand) -> None:
    """Where the mask is true, write the value that has the same flat position."""
    mask, values = asarray(mask).reshape(a.shape), cast_safely(values, a.dtype)
    if values.size:
        apply("where", (mask, cycled(values, a.size, a.dtype).reshape(a.shape), a), a)


def choose(a: _Operand, choices: Iterable[_Operand], out: ndarray | None = None, mode: str = "raise") -> ndarray:
    """Return, at each position, the element of the choice that `a` names."""
    is_stacked = isinstance(choices, ndarray) and len(choices) > 0
    options = asarray(choices) if is_stacked else _core.stack([*_core.broadcast_arrays(tuple(choices))], 0)  # type: ignore[arg-type]
    positions, treatment = _positions(asarray(a), len(options), mode)
    spread = _core.broadcast_arrays((positions, options[0]))[0]
    if treatment == RAISE and not _core.is_within(positions, 0, len(options) - 1):
        raise ValueError("invalid entry in choice array")
    options = options[(slice(None), *[None] * (spread.ndim + 1 - options.ndim))]
    return into(out, _core.take_along_axis(options, spread[None], 0, CLIP if treatment == CLIP else WRAP)[0])


def flatnonzero(a: _Operand) -> ndarray:
    """Return the flat positions of the true elements. It waits, to learn how many there are."""
    return _core.flatnonzero(asarray(a))


def _unravel(flat: ndarray, shape: Sequence[int]) -> tuple[ndarray, ...]:
    coordinates = []
    for length in shape[:0:-1]:
        coordinates.append(flat % length)
        flat = flat // length
    return (flat, *coordinates[::-1])


def nonzero(a: _Operand) -> tuple[ndarray, ...]:
    """Return the coordinates of the true elements, an array for each axis."""
    a = asarray(a)
    if a.ndim == 0:
        raise ValueError("Calling nonzero on 0d arrays is not allowed.")
    return _unravel(flatnonzero(a), a.shape)


def argwhere(a: _Operand) -> ndarray:
    """Return the coordinates of the true elements, a row for each."""
    a = asarray(a)
    return _core.concatenate([axis[:, None] for axis in _unravel(flatnonzero(a), a.shape)], 1)[:, : a.ndim]


def compress(condition: _Operand, a: _Operand, axis: int | None = None, out: ndarray | None = None) -> ndarray:
    """Return the positions of an axis at which a vector is true."""
    condition = asarray(condition)
    if condition.ndim != 1:
        raise ValueError("condition must be a 1-d array")
    return take(a, flatnonzero(condition), axis, out)


def extract(condition: _Operand, arr: _Operand) -> ndarray:
    """Return the elements at which the condition is true."""
    return take(arr, flatnonzero(condition))


def _by_columns(order: str | None) -> bool:
    if order not in ("C", "F", "c", "f", None):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return order in ("F", "f")


def _lengths(shape: int | Sequence[int]) -> tuple[int, ...]:
    lengths = np.broadcast_shapes(on_host(shape))  # this call checks each length
    if math.prod(lengths) >= 2**63:
        raise ValueError(f"an array of shape {lengths} has more positions than int64 holds")
    return lengths


def unravel_index(indices: _Operand, shape: int | Sequence[int], order: str = "C") -> tuple[ndarray, ...]:
    """Return the coordinates of flat positions."""
    flat, lengths = asarray(indices), _lengths(shape)
    if flat.dtype.kind not in "biu":
        raise TypeError("only int indices permitted")
    if not _core.is_within(flat, 0, math.prod(lengths) - 1):
        raise ValueError(f"an index is out of bounds for an array of shape {lengths}")
    if not lengths and flat.ndim:
        raise ValueError(f"an array of no dimensions has one position, not a shape {flat.shape} of them")
    flat = flat.astype(np.int64, copy=len(lengths) < 2)  # with one axis, this array is the result
    coordinates = _unravel(flat, lengths[::-1])[::-1] if _by_columns(order) else _unravel(flat, lengths)
    return coordinates[: len(lengths)]


def ravel_multi_index(
    multi_index: Iterable[_Operand], dims: Sequence[int], mode: str = "raise", order: str = "C"
) -> ndarray:
    """Return the flat positions of coordinates."""
    flat, lengths = None, _lengths(dims)
    for coordinate, length in list(zip(multi_index, lengths, strict=True))[:: -1 if _by_columns(order) else 1]:
        given, treatment = _positions(asarray(coordinate), length, mode)
        at = given.astype(np.int64, casting="same_kind", copy=len(lengths) < 2)  # with one axis, it may be the result
        if (treatment == RAISE or length == 0) and not _core.is_within(at, 0, length - 1):
            raise ValueError("invalid entry in coordinates array")
        if treatment == CLIP:
            at = at.clip(0, length - 1)
        elif treatment == WRAP:
            at = at % length
        flat = at if flat is None else flat * length + at
    return asarray(0) if flat is None else flat


def ix_(*args: _Operand) -> tuple[ndarray, ...]:
    """Return vectors of positions, shaped so that as a key they select every combination."""
    vectors = [vector if isinstance(vector, ndarray) else index_array(vector)[0] for vector in args]
    if any(vector.ndim != 1 for vector in vectors):
        raise ValueError("Cross index must be 1 dimensional")
    vectors = [flatnonzero(vector) if vector.dtype.kind == "b" else vector for vector in vectors]
    return tuple(v.reshape(*[1] * axis, v.size, *[1] * (len(args) - axis - 1)) for axis, v in enumerate(vectors))


def diagonal(a: _Operand, offset: int = 0, axis1: int = 0, axis2: int = 1) -> ndarray:
    """Return a view in which a diagonal is the last axis."""
    return asarray(a).diagonal(offset, axis1, axis2)


def fill_diagonal(a: ndarray, val: _Operand, wrap: bool = False) -> None:
    """Write to the elements whose coordinates are all equal. With `wrap`, a tall matrix's diagonal starts again."""
    if a.ndim < 2 or (a.ndim > 2 and len(set(a.shape)) > 1):
        raise ValueError(f"an array of shape {a.shape} has no diagonal")
    if wrap and a.ndim == 2:
        step = a.shape[1] + 1
        put(a, _core.sequence(np.int64, -(-a.size // step), 0, step), val, "wrap")
    elif (val := asarray(val, a.dtype)).size:
        line = _core.view(a, [min(a.shape)], [sum(a.strides)])
        line[...] = cycled(val, line.size, a.dtype)


def diag_indices(n: int, ndim: int = 2) -> tuple[ndarray, ...]:
    """Return the coordinates of the main diagonal."""
    return (_core.sequence(np.int64, max(n, 0), 0, 1),) * ndim


def _row_spans(firsts: NDArray[np.int64], lengths: NDArray[np.int64]) -> tuple[ndarray, ndarray]:
    """Return the coordinates of a span of columns in each row, given each span's first column and its length."""
    ends = np.cumsum(lengths)
    numbers = _core.sequence(np.int64, int(lengths.sum()), 0, 1)
    rows = _core.searchsorted(asarray(ends[:-1]), numbers, True)
    return rows, numbers - _core.take(asarray(ends - lengths - firsts), rows, 0, WRAP)


def _diagonal_columns(n: int, k: int, m: int | None) -> tuple[NDArray[np.int64], int]:
    """Return the column at which diagonal `k` meets each row, clipped to the matrix's edges, and the width."""
    rows, columns = np.broadcast_shapes((n, n if m is None else m))  # this call checks each length
    first = min(max(operator.index(k), -rows), columns)
    return np.arange(first, first + rows, dtype=np.int64).clip(0, columns), columns


def tril_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    """Return the coordinates at and below diagonal `k`."""
    lengths = _diagonal_columns(n, operator.index(k) + 1, m)[0]
    return _row_spans(np.zeros_like(lengths), lengths)


def triu_indices(n: int, k: int = 0, m: int | None = None) -> tuple[ndarray, ...]:
    """Return the coordinates at and above diagonal `k`."""
    firsts, width = _diagonal_columns(n, k, m)
    return _row_spans(firsts, width - firsts)


def diag_indices_from(arr: ndarray) -> tuple[ndarray, ...]:
    """Return the coordinates of an array's main diagonal."""
    if arr.ndim < 2 or len(set(arr.shape)) > 1:
        raise ValueError(f"an array of shape {arr.shape} has no main diagonal")
    return diag_indices(len(arr), arr.ndim)


def _matrix_shape(arr: ndarray) -> tuple[int, int]:
    if arr.ndim != 2:
        raise ValueError("input array must be 2-d")
    return arr.shape[0], arr.shape[1]


def tril_indices_from(arr: ndarray, k: int = 0) -> tuple[ndarray, ...]:
    """Return the coordinates at and below a matrix's diagonal `k`."""
    rows, columns = _matrix_shape(arr)
    return tril_indices(rows, k, columns)


def triu_indices_from(arr: ndarray, k: int = 0) -> tuple[ndarray, ...]:
    """Return the coordinates at and above a matrix's diagonal `k`."""
    rows, columns = _matrix_shape(arr)
    return triu_indices(rows, k, columns)


def mask_indices(n: int, mask_func: Callable[[ndarray, int], ndarray], k: int = 0) -> tuple[ndarray, ...]:
    """Return the coordinates that a function such as `triu` keeps of a square matrix."""
    return nonzero(mask_func(broadcast(asarray(1), (n, n)).copy(), k))


def place(arr: ndarray, mask: _Operand, vals: _Operand) -> None:
    """Write successive values where the mask is true."""
    positions, vals = flatnonzero(asarray(mask).reshape(arr.shape)), cast_safely(vals, arr.dtype)
    if positions.size and not vals.size:
        raise ValueError(f"there are no values for the {positions.size} places where the mask is true")
    put(arr, positions, vals, "wrap")
