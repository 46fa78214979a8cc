"""The fast Hankel transform of logarithmically spaced samples: the FFTLog method (Hamilton, 2000)."""

from __future__ import annotations

import math
import warnings
from typing import TYPE_CHECKING

import gpupool
from gpupool._core import apply, asarray, ndarray
from gpupool.fft import irfft, rfft
from gpupool.scipy._arrays import count_beside, floating

if TYPE_CHECKING:
    from gpupool._core import _Operand


def _log_eigenvalues(y: ndarray, mu: float, offset: float, bias: float) -> ndarray:
    """Return the logarithm of the factor by which the transform multiplies the Fourier mode of frequency 2y."""
    loggamma = gpupool.scipy.special.loggamma
    ratio = loggamma((mu + 1 + bias) / 2 + 1j * y) - loggamma((mu + 1 - bias) / 2 - 1j * y)
    return ratio + bias * math.log(2) + y * (2j * (math.log(2) - offset))


def _is_pole(x: float) -> bool:
    """Whether the gamma function is infinite at x."""
    return x <= 0 and x == math.floor(x)


def _eigenvalues(a: ndarray, dln: float, mu: float, offset: float, bias: float, inverse: bool) -> ndarray:
    n = a.shape[-1]
    y = count_beside(a, n // 2 + 1) * (math.pi / n) / dln
    factors = apply("exp", (_log_eigenvalues(y, mu, offset, bias),))
    if n % 2 == 0:
        factors.imag[-1] = 0
    above, below = (mu + 1 + bias) / 2, (mu + 1 - bias) / 2
    if _is_pole(above) != _is_pole(below) and _is_pole(below) == inverse:
        warnings.warn(f"singular {'inverse ' * inverse}transform; consider changing the bias", stacklevel=4)
        factors[0] = math.inf if inverse else 0  # either way the constant mode is dropped
    elif _is_pole(above) or _is_pole(below):
        factors[0] = 2**bias * gpupool.scipy.special.poch(below, bias)
    return factors


def _transform(a: _Operand, dln: float, mu: float, offset: float, bias: float, inverse: bool) -> ndarray:
    a, mu, offset, bias = floating(a), float(mu), float(offset), float(bias)
    if a.ndim == 0:
        raise ValueError("a Hankel transform needs an array of at least one dimension")
    n = a.shape[-1]
    factors = _eigenvalues(a, dln, mu, offset, bias, inverse)
    if bias != 0:
        logs = (count_beside(a, n) - (n - 1) / 2) * dln
        a = a * apply("exp", (bias * (logs + offset) if inverse else -bias * logs,))
    spectrum = rfft(a)
    spectrum = asarray(spectrum / factors.conj() if inverse else spectrum * factors, spectrum.dtype)
    result = irfft(spectrum, n)[..., ::-1]
    if bias == 0:
        return result.copy("C")
    return result * apply("exp", (bias * logs if inverse else -bias * (logs + offset),))


def fht(a: _Operand, dln: float, mu: float, offset: float = 0.0, bias: float = 0.0) -> ndarray:
    """Return the Hankel transform of order `mu` along the last axis, whose points' logarithms are `dln` apart."""
    return _transform(a, dln, mu, offset, bias, inverse=False)


def ifht(A: _Operand, dln: float, mu: float, offset: float = 0.0, bias: float = 0.0) -> ndarray:
    """Undo fht."""
    return _transform(A, dln, mu, offset, bias, inverse=True)


def fhtoffset(dln: float, mu: float, initial: float = 0.0, bias: float = 0.0) -> float:
    """Return the offset nearest to `initial` at which the transform rings least."""
    dln = float(dln)
    highest = _log_eigenvalues(asarray(math.pi / (2 * dln)), float(mu), float(initial), float(bias))
    half_turns = float(highest.imag) / math.pi
    return float(initial) + (half_turns - round(half_turns)) * dln
