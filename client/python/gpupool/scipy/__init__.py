"""What cupyx.scipy has of SciPy's interface."""

from gpupool.scipy import fft

__all__ = ["fft"]
