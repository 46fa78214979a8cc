"""The functions of scipy.linalg that CuPy has."""

from gpupool._products import kron
from gpupool.linalg import LinAlgError
from gpupool.scipy.linalg import _functions, _lu, _special_matrices
from gpupool.scipy.linalg._functions import *
from gpupool.scipy.linalg._lu import *
from gpupool.scipy.linalg._special_matrices import *
from gpupool.scipy.linalg._triangular import solve_triangular

__all__ = ["LinAlgError", "kron", "solve_triangular"]
__all__ += _functions.__all__
__all__ += _lu.__all__
__all__ += _special_matrices.__all__
