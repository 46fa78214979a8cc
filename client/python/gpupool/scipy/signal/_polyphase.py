"""Filters a signal along one axis with a vector of taps, perhaps changing its rate."""

from __future__ import annotations

import math
from typing import Any

from gpupool._core import empty, ndarray
from gpupool.scipy._kernels import index_dtype, kernel, launch, packed
from gpupool.scipy.signal._extension import MODES, extended


def polyphase(
    taps: ndarray,
    x: ndarray,
    axis: int,
    first: int,
    count: int,
    up: int = 1,
    down: int = 1,
    mode: str = "constant",
    cval: Any = 0,
) -> ndarray:
    """Return `count` samples, `down` apart and from `first` on, of the upsampled and filtered signal.

    `axis` is not negative, and the result has the signal's dtype.
    """
    if mode not in MODES:
        raise ValueError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
    if (mode != "constant" or cval != 0) and x.size:
        before = max((taps.size - 1 - first) // up, 0)
        after = max((first + (count - 1) * down) // up + 1 - x.shape[axis], 0)
        x, first = extended(x, axis, before, after, mode, cval), first + before * up
    out = empty((*x.shape[:axis], count, *x.shape[axis + 1 :]), x.dtype, x)
    function = kernel(
        "signal.cu", "upfirdn", x.dtype, index_dtype(x.size, out.size, first + count * down, taps.size, up)
    )
    sizes = x.shape[axis], math.prod(x.shape[axis + 1 :]), taps.size, up, down, first, count
    launch(function, out.size, packed(x, x.dtype), packed(taps, x.dtype), out, *sizes)
    return out
