"""The transforms of scipy.fftpack that CuPy has, with its plans."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gpupool._common import normalize_axis_index
from gpupool._core import empty, ndarray
from gpupool.scipy._arrays import complex_of, fitted, floating, zeros_beside
from gpupool.scipy.fft import _fourier, get_fft_plan

if TYPE_CHECKING:
    from gpupool._core import _Operand
    from gpupool.cuda.cufft import Plan
    from gpupool.scipy.fft._fourier import _Lengths

__all__ = ["fft", "fft2", "fftn", "get_fft_plan", "ifft", "ifft2", "ifftn", "irfft", "rfft"]


def fft(
    x: _Operand, n: int | None = None, axis: int = -1, overwrite_x: bool = False, plan: Plan | None = None
) -> ndarray:
    """Return the transform, along one axis."""
    return _fourier.fft(x, n, axis, None, overwrite_x, plan=plan)


def ifft(
    x: _Operand, n: int | None = None, axis: int = -1, overwrite_x: bool = False, plan: Plan | None = None
) -> ndarray:
    """Return the inverse transform, along one axis."""
    return _fourier.ifft(x, n, axis, None, overwrite_x, plan=plan)


def fft2(
    x: _Operand, shape: _Lengths = None, axes: _Lengths = (-2, -1), overwrite_x: bool = False, plan: Plan | None = None
) -> ndarray:
    """Return the transform, by default over the last two axes."""
    return fftn(x, shape, axes, overwrite_x, plan)


def ifft2(
    x: _Operand, shape: _Lengths = None, axes: _Lengths = (-2, -1), overwrite_x: bool = False, plan: Plan | None = None
) -> ndarray:
    """Return the inverse transform, by default over the last two axes."""
    return ifftn(x, shape, axes, overwrite_x, plan)


def fftn(
    x: _Operand, shape: _Lengths = None, axes: _Lengths = None, overwrite_x: bool = False, plan: Plan | None = None
) -> ndarray:
    """Return the transform, by default over all axes."""
    return _fourier.fftn(x, shape, axes, None, overwrite_x, plan=plan)


def ifftn(
    x: _Operand, shape: _Lengths = None, axes: _Lengths = None, overwrite_x: bool = False, plan: Plan | None = None
) -> ndarray:
    """Return the inverse transform, by default over all axes."""
    return _fourier.ifftn(x, shape, axes, None, overwrite_x, plan=plan)


def _real(x: _Operand) -> ndarray:
    if (x := floating(x)).dtype.kind == "c":
        raise TypeError(f"the input must be real, not {x.dtype}")
    return x


def rfft(
    x: _Operand, n: int | None = None, axis: int = -1, overwrite_x: bool = False, plan: Plan | None = None
) -> ndarray:
    """Return a real signal's half spectrum as real numbers: y(0), Re y(1), Im y(1), Re y(2), and so on."""
    x = _real(x)
    spectrum = _fourier.rfft(x, n, axis, plan=plan).swapaxes(axis, -1)
    shape = list(x.shape)
    shape[axis] = length = x.shape[axis] if n is None else n
    result = empty(shape, x.dtype, x)
    packed = result.swapaxes(axis, -1)
    packed[..., 0] = spectrum.real[..., 0]
    packed[..., 1::2] = spectrum.real[..., 1:]
    packed[..., 2::2] = spectrum.imag[..., 1 : (length + 1) // 2]
    return result


def irfft(x: _Operand, n: int | None = None, axis: int = -1, overwrite_x: bool = False) -> ndarray:
    """Undo rfft."""
    x = _real(x)
    axis = normalize_axis_index(axis, x.ndim)
    length = x.shape[axis] if n is None else n
    if length < 1:
        raise ValueError(f"invalid number of FFT data points ({length})")
    packed = fitted(x, length, axis).swapaxes(axis, -1)
    spectrum = zeros_beside(x, (*packed.shape[:-1], length // 2 + 1), complex_of(x.dtype))
    spectrum.real[..., 0] = packed[..., 0]
    spectrum.real[..., 1:] = packed[..., 1::2]
    spectrum.imag[..., 1 : (length + 1) // 2] = packed[..., 2::2]
    return _fourier.irfft(spectrum.swapaxes(axis, -1), length, axis)
