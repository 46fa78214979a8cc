"""Discrete Fourier transforms, with the signatures and results of numpy.fft.

Half and single precision are transformed in single precision, and all else in double. Inputs are never changed.
"""

from __future__ import annotations

import operator
import sys
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import all_axes, normalize_axis_index
from gpupool._core import ndarray
from gpupool._lazy import load

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _DType, _Operand
    from gpupool.fft import config as config

    _Norm = Literal["backward", "ortho", "forward"] | None
    _Ints = Sequence[int] | None

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft", "irfft",
    "irfft2", "irfftn", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name == "config":
            return load("gpupool.fft.config")
        raise AttributeError(f"module 'gpupool.fft' has no attribute {name!r}")


# Only a program that uses plans or their cache imports this module. Other programs' transforms skip the bookkeeping.
_PLANNING = "gpupool.fft._planning"


def _one(kind: int, a: _Operand, n: int | None, axis: int, norm: _Norm) -> ndarray:
    result = _core.fft(kind, a, n, axis, norm)
    if _PLANNING in sys.modules:
        load(_PLANNING).note_transform(kind, a, result, None if n is None else [n], [axis])
    return result


def _with_default_lengths(kind: int, a: ndarray, s: Sequence[int | None], axes: _Ints) -> list[int]:
    lengths = [-1 if length is None else length for length in s]
    if kind == _core.IRFFT and s[-1] is None:
        lengths[-1] = 2 * (a.shape[all_axes(axes[-1] if axes else -1, a.ndim)[0]] - 1)
    return lengths


def _is_column_major(a: ndarray) -> bool:
    return not _core.is_contiguous(a) and _core.is_contiguous(a.T)


def _of_column_major(kind: int, a: ndarray, s: _Ints, axes: _Ints, norm: _Norm) -> ndarray:
    """Transform the transpose, which needs no copy. The result is column-major too, as in NumPy and CuPy."""
    listed = range(-(a.ndim if s is None else np.size(s)), 0) if axes is None else np.ravel(axes).tolist()
    return _core.fftn(kind, a.T, s, [-1 - normalize_axis_index(axis, a.ndim) for axis in listed], norm).T


def _many(kind: int, a: _Operand, s: _Ints, axes: _Ints, norm: _Norm) -> ndarray:
    if isinstance(axes, tuple | list) and not axes and s is None and kind in (_core.FFT, _core.IFFT):
        return _core.asarray(a)
    if isinstance(s, tuple | list) and any(length is None for length in s):
        s = _with_default_lengths(kind, _core.asarray(a), s, axes)
    if isinstance(a, ndarray) and kind in (_core.FFT, _core.IFFT) and _is_column_major(a):
        result = _of_column_major(kind, a, s, axes, norm)
    else:
        result = _core.fftn(kind, a, s, axes, norm)
    if _PLANNING in sys.modules:
        load(_PLANNING).note_transform(kind, a, result, s, axes)
    return result


def _half_if_given(a: _Operand, signal: ndarray) -> ndarray:
    """Return the real result of a transform along one axis. NumPy gives float16 for float16."""
    dtype = getattr(a, "dtype", None)
    return signal.astype(dtype) if dtype is not None and dtype.char == "e" else signal


def fft(a: _Operand, n: int | None = None, axis: int = -1, norm: _Norm = None) -> ndarray:
    """Return the transform, along one axis."""
    return _one(_core.FFT, a, n, axis, norm)


def fft2(a: _Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None) -> ndarray:
    """Return the transform, by default over the last two axes."""
    return _many(_core.FFT, a, s, axes, norm)


def fftn(a: _Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = None) -> ndarray:
    """Return the transform, by default over all axes."""
    return _many(_core.FFT, a, s, axes, norm)


def ifft(a: _Operand, n: int | None = None, axis: int = -1, norm: _Norm = None) -> ndarray:
    """Return the inverse transform, along one axis."""
    return _one(_core.IFFT, a, n, axis, norm)


def ifft2(a: _Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None) -> ndarray:
    """Return the inverse transform, by default over the last two axes."""
    return _many(_core.IFFT, a, s, axes, norm)


def ifftn(a: _Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = None) -> ndarray:
    """Return the inverse transform, by default over all axes."""
    return _many(_core.IFFT, a, s, axes, norm)


def rfft(a: _Operand, n: int | None = None, axis: int = -1, norm: _Norm = None) -> ndarray:
    """Return the half spectrum of a real signal, along one axis."""
    return _one(_core.RFFT, a, n, axis, norm)


def rfft2(a: _Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None) -> ndarray:
    """Return the half spectrum of a real signal, by default over the last two axes."""
    return _many(_core.RFFT, a, s, axes, norm)


def rfftn(a: _Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = None) -> ndarray:
    """Return the half spectrum of a real signal, by default over all axes."""
    return _many(_core.RFFT, a, s, axes, norm)


def irfft(a: _Operand, n: int | None = None, axis: int = -1, norm: _Norm = None) -> ndarray:
    """Return the real signal with this half spectrum, along one axis."""
    return _half_if_given(a, _one(_core.IRFFT, a, n, axis, norm))


def irfft2(a: _Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None) -> ndarray:
    """Return the real signal with this half spectrum, by default over the last two axes."""
    return irfftn(a, s, axes, norm)


def irfftn(a: _Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = None) -> ndarray:
    """Return the real signal with this half spectrum, by default over all axes."""
    signal = _many(_core.IRFFT, a, s, axes, norm)
    listed = s if axes is None else axes
    return _half_if_given(a, signal) if (signal.ndim if listed is None else np.size(listed)) == 1 else signal


def _opposite(norm: _Norm) -> Any:
    return {None: "forward", "backward": "forward", "forward": "backward"}.get(norm, norm)


def hfft(a: _Operand, n: int | None = None, axis: int = -1, norm: _Norm = None) -> ndarray:
    """Return the real spectrum of a signal with Hermitian symmetry, given its first half."""
    a = _core.asarray(a)
    return irfft(a.conj() if a.dtype.kind == "c" else a, n, axis, _opposite(norm))


def ihfft(a: _Operand, n: int | None = None, axis: int = -1, norm: _Norm = None) -> ndarray:
    """Return the first half of the signal that has this real spectrum."""
    return rfft(a, n, axis, _opposite(norm)).conj()


def rfftfreq(n: int, d: float = 1.0, *, dtype: _DType = None, device: object = None) -> ndarray:
    """Return the frequencies of rfft's results, for `n` samples that are `d` apart."""
    return _core.asarray(gpupool.arange(operator.index(n) // 2 + 1, device=device) * (1 / (n * d)), dtype)


def fftfreq(n: int, d: float = 1.0, *, dtype: _DType = None, device: object = None) -> ndarray:
    """Return the frequencies of fft's results, for `n` samples that are `d` apart."""
    if n < 0:
        raise ValueError(f"there cannot be {n} samples")
    cycles = ifftshift(gpupool.arange(-(operator.index(n) // 2), n - n // 2, device=device))
    return _core.asarray(cycles * (1 / (n * d)), dtype)


def _shifted(x: _Operand, axes: int | _Ints, direction: int) -> ndarray:
    x = _core.asarray(x)
    which = all_axes(axes, x.ndim)
    return gpupool.roll(x, [direction * (x.shape[axis] // 2) for axis in which], which)


def fftshift(x: _Operand, axes: int | _Ints = None) -> ndarray:
    """Move frequency zero to the middle."""
    return _shifted(x, axes, 1)


def ifftshift(x: _Operand, axes: int | _Ints = None) -> ndarray:
    """Undo fftshift."""
    return _shifted(x, axes, -1)
