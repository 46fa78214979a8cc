"""Running the daemon's filter, which reduces a window around each element to one value."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import all_axes, on_host
from gpupool._core import asarray, ndarray
from gpupool.ndimage._settings import border_of, by_parts, delivered, dtype_of, per_axis

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from numpy.typing import NDArray

    from gpupool._core import _Axes, _Operand
    from gpupool.ndimage._settings import Ints, Modes, Output


def filtered(
    a: ndarray,
    weights: Any,
    kind: int,
    mode: str,
    cval: complex,
    axes: Sequence[int],
    origins: Any,
    dtype: np.dtype[Any],
    rank: int = 0,
    skips_zeros: bool = False,
) -> ndarray:
    """Run one filter. The weights, on the host or the device, have an axis for each of `axes`.

    With `skips_zeros`, a correlation leaves out an element whose weight is 0, even a NaN.
    """
    check_rank(weights, axes)
    if weights.dtype.kind == "c":
        real, imag = (
            filtered(a, part, kind, mode, cval, axes, origins, dtype, skips_zeros=skips_zeros)
            for part in (weights.real, weights.imag)
        )
        real.real -= imag.imag
        real.imag += imag.real
        return real
    if a.dtype.kind == "c":
        return by_parts(
            lambda part, fill, real_dtype: filtered(
                part, weights, kind, mode, fill, axes, origins, real_dtype, skips_zeros=skips_zeros
            ),
            a,
            cval,
            dtype,
        )
    if dtype.kind == "c":
        return filtered(a, weights, kind, mode, cval, axes, origins, np.finfo(dtype).dtype, rank, skips_zeros).astype(
            dtype
        )
    if isinstance(cval, complex | np.complexfloating):
        raise ValueError("cval cannot be complex when the input is real")
    shifts, fill = per_axis(origins, len(axes)), float(cval.real)
    if weights.ndim == 0:
        a, weights, axes, shifts = a[None], weights[None], [0], [0]
        return filtered(a, weights, kind, mode, cval, axes, shifts, dtype)[0]
    kept = [i for i, length in enumerate(weights.shape) if length != 1 or shifts[i]] or [0]
    if not isinstance(weights, ndarray) and a.dtype == dtype == np.float32:  # saves a cast on the device
        weights = weights.astype(dtype, casting="same_kind")
    window = asarray(weights.reshape([weights.shape[i] for i in kept]))
    axes, shifts = [axes[i] for i in kept], [shifts[i] for i in kept]
    if skips_zeros and len(kept) == 1 and (isinstance(weights, ndarray) or not weights.all()):
        # The daemon skips zero weights only in a filter of several axes, so add an axis.
        return _core.filter(
            a[None], window[None], kind, border_of(mode), fill, rank, [0, axes[0] + 1], [0, *shifts], dtype
        )[0]
    return _core.filter(a, window, kind, border_of(mode), fill, rank, axes, shifts, dtype)


def check_rank(window: Any, axes: Sequence[int]) -> None:
    if window.ndim != len(axes):
        raise RuntimeError(f"the filter has {window.ndim} dimensions, but there are {len(axes)} axes to filter")


def in_turn(
    input: _Operand, output: Output, kind: int, cval: complex, steps: Iterable[tuple[int, Any, str, int]]
) -> ndarray:
    """Filter along one axis after another. A step is an axis, its weights, its mode and its origin."""
    a = result = asarray(input)
    dtype = dtype_of(output, a.dtype, a.dtype.kind == "c")
    for axis, weights, mode, origin in steps:
        result = filtered(result, weights, kind, mode, cval, [axis], origin, dtype)
    return delivered(output, a.astype(dtype) if result is a else result)


def mirrored(window: Any, origins: Any) -> tuple[Any, list[int]]:
    """Return a window turned around, and the origins that keep it on the same element."""
    shifts = [
        -origin - (length + 1) % 2 for origin, length in zip(per_axis(origins, window.ndim), window.shape, strict=True)
    ]
    return window[(slice(None, None, -1),) * window.ndim], shifts


def window_axes(axes: _Axes, origins: Any, ndim: int) -> tuple[list[int], list[int]]:
    """Return the axes of the input that a window's axes lie along, and their origins.

    As in SciPy, a window's axes are in the input's order however `axes` lists them, and so are the origins if it lists
    every axis.
    """
    which = all_axes(axes, ndim)
    shifts = per_axis(origins, len(which))
    if len(which) < ndim:
        shifts = [shift for _, shift in sorted(zip(which, shifts, strict=True))]
    return sorted(which), shifts


def checked_length(size: int) -> int:
    if size < 1:
        raise RuntimeError(f"incorrect filter size: {size}")
    return int(size)


def boxes_of(a: ndarray, size: Ints, mode: Modes, origin: Ints, axes: _Axes) -> list[tuple[int, int, str, int]]:
    """Return the axis, length, mode and origin of each pass that a filter over a box needs."""
    which = all_axes(axes, a.ndim)
    lengths = map(int, per_axis(size, len(which)))
    steps = list(zip(which, lengths, per_axis(mode, len(which)), per_axis(origin, len(which)), strict=True))
    return [step for step in steps if step[1] > 1]


def footprint_of(size: Ints | None, footprint: _Operand | None, ndim: int) -> NDArray[np.bool_]:
    if footprint is None and size is None:
        raise RuntimeError("no footprint or filter size provided")
    if footprint is not None and size is not None:
        warnings.warn("ignoring size because footprint is set", UserWarning, stacklevel=3)
    if footprint is None:
        return np.ones([checked_length(length) for length in per_axis(size, ndim)], bool)
    chosen = np.asarray(on_host(footprint), bool)
    if not chosen.any():
        raise ValueError("All-zero footprint is not supported.")
    return chosen
