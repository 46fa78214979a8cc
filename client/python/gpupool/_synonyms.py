"""Names that CuPy has in its main namespace, and that NumPy 2 has moved or dropped."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._common import warn
from gpupool._core import asarray, ndarray
from gpupool._joining import vstack
from gpupool._math import round as round_
from gpupool._methods import Flat as flatiter
from gpupool._reductions import all as alltrue
from gpupool._reductions import any as sometrue
from gpupool._reductions import cumprod as cumproduct
from gpupool._reductions import prod as product
from gpupool._samples import trapezoid as trapz
from gpupool._sorting import isin, sort
from gpupool.exceptions import (
    AxisError,
    ComplexWarning,
    ModuleDeprecationWarning,
    RankWarning,
    TooHardError,
    VisibleDeprecationWarning,
)

if TYPE_CHECKING:
    from collections.abc import Iterable

    from gpupool._core import _DType, _Operand

__all__ = [
    "AxisError", "ComplexWarning", "ModuleDeprecationWarning", "RankWarning", "TooHardError",
    "VisibleDeprecationWarning", "alltrue", "asfarray", "cfloat", "complex_", "cumproduct", "flatiter", "float_",
    "in1d", "msort", "product", "round_", "row_stack", "singlecomplex", "sometrue", "trapz",
]  # fmt: skip

float_, singlecomplex = np.float64, np.complex64
cfloat = complex_ = np.complex128


def asfarray(a: _Operand, dtype: _DType = float) -> ndarray:
    """Return the array in a floating-point or complex dtype, or for any other, in float64."""
    return asarray(a, dtype if np.dtype(dtype).kind in "fc" else float)


def in1d(ar1: _Operand, ar2: _Operand, assume_unique: bool = False, invert: bool = False) -> ndarray:
    """Return `isin`, flattened."""
    return isin(ar1, ar2, assume_unique, invert).reshape(-1)


def msort(a: _Operand) -> ndarray:
    """Return a copy that is sorted along the first axis."""
    return sort(a, 0)


def row_stack(tup: Iterable[_Operand], **options: Any) -> ndarray:
    """Call `vstack`."""
    warn("row_stack is deprecated; use vstack", DeprecationWarning)
    return vstack(tup, **options)
