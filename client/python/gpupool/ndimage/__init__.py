"""Filters, morphology, interpolation and measurements, with the signatures, modes and results of scipy.ndimage."""

from gpupool.ndimage import (
    _binary,
    _derivatives,
    _distances,
    _fourier,
    _generic,
    _grey,
    _interpolation,
    _labels,
    _linear,
    _measurements,
    _rank,
    _splines,
)
from gpupool.ndimage._binary import *
from gpupool.ndimage._derivatives import *
from gpupool.ndimage._distances import *
from gpupool.ndimage._fourier import *
from gpupool.ndimage._generic import *
from gpupool.ndimage._grey import *
from gpupool.ndimage._interpolation import *
from gpupool.ndimage._labels import *
from gpupool.ndimage._linear import *
from gpupool.ndimage._measurements import *
from gpupool.ndimage._rank import *
from gpupool.ndimage._splines import *

__all__: list[str] = []
__all__ += _binary.__all__
__all__ += _derivatives.__all__
__all__ += _distances.__all__
__all__ += _fourier.__all__
__all__ += _generic.__all__
__all__ += _grey.__all__
__all__ += _interpolation.__all__
__all__ += _labels.__all__
__all__ += _linear.__all__
__all__ += _measurements.__all__
__all__ += _rank.__all__
__all__ += _splines.__all__
