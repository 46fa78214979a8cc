"""The class of cupy.cuda.memory_hook. Modules that subclass it can be imported, but entering a hook raises."""

from typing import NoReturn

from gpupool._errors import UnsupportedError

__all__ = ["MemoryHook"]


class MemoryHook:
    def __enter__(self) -> NoReturn:
        raise UnsupportedError("MemoryHook: the daemon allocates, and calls no hooks; use the pool's used_bytes()")

    def __exit__(self, *_: object) -> None:
        """Exists only so that a `with` statement gets as far as `__enter__`."""
