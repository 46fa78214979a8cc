"""The coefficients of the B-spline that passes through an array's elements."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._common import normalize_axis_index
from gpupool._core import CORRELATE, apply, asarray, ndarray
from gpupool.ndimage._settings import SAMPLING_BORDERS, border_of, by_parts, delivered, dtype_of
from gpupool.ndimage._windows import filtered

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from gpupool._core import _Operand
    from gpupool.ndimage._settings import Output

__all__ = ["spline_filter", "spline_filter1d"]

# Each order's B-spline at the integers, up to a factor. The coefficients are the elements deconvolved with it.
_SAMPLED_SPLINES = {2: [1, 6, 1], 3: [1, 4, 1], 4: [1, 76, 230, 76, 1], 5: [1, 26, 66, 26, 1]}
# How the elements continue past the ends, in the modes where they do not mirror.
_SYMMETRIES = {"reflect": "reflect", "grid-mirror": "reflect", "nearest": "reflect", "grid-wrap": "wrap"}


def check_order(order: int, least: int = 0) -> None:
    if order not in range(least, 6):
        raise RuntimeError(f"spline order not supported: it must be {least} to 5, not {order!r}")


@functools.cache
def _poles(order: int) -> list[float]:
    """Return the poles of the deconvolution that lie inside the unit circle, the slowest to decay first."""
    return sorted(float(root.real) for root in np.roots(_SAMPLED_SPLINES[order]) if abs(root) < 1)


def _reach(order: int, dtype: np.dtype[Any]) -> int:
    """Return the distance beyond which an element's share of a coefficient is lost in rounding."""
    return math.ceil(math.log(np.finfo(dtype).eps / 2) / math.log(-_poles(order)[0]))


@functools.cache
def _inverse(order: int, dtype: np.dtype[Any]) -> NDArray[Any]:
    """Return the weights that deconvolve. Unlike the usual recursion, a filter runs in parallel along the axis."""
    reach = _reach(order, dtype)
    distances = abs(np.arange(-reach, reach + 1))
    responses = [(1 - pole) / (1 + pole) * pole**distances for pole in _poles(order)]
    return functools.reduce(lambda a, b: np.convolve(a, b, "same"), responses).astype(dtype)


def coefficients(a: ndarray, order: int, axes: Sequence[int], mode: str, dtype: np.dtype[Any]) -> ndarray:
    """Return the coefficients along some axes of a real array, in float32 or float64."""
    symmetry = _SYMMETRIES.get(mode, "mirror")
    axes = [axis for axis in axes if a.shape[axis] > 1]
    if not axes:
        return a.astype(dtype)
    # Every coefficient depends on every element, so one that is not finite spoils them all, and not only its window's.
    last_factor: Any = 1
    if a.dtype.kind == "f":
        finite = apply("isfinite", (a,)).all(tuple(axes), keepdims=True)
        if finite.size > 1:
            a = apply("where", (finite, a, math.nan))
        else:  # spoiling the weights instead saves a pass over the array
            last_factor = apply("where", (finite.reshape(()), dtype.type(1), dtype.type(math.nan)))
    for axis in axes:
        weights: Any = _inverse(order, dtype)
        if axis == axes[-1] and isinstance(last_factor, ndarray):
            weights = last_factor * weights
        a = filtered(a, weights, CORRELATE, symmetry, 0, [axis], 0, dtype)
    return a


def _spline_filter(a: ndarray, order: int, axes: Sequence[int], output: Output, mode: str) -> ndarray:
    def solved(part: ndarray, _: float, dtype: np.dtype[Any]) -> ndarray:
        return asarray(coefficients(part, order, axes, mode, np.promote_types(dtype, np.float32)), dtype)

    border_of(mode, SAMPLING_BORDERS)
    return delivered(output, by_parts(solved, a, 0, dtype_of(output, a.dtype, a.dtype.kind == "c")))


def spline_filter1d(
    input: _Operand, order: int = 3, axis: int = -1, output: Output = np.float64, mode: str = "mirror"
) -> ndarray:
    """Return the coefficients of the spline through the elements, along one axis."""
    check_order(order)
    a = asarray(input)
    return _spline_filter(a, order, [normalize_axis_index(axis, a.ndim)] if order > 1 else [], output, mode)


def spline_filter(input: _Operand, order: int = 3, output: Output = np.float64, mode: str = "mirror") -> ndarray:
    """Return the coefficients of the spline through the elements."""
    check_order(order, 2)
    a = asarray(input)
    return _spline_filter(a, order, range(a.ndim), output, mode)
