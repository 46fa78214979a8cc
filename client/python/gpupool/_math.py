"""Elementwise functions that are made of others."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any, overload

import numpy as np

from gpupool import _core
from gpupool import _elementwise as each
from gpupool._common import inexact, into
from gpupool._core import apply, asarray, ndarray
from gpupool._creation import ones_like, zeros_like
from gpupool._dtypes import result_type
from gpupool._indexing import nonzero

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Operand

__all__ = [
    "allclose", "angle", "around", "array_equal", "array_equiv", "clip", "fix", "imag", "isclose", "iscomplex",
    "iscomplexobj", "isneginf", "isposinf", "isreal", "isrealobj", "nan_to_num", "real", "real_if_close", "round",
    "select", "sinc", "where",
]  # fmt: skip


@overload
def where(condition: _Operand, /) -> tuple[ndarray, ...]: ...
@overload
def where(condition: _Operand, x: _Operand, y: _Operand) -> ndarray: ...
def where(condition: _Operand, x: _Operand | None = None, y: _Operand | None = None) -> ndarray | tuple[ndarray, ...]:
    """Return `x` where the condition holds and `y` elsewhere, or with neither, the indices at which it holds."""
    if x is None and y is None:
        return nonzero(condition)
    if x is None or y is None:
        raise ValueError("either both or neither of x and y should be given")
    return apply("where", (asarray(condition), x, y))


def select(condlist: Sequence[_Operand], choicelist: Sequence[_Operand], default: _Operand = 0) -> ndarray:
    """Return the choice for the first condition that holds."""
    if len(condlist) != len(choicelist) or len(condlist) == 0:
        raise ValueError("select needs as many choices as conditions, and at least one")
    conditions = [asarray(condition) for condition in condlist]
    for which, condition in enumerate(conditions):
        if condition.dtype.kind != "b":
            raise TypeError(f"condition {which} must be of bools, not {condition.dtype}")
    *choices, last = (value if np.isscalar(value) else asarray(value) for value in (*choicelist, default))
    dtype = result_type(*choices, last)
    result = asarray(last, dtype) if isinstance(last, ndarray) else dtype.type(last)
    for condition, choice in zip(conditions[::-1], choices[::-1], strict=True):
        result = where(condition, choice, result)
    return asarray(result)


def clip(
    a: _Operand,
    min: _Operand | None = None,
    max: _Operand | None = None,
    out: ndarray | None = None,
    *,
    a_min: _Operand | None = None,
    a_max: _Operand | None = None,
) -> ndarray:
    """Return the values, brought inside the bounds."""
    a = asarray(a)
    low, high = a_min if min is None else min, a_max if max is None else max
    if a.dtype.kind in "iu":  # a bound past the dtype's range binds nothing
        limits = np.iinfo(a.dtype)
        low = None if type(low) is int and low <= limits.min else low
        high = None if type(high) is int and high >= limits.max else high
    if low is None:
        return apply("copy", (a,), out) if high is None else apply("minimum", (a, high), out)
    return apply("maximum", (a, low), out) if high is None else apply("clip", (a, low, high), out)


def round(a: _Operand, decimals: int = 0, out: ndarray | None = None) -> ndarray:
    """Round to a number of decimals, with halves going to the even neighbour."""
    a, decimals = asarray(a), operator.index(decimals)
    if a.dtype.kind == "b" and decimals != 0:
        raise TypeError(f"bools cannot be rounded to {decimals} decimals")
    if a.dtype.kind in "iu" and decimals >= 0:
        return into(out, a.copy())
    if decimals == 0:
        return each.rint(a, out)
    if a.dtype.kind == "c":
        result = a.copy()
        result.real, result.imag = round(a.real, decimals), round(a.imag, decimals)
        return into(out, result)
    scale = 10.0 ** abs(decimals)
    return into(out, asarray(each.rint(a * scale) / scale if decimals > 0 else each.rint(a / scale) * scale, a.dtype))


around = round
fix = each.trunc


def real(val: _Operand) -> ndarray:
    """Return a view of the real parts, or a real array itself."""
    val = asarray(val)
    return val.real if val.dtype.kind == "c" else val


def real_if_close(a: _Operand, tol: float = 100) -> ndarray:
    """Return the real parts if all the imaginary ones are below `tol`, which above 1 counts epsilons. It waits."""
    a = asarray(a)
    if a.dtype.kind == "c" and (abs(a.imag) < (tol * np.finfo(a.dtype).eps if tol > 1 else tol)).all():
        return a.real
    return a


def imag(val: _Operand) -> ndarray:
    """Return the imaginary parts: a view, if the array is complex."""
    return asarray(val).imag


def angle(z: _Operand, deg: bool = False) -> ndarray:
    """Return the arguments of complex numbers."""
    z = asarray(z)
    radians = each.arctan2(z.imag if z.dtype.kind == "c" else 0, z.real)
    return each.rad2deg(radians) if deg else radians


def sinc(x: _Operand) -> ndarray:
    """Return sin(pi x) / (pi x)."""
    angles = inexact(x) * np.pi
    return where(angles == 0, 1, each.sin(angles) / angles)


def _real_values(x: _Operand, function: str) -> ndarray:
    if (x := asarray(x)).dtype.kind == "c":
        raise TypeError(f"{function} is not defined for {x.dtype}")
    return x


def isposinf(x: _Operand, out: ndarray | None = None) -> ndarray:
    """Return where the values are plus infinity."""
    return each.equal(_real_values(x, "isposinf"), np.inf, out)


def isneginf(x: _Operand, out: ndarray | None = None) -> ndarray:
    """Return where the values are minus infinity."""
    return each.equal(_real_values(x, "isneginf"), -np.inf, out)


def iscomplex(x: _Operand) -> ndarray:
    """Return where the imaginary part is not zero."""
    x = asarray(x)
    return x.imag != 0 if x.dtype.kind == "c" else zeros_like(x, bool)


def isreal(x: _Operand) -> ndarray:
    """Return where the imaginary part is zero."""
    x = asarray(x)
    return x.imag == 0 if x.dtype.kind == "c" else ones_like(x, bool)


def iscomplexobj(x: Any) -> bool:
    """Return whether the dtype is complex."""
    return x.dtype.kind == "c" if isinstance(x, ndarray) else np.iscomplexobj(x)


def isrealobj(x: Any) -> bool:
    """Return whether the dtype is not complex."""
    return not iscomplexobj(x)


def nan_to_num(
    x: _Operand, copy: bool = True, nan: _Operand = 0.0, posinf: _Operand | None = None, neginf: _Operand | None = None
) -> ndarray:
    """Replace NaNs, and infinities by default with the largest finite numbers."""
    source = asarray(x)
    if source.dtype.kind not in "fc":
        return source.copy() if copy else source
    result = _core.empty(source.shape, source.dtype, source) if copy else source
    largest = float(np.finfo(source.dtype).max)
    for name in ("real", "imag") if source.dtype.kind == "c" else ("real",):
        part = getattr(source, name)
        values = apply("clip", (part, -largest, largest))
        for infinity, stand_in in ((np.inf, posinf), (-np.inf, neginf)):
            values = values if stand_in is None else where(part == infinity, stand_in, values)
        apply("where", (each.isnan(part), nan, values), getattr(result, name))
    return result


def isclose(a: _Operand, b: _Operand, rtol: _Operand = 1e-5, atol: _Operand = 1e-8, equal_nan: bool = False) -> ndarray:
    """Return where |a - b| <= atol + rtol |b|."""
    b = b if isinstance(b, int | float) else inexact(b)
    a = inexact(a) if isinstance(b, int | float) else a
    close = (abs(each.subtract(a, b)) <= each.add(atol, each.multiply(rtol, abs(b)))) & each.isfinite(b) | each.equal(
        a, b
    )
    return close | each.isnan(a) & each.isnan(b) if equal_nan else close


def allclose(
    a: _Operand, b: _Operand, rtol: _Operand = 1e-5, atol: _Operand = 1e-8, equal_nan: bool = False
) -> ndarray:
    """Return, as an array of no dimensions, whether all elements are close."""
    return isclose(a, b, rtol, atol, equal_nan).all()


def array_equal(a1: _Operand, a2: _Operand, equal_nan: bool = False) -> ndarray:
    """Return, as an array of no dimensions, whether the shapes and the elements are equal."""
    a1, a2 = asarray(a1), asarray(a2)
    if a1.shape != a2.shape:
        return asarray(False)
    return ((a1 == a2) | each.isnan(a1) & each.isnan(a2) if equal_nan else a1 == a2).all()


def array_equiv(a1: _Operand, a2: _Operand) -> ndarray:
    """Return, as an array of no dimensions, whether the arrays broadcast together and are then equal."""
    a1, a2 = asarray(a1), asarray(a2)
    try:
        np.broadcast_shapes(a1.shape, a2.shape)
    except ValueError:
        return asarray(False)
    return (a1 == a2).all()
