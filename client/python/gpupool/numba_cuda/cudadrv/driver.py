"""The classes of contexts, devices, events and streams, and the exception for a failure on the device."""

from gpupool._errors import Error as CudaAPIError
from gpupool.numba_cuda._context import Context, Device, MemoryInfo
from gpupool.numba_cuda._streams import Event, Stream

__all__ = ["Context", "CudaAPIError", "Device", "Event", "MemoryInfo", "Stream"]
