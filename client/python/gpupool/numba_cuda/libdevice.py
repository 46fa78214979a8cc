"""NVIDIA's math library, for kernels to call."""

from gpupool.numba_cuda._symbols import DeviceName as _DeviceName


def __getattr__(name: str) -> _DeviceName:
    if name.startswith("_"):
        raise AttributeError(name)
    return _DeviceName("numba.cuda.libdevice", name)
