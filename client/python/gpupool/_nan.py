"""Reductions that pass over NaNs."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from gpupool._common import into
from gpupool._core import apply, asarray, ndarray, reduce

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
    if a.dtype.kind in "fc" and a.size and apply("isnan", (a,)).all(axis).any():
        raise ValueError("All-NaN slice encountered")
    return _without_nan(a, stand_in)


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


def nanmean(a: _Operand, axis: _Axes = None, dtype: _DType = None, out: _Out = None, keepdims: bool = False) -> ndarray:
    """Return the mean of the numbers."""
    a = asarray(a)
    if a.dtype.kind not in "fc":
        return a.mean(axis, dtype, out, keepdims)
    _check_inexact(dtype)
    result = a.dtype if dtype is None else np.dtype(dtype)
    total = nansum(a, axis, np.promote_types(result, np.float32), None, keepdims)
    return into(out, asarray(total / (~apply("isnan", (a,))).sum(axis, keepdims=keepdims), result))


def nanvar(
    a: _Operand, axis: _Axes = None, dtype: _DType = None, out: _Out = None, ddof: float = 0, keepdims: bool = False
) -> ndarray:
    """Return the variance of the numbers."""
    a = asarray(a)
    if a.dtype.kind not in "fc":
        return a.var(axis, dtype, out, ddof, keepdims)
    _check_inexact(dtype)
    present = ~apply("isnan", (a,))
    centre = nanmean(a, axis, np.result_type(a.dtype, np.float32, dtype or bool), None, True)
    total = apply("where", (present, apply("squared_distance", (a, centre)), 0)).sum(axis, keepdims=keepdims)
    freedom = present.sum(axis, keepdims=keepdims) - ddof
    return into(out, asarray(apply("where", (freedom > 0, total / freedom, math.nan)), dtype or a.real.dtype))


def nanstd(
    a: _Operand, axis: _Axes = None, dtype: _DType = None, out: _Out = None, ddof: float = 0, keepdims: bool = False
) -> ndarray:
    """Return the standard deviation of the numbers."""
    a = asarray(a)
    if a.dtype.kind not in "fc":
        return a.std(axis, dtype, out, ddof, keepdims)
    return into(out, apply("sqrt", (nanvar(a, axis, dtype, None, ddof, keepdims),)))
