"""What numpy.lib has of views."""

from gpupool.lib import stride_tricks

__all__ = ["stride_tricks"]
