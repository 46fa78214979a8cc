"""The names that programs take from cupy.cuda.pinned_memory."""

from typing import Any

import numpy as np

from gpupool._device import PinnedMemoryPool
from gpupool._errors import UnsupportedError
from gpupool._transfers import empty_host

__all__ = ["PinnedMemoryPointer", "PinnedMemoryPool", "alloc_pinned_memory", "set_pinned_memory_allocator"]


class PinnedMemoryPointer(np.ndarray[Any, Any]):
    """Pinned bytes in this process, for `numpy.frombuffer`."""

    @property
    def ptr(self) -> int:
        return self.ctypes.data


def alloc_pinned_memory(size: int) -> PinnedMemoryPointer:
    """Return `size` new bytes of pinned memory."""
    return empty_host(size, np.uint8).view(PinnedMemoryPointer)


def set_pinned_memory_allocator(allocator: object = None) -> None:
    """Accept a PinnedMemoryPool's `malloc`, or None. Either way the daemon pins the memory."""
    if allocator is not None and not isinstance(getattr(allocator, "__self__", None), PinnedMemoryPool):
        raise UnsupportedError("set_pinned_memory_allocator takes only a PinnedMemoryPool's malloc")
