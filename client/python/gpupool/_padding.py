"""numpy.pad."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import along, on_host
from gpupool._core import asarray, ndarray

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpupool._core import _Operand

__all__ = ["pad"]

# Each mode's number, and the keyword that it takes.
_MODES: dict[str, tuple[int, str | None]] = {
    "constant": (_core.PAD_CONSTANT, "constant_values"),
    "edge": (_core.PAD_EDGE, None),
    "wrap": (_core.PAD_WRAP, None),
    "reflect": (_core.PAD_REFLECT, "reflect_type"),
    "symmetric": (_core.PAD_SYMMETRIC, "reflect_type"),
    "linear_ramp": (_core.PAD_LINEAR_RAMP, "end_values"),
    "maximum": (_core.PAD_MAXIMUM, "stat_length"),
    "minimum": (_core.PAD_MINIMUM, "stat_length"),
    "mean": (_core.PAD_MEAN, "stat_length"),
    "median": (_core.PAD_MEDIAN, "stat_length"),
    "empty": (_core.PAD_EMPTY, None),
}


def _pairs(values: Any, ndim: int) -> list[list[Any]]:
    """Return a value for before and one for after, for each axis."""
    if isinstance(values, int | float | None):
        return [[values, values]] * ndim
    pairs: list[list[Any]] = np.broadcast_to(np.asarray(on_host(values), object), (ndim, 2)).tolist()
    return pairs


def _pad_by_function(a: ndarray, widths: list[list[int]], fill: Callable[..., object], options: object) -> ndarray:
    padded = pad(a, widths) if widths else a.copy()
    for axis, pair in enumerate(widths):
        for place in np.ndindex(*padded.shape[:axis], *padded.shape[axis + 1 :]):
            fill(padded[(*place[:axis], slice(None), *place[axis:])], tuple(pair), axis, options)
    return padded


def _reflect_oddly(a: ndarray, axis: int, before: int, after: int, repeats_edge: bool) -> ndarray:
    """Return the array extended along an axis by turning it about its end points, as often as it takes."""
    skip = 0 if repeats_edge else 1
    period = a.shape[axis] - skip
    if a.shape[axis] == 1:
        return _core.take(a, _core.sequence(np.int64, before + 1 + after, 0, 0), axis, _core.WRAP)
    while before or after:
        reach = (a.shape[axis] - skip) // period * period
        head, tail, backwards = min(before, reach), min(after, reach), a[along(axis, slice(None, None, -1))]
        front = (
            2 * a[along(axis, slice(1))] - a[along(axis, slice(skip, skip + head))][along(axis, slice(None, None, -1))]
        )
        back = 2 * backwards[along(axis, slice(1))] - backwards[along(axis, slice(skip, skip + tail))]
        a, before, after = _core.concatenate([front, a, back], axis, a.dtype), before - head, after - tail
    return a


def pad(array: _Operand, pad_width: Any, mode: str | Callable[..., object] = "constant", **kwargs: Any) -> ndarray:
    """Return the array with borders around it. A function as the mode is called for each line, to fill its ends."""
    a = asarray(array)
    if not callable(mode) and (mode not in _MODES or kwargs.keys() - {_MODES[mode][1]}):
        raise ValueError(f"pad has no mode {mode!r} with keywords {sorted(kwargs)}")
    if type(pad_width) is not int and np.asarray(on_host(pad_width)).dtype.kind not in "iu":
        raise TypeError("`pad_width` must be of integral type.")
    widths = _pairs(pad_width, a.ndim)
    if callable(mode):
        return _pad_by_function(a, widths, mode, kwargs)
    if kwargs.get("reflect_type") == "odd" and a.size and np.min(widths, initial=0) >= 0:
        for axis, (before, after) in enumerate(widths):
            a = _reflect_oddly(a, axis, before, after, mode == "symmetric")
        return a.copy() if a is array else a
    values = _pairs(kwargs.get("constant_values", kwargs.get("end_values", 0)), a.ndim)
    lengths = [
        [_core.WHOLE_AXIS if length is None else length for length in pair]
        for pair in _pairs(kwargs.get("stat_length"), a.ndim)
    ]
    sides = [list(zip(*pairs, strict=True)) for pairs in zip(widths, values, lengths, strict=True)]
    return _core.pad(a, _MODES[mode][0], sides)
