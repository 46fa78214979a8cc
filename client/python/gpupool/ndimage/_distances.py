"""The exact Euclidean distance transform."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._common import into
from gpupool._core import MAX_RANK, asarray, empty, ndarray
from gpupool.ndimage._launch import checked_size, kernel, launch, shape_of
from gpupool.ndimage._settings import packed, per_axis

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Operand

__all__ = ["distance_transform_edt"]

_SOURCE = "ndimage_distances.cu"
_REFINEMENT = 8  # as the kernel's kRefinement
_SEGMENT = 32  # as the kernel's kSegment
_LONG_LINE = 512  # elements, from which a line is cut into segments


def _nearest_along_each_axis(mask: ndarray, spacings: Sequence[float]) -> ndarray:
    """Return, for each axis in turn and each element, the position along that axis of the nearest zero so far."""
    size = checked_size(mask.shape)
    nearest, costs = empty((mask.ndim, size), np.int32), packed(mask)
    unused_sites, unused_totals = empty(0, np.int32), empty(0, np.float64)
    for axis, length in enumerate(mask.shape if size else ()):
        function = kernel(_SOURCE, "find_nearest", costs.dtype)
        segments = -(-length // _SEGMENT) if length >= _LONG_LINE else 0
        least_costs = empty(size // length * segments, np.float64)
        lines = (segments, costs, length, math.prod(mask.shape[axis + 1 :]))
        launch(
            kernel(_SOURCE, "find_least_costs", costs.dtype), least_costs.size, least_costs, least_costs.size, *lines
        )
        search = (least_costs, *lines, spacings[axis] ** 2)
        steps = [1]
        while steps[-1] * _REFINEMENT < length:
            steps.append(steps[-1] * _REFINEMENT)
        coarse = (unused_sites, 0)
        for step in reversed(steps):
            per_line, keeps_totals = -(-length // step), step == 1 and axis < mask.ndim - 1
            count = size // length * per_line
            sites = nearest[axis] if step == 1 else empty(count, np.int32)
            totals = empty(count, np.float64) if keeps_totals else unused_totals
            launch(function, count, sites, totals, keeps_totals, count, per_line, step, *coarse, *search)
            coarse = (sites, per_line)
        costs = totals
    return nearest


def _check_output(name: str, out: ndarray | None, wanted: bool, shape: tuple[int, ...]) -> None:
    if out is None:
        return
    if not isinstance(out, ndarray):
        raise TypeError(f"{name} must be a gpupool array, not {type(out).__name__}")
    if not wanted:
        raise RuntimeError(f"return_{name} must be True if {name} is supplied")
    if out.shape != shape:
        raise RuntimeError(f"the {name} array must have the shape {shape}, not {out.shape}")


def distance_transform_edt(
    image: _Operand,
    sampling: float | Sequence[float] | None = None,
    return_distances: bool = True,
    return_indices: bool = False,
    distances: ndarray | None = None,
    indices: ndarray | None = None,
    *,
    block_params: object = None,
    float64_distances: bool = True,
) -> Any:
    """Return each element's distance to the nearest zero, that zero's indices, or both.

    An array given as `distances` or `indices` is written and not returned. The last two arguments are CuPy's.
    `block_params` tunes its algorithm, and has no effect on this one.
    """
    mask = asarray(image, bool)
    mask = mask if mask.ndim else mask[None]
    dtype = np.dtype(np.float64 if float64_distances else np.float32)
    if not (return_distances or return_indices):
        raise RuntimeError("at least one of return_distances and return_indices must be True")
    _check_output("distances", distances, return_distances, mask.shape)
    _check_output("indices", indices, return_indices, (mask.ndim, *mask.shape))
    if distances is not None and distances.dtype != dtype:
        raise RuntimeError(f"the distances array must be {dtype}, not {distances.dtype}")
    if indices is not None and (
        indices.dtype.kind not in "iu" or indices.itemsize < 2 or np.iinfo(indices.dtype).max < max(mask.shape) - 1
    ):
        raise RuntimeError(f"the indices array must have integers of 16 bits or more that fit, not {indices.dtype}")
    spacings = [float(each) for each in per_axis(1 if sampling is None else sampling, mask.ndim)]
    if not all(map(math.isfinite, spacings)):
        raise ValueError(f"sampling must be finite, not {sampling}")

    lengths = empty(mask.shape if return_distances else 0, dtype)
    places = empty((mask.ndim, *mask.shape) if return_indices else 0, np.int32)
    nearest = _nearest_along_each_axis(mask, spacings)
    spacing_bytes = struct.pack(f"{mask.ndim}d{8 * (MAX_RANK - mask.ndim)}x", *spacings)
    outputs = (lengths, bool(return_distances), places, bool(return_indices))
    launch(kernel(_SOURCE, "trace_nearest", dtype), mask.size, *outputs, nearest, shape_of(mask.shape), spacing_bytes)
    results = []
    for wanted, out, result in ((return_distances, distances, lengths), (return_indices, indices, places)):
        if out is not None:
            into(out, result)
        elif wanted:
            results.append(result)
    return tuple(results) if len(results) == 2 else results[0] if results else None
