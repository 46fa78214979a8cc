"""Device arrays."""

from gpupool.numba_cuda._arrays import DeviceNDArray

__all__ = ["DeviceNDArray", "DeviceNDArrayBase", "is_cuda_ndarray"]

DeviceNDArrayBase = DeviceNDArray


def is_cuda_ndarray(obj: object) -> bool:
    return isinstance(obj, DeviceNDArray)
