"""Changing shapes and the order of axes. The results are views wherever NumPy's are."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import broadcast_shapes

from gpupool import _core
from gpupool._common import all_axes, cast_safely, check_cast, normalize_axis_index, overlap
from gpupool._core import apply, asarray, checked_axes, is_contiguous, ndarray, same_buffer
from gpupool._creation import memory_order
from gpupool._numpy_versions import result_type

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Axes, _Operand, _Shape

__all__ = [
    "atleast_1d", "atleast_2d", "atleast_3d", "broadcast", "broadcast_arrays", "broadcast_shapes", "broadcast_to",
    "copyto", "expand_dims", "flip", "fliplr", "flipud", "isfortran", "matrix_transpose", "may_share_memory",
    "moveaxis", "ndim", "permute_dims", "ravel", "reshape", "rollaxis", "rot90", "shape", "shares_memory", "size",
    "squeeze", "swapaxes", "transpose", "trim_zeros",
]  # fmt: skip


def shape(a: Any) -> tuple[int, ...]:
    """Return the shape."""
    return a.shape if isinstance(a, ndarray) else np.shape(a)


def ndim(a: Any) -> int:
    """Return the number of dimensions."""
    return len(shape(a))


def size(a: Any, axis: int | None = None) -> int:
    """Return the number of elements, in all or along an axis."""
    return shape(a)[axis] if axis is not None else a.size if isinstance(a, ndarray) else np.size(a)


def reshape(
    a: _Operand,
    /,
    shape: _Shape | None = None,
    order: str = "C",
    *,
    newshape: _Shape | None = None,
    copy: bool | None = None,
) -> ndarray:
    """Return the elements in another shape."""
    a = asarray(a)
    if (shape := newshape if shape is None else shape) is None:
        raise TypeError("reshape needs a shape")
    if order == "C" and copy is None:
        return a.reshape(shape)
    if isinstance(copy, str):
        raise ValueError(f"copy must be True, False or None, not {copy!r}")
    if (order := (order or "C").upper()) not in ("C", "F", "A"):
        raise ValueError(f"order must be 'C', 'F' or 'A', not {order!r}")
    by_columns = order == "F" or (order == "A" and a.flags.f_contiguous and not a.flags.c_contiguous)
    result = a.T.reshape(np.atleast_1d(shape)[::-1].tolist()).T if by_columns else a.reshape(shape)  # type: ignore[arg-type]
    if copy is False and not same_buffer(a, result):
        raise ValueError("copy=False, but these strides cannot take the new shape")
    return result.copy("K") if copy and same_buffer(a, result) else result


def _memory_walk(a: ndarray) -> list[int]:
    """Return the axes from the slowest to the fastest. As in NumPy, one that is broadcast does not compare."""
    strides = [abs(stride) if length > 1 else 0 for length, stride in zip(a.shape, a.strides, strict=True)]
    fastest_first: list[int] = []
    for axis in reversed(range(a.ndim)):
        slower = [place for place, other in enumerate(fastest_first) if 0 < strides[axis] < strides[other]]
        fastest_first.insert(min(slower, default=len(fastest_first)), axis)
    return fastest_first[::-1]


def ravel(a: _Operand, order: str | None = "C") -> ndarray:
    """Return the elements as a contiguous vector."""
    return asarray(a).ravel(order)


def ravel_in_order(a: ndarray, order: str | None) -> ndarray:
    """Do the work of `ndarray.ravel` where the order is not "C", or the array is not contiguous."""
    if order not in ("C", None):
        a = a.transpose(_memory_walk(a) if order in ("K", "k") else memory_order(a, order))
    return (a if is_contiguous(a) else a.copy()).reshape(-1)


def transpose(a: _Operand, axes: Sequence[int] | None = None) -> ndarray:
    """Permute the axes, by default into reverse order."""
    return asarray(a).transpose(axes)


permute_dims = transpose


def swapaxes(a: _Operand, axis1: int, axis2: int) -> ndarray:
    """Exchange two axes."""
    return asarray(a).swapaxes(axis1, axis2)


def matrix_transpose(x: _Operand, /) -> ndarray:
    """Exchange the last two axes."""
    return asarray(x).mT


def moveaxis(a: _Operand, source: int | Sequence[int], destination: int | Sequence[int]) -> ndarray:
    """Move some axes, and keep the others in order."""
    return _core.moveaxis(asarray(a), source, destination)


def rollaxis(a: _Operand, axis: int, start: int = 0) -> ndarray:
    """Move an axis to just before axis `start`."""
    a = asarray(a)
    if not -(ndim := a.ndim) <= start <= ndim:
        raise np.exceptions.AxisError(f"start is {start}, but must be from {-ndim} to {ndim}")
    axis, start = normalize_axis_index(axis, ndim), start + ndim if start < 0 else start
    return _core.moveaxis(a, axis, start - 1 if axis < start else start)


def expand_dims(a: _Operand, axis: int | Sequence[int] = 0) -> ndarray:
    """Insert axes of length 1."""
    return _core.expand_dims(asarray(a), axis)


def squeeze(a: _Operand, axis: _Axes = None) -> ndarray:
    """Remove axes of length 1."""
    return asarray(a).squeeze(axis)


def _at_least(arrays: Sequence[_Operand], keys: Sequence[Any]) -> Any:
    if len(arrays) != 1:
        return tuple(_at_least([each], keys) for each in arrays)
    a = asarray(arrays[0])
    return a[keys[a.ndim]] if a.ndim < len(keys) else a


def atleast_1d(*arys: _Operand) -> Any:
    """Return each array with at least one dimension."""
    return _at_least(arys, [None])


def atleast_2d(*arys: _Operand) -> Any:
    """Return each array with at least two dimensions."""
    return _at_least(arys, [(None, None), None])


def atleast_3d(*arys: _Operand) -> Any:
    """Return each array with at least three dimensions."""
    return _at_least(arys, [(None, None, None), (None, ..., None), (..., None)])


def broadcast_to(array: _Operand, shape: _Shape) -> ndarray:
    """Return a read-only view, repeated to fill `shape`."""
    return _core.broadcast(asarray(array), shape)


def broadcast_arrays(*args: _Operand) -> tuple[ndarray, ...]:
    """Return views of one shape."""
    return _core.broadcast_arrays(args)


def flip(m: _Operand, axis: _Axes = None) -> ndarray:
    """Reverse some axes, by default all."""
    return _core.flip(asarray(m), axis)


def fliplr(m: _Operand) -> ndarray:
    """Reverse the second axis."""
    return flip(m, 1)


def flipud(m: _Operand) -> ndarray:
    """Reverse the first axis."""
    return flip(m, 0)


def rot90(m: _Operand, k: int = 1, axes: tuple[int, int] = (0, 1)) -> ndarray:
    """Turn by quarters, from the first of `axes` towards the second."""
    m = asarray(m)
    first, second = checked_axes(axes, m.ndim)
    turns = operator.index(k) % 4
    if turns % 2 == 0:
        return flip(m, (first, second) if turns else ())
    return flip(m, second if turns == 1 else first).swapaxes(first, second)


def copyto(dst: ndarray, src: _Operand, casting: str = "same_kind", where: _Operand | None = None) -> None:
    """Copy values into an array, perhaps only where a mask is true."""
    if not isinstance(dst, ndarray):
        raise TypeError(f"copyto writes to a gpupool array, not {type(dst).__name__}; see ndarray.get(out=...)")
    weak = type(src) in (bool, int, float, complex)
    values: Any = src if weak else asarray(src)
    check_cast(result_type(values, dst.dtype) if weak else values.dtype, dst.dtype, casting)
    if where is None:
        dst[...] = values
    else:
        values = asarray(values, dst.dtype)
        while values.ndim > dst.ndim and len(values) == 1:
            values = values[0]
        apply("where", (cast_safely(where, np.dtype(bool)), values, dst), dst)


def may_share_memory(a: object, b: object, max_work: object = None) -> bool:
    """Return whether two arrays' ranges of bytes overlap."""
    return isinstance(a, ndarray) and isinstance(b, ndarray) and overlap(a, b)


def shares_memory(a: object, b: object, max_work: int = -1) -> bool:
    """Return whether two arrays have a byte in common."""
    if not (isinstance(a, ndarray) and isinstance(b, ndarray) and overlap(a, b)):
        return False
    # NumPy decides from the layouts alone, so arrays over memory that is never read can stand in.
    return bool(np.shares_memory(*(np.asarray(_Layout(each)) for each in (a, b)), max_work or 0))  # type: ignore[call-arg, arg-type]


class _Layout:
    def __init__(self, a: ndarray) -> None:
        place = {"data": (4096 + a._offset, True), "shape": a.shape, "strides": a.strides}
        self.__array_interface__ = {"version": 3, "typestr": a.dtype.str, **place}


def isfortran(a: ndarray) -> bool:
    """Return whether the array is column-major and not also row-major."""
    return a.flags.fnc


def trim_zeros(filt: _Operand, trim: str = "fb", axis: _Axes = None) -> ndarray:
    """Return a view without the zeros at the front (f) or the back (b) of some axes. It waits, to find them."""
    a, trim = asarray(filt), trim.lower()
    if trim not in ("fb", "bf", "f", "b"):
        raise ValueError(f"trim must be 'f', 'b' or 'fb', not {trim!r}")
    key = [slice(None)] * a.ndim
    for which in all_axes(axis, a.ndim):
        used = a.any(tuple(other for other in range(a.ndim) if other != which))
        if not used.any():
            key[which] = slice(0)
        else:
            stop = used.size - int(used[::-1].argmax()) if "b" in trim else None
            key[which] = slice(int(used.argmax()) if "f" in trim else 0, stop)
    return a[tuple(key)]


class broadcast:
    """The arrays as `values` of one shape, and that shape."""

    def __init__(self, *arrays: _Operand) -> None:
        self.values = broadcast_arrays(*arrays)
        self.shape = self.values[0].shape if arrays else ()
        self.size, self.numiter = math.prod(self.shape), len(arrays)
        self.nd = self.ndim = len(self.shape)
