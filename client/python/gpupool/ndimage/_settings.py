"""The arguments that all of ndimage's functions read alike."""

from __future__ import annotations

import functools
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import into
from gpupool._core import asarray, ndarray

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from numpy.typing import DTypeLike, NDArray

    from gpupool._core import _Operand

    Ints = int | Sequence[int]
    Modes = str | Sequence[str]
    Output = ndarray | DTypeLike | None

FILTER_BORDERS = {
    "reflect": _core.BORDER_REFLECT,
    "grid-mirror": _core.BORDER_REFLECT,
    "mirror": _core.BORDER_MIRROR,
    "nearest": _core.BORDER_NEAREST,
    "wrap": _core.BORDER_WRAP,
    "grid-wrap": _core.BORDER_WRAP,
    "constant": _core.BORDER_CONSTANT,
    "grid-constant": _core.BORDER_CONSTANT,
}
SAMPLING_BORDERS = FILTER_BORDERS | {"constant": _core.BORDER_CUT_OFF, "wrap": _core.BORDER_OVERLAP}


def border_of(mode: str, borders: dict[str, int] = FILTER_BORDERS) -> int:
    if not isinstance(mode, str) or mode not in borders:
        raise RuntimeError(f"boundary mode not supported: {mode!r}")
    return borders[mode]


def per_axis(value: Any, count: int) -> list[Any]:
    """Return a setting for each of `count` axes, from one or from as many."""
    if isinstance(value, int | float | str | None):
        return [value] * count
    values = value.tolist() if isinstance(value, ndarray | np.ndarray | np.generic) else list(value)
    if not isinstance(values, list):
        return [values] * count
    if len(values) != count:
        raise RuntimeError(f"a sequence of {len(values)} settings was given for {count} axes")
    return values


@functools.lru_cache(16)
def neighbours(rank: int, connectivity: int) -> NDArray[np.bool_]:
    """Return `generate_binary_structure` on the host."""
    return np.asarray(abs(np.indices([3] * rank) - 1).sum(0) <= max(connectivity, 1))


def real_input(input: _Operand) -> ndarray:
    a = asarray(input)
    if a.dtype.kind == "c":
        raise TypeError(f"this function takes real arrays, not {a.dtype}")
    return a


def dtype_of(output: Output, default: DTypeLike, is_complex: bool = False) -> np.dtype[Any]:
    """Return the dtype of a result, which with `is_complex` must be complex."""
    dtype = output.dtype if isinstance(output, ndarray) else np.dtype(default if output is None else output)
    if not is_complex or dtype.kind == "c":
        return dtype
    if isinstance(output, ndarray | str):
        raise RuntimeError(f"output must have a complex dtype, not {dtype}")
    if output is not None:
        warnings.warn("promoting specified output dtype to complex", stacklevel=3)
    return np.promote_types(dtype, np.complex64)


def delivered(output: Output, result: ndarray) -> ndarray:
    if not isinstance(output, ndarray):
        return result
    if output.shape != result.shape:
        raise RuntimeError(f"output has the shape {output.shape}, but the result has {result.shape}")
    return into(output, result)


def packed(a: ndarray, dtype: DTypeLike | None = None) -> ndarray:
    """Return the array, or a copy, with its elements contiguous in row-major order."""
    if _core.is_contiguous(a) and (dtype is None or dtype == a.dtype):
        return a
    return into(_core.empty(a.shape, a.dtype if dtype is None else dtype, a), a)


def as_pairs(a: ndarray) -> ndarray:
    """Return a complex array as a real one, with a last axis of the two parts."""
    return packed(a)[..., None].view(np.finfo(a.dtype).dtype)


def from_pairs(pairs: ndarray) -> ndarray:
    return packed(pairs).view(np.promote_types(pairs.dtype, np.complex64))[..., 0]


def by_parts(
    function: Callable[[ndarray, Any, np.dtype[Any]], ndarray], a: ndarray, cval: complex, dtype: np.dtype[Any]
) -> ndarray:
    """Return `function(a, cval, dtype)` for a linear function of real arrays, though `a` or `dtype` may be complex.

    The function must carry along an extra last axis of its input.
    """
    if dtype.kind != "c":
        return function(a, cval, dtype)
    real_dtype, fill = np.finfo(dtype).dtype, complex(cval)
    if a.dtype.kind != "c":
        return function(a, cval, real_dtype).astype(dtype)
    if fill.real == fill.imag:
        return from_pairs(function(as_pairs(a), fill.real, real_dtype))
    parts = [function(a.real, fill.real, real_dtype), function(a.imag, fill.imag, real_dtype)]
    return from_pairs(_core.stack(parts, parts[0].ndim))
