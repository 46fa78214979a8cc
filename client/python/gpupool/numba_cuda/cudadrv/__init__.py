"""The modules in which Numba keeps the classes that programs name in `isinstance`, `except` and annotations."""

from gpupool.numba_cuda.cudadrv import devicearray, devices, driver, error

__all__ = ["devicearray", "devices", "driver", "error"]
