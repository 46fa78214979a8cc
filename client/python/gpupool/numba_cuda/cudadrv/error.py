"""Numba's names for gpupool's exceptions."""

from gpupool._errors import CompileError as NvvmError
from gpupool._errors import DaemonUnavailable as CudaSupportError
from gpupool._errors import Error as CudaDriverError

__all__ = ["CudaDriverError", "CudaSupportError", "NvvmError"]
