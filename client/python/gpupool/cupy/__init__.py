"""What `import cupy` gives under `gpupool run`: gpupool's names, with CuPy's own name and version.

It is a module of its own, and not gpupool itself, because libraries test `cupy.__version__` and `xp.__name__`.
"""

import sys as _sys
from typing import Any as _Any

import gpupool as _gpupool
from gpupool._lazy import load as _load

__version__ = "14.2.0"  # the release whose interface gpupool follows
__name__ = "cupy"

_THIS_MODULE = _sys.modules["gpupool.cupy"]
# gpupool's own subpackages. `from cupy import *` must not hide the program's `scipy`, for one.
_NOT_IN_CUPY = frozenset(("blas", "cupy", "cupyx", "cv", "ndimage", "nn", "numba", "onnxruntime", "scipy"))


def get_array_module(*args: object) -> _Any:
    """Return this module if any argument is one of gpupool's arrays, and otherwise NumPy."""
    module = _load("gpupool._device").get_array_module(*args)
    return _THIS_MODULE if module is _gpupool else module


def __getattr__(name: str) -> _Any:
    if name == "__all__":
        return [each for each in __dir__() if not each.startswith("_")]
    if name not in _NOT_IN_CUPY and (not name.startswith("_") or name.startswith("__array_")):
        try:
            globals()[name] = value = getattr(_gpupool, name)
            return value
        except AttributeError:
            pass
    raise AttributeError(f"gpupool stands in for cupy, and has no cupy.{name}; docs/porting.md lists what it has")


def __dir__() -> list[str]:
    return [name for name in dir(_gpupool) if name not in _NOT_IN_CUPY]
