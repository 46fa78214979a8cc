"""What `import cupy` gives under `gpupool run`: gpupool's names, with CuPy's own name and version.

It is a module of its own, and not gpupool itself, because libraries test `cupy.__version__` and `xp.__name__`.
"""

import os as _os
import sys as _sys
from typing import Any as _Any

import gpupool as _gpupool
from gpupool._lazy import load as _load
from gpupool._lazy import when_imported as _when_imported

__version__ = "14.2.0"  # the release whose interface gpupool follows
__name__ = "cupy"

_delegation = _load("gpupool.cupy._delegation")
_THIS_MODULE = _sys.modules["gpupool.cupy"]
# gpupool's own subpackages. `from cupy import *` must not hide the program's `scipy`, for one.
_NOT_IN_CUPY = frozenset(("blas", "cupy", "cupyx", "cv", "ndimage", "nn", "numba", "onnxruntime", "scipy"))


def get_array_module(*args: object) -> _Any:
    """Return this module if any argument is one of gpupool's arrays, and otherwise NumPy."""
    module = _load("gpupool._device").get_array_module(*args)
    return _THIS_MODULE if module is _gpupool else module


def _replace_serializers(protocol: _Any) -> None:
    """Make Dask send arrays as gpupool.dask does. Its own way for CuPy's arrays needs a device address."""
    for dispatch in (protocol.dask_serialize, protocol.dask_deserialize):
        dispatch.register_lazy("cupy", lambda: _load("gpupool.dask"))


def _apply_memory_limit(limit: str) -> None:
    """Set the limit that CuPy's environment variable gives, in bytes or as a percentage, on every device."""
    device = _load("gpupool._device")
    size, fraction = (None, float(limit[:-1]) / 100) if limit.endswith("%") else (int(limit), None)
    for number in range(device.count_devices()):
        with device.Device(number):
            device.get_default_memory_pool().set_limit(size, fraction)


if any(hasattr(finder, "finds_gpupool_aliases") for finder in _sys.meta_path):
    _gpupool.ndarray.__module__ = "cupy"  # Dask and others recognise CuPy's arrays by it
    _when_imported("distributed.protocol", _replace_serializers)

if _os.environ.get("CUPY_GPU_MEMORY_LIMIT"):
    _apply_memory_limit(_os.environ["CUPY_GPU_MEMORY_LIMIT"])


def __getattr__(name: str) -> _Any:
    if name == "__all__":
        return [each for each in __dir__() if not each.startswith("_")]
    if name in ("_default_memory_pool", "_default_pinned_memory_pool"):  # private, but widely used
        return getattr(_gpupool, f"get{name}")()
    if name not in _NOT_IN_CUPY and (not name.startswith("_") or name.startswith("__array_")):
        try:
            value = getattr(_gpupool, name)
        except AttributeError:
            pass
        else:
            globals()[name] = _delegation.delegating(name, value) if name in _delegation.NAMES else value
            return globals()[name]
    raise AttributeError(f"gpupool stands in for cupy, and has no cupy.{name}; docs/porting.md lists what it has")


def __dir__() -> list[str]:
    return [name for name in dir(_gpupool) if name not in _NOT_IN_CUPY]
