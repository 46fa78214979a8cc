"""Grey erosion and dilation, and what is made of them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._common import all_axes, on_host
from gpupool._core import MAXIMUM, MINIMUM, asarray, ndarray
from gpupool.ndimage._rank import extreme
from gpupool.ndimage._settings import delivered, dtype_of, per_axis
from gpupool.ndimage._windows import check_rank, footprint_of, mirrored

if TYPE_CHECKING:
    from gpupool._core import _Axes, _Operand
    from gpupool.ndimage._settings import Ints, Modes, Output

    _Optional = _Operand | None

__all__ = [
    "black_tophat", "grey_closing", "grey_dilation", "grey_erosion", "grey_opening", "morphological_gradient",
    "morphological_laplace", "white_tophat",
]  # fmt: skip


def grey_erosion(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Optional = None,
    structure: _Optional = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the least of each neighbourhood less the structure."""
    if size is None and footprint is None and structure is None:
        raise ValueError("size, footprint, or structure must be specified")
    heights = None if structure is None else -np.asarray(on_host(structure), float)
    return extreme(MINIMUM, input, size, footprint, heights, output, mode, cval, origin, axes)


def grey_dilation(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Optional = None,
    structure: _Optional = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the greatest of each neighbourhood plus the structure, turned around."""
    if size is None and footprint is None and structure is None:
        raise ValueError("size, footprint, or structure must be specified")
    a = asarray(input)
    which = all_axes(axes, a.ndim)
    if footprint is None and structure is None:
        lengths = [max(int(length), 1) for length in per_axis(size, len(which))]
        _, origins = mirrored(np.broadcast_to(True, lengths), origin)
        return extreme(MAXIMUM, a, lengths, None, None, output, mode, cval, origins, axes)
    heights = None if structure is None else np.flip(np.asarray(on_host(structure), float))
    chosen = footprint_of(heights.shape if heights is not None and footprint is None else size, footprint, len(which))
    check_rank(chosen, which)
    chosen, origins = mirrored(chosen, origin)
    return extreme(MAXIMUM, a, None, chosen, heights, output, mode, cval, origins, axes)


def grey_opening(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Optional = None,
    structure: _Optional = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Erode, then dilate."""
    eroded = grey_erosion(input, size, footprint, structure, None, mode, cval, origin, axes=axes)
    return grey_dilation(eroded, size, footprint, structure, output, mode, cval, origin, axes=axes)


def grey_closing(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Optional = None,
    structure: _Optional = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Dilate, then erode."""
    dilated = grey_dilation(input, size, footprint, structure, None, mode, cval, origin, axes=axes)
    return grey_erosion(dilated, size, footprint, structure, output, mode, cval, origin, axes=axes)


def _dtype_of_array(output: Output) -> np.dtype[Any] | None:
    """Return the dtype of an output array. SciPy's gradient and Laplacian ignore an output that is only a dtype."""
    return output.dtype if isinstance(output, ndarray) else None


def morphological_gradient(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Optional = None,
    structure: _Optional = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the dilation less the erosion."""
    a = asarray(input)
    dilated = grey_dilation(a, size, footprint, structure, None, mode, cval, origin, axes=axes)
    eroded = grey_erosion(a, size, footprint, structure, _dtype_of_array(output), mode, cval, origin, axes=axes)
    return delivered(output, dilated - eroded)


def morphological_laplace(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Optional = None,
    structure: _Optional = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the dilation plus the erosion, less twice the input."""
    a = asarray(input)
    dilated = grey_dilation(a, size, footprint, structure, None, mode, cval, origin, axes=axes)
    eroded = grey_erosion(a, size, footprint, structure, _dtype_of_array(output), mode, cval, origin, axes=axes)
    return delivered(output, dilated + eroded - a - a)


def _difference(a: ndarray, b: ndarray, dtype: np.dtype[Any]) -> ndarray:
    return asarray(a ^ b if a.dtype == b.dtype == bool else a - b, dtype)


def white_tophat(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Optional = None,
    structure: _Optional = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the input less its opening."""
    a = asarray(input)
    dtype = dtype_of(output, a.dtype)
    opened = grey_opening(a, size, footprint, structure, dtype, mode, cval, origin, axes=axes)
    return delivered(output, _difference(a, opened, dtype))


def black_tophat(
    input: _Operand,
    size: Ints | None = None,
    footprint: _Optional = None,
    structure: _Optional = None,
    output: Output = None,
    mode: Modes = "reflect",
    cval: float = 0.0,
    origin: Ints = 0,
    *,
    axes: _Axes = None,
) -> ndarray:
    """Return the input's closing less the input."""
    a = asarray(input)
    dtype = dtype_of(output, a.dtype)
    closed = grey_closing(a, size, footprint, structure, dtype, mode, cval, origin, axes=axes)
    return delivered(output, _difference(closed, a, dtype))
