"""Changes a signal's sampling rate."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool as gp
from gpupool._common import along, normalize_axis_index
from gpupool._core import asarray, ndarray
from gpupool.fft import fft, fftfreq, fftshift, ifft, irfft, rfft
from gpupool.scipy._arrays import count_beside, floating, real_of, zeros_beside
from gpupool.scipy.signal._design import cheby1, firwin
from gpupool.scipy.signal._linear import sosfilt, sosfiltfilt
from gpupool.scipy.signal._polyphase import polyphase
from gpupool.scipy.signal.windows import get_window

if TYPE_CHECKING:
    from gpupool._core import _Operand

__all__ = ["decimate", "resample", "resample_poly", "upfirdn"]

_BACKGROUNDS: dict[str, Any] = {"mean": gp.mean, "median": gp.median, "minimum": gp.min, "maximum": gp.max}


def _rates(up: int, down: int) -> tuple[int, int]:
    if up != int(up) or down != int(down) or min(up, down) < 1:
        raise ValueError(f"up and down must be integers of at least 1, not {up} and {down}")
    return int(up), int(down)


def _with_taps(x: ndarray, taps: ndarray) -> ndarray:
    """Return the signal in the dtype of its convolution with the taps."""
    if taps.ndim != 1 or taps.size == 0:
        raise ValueError(f"a filter must be a vector that is not empty, not of shape {taps.shape}")
    return asarray(x, np.result_type(x.dtype, taps.dtype, np.float32))


def upfirdn(
    h: _Operand, x: _Operand, up: int = 1, down: int = 1, axis: int = -1, mode: str = "constant", cval: float = 0
) -> ndarray:
    """Upsample with zeros, filter with the taps `h`, and downsample."""
    h, (up, down) = asarray(h), _rates(up, down)
    x = _with_taps(asarray(x), h)
    axis = normalize_axis_index(axis, x.ndim)
    count = max(((x.shape[axis] - 1) * up + h.size - 1) // down + 1, 0)
    return polyphase(h, x, axis, 0, count, up, down, mode.lower(), cval)


def resample_poly(
    x: _Operand,
    up: int,
    down: int,
    axis: int = 0,
    window: Any = ("kaiser", 5.0),
    padtype: str = "constant",
    cval: float | None = None,
) -> ndarray:
    """Return the signal at up / down times its rate. `window` is the low-pass filter's window, or its taps."""
    x, (up, down) = asarray(x), _rates(up, down)
    if cval is not None and padtype != "constant":
        raise ValueError(f"cval has no effect when padtype is {padtype!r}")
    up, down = up // math.gcd(up, down), down // math.gcd(up, down)
    if up == down == 1:
        return x.copy()
    axis = normalize_axis_index(axis, x.ndim)
    if isinstance(window, list | ndarray | np.ndarray):
        taps = asarray(window)
    else:
        taps = firwin(20 * max(up, down) + 1, 1 / max(up, down), window=window)
        taps = asarray(taps, x.dtype) if x.dtype.kind in "fc" else taps
    x = _with_taps(x, taps)
    taps = asarray(taps, x.dtype) * up
    span = (taps.size - 1) // 2, -(-x.shape[axis] * up // down)
    if padtype not in _BACKGROUNDS:
        return polyphase(taps, x, axis, *span, up, down, padtype, cval or 0)
    background: ndarray = _BACKGROUNDS[padtype](x, axis=axis, keepdims=True)
    return polyphase(taps, x - background, axis, *span, up, down) + background


def _spectral_weights(window: Any, length: int) -> ndarray:
    if callable(window):
        return asarray(window(fftfreq(length)))
    if not isinstance(window, ndarray | np.ndarray):
        return fftshift(get_window(window, length))
    if window.shape != (length,):
        raise ValueError(f"the window must have the shape ({length},), not {window.shape}")
    return asarray(window)


def resample(
    x: _Operand, num: int, t: _Operand | None = None, axis: int = 0, window: Any = None, domain: str = "time"
) -> Any:
    """Return a periodic signal at `num` points, by cutting or padding its spectrum. With `t`, also their times."""
    if domain not in ("time", "freq"):
        raise ValueError(f"domain must be 'time' or 'freq', not {domain!r}")
    if operator.index(num) < 1:
        raise ValueError(f"num must be positive, not {num}")
    x = floating(x).swapaxes(axis, -1)
    length = x.shape[-1]
    kept = min(num, length)
    middle, has_lone_bin = kept // 2, kept % 2 == 0 and num != length
    weights = None if window is None else _spectral_weights(window, length)
    if domain == "time" and x.dtype.kind == "f":
        spectrum = rfft(x)[..., : middle + 1] * (num / length)
        if weights is not None:
            spectrum *= ((weights + gp.roll(weights[::-1], 1)) / 2)[: middle + 1]
        if has_lone_bin:
            spectrum[..., middle] *= 2 if num < length else 0.5
        y = irfft(spectrum, num)
    else:
        whole = fft(x) if domain == "time" else x
        whole = (whole if weights is None else whole * weights) * (num / length)
        spectrum = zeros_beside(whole, (*x.shape[:-1], num))
        negative = kept - middle - 1
        spectrum[..., : middle + 1] = whole[..., : middle + 1]
        spectrum[..., num - negative :] = whole[..., length - negative :]
        if has_lone_bin and num < length:
            spectrum[..., middle] += whole[..., -middle]
        elif has_lone_bin:
            spectrum[..., middle] = spectrum[..., -middle] = whole[..., middle] / 2
        y = ifft(spectrum)
    if t is None:
        return y.swapaxes(axis, -1)
    t = asarray(t)
    return y.swapaxes(axis, -1), t[0] + (t[1] - t[0]) * (length / num) * count_beside(
        t, num, real_of(floating(t).dtype)
    )


def decimate(
    x: _Operand, q: int, n: int | None = None, ftype: str = "iir", axis: int = -1, zero_phase: bool = True
) -> ndarray:
    """Return every qth sample after a low-pass filter of order `n`: Chebyshev's, or for "fir" a windowed one."""
    x, q, n = asarray(x), operator.index(q), None if n is None else operator.index(n)
    x = x if x.dtype.char in "fdFD" else x.astype(np.float64)
    axis = normalize_axis_index(axis, x.ndim)
    if ftype == "fir":
        taps = firwin((20 * q if n is None else n) + 1, 1 / q)
        return polyphase(taps, x, axis, (taps.size - 1) // 2 if zero_phase else 0, -(-x.shape[axis] // q), down=q)
    if ftype != "iir":
        raise ValueError(f"ftype must be 'iir' or 'fir', not {ftype!r}")
    sos = asarray(cheby1(8 if n is None else n, 0.05, 0.8 / q, output="sos"), x.dtype)
    y: ndarray = sosfiltfilt(sos, x, axis) if zero_phase else sosfilt(sos, x, axis)
    return y[along(axis, slice(None, None, q))].copy("C")
