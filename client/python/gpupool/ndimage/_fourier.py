"""Filters that multiply a Fourier transform by a transfer function."""

from __future__ import annotations

import functools
import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import normalize_axis_index
from gpupool._core import apply, asarray, ndarray
from gpupool._errors import UnsupportedError
from gpupool._user_kernels import ElementwiseKernel
from gpupool.ndimage._settings import delivered, dtype_of, per_axis

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from gpupool._core import _Operand
    from gpupool.ndimage._settings import Output

    _Floats = float | Sequence[float] | ndarray

__all__ = ["fourier_ellipsoid", "fourier_gaussian", "fourier_shift", "fourier_uniform"]

_DISC = ElementwiseKernel("float64 r", "float64 gain", "gain = r > 0 ? 2 * j1(r) / r : 1", "fourier_disc")


def _half_phases(a: ndarray, widths: _Floats, n: int, axis: int) -> list[ndarray]:
    """Return, for each axis, pi times its width times its frequencies, shaped to broadcast against the array.

    With `n` of 0 or more, `axis` holds the real transform of that many elements.
    """
    real_axis = normalize_axis_index(axis, a.ndim)
    phases = []
    for each, (length, width) in enumerate(zip(a.shape, per_axis(widths, a.ndim), strict=True)):
        cycles = _core.sequence(np.float64, length, 0, 1)
        is_real = each == real_axis and n >= 0
        if not is_real:
            cycles[(length + 1) // 2 :] -= length
        step = math.pi * float(width) / max(n if is_real else length, 1)
        phases.append((cycles * step).reshape(length, *[1] * (a.ndim - 1 - each)))
    return phases


def _multiplied(a: ndarray, factors: list[ndarray], output: Output, is_complex: bool = False) -> ndarray:
    usual = a.dtype.kind == "c" or (a.dtype == np.float32 and not is_complex)
    dtype = dtype_of(output, a.dtype if usual else np.complex128 if is_complex else np.float64)
    if dtype.char not in ("FD" if is_complex or a.dtype.kind == "c" else "fdFD"):
        raise RuntimeError(f"output type not supported: this filter of {a.dtype} cannot give {dtype}")
    working = np.promote_types(dtype, a.dtype) if a.dtype.kind in "fc" else dtype
    factor_dtype = working if is_complex else np.finfo(working).dtype
    gain = functools.reduce(operator.mul, [asarray(factor, factor_dtype) for factor in factors])
    return delivered(output, asarray(a * gain, dtype))


def _one_at_zero(function: Callable[[ndarray], ndarray], x: ndarray) -> ndarray:
    return apply("where", (x == 0, 1.0, function(x)))


def _box(x: ndarray) -> ndarray:
    return apply("sin", (x,)) / x


def _ball(r: ndarray) -> ndarray:
    return 3 * (apply("sin", (r,)) - r * apply("cos", (r,))) / (r * r * r)


def fourier_gaussian(input: _Operand, sigma: _Floats, n: int = -1, axis: int = -1, output: Output = None) -> ndarray:
    """Multiply a transform by that of a Gaussian."""
    a = asarray(input)
    return _multiplied(a, [apply("exp", (-2 * x * x,)) for x in _half_phases(a, sigma, n, axis)], output)


def fourier_uniform(input: _Operand, size: _Floats, n: int = -1, axis: int = -1, output: Output = None) -> ndarray:
    """Multiply a transform by that of a box."""
    a = asarray(input)
    return _multiplied(a, [_one_at_zero(_box, x) for x in _half_phases(a, size, n, axis)], output)


def fourier_ellipsoid(input: _Operand, size: _Floats, n: int = -1, axis: int = -1, output: Output = None) -> ndarray:
    """Multiply a transform of up to three dimensions by that of an ellipsoid."""
    a = asarray(input)
    if a.ndim > 3:
        raise UnsupportedError(f"fourier_ellipsoid takes 1 to 3 dimensions, not {a.ndim}")
    radius = apply("sqrt", (functools.reduce(operator.add, [x * x for x in _half_phases(a, size, n, axis)]),))
    gain: Any = _DISC(radius) if a.ndim == 2 else _one_at_zero(_box if a.ndim == 1 else _ball, radius)
    return _multiplied(a, [gain], output)


def fourier_shift(input: _Operand, shift: _Floats, n: int = -1, axis: int = -1, output: Output = None) -> ndarray:
    """Multiply a transform by that of a shift."""
    a = asarray(input)
    return _multiplied(a, [apply("exp", (-2j * x,)) for x in _half_phases(a, shift, n, axis)], output, True)
