"""Filters that estimate derivatives."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import all_axes, normalize_axis_index
from gpupool._core import CORRELATE, apply, asarray, ndarray
from gpupool.ndimage._linear import correlate1d, gaussian_filter
from gpupool.ndimage._settings import delivered, dtype_of, per_axis
from gpupool.ndimage._windows import in_turn

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from gpupool._core import _Axes, _Operand
    from gpupool.ndimage._settings import Modes, Output

    _Derivative = Callable[..., Any]

__all__ = [
    "gaussian_gradient_magnitude", "gaussian_laplace", "generic_gradient_magnitude", "generic_laplace", "laplace",
    "prewitt", "sobel",
]  # fmt: skip


def _edges(input: _Operand, axis: int, output: Output, mode: Modes, cval: complex, smoothing: list[float]) -> ndarray:
    a = asarray(input)
    axis, modes = normalize_axis_index(axis, a.ndim), per_axis(mode, a.ndim)
    order = [axis, *(other for other in range(a.ndim) if other != axis)]
    return in_turn(
        a,
        output,
        CORRELATE,
        cval,
        [(i, np.array([-1.0, 0, 1] if i == axis else smoothing), modes[i], 0) for i in order],
    )


def sobel(
    input: _Operand, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: complex = 0.0
) -> ndarray:
    """Return Sobel's derivative along an axis."""
    return _edges(input, axis, output, mode, cval, [1.0, 2, 1])


def prewitt(
    input: _Operand, axis: int = -1, output: Output = None, mode: Modes = "reflect", cval: complex = 0.0
) -> ndarray:
    """Return Prewitt's derivative along an axis."""
    return _edges(input, axis, output, mode, cval, [1.0, 1, 1])


def _along_each_axis(
    a: ndarray,
    derivative: _Derivative,
    dtype: np.dtype[Any],
    mode: Modes,
    cval: complex,
    arguments: Sequence[Any],
    keywords: dict[str, Any] | None,
    axes: _Axes,
) -> list[ndarray]:
    """Return a derivative along each axis. As in SciPy, only the first call gets an array as its output."""
    which = all_axes(axes, a.ndim)
    terms: list[ndarray] = []
    for axis, border in zip(which, per_axis(mode, len(which)), strict=True):
        output = dtype if terms else _core.empty(a.shape, dtype)
        result = derivative(a, axis, output, border, cval, *arguments, **(keywords or {}))
        terms.append(output if isinstance(output, ndarray) else asarray(result, dtype))
    return terms


def _total(a: ndarray, terms: list[ndarray], dtype: np.dtype[Any]) -> ndarray:
    return functools.reduce(operator.add, terms) if terms else a.astype(dtype)


def _magnitude(a: ndarray, terms: list[ndarray], dtype: np.dtype[Any]) -> ndarray:
    if not terms:
        return a.astype(dtype)
    return asarray(apply("sqrt", (_total(a, [term * term for term in terms], dtype),)), dtype)


def _gaussian_derivatives(
    a: ndarray,
    sigma: float | Sequence[float],
    order: int,
    dtype: np.dtype[Any],
    mode: Modes,
    cval: complex,
    axes: _Axes,
    settings: dict[str, Any],
) -> list[ndarray]:
    which = all_axes(axes, a.ndim)
    return [
        gaussian_filter(a, sigma, [order * (each == axis) for each in range(a.ndim)], dtype, border, cval, **settings)
        for axis, border in zip(which, per_axis(mode, len(which)), strict=True)
    ]


def generic_laplace(
    input: _Operand,
    derivative2: _Derivative,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    extra_arguments: Sequence[Any] = (),
    extra_keywords: dict[str, Any] | None = None,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the sum over the axes of `derivative2(input, axis, output, mode, cval, ...)`."""
    a = asarray(input)
    dtype = dtype_of(output, a.dtype)
    terms = _along_each_axis(a, derivative2, dtype, mode, cval, extra_arguments, extra_keywords, axes)
    return delivered(output, _total(a, terms, dtype))


def laplace(
    input: _Operand, output: Output = None, mode: Modes = "reflect", cval: complex = 0.0, *, axes: _Axes = None
) -> ndarray:
    """Return the sum of the second differences."""
    a = asarray(input)
    which, dtype = all_axes(axes, a.ndim), dtype_of(output, a.dtype, a.dtype.kind == "c")
    terms = [
        correlate1d(a, [1.0, -2, 1], axis, dtype, border, cval)
        for axis, border in zip(which, per_axis(mode, len(which)), strict=True)
    ]
    return delivered(output, _total(a, terms, dtype))


def gaussian_laplace(
    input: _Operand,
    sigma: float | Sequence[float],
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: _Axes = None,
    **kwargs: Any,
) -> ndarray:
    """Return the sum of the second derivatives of a Gaussian blur. Other keywords go to `gaussian_filter`."""
    a = asarray(input)
    which, dtype = all_axes(axes, a.ndim), dtype_of(output, a.dtype, a.dtype.kind == "c")
    if len(which) < a.ndim:
        sigmas = dict(zip(which, per_axis(sigma, len(which)), strict=True))
        sigma = [sigmas.get(axis, 0) for axis in range(a.ndim)]
    return delivered(output, _total(a, _gaussian_derivatives(a, sigma, 2, dtype, mode, cval, axes, kwargs), dtype))


def generic_gradient_magnitude(
    input: _Operand,
    derivative: _Derivative,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    extra_arguments: Sequence[Any] = (),
    extra_keywords: dict[str, Any] | None = None,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the length of the vector that has `derivative(input, axis, output, mode, cval, ...)` for each axis."""
    a = asarray(input)
    dtype = dtype_of(output, a.dtype)
    terms = _along_each_axis(a, derivative, dtype, mode, cval, extra_arguments, extra_keywords, axes)
    return delivered(output, _magnitude(a, terms, dtype))


def gaussian_gradient_magnitude(
    input: _Operand,
    sigma: float | Sequence[float],
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    *,
    axes: _Axes = None,
    **kwargs: Any,
) -> ndarray:
    """Return the length of the gradient of a Gaussian blur. Other keywords go to `gaussian_filter`.

    As in SciPy, the blur is along every axis, and `axes` chooses only the gradient's components.
    """
    a = asarray(input)
    dtype = dtype_of(output, a.dtype, a.dtype.kind == "c")
    return delivered(output, _magnitude(a, _gaussian_derivatives(a, sigma, 1, dtype, mode, cval, axes, kwargs), dtype))
