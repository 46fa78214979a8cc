"""Convolution, correlation and blurs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import all_axes, normalize_axis_index
from gpupool._core import CORRELATE, asarray, ndarray
from gpupool.ndimage._settings import border_of, by_parts, delivered, dtype_of, per_axis
from gpupool.ndimage._windows import boxes_of, check_rank, checked_length, filtered, in_turn, mirrored, window_axes

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Axes, _Operand
    from gpupool.ndimage._settings import Ints, Modes, Output

__all__ = [
    "convolve", "convolve1d", "correlate", "correlate1d", "gaussian_filter", "gaussian_filter1d", "uniform_filter",
    "uniform_filter1d",
]  # fmt: skip


def _weights(weights: _Operand) -> Any:
    return weights if isinstance(weights, ndarray) else np.asarray(weights)


def _line(weights: _Operand) -> Any:
    line = _weights(weights)
    if line.ndim != 1 or line.size == 0:
        raise RuntimeError(f"the weights must have one dimension and not be empty, but have the shape {line.shape}")
    return line


def _conjugate(weights: Any) -> Any:
    return weights.conj() if weights.dtype.kind == "c" else weights


def _weighted(
    a: ndarray, weights: Any, output: Output, mode: str, cval: complex, axes: list[int], origins: list[int]
) -> ndarray:
    dtype = dtype_of(output, a.dtype, "c" in (a.dtype.kind, weights.dtype.kind))
    if weights.size == 0:
        if np.count_nonzero(weights.shape) != len(axes):  # SciPy counts only the dimensions that are not empty
            raise RuntimeError(f"weights of shape {weights.shape} do not fit the {len(axes)} axes to filter")
        return delivered(output, gpupool.zeros(a.shape, dtype))
    return delivered(output, filtered(a, weights, CORRELATE, mode, cval, axes, origins, dtype, skips_zeros=True))


def correlate(
    input: _Operand,
    weights: _Operand,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the sums of each neighbourhood times the weights' conjugates."""
    a = asarray(input)
    return _weighted(a, _conjugate(_weights(weights)), output, mode, cval, *window_axes(axes, origin, a.ndim))


def convolve(
    input: _Operand,
    weights: _Operand,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the sums of each neighbourhood times the weights, turned around."""
    a, window = asarray(input), _weights(weights)
    which, origins = window_axes(axes, origin, a.ndim)
    if window.size:
        check_rank(window, which)
        window, origins = mirrored(window, origins)
    return _weighted(a, window, output, mode, cval, which, origins)


def correlate1d(
    input: _Operand,
    weights: _Operand,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> ndarray:
    """Correlate along one axis."""
    a, line = asarray(input), _conjugate(_line(weights))
    dtype = dtype_of(output, a.dtype, "c" in (a.dtype.kind, line.dtype.kind))
    return delivered(
        output, filtered(a, line, CORRELATE, mode, cval, [normalize_axis_index(axis, a.ndim)], origin, dtype)
    )


def convolve1d(
    input: _Operand,
    weights: _Operand,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> ndarray:
    """Convolve along one axis."""
    line, (shift,) = mirrored(_line(weights), origin)
    return correlate1d(input, _conjugate(line), axis, output, mode, cval, shift)


def gaussian_filter(
    input: _Operand,
    sigma: float | Sequence[float],
    order: Ints = 0,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    truncate: float = _core.DEFAULT_TRUNCATE,
    *,
    radius: Ints | None = None,
    axes: _Axes = None,
) -> ndarray:
    """Blur with a Gaussian, or with its derivatives."""
    a = asarray(input)
    which = all_axes(axes, a.ndim)
    if any(isinstance(reach, float) for reach in per_axis(radius, len(which))):
        raise ValueError(f"radius must be a nonnegative integer, not {radius}")
    settings = zip(which, *(per_axis(each, len(which)) for each in (sigma, order, radius, mode)), strict=True)
    passes = [
        (axis, width, degree, _core.DEFAULT_RADIUS if reach is None else reach, border_of(border))
        for axis, width, degree, reach, border in settings
    ]

    def blurred(part: ndarray, fill: Any, dtype: np.dtype[Any]) -> ndarray:
        return _core.gaussian_filter(part, passes, truncate, fill, dtype)

    return delivered(output, by_parts(blurred, a, cval, dtype_of(output, a.dtype, a.dtype.kind == "c")))


def gaussian_filter1d(
    input: _Operand,
    sigma: float,
    axis: int = -1,
    order: int = 0,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    truncate: float = _core.DEFAULT_TRUNCATE,
    *,
    radius: int | None = None,
) -> ndarray:
    """Blur along one axis."""
    if not sigma > 0:  # gaussian_filter would just leave such an axis alone
        raise ValueError(f"sigma must be positive, not {sigma}")
    return gaussian_filter(input, sigma, order, output, mode, cval, truncate, radius=radius, axes=axis)


def uniform_filter(
    input: _Operand,
    size: Ints = 3,
    output: Output = None,
    mode: Modes = "reflect",
    cval: complex = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the mean of a box around each element."""
    a = result = asarray(input)
    dtype, boxes = dtype_of(output, a.dtype, a.dtype.kind == "c"), boxes_of(a, size, mode, origin, axes)
    if dtype.kind in "fc":
        steps = [(axis, np.full(n, 1 / n), border, shift) for axis, n, border, shift in boxes]
        return delivered(output, in_turn(a, dtype, CORRELATE, cval, steps))
    for axis, length, border, shift in boxes:  # dividing last keeps a whole mean from being truncated to the one below
        result = (
            filtered(result, np.ones(length), CORRELATE, border, cval, [axis], shift, np.dtype(float)) / length
        ).astype(dtype)
    return delivered(output, result if boxes else a.astype(dtype))


def uniform_filter1d(
    input: _Operand,
    size: int,
    axis: int = -1,
    output: Output = None,
    mode: str = "reflect",
    cval: complex = 0.0,
    origin: int = 0,
) -> ndarray:
    """Return the mean of a run around each element."""
    return uniform_filter(input, checked_length(size), output, mode, cval, origin, axes=axis)
