"""Discrete Fourier transforms, with the signatures and results of numpy.fft.

Half and single precision are transformed in single precision, and all else in double. Inputs are never changed.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from gpupool._core import fft as _one
from gpupool._core import fftn as _many
from gpupool._core import ndarray

if TYPE_CHECKING:
    from collections.abc import Sequence

    from gpupool._core import _Operand

    _Norm = Literal["backward", "ortho", "forward"] | None
    _Ints = Sequence[int] | None

__all__ = ["fft", "fft2", "fftn", "ifft", "ifft2", "ifftn", "irfft", "irfft2", "irfftn", "rfft", "rfft2", "rfftn"]

_FFT, _IFFT, _RFFT, _IRFFT = range(4)  # gpupool_fft_kind


def fft(a: _Operand, n: int | None = None, axis: int = -1, norm: _Norm = None) -> ndarray:
    """Return the transform, along one axis."""
    return _one(_FFT, a, n, axis, norm)


def fft2(a: _Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None) -> ndarray:
    """Return the transform, by default over the last two axes."""
    return _many(_FFT, a, s, axes, norm)


def fftn(a: _Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = None) -> ndarray:
    """Return the transform, by default over all axes."""
    return _many(_FFT, a, s, axes, norm)


def ifft(a: _Operand, n: int | None = None, axis: int = -1, norm: _Norm = None) -> ndarray:
    """Return the inverse transform, along one axis."""
    return _one(_IFFT, a, n, axis, norm)


def ifft2(a: _Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None) -> ndarray:
    """Return the inverse transform, by default over the last two axes."""
    return _many(_IFFT, a, s, axes, norm)


def ifftn(a: _Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = None) -> ndarray:
    """Return the inverse transform, by default over all axes."""
    return _many(_IFFT, a, s, axes, norm)


def rfft(a: _Operand, n: int | None = None, axis: int = -1, norm: _Norm = None) -> ndarray:
    """Return the half spectrum of a real signal, along one axis."""
    return _one(_RFFT, a, n, axis, norm)


def rfft2(a: _Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None) -> ndarray:
    """Return the half spectrum of a real signal, by default over the last two axes."""
    return _many(_RFFT, a, s, axes, norm)


def rfftn(a: _Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = None) -> ndarray:
    """Return the half spectrum of a real signal, by default over all axes."""
    return _many(_RFFT, a, s, axes, norm)


def irfft(a: _Operand, n: int | None = None, axis: int = -1, norm: _Norm = None) -> ndarray:
    """Return the real signal with this half spectrum, along one axis."""
    return _one(_IRFFT, a, n, axis, norm)


def irfft2(a: _Operand, s: _Ints = None, axes: _Ints = (-2, -1), norm: _Norm = None) -> ndarray:
    """Return the real signal with this half spectrum, by default over the last two axes."""
    return _many(_IRFFT, a, s, axes, norm)


def irfftn(a: _Operand, s: _Ints = None, axes: _Ints = None, norm: _Norm = None) -> ndarray:
    """Return the real signal with this half spectrum, by default over all axes."""
    return _many(_IRFFT, a, s, axes, norm)
