"""The windows of scipy.signal.windows, in float64. A window that is not `sym` is periodic, as spectra need."""

from __future__ import annotations

import inspect
import math
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool as gp
from gpupool._common import on_host
from gpupool._core import ndarray

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpupool._core import _Operand

__all__ = [
    "barthann", "bartlett", "blackman", "blackmanharris", "bohman", "boxcar", "chebwin", "cosine", "exponential",
    "flattop", "gaussian", "general_cosine", "general_gaussian", "general_hamming", "get_window", "hamming", "hann",
    "kaiser", "kaiser_bessel_derived", "lanczos", "nuttall", "parzen", "taylor", "triang", "tukey",
]  # fmt: skip


def _window(M: int, sym: bool, shape: Callable[[ndarray, float], ndarray]) -> ndarray:
    """`shape` takes the samples' distances from the middle, and the distance of the symmetric window's ends."""
    if int(M) != M or M < 0:
        raise ValueError(f"a window's length must be a non-negative integer, not {M}")
    if M <= 1:
        return gp.ones(int(M))
    reach = (M - 1) / 2 if sym else M / 2
    return shape(abs(gp.arange(M, dtype=np.float64) - reach), reach)


def boxcar(M: int, sym: bool = True) -> ndarray:
    """Return ones."""
    return _window(M, sym, lambda r, _: gp.ones_like(r))


def triang(M: int, sym: bool = True) -> ndarray:
    """Return a triangle whose ends are above zero."""
    return _window(M, sym, lambda r, reach: 1 - r / (reach + (0.5 if reach % 1 else 1)))


def bartlett(M: int, sym: bool = True) -> ndarray:
    """Return a triangle whose ends are zero."""
    return _window(M, sym, lambda r, reach: 1 - r / reach)


def parzen(M: int, sym: bool = True) -> ndarray:
    """Return a cubic B-spline."""

    def shape(r: ndarray, reach: float) -> ndarray:
        t = r / (reach + 0.5)
        return gp.where(r <= reach / 2, 1 - 6 * t * t * (1 - t), 2 * (1 - t) ** 3)

    return _window(M, sym, shape)


def bohman(M: int, sym: bool = True) -> ndarray:
    """Return the convolution of two cosine lobes."""

    def shape(r: ndarray, reach: float) -> ndarray:
        t = r / reach
        return gp.where(r < reach, (1 - t) * gp.cos(math.pi * t) + gp.sin(math.pi * t) / math.pi, 0)

    return _window(M, sym, shape)


def barthann(M: int, sym: bool = True) -> ndarray:
    """Return the modified Bartlett-Hann window."""
    return _window(M, sym, lambda r, reach: 0.62 - 0.24 * r / reach + 0.38 * gp.cos(r * (math.pi / reach)))


def general_cosine(M: int, a: _Operand, sym: bool = True) -> ndarray:
    """Return a sum of cosines about the middle, with the weights `a`."""
    weights = np.asarray(on_host(a), np.float64).tolist()

    def shape(r: ndarray, reach: float) -> ndarray:
        cosines = (weight * gp.cos(r * (k * math.pi / reach)) for k, weight in enumerate(weights[1:], 1))
        return sum(cosines, gp.full_like(r, sum(weights[:1])))

    return _window(M, sym, shape)


def general_hamming(M: int, alpha: float, sym: bool = True) -> ndarray:
    """Return a cosine that is raised by `alpha`."""
    return general_cosine(M, [float(alpha), 1 - float(alpha)], sym)


def hann(M: int, sym: bool = True) -> ndarray:
    """Return a raised cosine whose ends are zero."""
    return general_hamming(M, 0.5, sym)


def hamming(M: int, sym: bool = True) -> ndarray:
    """Return the raised cosine whose nearest side lobe is least."""
    return general_hamming(M, 0.54, sym)


def blackman(M: int, sym: bool = True) -> ndarray:
    """Return Blackman's window of three terms."""
    return general_cosine(M, [0.42, 0.5, 0.08], sym)


def blackmanharris(M: int, sym: bool = True) -> ndarray:
    """Return the Blackman-Harris window of four terms."""
    return general_cosine(M, [0.35875, 0.48829, 0.14128, 0.01168], sym)


def nuttall(M: int, sym: bool = True) -> ndarray:
    """Return Nuttall's window of four terms."""
    return general_cosine(M, [0.3635819, 0.4891775, 0.1365995, 0.0106411], sym)


def flattop(M: int, sym: bool = True) -> ndarray:
    """Return the window of five terms whose spectrum has a flat top."""
    return general_cosine(M, [0.21557895, 0.41663158, 0.277263158, 0.083578947, 0.006947368], sym)


def cosine(M: int, sym: bool = True) -> ndarray:
    """Return one lobe of a cosine."""
    return _window(M, sym, lambda r, reach: gp.cos(r * (math.pi / (2 * reach + 1))))


def lanczos(M: int, *, sym: bool = True) -> ndarray:
    """Return the main lobe of sinc."""
    return _window(M, sym, lambda r, reach: gp.sinc(r / reach))


def tukey(M: int, alpha: float = 0.5, sym: bool = True) -> ndarray:
    """Return ones, of which the fraction `alpha` tapers off as a cosine."""
    if alpha <= 0:
        return boxcar(M)
    taper = min(alpha, 1)
    return _window(M, sym, lambda r, reach: (1 - gp.cos(math.pi * gp.minimum((1 - r / reach) / taper, 1))) / 2)


def gaussian(M: int, std: float, sym: bool = True) -> ndarray:
    """Return a Gaussian whose standard deviation is `std` samples."""
    return _window(M, sym, lambda r, _: gp.exp(-0.5 * (r / std) ** 2))


def general_gaussian(M: int, p: float, sig: float, sym: bool = True) -> ndarray:
    """Return exp(-|r / sig| ** (2 * p) / 2), where r is the distance from the middle."""
    return _window(M, sym, lambda r, _: gp.exp(-0.5 * abs(r / sig) ** (2 * p)))


def exponential(M: int, center: float | None = None, tau: float = 1.0, sym: bool = True) -> ndarray:
    """Return a decay by the factor e for each `tau` samples from the centre."""
    if sym and center is not None:
        raise ValueError("a symmetric window takes no center")
    return _window(M, sym, lambda r, _: gp.exp(-(r if center is None else abs(gp.arange(M) - center)) / tau))


def kaiser(M: int, beta: float, sym: bool = True) -> ndarray:
    """Return Kaiser's window. A larger `beta` makes it narrower."""

    def shape(r: ndarray, reach: float) -> ndarray:
        size, scaled = abs(float(beta)), gp.scipy.special.i0e
        x = size * gp.sqrt(1 - (r / reach) ** 2)
        return scaled(x) / scaled(size) * gp.exp(x - size)

    return _window(M, sym, shape)


def kaiser_bessel_derived(M: int, beta: float, *, sym: bool = True) -> ndarray:
    """Return the window for the modified discrete cosine transform that derives from Kaiser's."""
    if not sym or (M > 0 and M % 2):
        raise ValueError("a Kaiser-Bessel derived window must be symmetric, and have an even number of points")
    if M < 1:
        return gp.ones(0)
    totals = kaiser(M // 2 + 1, beta).cumsum()
    rising = gp.sqrt(totals[:-1] / totals[-1])
    return gp.concatenate([rising, rising[::-1]])


def chebwin(M: int, at: float, sym: bool = True) -> ndarray:
    """Return the Dolph-Chebyshev window, whose side lobes are all `at` decibels down."""
    if abs(at) < 45:
        warnings.warn("This window is not suitable for spectral analysis below 45 dB of attenuation", stacklevel=2)

    def shape(_: ndarray, reach: float) -> ndarray:
        degree = round(2 * reach)
        angles = gp.arange(degree + 1) * (math.pi / (degree + 1))
        x = math.cosh(math.acosh(10 ** (abs(at) / 20)) / degree) * gp.cos(angles)
        outer = gp.sign(x) ** (degree % 2) * gp.cosh(degree * gp.arccosh(abs(x)))
        chebyshev = gp.where(abs(x) > 1, outer, gp.cos(degree * gp.arccos(x)))
        window = gp.fft.fft(chebyshev * gp.exp(1j * degree * angles)).real
        return window[: int(M)] / window.max()

    return _window(M, sym, shape)


def taylor(M: int, nbar: int = 4, sll: float = 30, norm: bool = True, sym: bool = True) -> ndarray:
    """Return Taylor's window, whose nearest `nbar` side lobes are about `sll` decibels down."""
    level = math.acosh(10 ** (sll / 20)) / math.pi
    orders = range(1, nbar)
    squared_zeros = [nbar**2 * (level**2 + (n - 0.5) ** 2) / (level**2 + (nbar - 0.5) ** 2) for n in orders]
    weights = [
        (-1) ** (m + 1)
        * math.prod(1 - m * m / zero for zero in squared_zeros)
        / math.prod(1 - (m / n) ** 2 for n in orders if n != m)
        for m in orders
    ]

    def shape(r: ndarray, reach: float) -> ndarray:
        cosines = (weight * gp.cos(r * (m * math.pi / (reach + 0.5))) for m, weight in enumerate(weights, 1))
        return sum(cosines, gp.ones_like(r)) / (1 + sum(weights) if norm else 1)

    return _window(M, sym, shape)


_OTHER_NAMES = {
    "barthann": "brthan bth", "bartlett": "bart brt", "blackman": "black blk", "blackmanharris": "blackharr bkh",
    "bohman": "bman bmn", "boxcar": "box ones rect rectangular", "chebwin": "cheb", "cosine": "halfcosine",
    "exponential": "poisson", "flattop": "flat flt", "gaussian": "gauss gss", "general_gaussian": "general_gauss ggs",
    "hamming": "hamm ham", "hann": "han", "kaiser": "ksr", "kaiser_bessel_derived": "kbd", "lanczos": "sinc",
    "nuttall": "nutl nut", "parzen": "parz par", "taylor": "taylorwin", "triang": "triangle tri", "tukey": "tuk",
}  # fmt: skip
_BY_NAME: dict[str, Callable[..., ndarray]] = {
    alias: globals()[name]
    for name in __all__
    if name != "get_window"
    for alias in (name, *_OTHER_NAMES.get(name, "").split())
}


def get_window(window: Any, Nx: int, fftbins: bool = True) -> ndarray:
    """Return a window, given its name, a tuple of its name and parameters, or the `beta` of Kaiser's."""
    if not isinstance(window, str | tuple):
        try:
            window = ("kaiser", float(window))
        except TypeError:
            raise ValueError(f"a window must be a name, a tuple or a number, not {window!r}") from None
    name, *parameters = (window,) if isinstance(window, str) else window
    name, sym = str(name).replace(" ", "_"), not fftbins
    if name.endswith(("_symmetric", "_periodic")):
        name, sym = name.rpartition("_")[0], name.endswith("_symmetric")
    if name == "dpss":
        raise gp.UnsupportedError("gpupool has no dpss window")
    if name not in _BY_NAME:
        raise ValueError(f"Invalid window name {name!r}")
    try:
        inspect.signature(_BY_NAME[name]).bind(Nx, *parameters, sym=sym)
    except TypeError as error:
        raise ValueError(f"the window {window!r} has the wrong number of parameters: {error}") from None
    return _BY_NAME[name](Nx, *parameters, sym=sym)
