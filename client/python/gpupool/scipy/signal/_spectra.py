"""Spectral densities, short-time Fourier transforms and analytic signals."""

from __future__ import annotations

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool as gp
from gpupool._common import along, normalize_axis_index
from gpupool._core import apply, asarray, broadcast, checked_axes, ndarray
from gpupool.fft import fftn, ifft, ifftn, irfft, rfft
from gpupool.scipy._arrays import complex_from, fitted, real_of
from gpupool.scipy.signal._extension import extended
from gpupool.scipy.signal._segments import Segments, overlap_add, step_of, transform_length, window_of

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Operand

__all__ = [
    "check_COLA", "check_NOLA", "coherence", "csd", "hilbert", "hilbert2", "istft", "periodogram", "spectrogram",
    "stft", "welch",
]  # fmt: skip

_BOUNDARIES = {"even": "reflect", "odd": "antireflect", "constant": "edge", "zeros": "constant"}
_LEAST_WEIGHT = 1e-10  # of a sample in the windows that overlap it, for istft to divide by it


def _power(spectra: ndarray) -> ndarray:
    return apply("squared_distance", (spectra, 0))


def _average(power: ndarray, average: str) -> ndarray:
    """Return the mean over the segments, or the median corrected for its bias."""
    if average == "mean":
        return power.mean(-2)
    if average != "median":
        raise ValueError(f"average must be 'median' or 'mean', not {average!r}")
    if power.dtype.kind == "c":
        return complex_from(_average(power.real, average), _average(power.imag, average))
    odd_count = power.shape[-2] - 1 + power.shape[-2] % 2
    return gp.median(power, -2) / sum((-1) ** (k + 1) / k for k in range(1, odd_count + 1))


def csd(
    x: _Operand,
    y: _Operand,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[ndarray, ndarray]:
    """Return the frequencies, and the cross power spectral density by Welch's method."""
    signals = [gp.moveaxis(asarray(each), axis, -1) for each in ([x] if y is x else [x, y])]
    batch = np.broadcast_shapes(*(each.shape[:-1] for each in signals))
    lengths = [each.shape[-1] for each in signals]
    if any(each.size == 0 for each in signals):
        nothing = gp.moveaxis(gp.empty((*batch, min(lengths))), -1, axis)
        return nothing, nothing
    dtype = np.result_type(*(each.dtype for each in signals), np.float32)
    segments = Segments.of(max(lengths), window, nperseg, noverlap, nfft, return_onesided and dtype.kind != "c")
    spectra = [
        segments.spectra(fitted(asarray(each, dtype), max(lengths), each.ndim - 1), detrend, -1, scaling, fs)
        for each in signals
    ]
    power = _power(spectra[0]) if y is x else spectra[0].conj() * spectra[1]
    return segments.frequencies(fs), gp.moveaxis(segments.fold(_average(power, average)), -1, axis)


def welch(
    x: _Operand,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    average: str = "mean",
) -> tuple[ndarray, ndarray]:
    """Return the frequencies, and the power spectral density averaged over overlapping segments."""
    return csd(x, x, fs, window, nperseg, noverlap, nfft, detrend, return_onesided, scaling, axis, average)


def periodogram(
    x: _Operand,
    fs: float = 1.0,
    window: Any = "boxcar",
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
) -> tuple[ndarray, ndarray]:
    """Return the frequencies, and the power spectral density of the whole signal."""
    x = asarray(x)
    axis = normalize_axis_index(axis, x.ndim)
    x = x[along(axis, slice(nfft))]
    window = "boxcar" if window is None else window
    return welch(x, fs, window, x.shape[axis], 0, nfft, detrend, return_onesided, scaling, axis)


def coherence(
    x: _Operand,
    y: _Operand,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    axis: int = -1,
) -> tuple[ndarray, ndarray]:
    """Return the frequencies, and the squared magnitude of two signals' coherence."""
    settings = fs, window, nperseg, noverlap, nfft, detrend
    frequencies, cross = csd(x, y, *settings, axis=axis)
    return frequencies, abs(cross) ** 2 / welch(x, *settings, axis=axis)[1] / welch(y, *settings, axis=axis)[1]


def _is_onesided(x: ndarray, asked: bool) -> bool:
    if asked and x.dtype.kind == "c":
        warnings.warn("Input data is complex, switching to return_onesided=False", stacklevel=3)
    return asked and x.dtype.kind != "c"


def spectrogram(
    x: _Operand,
    fs: float = 1.0,
    window: Any = ("tukey", 0.25),
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = "constant",
    return_onesided: bool = True,
    scaling: str = "density",
    axis: int = -1,
    mode: str = "psd",
) -> tuple[ndarray, ndarray, ndarray]:
    """Return the frequencies, the segments' times, and each segment's spectrum. Time is the last axis."""
    if mode not in ("psd", "complex", "magnitude", "angle", "phase"):
        raise ValueError(f"mode must be 'psd', 'complex', 'magnitude', 'angle' or 'phase', not {mode!r}")
    if (x := asarray(x)).size == 0:
        return gp.empty(x.shape), gp.empty(x.shape), gp.empty(x.shape)
    lines = gp.moveaxis(x, axis, -1)
    segments = Segments.of(lines.shape[-1], window, nperseg, noverlap, nfft, _is_onesided(x, return_onesided))
    size = segments.window.size
    segments = segments._replace(step=size - size // 8) if noverlap is None else segments
    result = segments.spectra(lines, detrend, axis, scaling, fs)
    times = (gp.arange(result.shape[-2]) * segments.step + size / 2) / fs
    if mode == "psd":
        result = segments.fold(_power(result))
    elif mode == "magnitude":
        result = abs(result)
    elif mode != "complex":
        result = gp.angle(result) if mode == "angle" else gp.unwrap(gp.angle(result))
    return segments.frequencies(fs), times, gp.moveaxis(result, -1, axis % x.ndim)


def stft(
    x: _Operand,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = 256,
    noverlap: int | None = None,
    nfft: int | None = None,
    detrend: Any = False,
    return_onesided: bool = True,
    boundary: str | None = "zeros",
    padded: bool = True,
    axis: int = -1,
    scaling: str = "spectrum",
) -> tuple[ndarray, ndarray, ndarray]:
    """Return the frequencies, the segments' times, and the short-time Fourier transform. Time is the last axis."""
    if scaling not in ("spectrum", "psd"):
        raise ValueError(f"scaling must be 'spectrum' or 'psd', not {scaling!r}")
    if boundary is not None and boundary not in _BOUNDARIES:
        raise ValueError(f"boundary must be 'even', 'odd', 'constant', 'zeros' or None, not {boundary!r}")
    if (x := asarray(x)).size == 0:
        return gp.empty(x.shape), gp.empty(x.shape), gp.empty(x.shape)
    lines, last = gp.moveaxis(asarray(x, np.promote_types(x.dtype, np.float32)), axis, -1), x.ndim - 1
    segments = Segments.of(lines.shape[-1], window, nperseg, noverlap, nfft, _is_onesided(x, return_onesided))
    size = segments.window.size
    if boundary is not None:
        lines = extended(lines, last, size // 2, size // 2, _BOUNDARIES[boundary])
    if padded:
        lines = fitted(lines, lines.shape[-1] + (size - lines.shape[-1]) % segments.step % size, last)
    result = segments.spectra(lines, detrend, axis, "density" if scaling == "psd" else scaling, fs)
    times = (gp.arange(result.shape[-2]) * segments.step + (size / 2 if boundary is None else 0.0)) / fs
    return segments.frequencies(fs), times, gp.moveaxis(result, -1, axis % x.ndim)


def istft(
    Zxx: _Operand,
    fs: float = 1.0,
    window: Any = "hann",
    nperseg: int | None = None,
    noverlap: int | None = None,
    nfft: int | None = None,
    input_onesided: bool = True,
    boundary: bool = True,
    time_axis: int = -1,
    freq_axis: int = -2,
    scaling: str = "spectrum",
) -> tuple[ndarray, ndarray]:
    """Return the times and the signal that have this stft. It waits, to warn if the windows leave gaps."""
    if scaling not in ("spectrum", "psd"):
        raise ValueError(f"scaling must be 'spectrum' or 'psd', not {scaling!r}")
    spectra = asarray(Zxx)
    time_axis, freq_axis = checked_axes((time_axis, freq_axis), spectra.ndim)
    spectra = gp.moveaxis(spectra + 0j if spectra.dtype.kind != "c" else spectra, (time_axis, freq_axis), (-2, -1))
    natural = 2 * (spectra.shape[-1] - 1) if input_onesided else spectra.shape[-1]
    weights = asarray(window_of(window, natural if nperseg is None else nperseg), real_of(spectra.dtype))
    size, step = weights.size, step_of(weights.size, noverlap)
    nfft = transform_length(size, natural + (input_onesided and size == natural + 1) if nfft is None else nfft)
    scale = weights.sum() if scaling == "spectrum" else gp.sqrt(fs * (weights**2).sum())
    x = overlap_add((irfft if input_onesided else ifft)(spectra, nfft)[..., :size] * (weights * scale), step)
    coverage = overlap_add(broadcast(weights**2, (spectra.shape[-2], size)), step)
    if boundary:
        inside = slice(size // 2, coverage.size - size // 2)
        x, coverage = x[..., inside], coverage[inside]
    covered = coverage > _LEAST_WEIGHT
    x = gp.moveaxis(x / gp.where(covered, coverage, 1), -1, time_axis - (freq_axis < time_axis))
    if not covered.all():
        warnings.warn("NOLA condition failed, STFT may not be invertible", stacklevel=2)
    return gp.arange(len(x)) / fs, x


def _overlapped(window: ndarray, noverlap: int) -> ndarray:
    """Return one period of the sum of endlessly many shifted windows."""
    step = step_of(window.size, noverlap)
    return fitted(window, -(-window.size // step) * step, 0).reshape(-1, step).sum(0)


def check_COLA(window: Any, nperseg: int, noverlap: int, tol: float = 1e-10) -> ndarray:
    """Return whether the overlapping windows add up to a constant."""
    sums = _overlapped(window_of(window, nperseg), noverlap)
    return abs(sums - gp.median(sums)).max() < tol


def check_NOLA(window: Any, nperseg: int, noverlap: int, tol: float = 1e-10) -> ndarray:
    """Return whether the overlapping windows leave no gap, so that istft can undo stft."""
    if noverlap < 0:
        raise ValueError("noverlap must be a nonnegative integer")
    return _overlapped(window_of(window, nperseg) ** 2, noverlap).min() > tol


def _analytic(x: ndarray, lengths: Sequence[int], axes: Sequence[int]) -> ndarray:
    if x.dtype.kind == "c":
        raise ValueError("x must be real")
    if min(lengths) < 1:
        raise ValueError("N must be positive")
    spectrum = rfft(x, lengths[0], axes[0]) if len(axes) == 1 else fftn(x, lengths, axes)
    for axis, n in zip(axes, lengths, strict=True):
        spectrum[along(axis, slice(1, (n + 1) // 2))] *= 2
        if len(axes) > 1:  # SciPy drops the Nyquist frequency in two dimensions, and keeps it in one
            spectrum = spectrum[along(axis, slice((n + 1) // 2))]
    return ifftn(spectrum, lengths, axes)


def hilbert(x: _Operand, N: int | None = None, axis: int = -1) -> ndarray:
    """Return the analytic signal, whose imaginary part is the Hilbert transform."""
    x = asarray(x)
    axis = normalize_axis_index(axis, x.ndim)
    return _analytic(x, [x.shape[axis] if N is None else N], [axis])


def hilbert2(x: _Operand, N: int | Sequence[int] | None = None, axes: Sequence[int] = (-2, -1)) -> ndarray:
    """Return the analytic signal in two dimensions, whose spectrum has one quadrant."""
    x = gp.atleast_2d(asarray(x))
    axes = checked_axes(axes, x.ndim)
    lengths = [x.shape[axis] for axis in axes] if N is None else [N, N] if isinstance(N, int) else list(N)
    if not len(axes) == len(lengths) == 2:
        raise ValueError("hilbert2 takes two axes, and one length or two")
    return _analytic(x, lengths, axes)
