"""NumPy-like arrays on a GPU, for processes that never load CUDA.

Importing opens no connection. The first array connects to the user's daemon, and starts one if none answers.
"""

from numpy import bool_, complex64, complex128, dtype, float16, float32, float64, inf, nan, newaxis, pi
from numpy import int8, int16, int32, int64, uint8, uint16, uint32, uint64

from gpupool import blas, fft
from gpupool._core import asarray, broadcast_to, empty, matmul, ndarray, synchronize
from gpupool._core import version as __version__
from gpupool._creation import array, asnumpy, empty_like, full, full_like, ones, ones_like, zeros, zeros_like
from gpupool._elementwise import abs, absolute, add, conj, conjugate, divide, equal, exp, floor_divide, greater, greater_equal, less, less_equal, log, maximum, minimum, mod, multiply, negative, not_equal, power, remainder, sqrt, subtract, true_divide
from gpupool._errors import CompileError, DaemonUnavailable, DeviceLost, Error, JobTimeout, KernelFault, OutOfMemoryError, StaleHandle, UnsupportedError
from gpupool._kernel import RawKernel
from gpupool._status import status

__all__ = ['CompileError', 'DaemonUnavailable', 'DeviceLost', 'Error', 'JobTimeout', 'KernelFault', 'OutOfMemoryError', 'RawKernel', 'StaleHandle', 'UnsupportedError', '__version__', 'abs', 'absolute', 'add', 'array', 'asarray', 'asnumpy', 'blas', 'bool_', 'broadcast_to', 'complex128', 'complex64', 'conj', 'conjugate', 'divide', 'dtype', 'empty', 'empty_like', 'equal', 'exp', 'fft', 'float16', 'float32', 'float64', 'floor_divide', 'full', 'full_like', 'greater', 'greater_equal', 'inf', 'int16', 'int32', 'int64', 'int8', 'less', 'less_equal', 'log', 'matmul', 'maximum', 'minimum', 'mod', 'multiply', 'nan', 'ndarray', 'negative', 'newaxis', 'not_equal', 'ones', 'ones_like', 'pi', 'power', 'remainder', 'sqrt', 'status', 'subtract', 'synchronize', 'true_divide', 'uint16', 'uint32', 'uint64', 'uint8', 'zeros', 'zeros_like']
