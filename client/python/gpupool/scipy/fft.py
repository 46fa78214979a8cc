"""The transforms with scipy.fft's signatures. The module is also a backend for it:

    with scipy.fft.set_backend(gpupool.scipy.fft):
        spectrum = scipy.fft.fft2(image)

There a NumPy array is transformed on the device too, and the result is a NumPy array.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

import gpupool.fft as _fft
from gpupool._core import ndarray
from gpupool._errors import UnsupportedError
from gpupool.fft import fftfreq, fftshift, ifftshift, rfftfreq

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpupool._core import _Operand

__all__ = [
    "fft", "fft2", "fftfreq", "fftn", "fftshift", "hfft", "ifft", "ifft2", "ifftn", "ifftshift", "ihfft", "irfft",
    "irfft2", "irfftn", "next_fast_len", "rfft", "rfft2", "rfftfreq", "rfftn",
]  # fmt: skip

__ua_domain__ = "numpy.scipy.fft"


class _Transform(Protocol):
    def __call__(self, x: _Operand, *args: Any, **kwargs: Any) -> ndarray: ...


def _for_scipy(transform: Callable[..., ndarray]) -> _Transform:
    def call(
        x: _Operand, *args: Any, overwrite_x: bool = False, workers: object = None, plan: object = None, **kwargs: Any
    ) -> ndarray:
        if plan is not None:
            raise UnsupportedError("a transform takes no plan: the daemon makes and keeps them")
        return transform(x, *args[:3], **kwargs)  # the length, the axis and the norm

    call.__name__ = call.__qualname__ = transform.__name__
    call.__doc__ = transform.__doc__
    return call


fft, fft2, fftn = _for_scipy(_fft.fft), _for_scipy(_fft.fft2), _for_scipy(_fft.fftn)
ifft, ifft2, ifftn = _for_scipy(_fft.ifft), _for_scipy(_fft.ifft2), _for_scipy(_fft.ifftn)
rfft, rfft2, rfftn = _for_scipy(_fft.rfft), _for_scipy(_fft.rfft2), _for_scipy(_fft.rfftn)
irfft, irfft2, irfftn = _for_scipy(_fft.irfft), _for_scipy(_fft.irfft2), _for_scipy(_fft.irfftn)
hfft, ihfft = _for_scipy(_fft.hfft), _for_scipy(_fft.ihfft)


def next_fast_len(target: int, real: bool = False) -> int:
    """Return the least length from `target` that has no prime factor above 7."""
    if target < 0:
        raise ValueError("Target length must be positive")
    lengths = [1]
    for prime in (3, 5, 7):
        lengths = [
            n * prime**power
            for n in lengths
            for power in range(int(target).bit_length() + 1)
            if n * prime**power < 2 * target
        ]
    return min((n << (-(-int(target) // n) - 1).bit_length() for n in lengths), default=0)


def __ua_function__(method: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if method.__name__ not in __all__:
        return NotImplemented
    result = globals()[method.__name__](*args, **kwargs)
    return result if isinstance(args[0] if args else kwargs["x"], ndarray) else result.get()
