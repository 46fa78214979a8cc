"""The names of cupy.typing, for annotations."""

from types import GenericAlias
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from gpupool._core import ndarray

__all__ = ["ArrayLike", "DTypeLike", "NDArray"]

_Scalar_co = TypeVar("_Scalar_co", bound=np.generic, covariant=True)

NDArray = GenericAlias(ndarray, (Any, GenericAlias(np.dtype, (_Scalar_co,))))


def __getattr__(name: str) -> Any:
    if name == "NBitBase":  # NumPy warns that this is deprecated, so only a program that asks for it should get it
        return getattr(np.typing, name)
    raise AttributeError(f"module 'gpupool.typing' has no attribute {name!r}")
