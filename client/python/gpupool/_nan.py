"""Reductions that pass over NaNs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from gpupool._common import into
from gpupool._core import apply, asarray, empty, ndarray, reduce

if TYPE_CHECKING:
    from gpupool._core import _Axes, _DType, _Operand

    _Out = ndarray | None

__all__ = [
    "nanargmax", "nanargmin", "nancumprod", "nancumsum", "nanmax", "nanmean", "nanmin", "nanprod", "nanstd", "nansum",
    "nanvar",
]  # fmt: skip


def _without_nan(a: _Operand, stand_in: float) -> ndarray:
    a = asarray(a)
    return apply("where", (a == a, a, stand_in)) if a.dtype.kind in "fc" else a


def nansum(a: _Operand, axis: _Axes = None, dtype: _DType = None, out: _Out = None, keepdims: bool = False) -> ndarray:
    """Return the sum of the numbers."""
    return _without_nan(a, 0).sum(axis, dtype, out, keepdims)


def nanprod(a: _Operand, axis: _Axes = None, dtype: _DType = None, out: _Out = None, keepdims: bool = False) -> ndarray:
    """Return the product of the numbers."""
    return _without_nan(a, 1).prod(axis, dtype, out, keepdims)


def nancumsum(a: _Operand, axis: int | None = None, dtype: _DType = None, out: _Out = None) -> ndarray:
    """Return the running sums of the numbers."""
    return _without_nan(a, 0).cumsum(axis, dtype, out)


def nancumprod(a: _Operand, axis: int | None = None, dtype: _DType = None, out: _Out = None) -> ndarray:
    """Return the running products of the numbers."""
    return _without_nan(a, 1).cumprod(axis, dtype, out)


def nanmax(a: _Operand, axis: _Axes = None, out: _Out = None, keepdims: bool = False) -> ndarray:
    """Return the largest number."""
    return into(out, reduce("fmax", asarray(a), axis, None, keepdims))


def nanmin(a: _Operand, axis: _Axes = None, out: _Out = None, keepdims: bool = False) -> ndarray:
    """Return the smallest number."""
    return into(out, reduce("fmin", asarray(a), axis, None, keepdims))


def _searchable(a: _Operand, axis: int | None, stand_in: float) -> ndarray:
    a = asarray(a)
    if a.dtype.kind not in "fc" or a.size == 0:
        return a
    present = a == a
    has_number = present.any(axis)
    if not (has_number.all() if has_number.ndim else has_number):
        raise ValueError("All-NaN slice encountered")
    return apply("where", (present, a, stand_in))


def nanargmax(
    a: _Operand, axis: int | None = None, out: _Out = None, keepdims: bool = False, *, dtype: _DType = None
) -> ndarray:
    """Return the position of the largest number. It waits, to learn that there is one."""
    return _searchable(a, axis, -math.inf).argmax(axis, dtype, out, keepdims)


def nanargmin(
    a: _Operand, axis: int | None = None, out: _Out = None, keepdims: bool = False, *, dtype: _DType = None
) -> ndarray:
    """Return the position of the smallest number. It waits, to learn that there is one."""
    return _searchable(a, axis, math.inf).argmin(axis, dtype, out, keepdims)


def _check_inexact(dtype: _DType) -> None:
    if dtype is not None and np.dtype(dtype).kind not in "fc":
        raise TypeError(f"for an array that may hold NaNs, dtype must be inexact, not {np.dtype(dtype)}")


def _quotient(total: ndarray, count: ndarray, dtype: _DType) -> ndarray:
    return apply("divide", (total, count), empty(total.shape, dtype, total))


def nanmean(a: _Operand, axis: _Axes = None, dtype: _DType = None, out: _Out = None, keepdims: bool = False) -> ndarray:
    """Return the mean of the numbers."""
    a = asarray(a)
    if a.dtype.kind not in "fc":
        return a.mean(axis, dtype, out, keepdims)
    _check_inexact(dtype)
    result, present = a.dtype if dtype is None else np.dtype(dtype), a == a
    total = apply("where", (present, a, 0)).sum(axis, np.promote_types(result, np.float32), None, keepdims)
    return into(out, _quotient(total, present.sum(axis, keepdims=keepdims), result))


def nanvar(
    a: _Operand, axis: _Axes = None, dtype: _DType = None, out: _Out = None, ddof: float = 0, keepdims: bool = False
) -> ndarray:
    """Return the variance of the numbers."""
    a = asarray(a)
    if a.dtype.kind not in "fc":
        return a.var(axis, dtype, out, ddof, keepdims)
    _check_inexact(dtype)
    present, working = a == a, np.result_type(a.dtype, np.float32, dtype or bool)
    count = present.sum(axis, keepdims=True)
    centre = _quotient(apply("where", (present, a, 0)).sum(axis, working, None, True), count, working)
    total = apply("where", (present, apply("squared_distance", (a, centre)), 0)).sum(axis, keepdims=keepdims)
    freedom = count.reshape(total.shape)
    if ddof != 0:  # otherwise, a slice with no number already gives 0 / 0
        freedom = apply("where", (freedom > ddof, freedom - ddof, math.nan))
    return into(out, _quotient(total, freedom, dtype or a.real.dtype))


def nanstd(
    a: _Operand, axis: _Axes = None, dtype: _DType = None, out: _Out = None, ddof: float = 0, keepdims: bool = False
) -> ndarray:
    """Return the standard deviation of the numbers."""
    a = asarray(a)
    if a.dtype.kind not in "fc":
        return a.std(axis, dtype, out, ddof, keepdims)
    return into(out, apply("sqrt", (nanvar(a, axis, dtype, None, ddof, keepdims),)))
