"""The part of numpy.polynomial that CuPy has. Here coefficients start with the lowest power's."""

from gpupool.polynomial import polynomial, polyutils

__all__ = ["polynomial", "polyutils"]
