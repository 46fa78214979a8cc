"""Evaluating a spline at the points that coordinates or an affine map give."""

from __future__ import annotations

import cmath
import math
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import gpupool
from gpupool import _core
from gpupool._core import B_SPLINE, LINEAR, NEAREST, apply, asarray, ndarray
from gpupool._errors import UnsupportedError
from gpupool.ndimage._launch import checked_size, kernel, launch, shape_of
from gpupool.ndimage._settings import SAMPLING_BORDERS, border_of, by_parts, delivered, dtype_of, packed
from gpupool.ndimage._splines import check_order, coefficients

if TYPE_CHECKING:
    from gpupool.ndimage._settings import Output

# The daemon's own resampling has these orders, along this many axes. A custom kernel does the rest.
_BUILT_IN_ORDERS = {0: NEAREST, 1: LINEAR, 3: B_SPLINE}
_MAX_BUILT_IN_AXES = 4
_CHANNELS_PER_THREAD = 32  # at most, in that kernel
# The padding for the two modes whose coefficients have no symmetry at the ends, as in SciPy.
_MARGIN = 12


class Points(NamedTuple):
    """Where to sample. The table has a row for each of the input's first axes; its other axes are carried along."""

    table: Any  # on the host or the device: coordinates, or a matrix whose last column is the offset
    is_affine: bool
    shape: tuple[int, ...]


def _padded(a: ndarray, points: Points, width: int, cval: float | None) -> tuple[ndarray, Points]:
    """Return the array with a margin of the fill value, or else of its edges, and the points moved to match."""
    axes = len(points.table)
    widths = [(width, width)] * axes + [(0, 0)] * (a.ndim - axes)
    # Unlike a Python number, a float64 is cast whatever its range.
    a = gpupool.pad(a, widths, "edge") if cval is None else gpupool.pad(a, widths, constant_values=np.float64(cval))
    move = np.eye(points.table.shape[1])[-1] * width if points.is_affine else np.float64(width)
    return a, points._replace(table=points.table + move)


def _rounded(values: ndarray, dtype: np.dtype[Any]) -> ndarray:
    """Cast as SciPy's interpolation does: to an integer, a half rounds away from zero and the result saturates."""
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        greatest = math.floor(math.nextafter(limits.max + 1, 0))
        values = (values + apply("copysign", (0.5, values))).clip(float(limits.min), float(greatest))
    return asarray(values, dtype)


def _evaluated(a: ndarray, points: Points, order: int, border: int, cval: float, dtype: np.dtype[Any]) -> ndarray:
    table, axes = asarray(points.table), len(points.table)
    shape = (*points.shape, *a.shape[axes:])
    if table.dtype.kind == "c":
        raise TypeError(f"interpolation takes a real map, not {table.dtype}")
    if order in _BUILT_IN_ORDERS and max(axes, len(points.shape) * points.is_affine) <= _MAX_BUILT_IN_AXES:
        return _core.resample(a, table, _BUILT_IN_ORDERS[order], border, cval, points.is_affine, dtype, shape)
    size = checked_size(shape)
    if size and not a.size:
        raise ValueError("the input is empty")
    a = packed(a, np.result_type(a.dtype, dtype, np.float32))
    table = packed(table, np.promote_types(table.dtype, np.float32))
    out = _core.empty(shape, a.dtype)
    function = kernel("ndimage_sampling.cu", "sample_spline", a.dtype, table.dtype, axes, order)
    channels = math.prod(a.shape[axes:])
    lanes = -(-channels // _CHANNELS_PER_THREAD)
    launch(
        function,
        math.prod(points.shape) * lanes,
        out,
        a,
        shape_of(a.shape),
        table,
        points.is_affine,
        shape_of(points.shape),
        channels,
        lanes,
        border,
        cval,
    )
    return _rounded(out, dtype)


def sampled(
    a: ndarray, points: Points, output: Output, order: int, mode: str, cval: complex, prefilter: bool
) -> ndarray:
    """Interpolate. In the mode "opencv", the array is surrounded by one element of the fill value."""
    check_order(order)
    if mode == "opencv" and order < 2:
        mode = "grid-constant"  # the same values, with no padded copy
    border = border_of("constant" if mode == "opencv" else mode, SAMPLING_BORDERS)
    dtype = dtype_of(output, a.dtype, a.dtype.kind == "c")
    check_fill(mode, cval, dtype)

    def real_sampled(part: ndarray, fill: float, real_dtype: np.dtype[Any]) -> ndarray:
        moved = points
        if mode == "opencv":
            part, moved = _padded(part, moved, 1, fill)
        if prefilter and order > 1 and part.size:
            if mode in ("nearest", "grid-constant"):
                part, moved = _padded(part, moved, _MARGIN, None if mode == "nearest" else fill)
            working = np.result_type(part.dtype, real_dtype, np.float32)
            part = coefficients(part, int(order), range(len(points.table)), mode, working)
        return _evaluated(part, moved, int(order), border, fill, real_dtype)

    return delivered(output, by_parts(real_sampled, a, cval, dtype))


def check_fill(mode: str, cval: complex, dtype: np.dtype[Any]) -> None:
    if mode in ("constant", "grid-constant", "opencv") and dtype.kind in "iu" and not cmath.isfinite(cval):
        raise UnsupportedError(f"cval={cval} cannot be stored in an output of {dtype}")
