"""Geometric transforms."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool
from gpupool._common import inverse_of
from gpupool._core import asarray, checked_axes, ndarray
from gpupool.ndimage._sampling import Points, check_fill, sampled
from gpupool.ndimage._settings import delivered, dtype_of, packed, per_axis
from gpupool.ndimage._splines import check_order

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Operand
    from gpupool.ndimage._settings import Output

    _Floats = float | Sequence[float] | ndarray

__all__ = ["affine_transform", "map_coordinates", "rotate", "shift", "zoom"]

# The modes of CuPy's textures, and the modes that give the same values.
_TEXTURE_MODES = {"constant": "grid-constant", "nearest": "nearest"}


def _image(input: _Operand) -> ndarray:
    a = asarray(input)
    if a.ndim == 0:
        raise RuntimeError("the input of a geometric transform must have at least one dimension")
    return a


def _scaled(steps: Sequence[float], offsets: Sequence[float], shape: Sequence[int]) -> Points:
    return Points(np.column_stack([np.diag(np.array(steps, float)), np.array(offsets, float)]), True, tuple(shape))


def map_coordinates(
    input: _Operand,
    coordinates: _Operand,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> ndarray:
    """Return the values at some points, whose coordinates lie along the first axis."""
    a, table = _image(input), asarray(coordinates)
    if table.ndim < 2 or len(table) != a.ndim:
        raise RuntimeError(f"coordinates of shape {table.shape} do not fit an input of {a.ndim} dimensions")
    return sampled(a, Points(table, False, table.shape[1:]), output, order, mode, cval, prefilter)


def _affine_table(matrix: _Operand, offset: _Floats, ndim: int, out_ndim: int) -> Any:
    """Return the matrix with the offset as its last column. It is on the device if either is, so that nothing waits."""
    xp: Any = gpupool if isinstance(matrix, ndarray) or isinstance(offset, ndarray) else np
    table = xp.asarray(matrix, np.float64)
    if table.ndim == 1:
        table = xp.diag(table)
    if table.shape == (ndim, out_ndim):
        offsets = xp.asarray(offset if isinstance(offset, ndarray) else per_axis(offset, ndim), np.float64)
        return xp.concatenate([table, xp.broadcast_to(offsets, ndim)[:, None]], 1)
    if table.shape not in ((ndim, out_ndim + 1), (ndim + 1, out_ndim + 1)):
        raise RuntimeError(f"a matrix of shape {table.shape} does not map {out_ndim} dimensions to {ndim}")
    if len(table) > ndim and table[-1].tolist() != [0] * out_ndim + [1]:
        raise ValueError(f"the last row of a homogeneous matrix must be 0, ..., 0, 1, not {table[-1].tolist()}")
    return table[:ndim]


def _from_opencv(table: Any) -> Any:
    """Convert OpenCV's map, which takes the input's (x, y) to the output's, to ndimage's."""
    xp: Any = gpupool if isinstance(table, ndarray) else np
    inverse = xp.linalg.inv(table[:, :-1])
    table = xp.concatenate([inverse, -inverse @ table[:, -1:]], 1)
    if len(table) == 1:
        return table
    axes = [1, 0, *range(2, len(table))]
    return table[axes][:, [*axes, len(table)]]


def affine_transform(
    input: _Operand,
    matrix: _Operand,
    offset: _Floats = 0.0,
    output_shape: Sequence[int] | None = None,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    texture_memory: bool = False,
    float64_coords: bool = False,
) -> ndarray:
    """Return the array whose element at `o` is the input's at `matrix @ o + offset`.

    In the mode "opencv", the matrix is that of `cv2.warpAffine`. The last two arguments are CuPy's. `texture_memory`
    gives the values of its textures, which interpolate at most linearly, but uses none. Coordinates are always float64.
    """
    a = _image(input)
    shape = output_shape if output_shape is not None else output.shape if isinstance(output, ndarray) else a.shape
    if texture_memory:
        if mode not in _TEXTURE_MODES:
            raise ValueError(f"with texture_memory, the mode must be 'constant' or 'nearest', not {mode!r}")
        order, mode, offset = min(order, 1), _TEXTURE_MODES[mode], 0
    table = _affine_table(matrix, offset, a.ndim, len(shape))
    points = Points(_from_opencv(table) if mode == "opencv" else table, True, tuple(shape))
    return sampled(a, points, output, order, mode, cval, prefilter)


def shift(
    input: _Operand,
    shift: _Floats,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> ndarray:
    """Return the array, moved."""
    a = _image(input)
    points = _scaled([1] * a.ndim, [-float(each) for each in per_axis(shift, a.ndim)], a.shape)
    return sampled(a, points, output, order, mode, cval, prefilter)


def zoom(
    input: _Operand,
    zoom: _Floats,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
    *,
    grid_mode: bool = False,
) -> ndarray:
    """Return the array, scaled from its first element to its last or, with `grid_mode`, from edge to edge.

    The mode "opencv" scales as `cv2.resize` does.
    """
    a = _image(input)
    factors = [float(each) for each in per_axis(zoom, a.ndim)]
    if mode == "opencv":
        mode, grid_mode = "nearest", True
    if prefilter and all(factor == 1 for factor in factors):  # as in SciPy, a copy, in which no NaN spreads
        dtype = dtype_of(output, a.dtype, a.dtype.kind == "c")
        check_order(order)
        check_fill(mode, cval, dtype)
        return delivered(output, a.astype(dtype))
    if grid_mode and mode in ("constant", "wrap"):
        warnings.warn(f"It is recommended to use mode = grid-{mode} instead of {mode} with grid_mode.", stacklevel=2)
    shape = [round(length * factor) for length, factor in zip(a.shape, factors, strict=True)]
    spans = [(old, new) if grid_mode else (old - 1, new - 1) for old, new in zip(a.shape, shape, strict=True)]
    steps = [old / new if new else 1.0 for old, new in spans]
    offsets = [(step - 1) / 2 if grid_mode else 0 for step in steps]
    return sampled(a, _scaled(steps, offsets, shape), output, order, mode, cval, prefilter)


def rotate(
    input: _Operand,
    angle: float,
    axes: tuple[int, int] = (1, 0),
    reshape: bool = True,
    output: Output = None,
    order: int = 3,
    mode: str = "constant",
    cval: complex = 0.0,
    prefilter: bool = True,
) -> ndarray:
    """Return the array, turned by degrees about its centre in the plane of two axes."""
    a = asarray(input)
    plane = sorted(checked_axes(axes, a.ndim))
    if len(plane) != 2:
        raise ValueError("axes should contain exactly two values")
    quarters, rest = divmod(float(angle), 90)  # so that right angles are exact
    turn = complex(math.cos(math.radians(rest)), math.sin(math.radians(rest))) * (1, 1j, -1, -1j)[int(quarters) % 4]
    matrix = np.array([[turn.real, turn.imag], [-turn.imag, turn.real]])
    order_of_axes = plane + [axis for axis in range(a.ndim) if axis not in plane]
    a = a.transpose(order_of_axes)
    old = np.array(a.shape[:2])
    new = (abs(matrix) @ old + 0.5).astype(int) if reshape else old
    points = Points(np.column_stack([matrix, (old - 1) / 2 - matrix @ ((new - 1) / 2)]), True, tuple(new.tolist()))
    result = sampled(a, points, dtype_of(output, a.dtype, a.dtype.kind == "c"), order, mode, cval, prefilter)
    return delivered(output, packed(result.transpose(inverse_of(order_of_axes))))
