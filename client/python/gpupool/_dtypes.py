"""Dtypes and constants, which are NumPy's own, and the array API standard's questions about them."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import (
    bool_,
    byte,
    cdouble,
    complex64,
    complex128,
    complexfloating,
    csingle,
    double,
    dtype,
    e,
    errstate,
    euler_gamma,
    float16,
    float32,
    float64,
    floating,
    generic,
    get_printoptions,
    half,
    index_exp,
    inexact,
    inf,
    int8,
    int16,
    int32,
    int64,
    int_,
    intc,
    integer,
    intp,
    isscalar,
    issubdtype,
    iterable,
    longlong,
    min_scalar_type,
    mintypecode,
    nan,
    ndindex,
    newaxis,
    number,
    pi,
    printoptions,
    promote_types,
    s_,
    set_printoptions,
    short,
    signedinteger,
    single,
    typename,
    ubyte,
    uint,
    uint8,
    uint16,
    uint32,
    uint64,
    uintc,
    uintp,
    ulonglong,
    unsignedinteger,
    ushort,
)  # fmt: skip

from gpupool import _numpy_versions
from gpupool._common import device_number
from gpupool._core import MAX_RANK, asarray, ndarray
from gpupool._device import Device, count_devices
from gpupool._numpy_versions import isdtype

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

__all__ = [
    "__array_namespace_info__",
    "astype",
    "bool",
    "bool_",
    "byte",
    "can_cast",
    "cdouble",
    "common_type",
    "complex64",
    "complex128",
    "complexfloating",
    "csingle",
    "double",
    "dtype",
    "e",
    "errstate",
    "euler_gamma",
    "finfo",
    "float16",
    "float32",
    "float64",
    "floating",
    "generic",
    "get_printoptions",
    "half",
    "iinfo",
    "index_exp",
    "inexact",
    "inf",
    "int8",
    "int16",
    "int32",
    "int64",
    "int_",
    "intc",
    "integer",
    "intp",
    "isdtype",
    "isscalar",
    "issubdtype",
    "iterable",
    "long",
    "longlong",
    "min_scalar_type",
    "mintypecode",
    "nan",
    "ndindex",
    "newaxis",
    "number",
    "pi",
    "printoptions",
    "promote_types",
    "result_type",
    "s_",
    "set_printoptions",
    "short",
    "signedinteger",
    "single",
    "typename",
    "ubyte",
    "uint",
    "uint8",
    "uint16",
    "uint32",
    "uint64",
    "uintc",
    "uintp",
    "ulong",
    "ulonglong",
    "unsignedinteger",
    "ushort",
]  # fmt: skip

# NumPy 1.26 lacks these names.
bool = np.bool_
long, ulong = dtype("l").type, dtype("L").type


def _dtype_of(value: Any) -> Any:
    return value.dtype if isinstance(value, ndarray) else value


def result_type(*arrays_and_dtypes: Any) -> np.dtype[Any]:
    """Return the dtype that these promote to."""
    return _numpy_versions.result_type(*map(_dtype_of, arrays_and_dtypes))


def can_cast(from_: Any, to: DTypeLike, casting: Any = "safe") -> builtins.bool:
    """Return whether the rule allows the cast."""
    return np.can_cast(from_.dtype if isinstance(from_, ndarray | np.ndarray | generic) else from_, to, casting)


def common_type(*arrays: Any) -> Any:
    """Return the floating-point or complex scalar type that holds all these arrays' values."""
    return np.common_type(*(np.empty(0, a.dtype) for a in arrays))


def astype(x: ndarray, dtype: DTypeLike, /, *, copy: builtins.bool = True, device: object = None) -> ndarray:
    """Return the values in another dtype."""
    return (asarray(x) if device is None else asarray(x).to_device(device)).astype(dtype, copy=copy)


def iinfo(type: Any, /) -> np.iinfo[Any]:
    """Return the limits of an integer dtype."""
    return np.iinfo(_dtype_of(type))


class finfo:
    """The limits of a floating-point dtype: NumPy's, as Python numbers."""

    def __init__(self, type: Any, /) -> None:
        self._limits = np.finfo(_dtype_of(type))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._limits, name)
        return float(value) if isinstance(value, floating) else value

    def __repr__(self) -> str:
        return repr(self._limits)


class __array_namespace_info__:
    """What the array API standard lets a program ask of a library."""

    def capabilities(self) -> dict[str, Any]:
        return {"boolean indexing": True, "data-dependent shapes": True, "max dimensions": MAX_RANK}

    def default_device(self) -> Device:
        return Device()

    def devices(self) -> tuple[Device, ...]:
        return tuple(map(Device, range(count_devices())))

    def default_dtypes(self, *, device: object = None) -> dict[str, np.dtype[Any]]:
        device_number(0 if device is None else device)
        kinds = {"real floating": float64, "complex floating": complex128, "integral": int64, "indexing": int64}
        return {kind: dtype(scalar) for kind, scalar in kinds.items()}

    def dtypes(self, *, device: object = None, kind: Any = None) -> dict[str, np.dtype[Any]]:
        device_number(0 if device is None else device)
        standard = [dtype(code) for code in "?bhiqBHIQfdFD"]
        return {each.name: dtype(each.name) for each in standard if kind is None or isdtype(dtype(each.name), kind)}
