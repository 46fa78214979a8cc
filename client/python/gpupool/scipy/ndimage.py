"""gpupool.ndimage, where SciPy and CuPy have it."""

from gpupool.ndimage import *  # noqa: F403
from gpupool.ndimage import __all__ as __all__  # noqa: PLC0414
