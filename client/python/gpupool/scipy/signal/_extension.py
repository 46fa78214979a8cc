"""Extends a signal past its ends."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._common import along
from gpupool._core import concatenate, empty, ndarray
from gpupool.scipy._arrays import upload_beside

if TYPE_CHECKING:
    from numpy.typing import NDArray

MODES = ("constant", "edge", "wrap", "symmetric", "reflect", "antisymmetric", "antireflect", "smooth", "line")


def _outside(x: ndarray, axis: int, places: NDArray[Any], mode: str) -> ndarray:
    """Return the values at places that lie outside the signal."""
    n = x.shape[axis]

    def at(indices: NDArray[Any]) -> ndarray:
        return x.take(upload_beside(x, indices), axis, mode="clip")

    def factors(values: NDArray[Any]) -> ndarray:
        return upload_beside(x, values.reshape(-1, *[1] * (x.ndim - axis - 1)), x.dtype)

    if mode == "wrap":
        return at(places % n)
    if mode in ("symmetric", "antisymmetric"):
        phase = places % (2 * n)
        mirrored = at(np.minimum(phase, 2 * n - 1 - phase))
        return mirrored if mode == "symmetric" else mirrored * factors(np.where(phase < n, 1, -1))
    ends = places.clip(0, n - 1)
    if mode == "edge" or n == 1:
        return at(ends)
    if mode == "smooth":
        return at(ends) + (at(ends) - at(np.where(places < 0, 1, n - 2))) * factors(abs(places - ends))
    rise = x[along(axis, slice(n - 1, n))] - x[along(axis, slice(1))]
    if mode == "line":
        return at(ends) + rise * factors((places - ends) / (n - 1))
    # A period is two reflections. With "antireflect", each period starts from where the last one ended.
    periods, phase = np.divmod(abs(places - ends), 2 * (n - 1))
    depth = np.minimum(phase, 2 * (n - 1) - phase)
    mirrored = at(np.where(places < 0, depth, n - 1 - depth))
    if mode == "reflect":
        return mirrored
    returning = phase > n - 1
    drift = 2 * (periods + returning) * np.sign(places)
    return at(ends) + (mirrored - at(ends)) * factors(np.where(returning, 1, -1)) + rise * factors(drift)


def extended(x: ndarray, axis: int, before: int, after: int, mode: str, value: Any = 0) -> ndarray:
    """Return the signal with more samples at both ends of an axis that is not negative. The modes are upfirdn's."""

    def side(start: int, count: int) -> ndarray:
        if mode != "constant":
            return _outside(x, axis, np.arange(start, start + count), mode)
        filled = empty((*x.shape[:axis], count, *x.shape[axis + 1 :]), x.dtype, x)
        filled[...] = value
        return filled

    if before == after == 0:
        return x
    return concatenate([side(-before, before), x, side(x.shape[axis], after)], axis)
