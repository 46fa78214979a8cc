"""The ways to define a function for kernels by its arguments' types."""

import functools

from numba import extending as _numba

overload = functools.partial(_numba.overload, target="cuda")
intrinsic, register_jitable = _numba.intrinsic, _numba.register_jitable
