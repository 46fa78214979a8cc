"""Making arrays from data or from one value."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import OnDevice, inverse_of
from gpupool._core import is_contiguous, ndarray
from gpupool._errors import UnsupportedError
from gpupool._lazy import load

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from numpy.typing import NDArray

    from gpupool._core import _DType, _Operand, _Shape

__all__ = [
    "array", "asanyarray", "asarray", "asarray_chkfinite", "ascontiguousarray", "asfortranarray", "asnumpy", "copy",
    "empty", "empty_like", "from_dlpack", "full", "full_like", "ones", "ones_like", "require", "zeros", "zeros_like",
]  # fmt: skip


def memory_order(model: ndarray | NDArray[Any], order: str | None) -> list[int]:
    """Return the axes from the slowest to the fastest, for a new array in this order that is modelled on another."""
    axes = list(range(model.ndim))
    letter = (order or "K").upper()
    if letter not in ("C", "F", "A", "K"):
        raise ValueError(f"order must be 'C', 'F', 'A' or 'K', not {order!r}")
    if letter == "C" or (letter != "F" and model.flags.c_contiguous):
        return axes
    if letter == "F" or model.flags.f_contiguous:
        return axes[::-1]
    strides = model.strides
    return sorted(axes, key=lambda axis: -abs(strides[axis])) if letter == "K" and all(strides) else axes


def _in_order(shape: Sequence[int], dtype: _DType, axes: list[int], beside: ndarray | None = None) -> ndarray:
    result = _core.empty([shape[axis] for axis in axes], dtype, beside)
    return result if axes == sorted(axes) else result.transpose(inverse_of(axes))


def converted(a: ndarray, dtype: _DType, order: str | None, copy: bool | None) -> ndarray:
    if copy and order in (None, "K", "C") and type(a) is ndarray and is_contiguous(a):
        return a.astype(a.dtype if dtype is None else dtype)
    axes = memory_order(a, order)
    keeps_any_layout = order in (None, "K", "k", "A", "a")
    if not copy and (dtype is None or a.dtype == dtype) and (keeps_any_layout or is_contiguous(a.transpose(axes))):
        return a
    if copy is False:
        raise ValueError("copy=False, but the change of dtype or order needs a copy")
    result = _in_order(a.shape, a.dtype if dtype is None else dtype, axes, a)
    result[...] = a
    return result


def from_nested(items: Sequence[Any], dtype: _DType) -> ndarray:
    """Return the array for a list that has gpupool arrays in it."""
    return _core.concatenate([_core.asarray(item)[None] for item in items], 0, dtype)


def asarray(
    a: _Operand,
    dtype: _DType = None,
    order: str | None = None,
    *,
    device: object = None,
    copy: bool | None = None,
    blocking: bool = True,
) -> ndarray:
    """Return `a` as a gpupool array, uploading it unless it is one.

    An array stays on its device, unless another is named here or by Device's `with` or `use()`.
    `a` may be overwritten afterwards. With blocking=False, leave pinned memory alone until the result's `wait()`.
    """
    if device is not None:
        with OnDevice(device):
            return asarray(a, dtype, order, copy=copy, blocking=blocking)
    if isinstance(a, ndarray):
        if _core.chosen_device() not in (None, _core.device_of(a)):
            if copy is False:
                raise ValueError("copy=False, but the array is on another device")
            a, copy = _core.copy_here(a), None
        return a if dtype is None and order is None and not copy else converted(a, dtype, order, copy)
    if copy is False:
        raise ValueError("copy=False, but data on the host must be copied to the device")
    if type(a) is np.ndarray and a.flags.fnc and order not in ("C", "c"):
        return converted(_core.asarray(a.T, dtype, blocking).T, None, order, None)
    result = _core.asarray(a, dtype, blocking)
    return result if order is None else converted(result, None, order, None)


asanyarray = asarray


def array(
    obj: _Operand,
    dtype: _DType = None,
    copy: bool | None = True,
    order: str | None = "K",
    subok: bool = False,
    ndmin: int = 0,
    *,
    blocking: bool = True,
) -> ndarray:
    """Return a new array with the values of `obj`. As in CuPy, copy=False copies only if it must."""
    result = asarray(obj, dtype, order, copy=copy or None, blocking=blocking)
    return result if result.ndim >= ndmin else result[(None,) * (ndmin - result.ndim)]


def copy(a: _Operand, order: str = "K") -> ndarray:
    """Return a copy."""
    return asarray(a, None, order, copy=True)


def ascontiguousarray(a: _Operand, dtype: _DType = None) -> ndarray:
    """Return a row-major array of at least one dimension."""
    if dtype is None and type(a) is ndarray and a.ndim and _core.is_contiguous(a) and _core.chosen_device() is None:
        return a
    return array(a, dtype, None, "C", ndmin=1)


def asfortranarray(a: _Operand, dtype: _DType = None) -> ndarray:
    """Return a column-major array of at least one dimension."""
    return array(a, dtype, None, "F", ndmin=1)


def asarray_chkfinite(a: _Operand, dtype: _DType = None, order: str | None = None) -> ndarray:
    """Return `a` as an array, having waited to learn that it has no NaN or infinity."""
    a = asarray(a, dtype, order)
    if a.dtype.kind in "fc" and not _core.apply("isfinite", (a,)).all():
        raise ValueError("array must not contain infs or NaNs")
    return a


# The letter that each name of a requirement stands for.
_REQUIREMENTS = {
    "A": "A", "ALIGNED": "A", "C": "C", "CONTIGUOUS": "C", "C_CONTIGUOUS": "C", "E": "E", "ENSUREARRAY": "E", "F": "F",
    "FORTRAN": "F", "F_CONTIGUOUS": "F", "O": "O", "OWNDATA": "O", "W": "W", "WRITEABLE": "W",
}  # fmt: skip


def require(a: _Operand, dtype: _DType = None, requirements: Iterable[str] | None = None) -> ndarray:
    """Return `a`, or a copy if it lacks the dtype or one of the named flags. Every array is aligned."""
    if not requirements:
        return asarray(a, dtype)
    try:
        wanted = {_REQUIREMENTS[name.upper()] for name in requirements}
    except KeyError as error:
        raise ValueError(f"there is no requirement {error}") from None
    if wanted >= {"C", "F"}:
        raise ValueError("an array cannot be required to have both 'C' and 'F' order")
    order = "C" if "C" in wanted else "F" if "F" in wanted else "A"
    a = asarray(a, dtype, order)
    lacking = ("O" in wanted and not a.flags.owndata) or ("W" in wanted and not a.flags.writeable)
    return a.copy(order) if lacking else a


def asnumpy(
    a: _Operand, stream: object = None, order: Any = "C", out: NDArray[Any] | None = None, *, blocking: bool = True
) -> NDArray[Any]:
    """Return the values as a NumPy array, waiting for them if they are on the device."""
    if isinstance(a, ndarray):
        return a.get(stream, order, out, blocking)
    if hasattr(type(a), "__cuda_array_interface__") and not hasattr(a, "__array__"):
        raise UnsupportedError(f"{type(a).__name__} has a __cuda_array_interface__, which only CUDA itself can read")
    return np.asarray(a, order=order)


def from_dlpack(x: Any, /, *, device: object = None, copy: bool | None = None) -> ndarray:
    """Return the array of another library. One on another library's GPU comes by way of the host."""
    if hasattr(x, "__gpupool_array__") and (wrapped := x.__gpupool_array__()) is not None:
        x = wrapped
    if isinstance(x, ndarray):
        return asarray(x[...], device=device, copy=copy)
    if copy is False:
        raise BufferError("copy=False, but another library's array must be copied to the daemon")
    return asarray(load("gpupool._capsules").values_from(x), device=device)


def empty(shape: _Shape, dtype: _DType = None, order: str | None = "C", *, device: object = None) -> ndarray:
    """Return a new array with unspecified contents. The default dtype is float64."""
    if device is not None:
        with OnDevice(device):
            return empty(shape, dtype, order)
    if order in ("C", "c", None):
        return _core.empty(shape, dtype)
    if order not in ("F", "f"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return _core.empty(np.atleast_1d(np.asarray(shape, object))[::-1].tolist(), dtype).T


def _model(a: _Operand) -> ndarray | NDArray[Any]:
    return a if isinstance(a, ndarray) else np.asarray(a)


def _filled(a: ndarray, value: _Operand) -> ndarray:
    if type(value) is int:
        a.fill(value)
    else:  # here, unlike in an assignment, NumPy casts a float that no integer holds
        a[...] = np.float64(value) if type(value) is float else value
    return a


def full(
    shape: _Shape, fill_value: _Operand, dtype: _DType = None, order: str = "C", *, device: object = None
) -> ndarray:
    """Return a new array filled with `fill_value`, by default of that value's dtype."""
    return _filled(empty(shape, _model(fill_value).dtype if dtype is None else dtype, order, device=device), fill_value)


def zeros(shape: _Shape, dtype: _DType = None, order: str = "C", *, device: object = None) -> ndarray:
    """Return a new array of zeros, by default of float64."""
    return _filled(empty(shape, dtype, order, device=device), 0)


def ones(shape: _Shape, dtype: _DType = None, order: str = "C", *, device: object = None) -> ndarray:
    """Return a new array of ones, by default of float64."""
    return _filled(empty(shape, dtype, order, device=device), 1)


def empty_like(
    a: _Operand,
    dtype: _DType = None,
    order: str = "K",
    subok: object = None,
    shape: _Shape | None = None,
    *,
    device: object = None,
) -> ndarray:
    """Return a new array shaped as `a`, with unspecified contents."""
    model = _model(a)
    dtype = model.dtype if dtype is None else dtype
    if device is None and isinstance(a, ndarray) and _core.chosen_device() is None:
        if shape is None and order in ("K", "C") and _core.is_contiguous(a):
            return _core.empty(a.shape, dtype, a)
        device = _core.device_of(a)
    with OnDevice(device):
        lengths = model.shape if shape is None else np.atleast_1d(np.asarray(shape, object)).tolist()
        if len(lengths) == model.ndim:
            return _in_order(lengths, dtype, memory_order(model, order))
        return empty(lengths, dtype, "F" if order in ("F", "f") or (order in ("A", "a") and model.flags.fnc) else "C")


def full_like(
    a: _Operand,
    fill_value: _Operand,
    dtype: _DType = None,
    order: str = "K",
    subok: object = None,
    shape: _Shape | None = None,
    *,
    device: object = None,
) -> ndarray:
    """Return a new array shaped as `a`, filled with `fill_value`."""
    return _filled(empty_like(a, dtype, order, subok, shape, device=device), fill_value)


def zeros_like(
    a: _Operand,
    dtype: _DType = None,
    order: str = "K",
    subok: object = None,
    shape: _Shape | None = None,
    *,
    device: object = None,
) -> ndarray:
    """Return a new array of zeros shaped as `a`."""
    return full_like(a, 0, dtype, order, subok, shape, device=device)


def ones_like(
    a: _Operand,
    dtype: _DType = None,
    order: str = "K",
    subok: object = None,
    shape: _Shape | None = None,
    *,
    device: object = None,
) -> ndarray:
    """Return a new array of ones shaped as `a`."""
    return full_like(a, 1, dtype, order, subok, shape, device=device)
