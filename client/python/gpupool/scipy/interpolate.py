"""Interpolation on a rectilinear grid, with the signatures and results of scipy.interpolate."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import inexact, on_host
from gpupool._core import MAX_RANK, apply, asarray, empty, ndarray
from gpupool.ndimage._launch import THREADS, checked_size, kernel, launch, shape_of
from gpupool.ndimage._settings import as_pairs, from_pairs, packed

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from gpupool._core import _Operand

    _Points = _Operand | tuple[_Operand, ...]

__all__ = ["RegularGridInterpolator", "interpn"]

_SOURCE = "interpolate_grid.cu"


class _Method(NamedTuple):
    c_type: str
    least_points: int  # along each axis
    degree: int | None = None  # of a B-spline
    keeps_dtype: bool = False  # otherwise the result has double precision


_SPLINES = {
    name: _Method(f"Spline<{degree}>", degree + 1, degree)
    for name, degree in {"slinear": 1, "cubic": 3, "quintic": 5}.items()
}
_METHODS = {
    "linear": _Method("Linear", 1),
    "nearest": _Method("Nearest", 1, keeps_dtype=True),
    "pchip": _Method("Pchip", 4, keeps_dtype=True),
    **_SPLINES,
    **{f"{name}_legacy": method._replace(keeps_dtype=True) for name, method in _SPLINES.items()},
}


def _as_real(values: ndarray) -> ndarray:
    """Return the values contiguous and in single or double precision, with a last axis for a complex number's parts."""
    return as_pairs(values) if values.dtype.kind == "c" else packed(values, np.promote_types(values.dtype, np.float32))


def _not_a_knot(points: NDArray[Any], degree: int) -> NDArray[Any]:
    """Return the knots of the spline through these points that has no knot at the points nearest to each end."""
    skipped = (degree + 1) // 2
    return np.concatenate([[points[0]] * (degree + 1), points[skipped:-skipped], [points[-1]] * (degree + 1)])


def _spline(grid: Sequence[NDArray[Any]], values: ndarray, degree: int) -> tuple[ndarray, ndarray]:
    """Return the knots of all the axes, and the coefficients. A tensor product is solved one axis at a time."""
    knots = [_not_a_knot(points, degree) for points in grid]
    coefficients = _as_real(values).astype(np.float64)
    size = checked_size(coefficients.shape)
    for axis, points in enumerate(grid if degree > 1 else ()):
        length, stride = len(points), math.prod(coefficients.shape[axis + 1 :])
        band, lines = gpupool.zeros((length, 2 * degree + 1)), size // length
        launch(kernel(_SOURCE, "factor_band", degree), THREADS, band, asarray(points), asarray(knots[axis]), length)
        launch(kernel(_SOURCE, "solve_band", degree), lines, coefficients, lines, length, stride, band)
    return asarray(np.concatenate(knots)), coefficients


def _coordinates(xi: _Points, ndim: int) -> ndarray:
    """Return the points, with their coordinates along the last axis."""
    if isinstance(xi, tuple) and len(xi) > 1:
        columns = gpupool.broadcast_arrays(*(asarray(each, np.float64) for each in xi))
        points = _core.stack(list(columns), columns[0].ndim)
    else:
        points = asarray(xi[0] if isinstance(xi, tuple) else xi, np.float64)
        points = points.reshape(-1, ndim) if points.ndim == 1 else points
    if points.ndim == 0 or points.shape[-1] != ndim:
        raise ValueError(f"The sample points xi have the shape {points.shape}, but the grid has dimension {ndim}")
    return packed(points)


class RegularGridInterpolator:
    """A function that interpolates values given on a rectilinear grid.

    The methods are "linear", "nearest", "slinear", "cubic", "quintic" and "pchip". Off the grid, a call raises with
    `bounds_error`, and otherwise gives `fill_value`, or extrapolates if that is None.
    """

    def __init__(
        self,
        points: Sequence[_Operand],
        values: _Operand,
        method: str = "linear",
        bounds_error: bool = True,
        fill_value: Any = np.nan,
    ) -> None:
        values = inexact(values)
        self._grid = [np.asarray(on_host(each), float) for each in points]
        if not 0 < len(self._grid) <= values.ndim:
            raise ValueError(f"There are {len(self._grid)} point arrays, but values has {values.ndim} dimensions")
        for axis, (line, length) in enumerate(zip(self._grid, values.shape, strict=False)):
            if line.ndim != 1:
                raise ValueError(f"The points in dimension {axis} must be 1-dimensional")
            if len(line) != length:
                raise ValueError(f"There are {len(line)} points and {length} values in dimension {axis}")
            if not (line[1:] > line[:-1]).all():
                if not (line[1:] < line[:-1]).all():
                    raise ValueError(f"The points in dimension {axis} must be strictly ascending or descending")
                self._grid[axis], values = line[::-1], gpupool.flip(values, axis)
        if fill_value is not None:
            fill_dtype = fill_value.dtype if isinstance(fill_value, ndarray) else np.asarray(fill_value).dtype
            if not np.can_cast(fill_dtype, values.dtype, "same_kind"):
                raise ValueError(f"fill_value must be None or of a type compatible with {values.dtype}")
        self.values, self.method, self.bounds_error, self.fill_value = packed(values), method, bounds_error, fill_value
        self._points = asarray(np.concatenate(self._grid))
        self._splines: dict[int, tuple[ndarray, ndarray]] = {}
        self._knots_and_values(method)

    @property
    def grid(self) -> tuple[ndarray, ...]:
        """The points along each axis, ascending."""
        return tuple(asarray(line) for line in self._grid)

    def _knots_and_values(self, name: str) -> tuple[ndarray, ndarray]:
        if name not in _METHODS:
            raise ValueError(f"Method {name!r} is not defined")
        method, shape = _METHODS[name], tuple(map(len, self._grid))
        if min(shape) < method.least_points:
            raise ValueError(f"The grid is {shape}, but method {name} needs {method.least_points} points per dimension")
        if self.values.shape[: len(shape)] != shape:
            raise ValueError(f"values of shape {self.values.shape} do not fit a grid of {shape} points")
        if method.degree is None:
            return self._points, _as_real(self.values)
        if method.degree not in self._splines:
            self._splines[method.degree] = _spline(self._grid, self.values, method.degree)
        return self._splines[method.degree]

    def __call__(self, xi: _Points, method: str | None = None, *, nu: Sequence[int] | None = None) -> ndarray:
        """Return the values at some points, or a spline's derivative of the orders `nu`. Waits with `bounds_error`."""
        name, ndim = self.method if method is None else method, len(self._grid)
        knots, values = self._knots_and_values(name)
        orders = [0] * ndim if nu is None else np.ravel(on_host(nu)).tolist()
        if nu is not None and name not in _SPLINES:
            raise ValueError(f"Can only compute derivatives for the methods {', '.join(_SPLINES)}, not {name}")
        if len(orders) != ndim or min(orders) < 0:
            raise ValueError(f"nu must have an order of 0 or more for each of {ndim} dimensions, not {nu}")
        points = _coordinates(xi, ndim)
        count, channels = checked_size(points.shape) // ndim, math.prod(values.shape[ndim:])
        checked_size(values.shape)

        out = empty((*points.shape[:-1], *values.shape[ndim:]), np.float64)
        outside = empty((*points.shape[:-1], *[1] * (self.values.ndim - ndim)), np.uint8)
        derivatives = struct.pack(f"{ndim}i{4 * (MAX_RANK - ndim)}x", *orders)
        function = kernel(_SOURCE, "interpolate", _METHODS[name].c_type, values.dtype, ndim)
        grid = (values, shape_of(values.shape[:ndim]), channels, knots)
        launch(
            function, checked_size(out.shape), out, outside, points, count, *grid, derivatives, bool(self.bounds_error)
        )

        result = from_pairs(out) if self.values.dtype.kind == "c" else out
        if self.bounds_error:
            if out.size and (axis := int(outside.min())) < ndim:
                raise ValueError(f"One of the requested xi is out of bounds in dimension {axis}")
        elif self.fill_value is not None:
            result = apply("where", (outside < ndim, self.fill_value, result))
        return asarray(result, self.values.dtype) if _METHODS[name].keeps_dtype else result


def interpn(
    points: Sequence[_Operand],
    values: _Operand,
    xi: _Points,
    method: str = "linear",
    bounds_error: bool = True,
    fill_value: Any = np.nan,
) -> ndarray:
    """Make a RegularGridInterpolator and call it once. The method "splinef2d" is "cubic" in two dimensions."""
    if method == "splinef2d":
        values, method = asarray(values), "cubic"
        if len(points) != 2 or values.ndim != 2:
            raise ValueError("The method splinef2d can only be used for 2-dimensional scalar data")
        if not bounds_error and fill_value is None:
            raise ValueError("The method splinef2d does not support extrapolation.")
    return RegularGridInterpolator(points, values, method, bounds_error, fill_value)(xi)
