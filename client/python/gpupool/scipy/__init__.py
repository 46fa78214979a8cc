"""What cupyx.scipy has of SciPy's interface. Each submodule is imported on first use."""

import sys
from types import ModuleType
from typing import TYPE_CHECKING

from gpupool._core import ndarray
from gpupool._lazy import load

__all__ = ["fft", "fftpack", "get_array_module", "interpolate", "linalg", "ndimage", "signal", "sparse", "special"]


def get_array_module(*args: object) -> ModuleType:
    """Return this module if any argument is a gpupool array, and otherwise SciPy."""
    return sys.modules[__name__] if any(isinstance(arg, ndarray) for arg in args) else load("scipy")


if TYPE_CHECKING:
    from gpupool.scipy import fft as fft
    from gpupool.scipy import fftpack as fftpack
    from gpupool.scipy import interpolate as interpolate
    from gpupool.scipy import linalg as linalg
    from gpupool.scipy import ndimage as ndimage
    from gpupool.scipy import signal as signal
    from gpupool.scipy import sparse as sparse
    from gpupool.scipy import special as special
else:

    def __getattr__(name: str) -> ModuleType:
        if name in __all__:
            return load(f"gpupool.scipy.{name}")
        raise AttributeError(f"module 'gpupool.scipy' has no attribute {name!r}; docs/scipy.md lists what it has")

    def __dir__() -> list[str]:
        return __all__
