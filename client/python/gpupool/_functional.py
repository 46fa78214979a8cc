"""Applying Python functions to parts of arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import normalize_axis_index
from gpupool._core import apply, asarray, ndarray
from gpupool._creation import full_like
from gpupool._manipulation import expand_dims, moveaxis

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from gpupool._core import _Operand

__all__ = ["apply_along_axis", "apply_over_axes", "piecewise"]


def apply_along_axis(func1d: Callable[..., _Operand], axis: int, arr: _Operand, *args: Any, **kwargs: Any) -> ndarray:
    """Call a function on each line along an axis. Its results take that axis's place."""
    lines = moveaxis(arr, axis, -1)
    axis, others, results = normalize_axis_index(axis, lines.ndim), lines.shape[:-1], None
    for place in np.ndindex(others):
        result = asarray(func1d(lines[place], *args, **kwargs))
        if results is None:
            results = _core.empty((*others, *result.shape), result.dtype, result)
        results[place] = result
    if results is None:
        raise ValueError(f"an array of shape {np.shape(arr)} has no lines along axis {axis}")  # type: ignore[arg-type]
    return moveaxis(results, range(len(others), results.ndim), range(axis, axis + results.ndim - len(others)))


def apply_over_axes(func: Callable[[ndarray, int], _Operand], a: _Operand, axes: int | Sequence[int]) -> ndarray:
    """Call `func(a, axis)` for each axis in turn, and put back each axis that it removes."""
    a = asarray(a)
    for given in np.atleast_1d(axes).tolist():
        axis = normalize_axis_index(given, a.ndim)
        result = asarray(func(a, axis))
        if a.ndim - result.ndim not in (0, 1):
            raise ValueError(f"the function made an array of shape {result.shape} from one of shape {a.shape}")
        a = result if result.ndim == a.ndim else expand_dims(result, axis)
    return a


def piecewise(x: _Operand, condlist: Any, funclist: Sequence[Any], *args: Any, **kw: Any) -> ndarray:
    """Return the value, or the function of `x`, for the last condition that holds. One more serves where none does."""
    x, conditions = asarray(x), asarray(condlist, bool)
    if conditions.ndim == 0 or (conditions.ndim == 1 and x.ndim != 0):
        conditions = conditions[None]
    if len(funclist) - len(conditions) not in (0, 1):
        raise ValueError(f"{len(conditions)} conditions take as many functions or one more, not {len(funclist)}")
    pieces = list(zip(conditions, funclist, strict=False))
    otherwise = funclist[-1] if len(funclist) > len(conditions) else 0
    if callable(otherwise):
        pieces.append((~conditions.any(0), otherwise))
    result = full_like(x, 0 if callable(otherwise) else otherwise)
    for condition, piece in pieces:
        if not callable(piece):
            apply("where", (condition, asarray(piece).astype(x.dtype), result), result)
        elif (values := x[condition]).size:
            result[condition] = piece(values, *args, **kw)
    return result
