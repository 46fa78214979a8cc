"""The transforms of scipy.fft. The module is also a backend for it:

    with scipy.fft.set_backend(gpupool.scipy.fft):
        spectrum = scipy.fft.fft2(image)

There a NumPy array is transformed on the device too, and the result is a NumPy array.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from gpupool._core import ndarray
from gpupool.fft import fftfreq, fftshift, ifftshift, rfftfreq
from gpupool.scipy.fft._fourier import (
    fft,
    fft2,
    fftn,
    get_fft_plan,
    hfft,
    hfft2,
    hfftn,
    ifft,
    ifft2,
    ifftn,
    ihfft,
    ihfft2,
    ihfftn,
    irfft,
    irfft2,
    irfftn,
    rfft,
    rfft2,
    rfftn,
)  # fmt: skip
from gpupool.scipy.fft._hankel import fht, fhtoffset, ifht
from gpupool.scipy.fft._lengths import next_fast_len, prev_fast_len
from gpupool.scipy.fft._trigonometric import dct, dctn, dst, dstn, idct, idctn, idst, idstn

if TYPE_CHECKING:
    from collections.abc import Callable

__all__ = [
    "dct", "dctn", "dst", "dstn", "fft", "fft2", "fftfreq", "fftn", "fftshift", "fht", "fhtoffset", "get_fft_plan",
    "hfft", "hfft2", "hfftn", "idct", "idctn", "idst", "idstn", "ifft", "ifft2", "ifftn", "ifftshift", "ifht", "ihfft",
    "ihfft2", "ihfftn", "irfft", "irfft2", "irfftn", "next_fast_len", "prev_fast_len", "rfft", "rfft2", "rfftfreq",
    "rfftn",
]  # fmt: skip

__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if method.__name__ not in __all__:
        return NotImplemented
    result = globals()[method.__name__](*args, **kwargs)
    on_device = any(isinstance(arg, ndarray) for arg in (*args, *kwargs.values()))
    return result.get() if isinstance(result, ndarray) and not on_device else result
