"""Cuts a signal into overlapping, windowed segments and transforms them. Also adds segments together again."""

from __future__ import annotations

import warnings
from typing import Any, NamedTuple

import gpupool as gp
from gpupool._core import asarray, ndarray
from gpupool.fft import fft, fftfreq, rfft, rfftfreq
from gpupool.scipy._arrays import complex_of, fitted, real_of, sliding, zeros_beside
from gpupool.scipy.signal._smoothing import detrend
from gpupool.scipy.signal.windows import get_window

DEFAULT_LENGTH = 256


def window_of(window: Any, nperseg: int | None) -> ndarray:
    """Return a window, given its values or what get_window takes."""
    if nperseg is not None and int(nperseg) < 1:
        raise ValueError(f"nperseg must be a positive integer, not {nperseg}")
    if isinstance(window, str | tuple):
        return get_window(window, DEFAULT_LENGTH if nperseg is None else int(nperseg))
    values = asarray(window)
    if values.ndim != 1 or (nperseg is not None and values.size != int(nperseg)):
        raise ValueError(f"the window must be a vector of nperseg elements, not of shape {values.shape}")
    return values


def step_of(nperseg: int, noverlap: int | None) -> int:
    step = nperseg - (nperseg // 2 if noverlap is None else int(noverlap))
    if step < 1:
        raise ValueError(f"noverlap must be less than nperseg, which is {nperseg}")
    return step


def transform_length(nperseg: int, nfft: int) -> int:
    if nfft < nperseg:
        raise ValueError(f"nfft must be greater than or equal to nperseg, which is {nperseg}")
    return int(nfft)


class Segments(NamedTuple):
    window: ndarray
    step: int
    nfft: int
    onesided: bool

    @classmethod
    def of(
        cls, length: int, window: Any, nperseg: int | None, noverlap: int | None, nfft: int | None, onesided: bool
    ) -> Segments:
        """Return the segments of a signal of this length, given SciPy's arguments."""
        if isinstance(window, str | tuple) and (asked := DEFAULT_LENGTH if nperseg is None else nperseg) > length:
            warnings.warn(f"nperseg = {asked} is greater than the input's length; using {length}", stacklevel=3)
            nperseg = length
        values = window_of(window, nperseg)
        if values.size > length:
            raise ValueError(f"the window is longer than the signal, which has {length} samples")
        size = values.size
        return cls(values, step_of(size, noverlap), transform_length(size, size if nfft is None else nfft), onesided)

    def frequencies(self, fs: float) -> ndarray:
        return (rfftfreq if self.onesided else fftfreq)(self.nfft, 1 / fs)

    def spectra(self, x: ndarray, trend: Any, axis: int, scaling: str, fs: float) -> ndarray:
        """Return the scaled spectra of the last axis, as the axes (segment, frequency).

        A `trend` that is a function sees each segment along `axis`, where the user had the signal.
        """
        if scaling not in ("density", "spectrum"):
            raise ValueError(f"scaling must be 'density' or 'spectrum', not {scaling!r}")
        precision = complex_of(x.dtype)
        x = asarray(x, precision if x.dtype.kind == "c" else real_of(precision))
        segments = sliding(x, x.ndim - 1, self.window.size, self.step)
        if callable(trend):
            segments = gp.moveaxis(trend(gp.moveaxis(segments, -1, axis)), axis, -1)
        elif trend:
            segments = detrend(segments, type=trend)
        divisor = gp.sqrt(fs * (abs(self.window) ** 2).sum()) if scaling == "density" else abs(self.window.sum())
        weights = asarray(self.window / divisor, precision if self.window.dtype.kind == "c" else real_of(precision))
        return rfft((segments * weights).real, self.nfft) if self.onesided else fft(segments * weights, self.nfft)

    def fold(self, power: ndarray) -> ndarray:
        """Add the negative frequencies' power to a one-sided spectrum along the last axis, in place."""
        if self.onesided:
            power[..., 1 : (self.nfft + 1) // 2] *= 2
        return power


def overlap_add(segments: ndarray, step: int) -> ndarray:
    """Return the sum of segments that start `step` apart. Their last two axes are (segment, sample)."""
    *batch, count, length = segments.shape
    pieces = -(-length // step)
    total = zeros_beside(segments, (*batch, count + pieces - 1, step))
    if count < pieces:
        for i in range(count):
            total.reshape(*batch, total.shape[-2] * step)[..., i * step : i * step + length] += segments[..., i, :]
    else:
        for i in range(pieces):
            piece = segments[..., i * step : (i + 1) * step]
            total[..., i : i + count, : piece.shape[-1]] += piece
    return fitted(total.reshape(*batch, total.shape[-2] * step), length + (count - 1) * step, len(batch))
