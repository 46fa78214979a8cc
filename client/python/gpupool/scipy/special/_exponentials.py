"""Sums of exponentials, shifted by their largest exponent so that they do not overflow."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Literal, overload

import numpy as np

import gpupool
from gpupool._common import all_axes, inexact
from gpupool._core import apply, asarray, ndarray
from gpupool._numpy_versions import result_type

if TYPE_CHECKING:
    from gpupool._core import _Axes, _Operand


def _exp(x: ndarray) -> ndarray:
    return apply("exp", (x,))


def _finite_maximum(x: ndarray, axis: _Axes) -> ndarray:
    """Return the largest element, or 0 where that is not finite. The axes are kept."""
    largest = x.max(axis, keepdims=True)
    return apply("where", (apply("isfinite", (largest,)), largest, 0))


def _as_exponents(x: _Operand) -> ndarray:
    """Return the array in the dtype of its exponential. Unsigned integers would wrap when they are shifted."""
    x = asarray(x)
    return asarray(x, np.promote_types(x.dtype, np.float16))


def softmax(x: _Operand, axis: _Axes = None) -> ndarray:
    """Return exp(x) over its sum along some axes, by default all."""
    x = _as_exponents(x)
    powers = _exp(x - x.max(axis, keepdims=True))
    return powers / powers.sum(axis, keepdims=True)


def log_softmax(x: _Operand, axis: _Axes = None) -> ndarray:
    """Return the logarithm of `softmax`, without its underflow."""
    x = _as_exponents(x)
    shifted = x - _finite_maximum(x, axis)
    return shifted - apply("log", (_exp(shifted).sum(axis, keepdims=True),))


@overload
def logsumexp(
    a: _Operand, axis: _Axes = ..., b: _Operand | None = ..., keepdims: bool = ..., return_sign: Literal[False] = ...
) -> ndarray: ...
@overload
def logsumexp(
    a: _Operand, axis: _Axes = ..., b: _Operand | None = ..., keepdims: bool = ..., *, return_sign: Literal[True]
) -> tuple[ndarray, ndarray]: ...
def logsumexp(
    a: _Operand, axis: _Axes = None, b: _Operand | None = None, keepdims: bool = False, return_sign: bool = False
) -> ndarray | tuple[ndarray, ndarray]:
    """Return log(sum(b * exp(a))). With `return_sign`, return the logarithm of the sum's magnitude, and its sign."""
    a = gpupool.atleast_1d(asarray(a))
    if b is not None:
        b = b if isinstance(b, int | float | complex) else asarray(b)
        a = asarray(a, result_type(a.dtype, b.dtype if isinstance(b, ndarray) else b, 1.0))
        a, b = gpupool.broadcast_arrays(a, asarray(b, a.dtype))
        a = apply("where", (b == 0, -math.inf, a))
    a = inexact(a)
    axes = all_axes(axis, a.ndim)
    shift = _finite_maximum(a.real, axes) if a.size else a.real.sum(axes, keepdims=True)
    if b is None and a.dtype.kind == "f":
        # The largest terms are 1 each. Adding them apart keeps the others' digits, however small they are.
        rest = apply("where", (a == shift, 0, _exp(a - shift))).sum(axes, keepdims=True)
        ones = (a == shift).sum(axes, a.dtype, keepdims=True)
        result, sign = apply("log1p", (rest + (ones - 1),)), apply("sign", (rest + ones,))
    else:
        total = (_exp(a - shift) if b is None else _exp(a - shift) * b).sum(axes, keepdims=True)
        result, sign = apply("log", (abs(total) if return_sign else total,)), apply("sign", (total,))
    result = result + shift
    if a.size == 0:
        sign.fill(-1)  # as in SciPy
    if not keepdims:
        result, sign = result.squeeze(axes), sign.squeeze(axes)
    return (result, sign) if return_sign else result
