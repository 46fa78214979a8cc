"""NumPy-like arrays on a GPU, for processes that never load CUDA.

Importing opens no connection. The first array connects to the user's daemon, and starts one if none answers.
"""

from typing import TYPE_CHECKING

from gpupool._core import ndarray as ndarray
from gpupool._core import open as _open
from gpupool._core import send as _send
from gpupool._core import synchronize as synchronize
from gpupool._core import version as _version
from gpupool._lazy import load as _load
from gpupool._lazy import when_imported as _when_imported

__version__ = _version
__array_api_version__ = "2025.12"


def _receive(handle: bytes) -> ndarray:
    return _open(handle)


def _reduce_to_handle(a: ndarray) -> tuple[object, ...]:
    return _receive, (_send(a),)


def load_ipython_extension(_shell: object) -> None:
    """Call `install_aliases()`. IPython calls this for `%load_ext gpupool`."""
    _load("gpupool._aliases").install_aliases()


# multiprocessing passes arrays as handles. Importing it here would double the time to a first result.
_when_imported("multiprocessing.reduction", lambda module: module.ForkingPickler.register(ndarray, _reduce_to_handle))
_when_imported("einops._backends", lambda _: _load("gpupool._einops"))

# Everything else is imported on first use. A name is sought in the `__all__` of each of these in turn, so the common
# ones come first.
_PARTS = (
    "creation", "elementwise", "reductions", "manipulation", "errors", "status", "dtypes", "device", "indexing", "math",
    "ranges", "joining", "products", "sorting", "kernel", "statistics", "padding", "nan", "einsum", "user_kernels",
    "transfers", "sharing", "priority", "aliases", "dlpack",
    "numerics", "histograms", "samples", "files", "functional", "polynomials", "vectorize", "synonyms",
)  # fmt: skip
_SUBMODULES = (
    "blas", "cuda", "cv", "exceptions", "fft", "lib", "linalg", "ndimage", "nn", "polynomial", "random", "scipy",
    "testing",
)  # fmt: skip
# These stay out of `__all__` and `dir()`, so that `from gpupool import *` neither needs nor hides the real package.
_STAND_INS = ("cupy", "cupyx", "numba_cuda", "onnxruntime", "typing")

if TYPE_CHECKING:
    from gpupool import blas as blas
    from gpupool import cuda as cuda
    from gpupool import cv as cv
    from gpupool import exceptions as exceptions
    from gpupool import fft as fft
    from gpupool import lib as lib
    from gpupool import linalg as linalg
    from gpupool import ndimage as ndimage
    from gpupool import nn as nn
    from gpupool import onnxruntime as onnxruntime
    from gpupool import polynomial as polynomial
    from gpupool import random as random
    from gpupool import scipy as scipy
    from gpupool import testing as testing
    from gpupool._aliases import *
    from gpupool._creation import *
    from gpupool._device import *
    from gpupool._dlpack import *
    from gpupool._dtypes import *
    from gpupool._einsum import *
    from gpupool._elementwise import *
    from gpupool._errors import *
    from gpupool._files import *
    from gpupool._functional import *
    from gpupool._histograms import *
    from gpupool._indexing import *
    from gpupool._joining import *
    from gpupool._kernel import *
    from gpupool._manipulation import *
    from gpupool._math import *
    from gpupool._nan import *
    from gpupool._numerics import *
    from gpupool._padding import *
    from gpupool._polynomials import *
    from gpupool._priority import *
    from gpupool._products import *
    from gpupool._ranges import *
    from gpupool._reductions import *
    from gpupool._samples import *
    from gpupool._sharing import *
    from gpupool._sorting import *
    from gpupool._statistics import *
    from gpupool._status import *
    from gpupool._synonyms import *
    from gpupool._transfers import *
    from gpupool._user_kernels import *
    from gpupool._vectorize import *
else:

    def _public() -> list[str]:
        parts = [_load(f"gpupool._{part}") for part in _PARTS]
        return sorted(["ndarray", "synchronize", *_SUBMODULES, *(name for part in parts for name in part.__all__)])

    def __getattr__(name: str) -> object:
        if name in _SUBMODULES or name in _STAND_INS:
            return _load(f"gpupool.{name}")
        if name == "__all__":
            return _public()
        for part in _PARTS if not name.startswith("_") or name == "__array_namespace_info__" else ():
            module = _load(f"gpupool._{part}")
            if name in module.__all__:
                globals()[name] = value = getattr(module, name)
                return value
        raise AttributeError(f"module 'gpupool' has no attribute {name!r}; docs/porting.md lists what it has")

    def __dir__() -> list[str]:
        return [*_public(), "__array_api_version__", "__version__"]
