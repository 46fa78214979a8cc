"""The common calls of cupy.cuda."""

from __future__ import annotations

from gpupool._device import Device, MemoryPool, PinnedMemoryPool, is_available
from gpupool._errors import OutOfMemoryError, UnsupportedError
from gpupool._pointer import MemoryPointer
from gpupool.cuda import cufft, memory, runtime, stream
from gpupool.cuda.stream import Event, Stream, get_current_stream, get_elapsed_time

__all__ = [
    "Device", "Event", "MemoryPointer", "MemoryPool", "OutOfMemoryError", "PinnedMemoryPool", "Stream",
    "cufft", "get_current_stream", "get_device_id", "get_elapsed_time", "is_available", "memory", "runtime",
    "set_allocator", "stream",
]  # fmt: skip


def get_device_id() -> int:
    """Return the current device's number."""
    return Device().id


def set_allocator(allocator: object = None) -> None:
    """Accept a MemoryPool's `malloc`, or None. Either way the daemon allocates."""
    if allocator is not None and not isinstance(getattr(allocator, "__self__", None), MemoryPool):
        raise UnsupportedError("set_allocator takes only a MemoryPool's malloc: the daemon owns the device's memory")
