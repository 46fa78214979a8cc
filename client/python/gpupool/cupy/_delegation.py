"""The functions that CuPy leaves to a method of their argument, so that they also take arrays such as Dask's."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from gpupool._core import ndarray

NAMES = frozenset((
    "all", "amax", "amin", "any", "argmax", "argmin", "around", "clip", "diagonal", "dot", "imag", "max", "mean", "min",
    "nonzero", "prod", "ptp", "ravel", "real", "repeat", "reshape", "round", "squeeze", "std", "sum", "swapaxes",
    "take", "trace", "transpose", "var",
))  # fmt: skip


def _holds_arrays(a: object) -> bool:
    return hasattr(a, "__array_ufunc__") and not isinstance(a, np.ndarray)


def delegating(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap one of gpupool's functions. Another library's array goes to NumPy's, which passes it to that library."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        if args and not isinstance(args[0], ndarray) and _holds_arrays(args[0]):
            return getattr(np, name)(*args, **kwargs)
        return function(*args, **kwargs)

    call.__module__, call.__qualname__ = "gpupool.cupy", name  # where pickle finds it
    return call
