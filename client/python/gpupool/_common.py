"""What the modules of functions share."""

from __future__ import annotations

import operator
import sys
import warnings
from typing import TYPE_CHECKING, Any, SupportsIndex

import numpy as np

from gpupool._core import (
    apply,
    asarray,
    broadcast,
    checked_axes,
    devices,
    is_contiguous,
    ndarray,
    reduce,
    same_buffer,
    use_device,
    view,
)
from gpupool._errors import UnsupportedError
from gpupool._numpy_versions import normalize_axis_index

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Axes, _DType, _Operand

__all__ = ["normalize_axis_index"]


def device_number(device: object) -> int:
    """Return a device's number, given a Device or a number."""
    number = getattr(device, "id", device)
    if not isinstance(number, int | np.integer) or not 0 <= number < 2**31:
        raise UnsupportedError(f"arrays live on Device(0) and up, not on {device!r}; .get() brings one to the host")
    return int(number)


class OnDevice:
    """Makes a device current in a `with` block. None leaves the current one."""

    def __init__(self, device: object) -> None:
        self._number = None if device is None else device_number(device)

    def __enter__(self) -> None:
        if self._number is None:
            return
        self._before = use_device(self._number)
        try:
            devices()
        except BaseException as error:
            use_device(self._before)
            if isinstance(error, ValueError):
                raise UnsupportedError(str(error).removeprefix("device: ")) from None
            raise

    def __exit__(self, *_: object) -> None:
        if self._number is not None:
            use_device(self._before)


def into(out: ndarray | None, result: ndarray, casting: Any = "unsafe") -> ndarray:
    """Return `result`, or copy it into `out` and return that."""
    if out is None:
        return result
    if not isinstance(out, ndarray):
        raise TypeError(f"out must be a gpupool array, not {type(out).__name__}")
    if out.shape != result.shape:
        raise ValueError(f"out has shape {out.shape} but the result has {result.shape}")
    check_cast(result.dtype, out.dtype, casting)
    out[...] = result
    return out


def check_cast(source: np.dtype[Any], target: np.dtype[Any], casting: Any) -> None:
    if not np.can_cast(source, target, casting):
        raise TypeError(f"cannot cast from {source} to {target} according to the rule {casting!r}")


def warn(message: str, category: type[Warning]) -> None:
    """Give a warning that points at the line that called into the package."""
    frame, level = sys._getframe(), 1
    while frame.f_back is not None and frame.f_globals.get("__name__", "").partition(".")[0] == "gpupool":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def warn_of_dropped_imaginary_part() -> None:
    warn("Casting complex values to real discards the imaginary part", np.exceptions.ComplexWarning)


def cast_safely(values: _Operand, dtype: np.dtype[Any]) -> ndarray:
    """Return the values in a dtype. An array must cast to it safely, whereas numbers and lists are converted."""
    if isinstance(values, ndarray | np.ndarray):
        check_cast(values.dtype, dtype, "safe")
    return asarray(values, dtype)


def fold(
    function: str, a: _Operand, axis: _Axes, dtype: _DType, keepdims: bool, initial: Any, where: _Operand
) -> ndarray:
    """Return a reduction that starts from `initial`, unless that is None, and passes over what `where` leaves out."""
    a = asarray(a)
    if initial is None and where is True:
        return reduce(function, a, axis, dtype, keepdims)
    total = reduce(function, view(a, (1, 0), (0, 0)), 0, dtype, False).dtype
    identity = getattr(np, function).identity
    if where is not True:
        if identity is None and initial is None:
            raise ValueError(f"{function} has no identity, so a reduction with `where` needs `initial` too")
        neutral = asarray(initial, total) if identity is None else np.array(identity).astype(total)[()]
        a = apply("where", (broadcast(cast_safely(where, np.dtype(bool)), a.shape), asarray(a, total), neutral))
    if initial is None:
        return reduce(function, a, axis, total, keepdims)
    if a.size == 0:
        return broadcast(asarray(initial, total), reduce("add", a, axis, None, keepdims).shape).copy()
    return apply(function, (reduce(function, a, axis, total, keepdims), asarray(initial, total)))


def along(axis: int, item: Any) -> tuple[Any, ...]:
    """Return the key that applies `item` to one axis, which is not negative."""
    return (slice(None),) * axis + (item,)


def one_axis(axis: SupportsIndex) -> int:
    """Return an axis as an int. A bool in its place is likely to be a misplaced flag."""
    if isinstance(axis, bool):
        raise TypeError("an axis must be an integer, not a bool")
    return operator.index(axis)


def flat_or_axis(a: _Operand, axis: int | None) -> tuple[ndarray, int]:
    """Return the array, flattened if there is no axis, and the axis counted from the front."""
    a = asarray(a)
    if axis is None or a.ndim == 0:
        a = a.reshape(-1)
    return a, 0 if axis is None else normalize_axis_index(one_axis(axis), a.ndim)


def all_axes(axis: int | Sequence[int] | None, ndim: int) -> tuple[int, ...]:
    return tuple(range(ndim)) if axis is None else checked_axes(axis, ndim)


def listed_axes(axis: int | Sequence[int], ndim: int) -> list[int]:
    """Return the axes counted from the front. Unlike `checked_axes`, this accepts an axis that is repeated."""
    given: Any = axis if type(axis) is not int and np.iterable(axis) else [axis]
    return [normalize_axis_index(each, ndim) for each in given]


def inverse_of(order: Sequence[int]) -> list[int]:
    return sorted(range(len(order)), key=order.__getitem__)


def inexact(a: _Operand) -> ndarray:
    """Return the array, with integers and bools as float64."""
    a = asarray(a)
    return a if a.dtype.kind in "fc" else a.astype(np.float64)


def on_host(values: Any) -> Any:
    """Return settings, such as a list of lengths, as NumPy can take them."""
    return values.get() if isinstance(values, ndarray) else values


def byte_bounds(a: ndarray) -> tuple[int, int]:
    """Return where the elements begin and end, in bytes from the first one."""
    if a.size == 0:
        return 0, 0
    if is_contiguous(a):
        return 0, a.nbytes
    reaches = [(length - 1) * stride for length, stride in zip(a.shape, a.strides, strict=True)]
    return sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches) + a.itemsize


def overlap(a: ndarray, b: ndarray) -> bool:
    if not same_buffer(a, b):
        return False
    (a_low, a_high), (b_low, b_high) = byte_bounds(a), byte_bounds(b)
    return max(a._offset + a_low, b._offset + b_low) < min(a._offset + a_high, b._offset + b_high)
