"""The names that programs take from cupy.cuda.memory."""

from gpupool._device import MemoryPool
from gpupool._errors import OutOfMemoryError

__all__ = ["MemoryPool", "OutOfMemoryError"]
