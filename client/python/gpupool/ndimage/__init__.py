"""Filters, morphology and interpolation, with the signatures, modes and results of scipy.ndimage."""

from gpupool.ndimage import _filters, _interpolation, _morphology
from gpupool.ndimage._filters import *
from gpupool.ndimage._interpolation import *
from gpupool.ndimage._morphology import *

__all__: list[str] = []
__all__ += _filters.__all__
__all__ += _interpolation.__all__
__all__ += _morphology.__all__
