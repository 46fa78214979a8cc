"""Reductions, running totals and differences."""

from __future__ import annotations

import builtins
import operator
from typing import TYPE_CHECKING, Any

from gpupool import _core
from gpupool._common import along, check_cast, flat_or_axis, fold, into, normalize_axis_index, one_axis
from gpupool._core import apply, asarray, ndarray, reduce

if TYPE_CHECKING:
    from gpupool._core import _Axes, _DType, _Operand

    _Out = ndarray | None

__all__ = [
    "all", "amax", "amin", "any", "argmax", "argmin", "count_nonzero", "cumprod", "cumsum", "cumulative_prod",
    "cumulative_sum", "diff", "ediff1d", "max", "mean", "min", "prod", "ptp", "std", "sum", "var",
]  # fmt: skip


def sum(
    a: _Operand,
    axis: _Axes = None,
    dtype: _DType = None,
    out: _Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: _Operand = True,
) -> ndarray:
    """Return the sum. Small integers are added in 64 bits."""
    return into(out, fold("add", a, axis, dtype, keepdims, initial, where))


def prod(
    a: _Operand,
    axis: _Axes = None,
    dtype: _DType = None,
    out: _Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: _Operand = True,
) -> ndarray:
    """Return the product. Small integers are multiplied in 64 bits."""
    return into(out, fold("multiply", a, axis, dtype, keepdims, initial, where))


def max(
    a: _Operand,
    axis: _Axes = None,
    out: _Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: _Operand = True,
) -> ndarray:
    """Return the largest element, or NaN if there is one."""
    return into(out, fold("maximum", a, axis, None, keepdims, initial, where))


def min(
    a: _Operand,
    axis: _Axes = None,
    out: _Out = None,
    keepdims: bool = False,
    initial: Any = None,
    where: _Operand = True,
) -> ndarray:
    """Return the smallest element, or NaN if there is one."""
    return into(out, fold("minimum", a, axis, None, keepdims, initial, where))


amax, amin = max, min


def ptp(a: _Operand, axis: _Axes = None, out: _Out = None, keepdims: bool = False) -> ndarray:
    """Return the largest element less the smallest."""
    a = asarray(a)
    return into(out, max(a, axis, None, keepdims) - min(a, axis, None, keepdims))


def all(
    a: _Operand, axis: _Axes = None, out: _Out = None, keepdims: bool = False, *, where: _Operand = True
) -> ndarray:
    """Return whether every element is true."""
    return into(out, fold("logical_and", a, axis, None, keepdims, None, where))


def any(
    a: _Operand, axis: _Axes = None, out: _Out = None, keepdims: bool = False, *, where: _Operand = True
) -> ndarray:
    """Return whether some element is true."""
    return into(out, fold("logical_or", a, axis, None, keepdims, None, where))


def count_nonzero(a: _Operand, axis: _Axes = None, *, keepdims: bool = False) -> ndarray:
    """Return how many elements are true."""
    return sum(asarray(a, bool), axis, keepdims=keepdims)


def argmax(
    a: _Operand, axis: int | None = None, dtype: _DType = None, out: _Out = None, keepdims: bool = False
) -> ndarray:
    """Return the position of the first largest element, or of the first NaN."""
    axis = None if axis is None else one_axis(axis)
    return into(out, asarray(_core.argmax(asarray(a), axis, None, keepdims), dtype))


def argmin(
    a: _Operand, axis: int | None = None, dtype: _DType = None, out: _Out = None, keepdims: bool = False
) -> ndarray:
    """Return the position of the first smallest element, or of the first NaN."""
    axis = None if axis is None else one_axis(axis)
    return into(out, asarray(_core.argmin(asarray(a), axis, None, keepdims), dtype))


def mean(a: _Operand, axis: _Axes = None, dtype: _DType = None, out: _Out = None, keepdims: bool = False) -> ndarray:
    """Return the mean."""
    return into(out, _core.mean(asarray(a), axis, dtype, keepdims))


def var(
    a: _Operand,
    axis: _Axes = None,
    dtype: _DType = None,
    out: _Out = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> ndarray:
    """Return the variance. `correction` is the standard's name for `ddof`."""
    if correction is not None and ddof != 0:
        raise ValueError("ddof and correction can't be provided simultaneously.")
    return into(out, _core.var(asarray(a), axis, dtype, keepdims, float(correction or ddof)))


def std(
    a: _Operand,
    axis: _Axes = None,
    dtype: _DType = None,
    out: _Out = None,
    ddof: float = 0,
    keepdims: bool = False,
    *,
    correction: float | None = None,
) -> ndarray:
    """Return the standard deviation."""
    a = asarray(a)
    if dtype is None and a.dtype == "float16":  # the variance may not fit in float16
        return into(out, std(a, axis, "float32", None, ddof, keepdims, correction=correction).astype(a.dtype))
    variance = var(a, axis, dtype, None, ddof, keepdims, correction=correction)
    if variance.dtype.kind in "fc":
        return into(out, apply("sqrt", (variance,)))
    return into(out, apply("sqrt", (variance.astype(float),)).astype(variance.dtype))


def cumsum(a: _Operand, axis: int | None = None, dtype: _DType = None, out: _Out = None) -> ndarray:
    """Return the running sums, by default of the flattened array."""
    return into(out, _core.accumulate("add", *flat_or_axis(a, axis), dtype))


def cumprod(a: _Operand, axis: int | None = None, dtype: _DType = None, out: _Out = None) -> ndarray:
    """Return the running products, by default of the flattened array."""
    return into(out, _core.accumulate("multiply", *flat_or_axis(a, axis), dtype))


def _cumulative(function: str, x: _Operand, axis: int | None, dtype: _DType, include_initial: bool) -> ndarray:
    x = asarray(x)
    if axis is None and x.ndim > 1:
        raise ValueError("an array of more than one dimension needs an axis")
    x, axis = flat_or_axis(x, axis)
    totals = _core.accumulate(function, x, axis, dtype)
    if not include_initial:
        return totals
    return _core.concatenate([reduce(function, x[along(axis, slice(0))], axis, totals.dtype, True), totals], axis)


def cumulative_sum(
    x: _Operand, /, *, axis: int | None = None, dtype: _DType = None, out: _Out = None, include_initial: bool = False
) -> ndarray:
    """Return the running sums, perhaps with a zero first."""
    return into(out, _cumulative("add", x, axis, dtype, include_initial))


def cumulative_prod(
    x: _Operand, /, *, axis: int | None = None, dtype: _DType = None, out: _Out = None, include_initial: bool = False
) -> ndarray:
    """Return the running products, perhaps with a one first."""
    return into(out, _cumulative("multiply", x, axis, dtype, include_initial))


def diff(
    a: _Operand, n: int = 1, axis: int = -1, prepend: _Operand | None = None, append: _Operand | None = None
) -> ndarray:
    """Return the differences between neighbours, taken `n` times."""
    a = asarray(a)
    if operator.index(n) < 0 or a.ndim == 0:
        raise ValueError(f"diff needs an order that is not negative and an array with an axis, not {n} and {a.shape}")
    axis = normalize_axis_index(axis, a.ndim)
    if n != 0 and (prepend is not None or append is not None):
        edge = (*a.shape[:axis], 1, *a.shape[axis + 1 :])
        parts = [asarray(part) for part in (prepend, a, append) if part is not None]
        a = _core.concatenate([part if part.ndim else _core.broadcast(part, edge) for part in parts], axis)
    for _ in range(builtins.min(n, a.shape[axis])):
        later, earlier = a[along(axis, slice(1, None))], a[along(axis, slice(-1))]
        a = later != earlier if a.dtype.kind == "b" else later - earlier
    return a


def ediff1d(ary: _Operand, to_end: _Operand | None = None, to_begin: _Operand | None = None) -> ndarray:
    """Return the differences between neighbours in the flattened array, perhaps between other values."""
    flat = asarray(ary).reshape(-1)
    steps = flat[1:] - flat[:-1]
    parts = [asarray(part).reshape(-1) for part in (to_begin, steps, to_end) if part is not None]
    for part in parts:
        check_cast(part.dtype, flat.dtype, "same_kind")
    return steps if len(parts) == 1 else _core.concatenate(parts, 0, flat.dtype)
