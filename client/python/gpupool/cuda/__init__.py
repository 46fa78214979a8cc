"""The calls of cupy.cuda that need no device address."""

from __future__ import annotations

from gpupool._device import Device, is_available
from gpupool._errors import OutOfMemoryError
from gpupool.cuda import compiler, cufft, device, memory, memory_hook, nvtx, pinned_memory, runtime, stream, texture
from gpupool.cuda.device import get_device_id
from gpupool.cuda.memory import Memory, MemoryPointer, MemoryPool, alloc, get_allocator, set_allocator, using_allocator
from gpupool.cuda.memory_hook import MemoryHook
from gpupool.cuda.pinned_memory import (
    PinnedMemoryPointer,
    PinnedMemoryPool,
    alloc_pinned_memory,
    set_pinned_memory_allocator,
)
from gpupool.cuda.runtime import runtimeGetVersion as get_local_runtime_version
from gpupool.cuda.stream import Event, Stream, get_current_stream, get_elapsed_time

__all__ = [
    "Device", "Event", "Memory", "MemoryHook", "MemoryPointer", "MemoryPool", "OutOfMemoryError", "PinnedMemoryPointer",
    "PinnedMemoryPool", "Stream", "alloc", "alloc_pinned_memory", "compiler", "cufft", "device", "get_allocator",
    "get_current_stream", "get_device_id", "get_elapsed_time", "get_local_runtime_version", "is_available", "memory",
    "memory_hook", "nvtx", "pinned_memory", "runtime", "set_allocator", "set_pinned_memory_allocator", "stream",
    "texture", "using_allocator",
]  # fmt: skip
