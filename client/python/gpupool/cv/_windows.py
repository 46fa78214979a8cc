"""Sums, minima and maxima over windows: the launches of _templates/cv_windows.cu that the filters share."""

from __future__ import annotations

import functools
import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpupool.cv._common import channels_of, working_dtype
from gpupool.cv._launch import THREADS, deliver, grid, kernel, output_for, packed, shape_of, upload

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray

    from gpupool._core import ndarray

Reduction = Literal["Sum", "FixedPointSum", "Minimum", "Maximum"]

# The longest axis of a window for `separable`. In float64 that takes 40 of a block's 48 KiB of shared memory.
MAX_SEPARABLE_TAPS = 25

_ROWS_AT_ONCE = 4  # as kRowsAtOnce
_SEPARABLE_ROWS = 16  # for each thread


def _accumulator(reduction: Reduction, source: np.dtype[Any], result: np.dtype[Any]) -> tuple[np.dtype[Any], float]:
    """Return the dtype to reduce in, and the reduction's identity."""
    if reduction == "Sum":
        return working_dtype(source, result), 0
    if source.kind == "f":
        return source, math.nan
    return np.dtype(np.int32), {"FixedPointSum": 0, "Minimum": 2**31 - 1, "Maximum": -(2**31)}[reduction]


@functools.cache
def _tap_dtype(work: np.dtype[Any]) -> np.dtype[Any]:
    """Return the kernels' `Tap<Work>`."""
    return np.dtype([("x", np.int32), ("y", np.int32), ("weight", work)])


def separable(
    reduction: Reduction,
    image: ndarray,
    dst: ndarray | None,
    dtype: np.dtype[Any],
    along_x: NDArray[Any],
    along_y: NDArray[Any],
    anchor: tuple[int, int],
    border: int,
    delta: float = 0,
) -> ndarray:
    """Reduce over a rectangle, with weights along each axis. A constant border is 0."""
    image = packed(image)
    out = output_for(dst, image.shape, dtype, image)
    work, identity = _accumulator(reduction, image.dtype, dtype)
    weights = upload(np.concatenate([along_x, along_y], dtype=work, casting="unsafe"), image)
    taps = len(along_x), len(along_y)
    shared_rows = math.ceil((_SEPARABLE_ROWS + len(along_y) - 1) / _ROWS_AT_ONCE) * _ROWS_AT_ONCE
    kernel("cv_windows.cu", "separable", reduction, image.dtype, dtype, work)(
        grid(image.shape[1] * channels_of(image), image.shape[0], _SEPARABLE_ROWS),
        (THREADS,),
        (image, out, shape_of(image), _SEPARABLE_ROWS, weights, *taps, *anchor, border, identity, delta),
        shared_mem=shared_rows * THREADS * work.itemsize,
    )
    return deliver(dst, out)


def stencil(
    reduction: Reduction,
    image: ndarray,
    dst: ndarray | None,
    dtype: np.dtype[Any],
    offsets: tuple[ArrayLike, ArrayLike],
    border: int,
    *,
    weights: ArrayLike = 0,
    fills: ArrayLike = 0,
    delta: float = 0,
) -> ndarray:
    """Reduce over the pixels at some offsets, given as (xs, ys). `fills` has a constant border's channels."""
    image = packed(image)
    out = output_for(dst, image.shape, dtype, image)
    work, identity = _accumulator(reduction, image.dtype, dtype)
    count, channels = np.broadcast(*offsets).size, channels_of(image)
    table = np.empty(count * _tap_dtype(work).itemsize + channels * work.itemsize, np.uint8)
    taps = np.ndarray(count, _tap_dtype(work), table)
    taps["x"], taps["y"], taps["weight"] = *offsets, weights
    table.view(work)[-channels:] = fills
    reach = (max(map(abs, taps[axis].tolist()), default=0) for axis in "xy")
    kernel("cv_windows.cu", "stencil", reduction, image.dtype, dtype, work)(
        grid(image.shape[1] * channels, image.shape[0], _ROWS_AT_ONCE),
        (THREADS,),
        (image, out, shape_of(image), upload(table, image), count, *reach, border, identity, delta),
    )
    return deliver(dst, out)
