"""The commonly used functions of scipy.signal."""

from gpupool.scipy.signal import _convolution, _design, _linear, _resampling, _smoothing, _spectra, windows
from gpupool.scipy.signal._convolution import *
from gpupool.scipy.signal._design import *
from gpupool.scipy.signal._linear import *
from gpupool.scipy.signal._resampling import *
from gpupool.scipy.signal._smoothing import *
from gpupool.scipy.signal._spectra import *
from gpupool.scipy.signal.windows import get_window

__all__ = ["get_window", "windows"]
__all__ += _convolution.__all__
__all__ += _design.__all__
__all__ += _linear.__all__
__all__ += _resampling.__all__
__all__ += _smoothing.__all__
__all__ += _spectra.__all__
