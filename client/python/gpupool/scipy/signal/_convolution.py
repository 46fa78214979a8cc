"""Convolution and correlation of arrays of any rank, directly or by Fourier transforms."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import all_axes, along
from gpupool._core import apply, asarray, empty, ndarray
from gpupool.fft import fftn, ifftn, irfftn, rfftn
from gpupool.scipy._arrays import floating, sliding
from gpupool.scipy._kernels import index_dtype, kernel, launch, packed
from gpupool.scipy.fft import next_fast_len
from gpupool.scipy.signal._extension import extended

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Axes, _Operand

    # Along each axis, the start and the length of the part of the full convolution that is wanted.
    _Spans = list[tuple[int, int]]

__all__ = [
    "choose_conv_method", "convolve", "convolve2d", "correlate", "correlate2d", "correlation_lags", "fftconvolve",
    "oaconvolve",
]  # fmt: skip

# Estimates of a GPU's costs, in multiplications of the direct method.
_FFT_COST_PER_ELEMENT = 100
_FFT_FIXED_COST = 10**8
_THREADS_AT_ONCE = 10**5
# Below this bound on its sums, a convolution of integers by Fourier transforms rounds to the exact result.
_EXACT_SUM = 2**40


def _operands(in1: _Operand, in2: _Operand) -> tuple[ndarray, ndarray]:
    a, b = asarray(in1), asarray(in2)
    if a.ndim != b.ndim:
        raise ValueError(f"in1 and in2 should have the same dimensionality, not {a.ndim} and {b.ndim}")
    return a, b


def _spans(first: Sequence[int], second: Sequence[int], mode: str) -> _Spans:
    pairs = list(zip(first, second, strict=True))
    if mode == "full":
        return [(0, n + m - 1) for n, m in pairs]
    if mode == "same":
        return [((m - 1) // 2, n) for n, m in pairs]
    if mode != "valid":
        raise ValueError(f"mode must be 'full', 'same' or 'valid', not {mode!r}")
    if any(n < m for n, m in pairs) and any(n > m for n, m in pairs):
        raise ValueError(
            f"for 'valid' mode, one input must be at least as large as the other in every dimension, but they have "
            f"the shapes {tuple(first)} and {tuple(second)}"
        )
    return [(min(n, m) - 1, abs(n - m) + 1) for n, m in pairs]


def _directly(a: ndarray, b: ndarray, spans: _Spans) -> ndarray:
    dtype = np.result_type(a.dtype, b.dtype)
    working = np.dtype({"?": np.int64, "e": np.float32}.get(dtype.char, dtype))
    a, b = sorted((a, b), key=lambda each: -each.size)
    starts, shape = zip(*spans, strict=True)
    out = empty(shape, working, a)
    index = index_dtype(a.size, out.size)
    shapes = np.array([a.shape, b.shape, shape, starts], index).tobytes()
    function = kernel("signal.cu", "convolve", working, index, a.ndim)
    launch(function, out.size, packed(a, working), packed(b, working), out, shapes)
    return asarray(out, dtype)


def _circular(a: ndarray, b: ndarray, lengths: Sequence[int], axes: Sequence[int]) -> ndarray:
    forward, inverse = (fftn, ifftn) if "c" in (a.dtype.kind, b.dtype.kind) else (rfftn, irfftn)
    return inverse(forward(a, lengths, axes) * forward(b, lengths, axes), lengths, axes)


def _in_blocks(a: ndarray, b: ndarray, lengths: list[int], axes: list[int], axis: int) -> ndarray:
    """Convolve by overlap-save along `axis`, where `a` is much longer than `b`. The result may have extra zeros."""
    overlap = b.shape[axis] - 1
    block = max(1 << (8 * overlap).bit_length(), 256)
    step = block - overlap
    count = -(-(a.shape[axis] + overlap) // step)
    blocks = sliding(extended(a, axis, overlap, count * step - a.shape[axis], "constant"), axis, block, step)
    lengths = [block if each == axis else length for each, length in zip(axes, lengths, strict=True)]
    results = _circular(blocks, b[along(axis, None)], lengths, [each + (each >= axis) for each in axes])
    kept = results[along(axis + 1, slice(overlap, None))]
    return kept.reshape(*kept.shape[:axis], count * step, *kept.shape[axis + 2 :])


def _by_transforms(in1: _Operand, in2: _Operand, mode: str, axes: _Axes, in_blocks: bool) -> ndarray:
    a, b = _operands(in1, in2)
    if a.ndim == 0:
        return a * b
    if a.size == 0 or b.size == 0:
        return empty(0, np.float64, a)
    if not (asked := all_axes(axes, a.ndim)):
        raise ValueError("when provided, axes cannot be empty")
    # Along an axis where either input has length 1, convolving is broadcasting.
    which = sorted(axis for axis in asked if 1 not in (a.shape[axis], b.shape[axis]))
    if any(n != m and 1 not in (n, m) for i, (n, m) in enumerate(zip(a.shape, b.shape, strict=True)) if i not in which):
        raise ValueError(f"incompatible shapes for in1 and in2: {a.shape} and {b.shape}")
    spans = dict(zip(which, _spans([a.shape[i] for i in which], [b.shape[i] for i in which], mode), strict=True))
    if mode == "same":
        spans = {i: ((b.shape[i] - 1) // 2, 1) for i in range(a.ndim) if a.shape[i] == 1} | spans
    if which:
        a, b = floating(a), floating(b)
        lengths = [next_fast_len(a.shape[axis] + b.shape[axis] - 1) for axis in which]
        a, b = sorted((a, b), key=lambda each: -each.size)
        axis = max(which, key=lambda each: a.shape[each] / b.shape[each])
        if in_blocks and a.shape[axis] > max(32 * b.shape[axis], 512) and a.ndim < _core.MAX_RANK:
            full = _in_blocks(a, b, lengths, which, axis)
        else:
            full = _circular(a, b, lengths, which)
    else:
        full = a * b
    for axis, (start, length) in spans.items():
        full = full[along(axis, slice(start, start + length))]
    return full.copy("C")


def fftconvolve(in1: _Operand, in2: _Operand, mode: str = "full", axes: _Axes = None) -> ndarray:
    """Return the convolution along some axes, by default all, by Fourier transforms."""
    return _by_transforms(in1, in2, mode, axes, in_blocks=False)


def oaconvolve(in1: _Operand, in2: _Operand, mode: str = "full", axes: _Axes = None) -> ndarray:
    """Return what fftconvolve does. Where one input is much longer than the other, it is transformed in blocks."""
    return _by_transforms(in1, in2, mode, axes, in_blocks=True)


def _largest_magnitude(a: ndarray) -> int:
    return max(int(a.max()), -int(a.min()))


def _seconds(a: ndarray, b: ndarray, mode: str, method: str) -> float:
    for _ in range(2):  # the first run compiles and plans
        _core.synchronize()
        start = time.perf_counter()
        convolve(a, b, mode, method)
        _core.synchronize()
    return time.perf_counter() - start


def choose_conv_method(in1: _Operand, in2: _Operand, mode: str = "full", measure: bool = False) -> Any:
    """Return "direct" or "fft", whichever should be faster. With `measure`, time both, and return the times too."""
    a, b = _operands(in1, in2)
    if measure:
        times = {method: _seconds(a, b, mode, method) for method in ("fft", "direct")}
        return min(times, key=times.__getitem__), times
    outputs = math.prod(length for _, length in _spans(a.shape, b.shape, mode))
    full = math.prod(length for _, length in _spans(a.shape, b.shape, "full"))
    terms = min(a.size, b.size)
    if max(outputs, _THREADS_AT_ONCE) * terms <= _FFT_COST_PER_ELEMENT * full + _FFT_FIXED_COST:
        return "direct"
    if np.result_type(a.dtype, b.dtype).kind in "fc":
        return "fft"
    return "fft" if _largest_magnitude(a) * _largest_magnitude(b) * terms < _EXACT_SUM else "direct"


def convolve(in1: _Operand, in2: _Operand, mode: str = "full", method: str = "auto") -> ndarray:
    """Return the convolution of two arrays of the same rank."""
    a, b = _operands(in1, in2)
    if method not in ("auto", "direct", "fft"):
        raise ValueError(f"method must be 'auto', 'direct' or 'fft', not {method!r}")
    spans = _spans(a.shape, b.shape, mode)
    if a.ndim == 0:
        return a * b
    if a.size == 0 or b.size == 0:
        raise ValueError("the inputs of a convolution cannot be empty")
    if (choose_conv_method(a, b, mode) if method == "auto" else method) == "direct":
        return _directly(a, b, spans)
    dtype = np.result_type(a.dtype, b.dtype)
    if dtype.kind in "fc":
        return asarray(oaconvolve(asarray(a, dtype), asarray(b, dtype), mode), dtype)
    rounded = apply("rint", (oaconvolve(a, b, mode),))
    return asarray(asarray(rounded, np.uint64 if dtype == np.uint64 else np.int64), dtype)


def _reversed_conjugate(a: ndarray) -> ndarray:
    flipped = gpupool.flip(a)
    return flipped.conj() if a.dtype.kind == "c" else flipped


def correlate(in1: _Operand, in2: _Operand, mode: str = "full", method: str = "auto") -> ndarray:
    """Return the cross-correlation of two arrays of the same rank."""
    return convolve(in1, _reversed_conjugate(asarray(in2)), mode, method)


def correlation_lags(in1_len: int, in2_len: int, mode: str = "full") -> ndarray:
    """Return the lag of each element of a correlation of vectors."""
    ((start, length),) = _spans([in1_len], [in2_len], mode)
    if mode == "same":
        start = (in1_len + in2_len - 1) // 2 - in1_len // 2
    return gpupool.arange(start - in2_len + 1, start - in2_len + 1 + length)


_BOUNDARIES = {
    "fill": "constant", "pad": "constant", "wrap": "wrap", "circular": "wrap", "symm": "symmetric",
    "symmetric": "symmetric",
}  # fmt: skip


def _with_boundary(in1: _Operand, in2: _Operand, mode: str, boundary: str, fill: Any, correlates: bool) -> ndarray:
    a, b = asarray(in1), asarray(in2)
    if not a.ndim == b.ndim == 2 or 0 in (a.size, b.size):
        raise ValueError(f"the inputs must both be 2-D arrays that have elements, not of shapes {a.shape}, {b.shape}")
    if boundary not in _BOUNDARIES:
        raise ValueError(f"boundary must be 'fill', 'wrap' or 'symm', not {boundary!r}")
    spans = _spans(a.shape, b.shape, mode)
    if correlates:
        b = _reversed_conjugate(b)
        spans = [(m // 2, n) for n, m in zip(a.shape, b.shape, strict=True)] if mode == "same" else spans
    a = asarray(a, np.result_type(a.dtype, b.dtype))
    fill = np.asarray(gpupool.asnumpy(fill) if _BOUNDARIES[boundary] == "constant" else 0)
    if fill.size != 1 or (fill.dtype.kind == "c" and a.dtype.kind != "c"):
        raise ValueError(f"fillvalue must be one number that can be cast to {a.dtype}")
    if mode != "valid" and (fill != 0 or _BOUNDARIES[boundary] != "constant"):
        for axis, taps in enumerate(b.shape):
            a = extended(a, axis, taps - 1, taps - 1, _BOUNDARIES[boundary], fill.astype(a.dtype).flat[0])
            spans[axis] = (spans[axis][0] + taps - 1, spans[axis][1])
    return _directly(a, b, spans)


def convolve2d(
    in1: _Operand, in2: _Operand, mode: str = "full", boundary: str = "fill", fillvalue: _Operand = 0
) -> ndarray:
    """Return the convolution of two matrices, where `boundary` says how the first one goes on past its edges."""
    return _with_boundary(in1, in2, mode, boundary, fillvalue, correlates=False)


def correlate2d(
    in1: _Operand, in2: _Operand, mode: str = "full", boundary: str = "fill", fillvalue: _Operand = 0
) -> ndarray:
    """Return the cross-correlation of two matrices, where `boundary` says how the first one goes on past its edges."""
    return _with_boundary(in1, in2, mode, boundary, fillvalue, correlates=True)
