"""The methods and attributes of ndarray that no function of the package matches. Each takes the array first."""

from __future__ import annotations

import contextlib
import numbers
import operator
import pickle
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import OnDevice, along, check_cast, device_number
from gpupool._core import is_contiguous, ndarray
from gpupool._creation import converted
from gpupool._device import Device

if TYPE_CHECKING:
    from collections.abc import Sequence

    from numpy.typing import NDArray

    from gpupool._core import _DType, _Operand

_NO_POINTER = (
    "a gpupool array has no device pointer in this process, since the daemon owns the CUDA context; "
    "pass the array itself to a RawKernel, or call .get() for its values"
)


class Flags:
    """How an array lies in memory. No flag can be set."""

    __slots__ = ("_array",)
    aligned = True

    def __init__(self, a: ndarray) -> None:
        self._array = a

    @property
    def c_contiguous(self) -> bool:
        return is_contiguous(self._array)

    contiguous = c_contiguous

    @property
    def f_contiguous(self) -> bool:
        return is_contiguous(self._array.T)

    @property
    def fnc(self) -> bool:
        return not self.c_contiguous and self.f_contiguous

    @property
    def forc(self) -> bool:
        return self.c_contiguous or self.f_contiguous

    @property
    def owndata(self) -> bool:
        return self._array.base is None

    @property
    def writeable(self) -> bool:
        return all(stride or length < 2 for length, stride in zip(self._array.shape, self._array.strides, strict=True))

    def __getitem__(self, name: str) -> bool:
        short = {"A": "aligned", "C": "c_contiguous", "F": "f_contiguous", "O": "owndata", "W": "writeable"}
        if not isinstance(flag := getattr(self, short.get(name, name.lower()), None), bool):
            raise KeyError(name)
        return flag

    def __repr__(self) -> str:
        return "".join(
            f"  {name} : {self[name]}\n" for name in ("C_CONTIGUOUS", "F_CONTIGUOUS", "OWNDATA", "WRITEABLE")
        )


class Flat:
    """What `ndarray.flat` gives: the elements in row-major order."""

    def __init__(self, base: ndarray) -> None:
        self.base, self.index = base, 0

    def __len__(self) -> int:
        return self.base.size

    def __iter__(self) -> Flat:
        return self

    def __next__(self) -> ndarray:
        if self.index == self.base.size:
            raise StopIteration
        self.index += 1
        return self.base[np.unravel_index(self.index - 1, self.base.shape)]

    def __getitem__(self, key: Any) -> ndarray:
        return self.base.reshape(-1)[key].copy()

    def __setitem__(self, key: Any, values: _Operand) -> None:
        self.base.put(gpupool.arange(self.base.size)[key], values, "wrap")

    def copy(self) -> ndarray:
        return self.base.flatten()


flags = property(Flags)
device = property(lambda a: Device(_core.device_of(a)))


def __cuda_array_interface__(a: ndarray) -> NoReturn:
    raise AttributeError(f"__cuda_array_interface__: {_NO_POINTER}")


def astype(a: ndarray, dtype: _DType, order: str | None, casting: str | None, copy: bool) -> ndarray:
    check_cast(a.dtype, np.dtype(dtype), casting or "unsafe")
    return converted(a, np.dtype(dtype), order, copy or None)


def view(a: ndarray, dtype: _DType = None) -> ndarray:
    new = a.dtype if dtype is None else np.dtype(dtype)
    if not new.isnative:
        raise TypeError(f"gpupool has no arrays of {new!r}")
    if new.itemsize == a.itemsize:
        return _core.view(a, a.shape, a.strides, 0, new)
    if (
        a.ndim == 0
        or (a.size and a.shape[-1] != 1 and a.strides[-1] != a.itemsize)
        or a.shape[-1] * a.itemsize % new.itemsize
    ):
        raise ValueError(f"to be viewed as {new}, the last axis must be contiguous and hold a whole number of those")
    strides = [stride if length > 1 and a.size else 0 for length, stride in zip(a.shape[:-1], a.strides, strict=False)]
    return _core.view(a, (*a.shape[:-1], a.shape[-1] * a.itemsize // new.itemsize), (*strides, new.itemsize), 0, new)


def flatten(a: ndarray, order: str = "C") -> ndarray:
    flat = a.ravel(order)
    return flat.copy() if _core.same_buffer(a, flat) else flat


def compress(a: ndarray, condition: _Operand, axis: int | None = None, out: ndarray | None = None) -> ndarray:
    return gpupool.compress(condition, a, axis, out)


def conjugate(a: ndarray) -> ndarray:
    return _core.apply("conjugate", (a,)) if a.dtype.kind == "c" else a


conj = conjugate


def sort(a: ndarray, axis: int = -1, kind: str | None = None) -> None:
    a[...] = gpupool.sort(a, operator.index(axis), kind)


def partition(a: ndarray, kth: int | Sequence[int], axis: int = -1) -> None:
    a[...] = gpupool.partition(a, kth, axis)


def to_device(a: ndarray, device: object, /, *, stream: object = None) -> ndarray:
    if device_number(device) == _core.device_of(a):
        return a
    with OnDevice(device):
        return _core.copy_here(a)


def tobytes(a: ndarray, order: Any = "C") -> bytes:
    return a.get(order=order).tobytes(order)


def __bytes__(a: ndarray) -> bytes:
    return bytes(a.get())


def byteswap(a: ndarray, inplace: bool = False) -> ndarray:
    parts = a.real.itemsize  # each part of a complex number is swapped on its own
    result = a if inplace else a.copy("A")
    raw = _core.view(result, (*a.shape, a.itemsize // parts, parts), (*result.strides, parts, 1), 0, np.uint8)
    raw[...] = raw[..., ::-1]
    return result


def dumps(a: ndarray) -> bytes:
    return pickle.dumps(a)


def dump(a: ndarray, file: Any) -> None:
    with contextlib.nullcontext(file) if hasattr(file, "write") else open(file, "wb") as opened:
        pickle.dump(a, opened)


def tofile(a: ndarray, fid: Any, sep: str = "", format: str = "%s") -> None:
    a.get().tofile(fid, sep, format)


def compare_with_object(a: ndarray, other: Any, function: str) -> Any:
    """Return `a == other` or `a != other`, where `other` is not a number, an array, a list or a tuple."""
    if hasattr(other, "__array_ufunc__"):  # the other type has its own rules for arrays
        return NotImplemented
    values = np.asarray(other)
    if values.dtype.kind not in "OSU" or values.ndim or isinstance(other, numbers.Number):
        return _core.apply(function, (a, values))  # this refuses a dtype that gpupool lacks
    method = getattr(type(other), "__eq__" if function == "equal" else "__ne__")
    if method is object.__ne__:  # which would ask for an array's truth
        return ~gpupool.asarray(compare_with_object(a, other, "equal"))
    answer = method(other, a)
    return gpupool.full(a.shape, function == "not_equal", device=a.device) if answer is NotImplemented else answer


def __contains__(a: ndarray, value: _Operand) -> bool:
    return bool(gpupool.any(a == value))


def __divmod__(a: ndarray, other: _Operand) -> tuple[ndarray, ndarray]:
    return a // other, a % other


def __rdivmod__(a: ndarray, other: _Operand) -> tuple[ndarray, ndarray]:
    return gpupool.floor_divide(other, a), gpupool.remainder(other, a)


def __array_namespace__(a: ndarray, /, *, api_version: str | None = None) -> Any:
    if api_version not in (None, "2021.12", "2022.12", "2023.12", "2024.12", "2025.12"):
        raise ValueError(f"version {api_version!r} of the array API standard is not supported")
    return gpupool


def _shown(a: ndarray) -> NDArray[Any]:
    """Return an array that prints as this one does, having downloaded only what will be shown."""
    options = np.get_printoptions()
    edge = options["edgeitems"]
    if a.size <= options["threshold"]:
        return a.get()
    for axis, length in enumerate(a.shape):
        if length > 2 * edge + 1:
            a = _core.concatenate([a[along(axis, slice(edge + 1))], a[along(axis, slice(length - edge, None))]], axis)
    return a.get()


def __str__(a: ndarray) -> str:
    shown = _shown(a)
    return str(shown) if shown.shape == a.shape else np.array2string(shown, threshold=0)


def __repr__(a: ndarray) -> str:
    shown = _shown(a)
    if shown.shape == a.shape:
        return repr(shown)
    body = np.array2string(shown, separator=", ", prefix="array(", suffix=",", threshold=0)
    return f"array({body}, shape={a.shape}, dtype={a.dtype})"
