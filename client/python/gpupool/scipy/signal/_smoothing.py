"""Median, Wiener and Savitzky-Golay filters, and the removal of trends."""

from __future__ import annotations

import itertools
import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool as gp
from gpupool._common import along, normalize_axis_index, on_host
from gpupool._core import asarray, concatenate, ndarray
from gpupool.scipy._arrays import count_beside, real_of, upload_beside
from gpupool.scipy.signal._convolution import convolve
from gpupool.scipy.signal._polyphase import polyphase

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from gpupool._core import _Operand

__all__ = ["detrend", "medfilt", "medfilt2d", "order_filter", "savgol_coeffs", "savgol_filter", "wiener"]

_SAVGOL_MODES = {"mirror": "reflect", "constant": "constant", "nearest": "edge", "wrap": "wrap", "interp": "constant"}


def _sizes(size: Any, ndim: int) -> list[int]:
    sizes = np.asarray(3 if size is None else on_host(size))
    if sizes.shape not in ((), (ndim,)):
        raise ValueError(f"the window needs one size, or one for each of {ndim} axes, not {sizes.tolist()}")
    return [int(each) for each in np.broadcast_to(sizes, ndim)]


def _orderable(a: _Operand, name: str) -> ndarray:
    a = asarray(a)
    if a.dtype.kind not in "iu" and a.dtype.char not in "fd":
        raise ValueError(f"dtype={a.dtype} is not supported by {name}")
    return a if a.ndim else a[None]


def order_filter(a: _Operand, domain: _Operand, rank: int) -> ndarray:
    """Return the element of each neighbourhood that has `rank` before it in sorted order. Zeros pad the array."""
    footprint = np.asarray(on_host(domain))
    if any(length % 2 == 0 for length in footprint.shape):
        raise ValueError(f"each dimension of domain should have an odd number of elements, not {footprint.shape}")
    return gp.ndimage.rank_filter(_orderable(a, "order_filter"), rank, footprint=footprint, mode="constant")


def medfilt(volume: _Operand, kernel_size: Any = None) -> ndarray:
    """Return the median of each box, by default of 3 along each axis. Zeros pad the array."""
    volume = _orderable(volume, "medfilt")
    sizes = _sizes(kernel_size, volume.ndim)
    if any(size % 2 == 0 for size in sizes):
        raise ValueError(f"each element of kernel_size should be odd, not {sizes}")
    if any(size > length for size, length in zip(sizes, volume.shape, strict=True)):
        warnings.warn("kernel_size exceeds volume extent: the volume will be zero-padded", stacklevel=2)
    return gp.ndimage.median_filter(volume, sizes, mode="constant")


def medfilt2d(input: _Operand, kernel_size: Any = 3) -> ndarray:
    """Return what medfilt does, for a matrix."""
    if (image := asarray(input)).ndim != 2:
        raise ValueError(f"medfilt2d takes a matrix, not an array of shape {image.shape}")
    return medfilt(image, kernel_size)


def wiener(im: _Operand, mysize: Any = None, noise: float | None = None) -> ndarray:
    """Return the array drawn towards its local means, where its local variance is not far above the noise's power."""
    im = asarray(im)
    im = asarray(im, np.promote_types(im.dtype, np.float64))
    box = gp.ones(_sizes(mysize, im.ndim), device=im.device)
    mean = convolve(im, box, "same") / box.size
    variance = convolve(im * im, box, "same") / box.size - mean * mean
    power = variance.mean() if noise is None else noise
    return gp.where(variance < power, mean, mean + (im - mean) * (1 - power / variance))


def _fitting_weights(length: int, degree: int, derivative: int, delta: float, places: NDArray[Any]) -> NDArray[Any]:
    """Return, for each place, the weights of a window's samples in the derivative of their fitted polynomial."""
    if not 0 <= degree < length:
        raise ValueError("polyorder must be less than window_length, and not negative")
    # Legendre's polynomials on [-1, 1] keep the fit well conditioned.
    legendre, reach = np.polynomial.legendre, max((length - 1) / 2, 1)
    fit = np.linalg.pinv(legendre.legvander(np.arange(length) / reach - 1, degree))
    derived = legendre.legder(fit, derivative, 1 / (reach * float(delta)))
    weights: NDArray[Any] = legendre.legvander(places / reach - 1, len(derived) - 1) @ derived
    return weights


def savgol_coeffs(
    window_length: int, polyorder: int, deriv: int = 0, delta: float = 1.0, pos: float | None = None, use: str = "conv"
) -> ndarray:
    """Return the taps of a Savitzky-Golay filter, for a convolution or a dot product."""
    pos = (window_length - 1) / 2 if pos is None else pos
    if not 0 <= pos < window_length:
        raise ValueError("pos must be nonnegative and less than window_length")
    if use not in ("conv", "dot"):
        raise ValueError(f"use must be 'conv' or 'dot', not {use!r}")
    weights = _fitting_weights(window_length, polyorder, deriv, delta, np.array([pos]))[0]
    return asarray(weights[::-1].copy() if use == "conv" else weights)


def savgol_filter(
    x: _Operand,
    window_length: int,
    polyorder: int,
    deriv: int = 0,
    delta: float = 1.0,
    axis: int = -1,
    mode: str = "interp",
    cval: float = 0.0,
) -> ndarray:
    """Return, at each sample, the value or a derivative of the polynomial that best fits the window around it."""
    if mode not in _SAVGOL_MODES:
        raise ValueError(f"mode must be 'mirror', 'constant', 'nearest', 'wrap' or 'interp', not {mode!r}")
    x = asarray(x)
    dtype, axis = x.dtype if x.dtype.char in "fdFD" else np.dtype(np.float64), normalize_axis_index(axis, x.ndim)
    x = asarray(x, np.promote_types(dtype, np.float64))  # a derivative's terms cancel
    length, edge = x.shape[axis], window_length // 2
    if mode == "interp" and window_length > length:
        raise ValueError("if mode is 'interp', window_length must be less than or equal to the size of x")
    taps = savgol_coeffs(window_length, polyorder, deriv, delta)
    y = polyphase(taps, x, axis, edge, length, mode=_SAVGOL_MODES[mode], cval=0 if mode == "interp" else cval)
    if mode == "interp" and edge:
        places = np.r_[:edge, window_length - edge : window_length]
        weights = upload_beside(x, _fitting_weights(window_length, polyorder, deriv, delta, places).T)
        lines, results = x.swapaxes(axis, -1), y.swapaxes(axis, -1)
        results[..., :edge] = lines[..., :window_length] @ weights[:, :edge]
        results[..., -edge:] = lines[..., -window_length:] @ weights[:, edge:]
    return asarray(y, dtype)


def _less_line(x: ndarray, axis: int) -> ndarray:
    n = x.shape[axis]
    x = x - x.mean(axis, keepdims=True)
    if n < 2:
        return x
    ramp = (count_beside(x, n) - (n - 1) / 2) / math.sqrt(n * (n * n - 1) / 12)  # of unit length
    ramp = asarray(ramp, real_of(x.dtype)).reshape(n, *[1] * (x.ndim - axis - 1))
    return x - ramp * (x * ramp).sum(axis, keepdims=True)


def detrend(
    data: _Operand, axis: int = -1, type: str = "linear", bp: _Operand = 0, overwrite_data: bool = False
) -> ndarray:
    """Return the data less their mean, or less the line that best fits each piece between the breakpoints `bp`."""
    if type not in ("linear", "l", "constant", "c"):
        raise ValueError(f"the type of a trend must be 'linear' or 'constant', not {type!r}")
    x = asarray(data)
    axis = normalize_axis_index(axis, x.ndim)
    if type in ("constant", "c"):
        return x - x.mean(axis, keepdims=True)
    x = x if x.dtype.char in "fdFD" else x.astype(np.float64)
    breaks = sorted({0, x.shape[axis], *map(int, np.ravel(on_host(bp)))})
    if breaks[0] < 0 or breaks[-1] > x.shape[axis]:
        raise ValueError(f"breakpoints must lie within the {x.shape[axis]} samples along the axis")
    pieces = [_less_line(x[along(axis, slice(*ends))], axis) for ends in itertools.pairwise(breaks)] or [x.copy()]
    return pieces[0] if len(pieces) == 1 else concatenate(pieces, axis)
