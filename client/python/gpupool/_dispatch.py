"""Lets NumPy's own functions take gpupool arrays, by calling gpupool's of the same name."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

import gpupool
from gpupool._core import ndarray

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable


def _missing(name: str) -> TypeError:
    return TypeError(f"gpupool has no {name}, and runs nothing on the host unasked; call it on the array's .get()")


def _counterpart(ufunc: np.ufunc) -> Any:
    """Return gpupool's function for one of NumPy's or scipy.special's ufuncs, or None."""
    name = ufunc.__name__
    if getattr(np, name, None) is ufunc:
        return getattr(gpupool, name, None)
    if getattr(sys.modules.get("scipy.special"), name, None) is ufunc:
        return getattr(gpupool.scipy.special, name, None)
    return None


def array_ufunc(_: ndarray, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    out = kwargs.pop("out", ())
    if any(hasattr(each, "__array_ufunc__") and not isinstance(each, ndarray | np.ndarray) for each in (*inputs, *out)):
        return NotImplemented
    ours = _counterpart(ufunc)
    if (function := ours if method == "__call__" else getattr(ours, method, None)) is None:
        raise _missing(ufunc.__name__ if method == "__call__" else f"{ufunc.__name__}.{method}")
    if out:
        kwargs["out"] = out[0] if len(out) == 1 else out
    # NumPy has made arrays of its scalars, which would cost an upload each.
    return function(
        *(each[()] if isinstance(each, np.ndarray) and each.ndim == 0 else each for each in inputs), **kwargs
    )


def array_function(
    _: ndarray, function: Callable[..., Any], types: Iterable[type], args: Iterable[Any], kwargs: dict[str, Any]
) -> Any:
    if not all(issubclass(each, ndarray | np.ndarray) for each in types):
        return NotImplemented
    library, *path = f"{function.__module__}.{function.__name__}".split(".")
    ours: Any = gpupool if library == "numpy" else None
    for name in path:
        ours = getattr(ours, name, None)
    if ours is None:
        raise _missing(".".join(path))
    return ours(*args, **kwargs)
