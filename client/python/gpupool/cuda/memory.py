"""The names that programs take from cupy.cuda.memory."""

import contextlib
from collections.abc import Callable, Iterator

from gpupool._device import MemoryPool, get_default_memory_pool
from gpupool._errors import OutOfMemoryError, UnsupportedError
from gpupool._pointer import Memory, MemoryPointer, alloc

__all__ = [
    "Memory", "MemoryPointer", "MemoryPool", "OutOfMemoryError", "alloc", "get_allocator", "set_allocator",
    "using_allocator",
]  # fmt: skip


def get_allocator() -> Callable[[int], MemoryPointer]:
    """Return the pool's `malloc`."""
    return get_default_memory_pool().malloc


def set_allocator(allocator: object = None) -> None:
    """Accept a MemoryPool's `malloc`, or None. Either way the daemon allocates."""
    if allocator is not None and not isinstance(getattr(allocator, "__self__", None), MemoryPool):
        raise UnsupportedError("set_allocator takes only a MemoryPool's malloc: the daemon owns the device's memory")


@contextlib.contextmanager
def using_allocator(allocator: object = None) -> Iterator[None]:
    """Accept what `set_allocator` does, for a block of code."""
    set_allocator(allocator)
    yield
