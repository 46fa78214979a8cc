"""Numba's device arrays, as wrappers of gpupool's."""

from __future__ import annotations

import math
import operator
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpupool import _core
from gpupool._core import checked_axes, ndarray
from gpupool._errors import UnsupportedError
from gpupool._transfers import empty_host
from gpupool.numba_cuda._recipes import ArrayType

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from gpupool._core import _Shape

_BYTE = np.dtype(np.uint8)


def _is_stored_as_bytes(dtype: np.dtype[Any]) -> bool:
    """Return whether gpupool's arrays lack the dtype, as they lack records and dates."""
    return dtype.kind not in "biufc"


def _checked_dtype(dtype: DTypeLike) -> np.dtype[Any]:
    dtype = np.dtype(dtype)
    if dtype.hasobject or not dtype.isnative or dtype.itemsize == 0:
        raise TypeError(f"a device array cannot have the dtype {dtype}")
    return dtype


def _as_shape(shape: Any) -> tuple[int, ...]:
    return tuple(map(operator.index, shape if np.ndim(shape) else (shape,)))


def _packed_strides(shape: tuple[int, ...], itemsize: int, order: str) -> tuple[int, ...]:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return tuple(
        itemsize * math.prod(shape[axis + 1 :] if order == "C" else shape[:axis]) for axis in range(len(shape))
    )


def _is_packed(array: ndarray | DeviceNDArray, order: str) -> bool:
    packed = _packed_strides(array.shape, array.dtype.itemsize, order)
    return array.size == 0 or all(
        length == 1 or stride == wanted
        for length, stride, wanted in zip(array.shape, array.strides, packed, strict=True)
    )


def array_type(array: ndarray | DeviceNDArray) -> ArrayType:
    is_row_major = _core.is_contiguous(array if isinstance(array, ndarray) else array._storage)
    return ArrayType(array.dtype, array.ndim, "C" if is_row_major else "F" if _is_packed(array, "F") else "A")


def _order_of(array: Any) -> Literal["C", "F"]:
    return "F" if array.flags["F_CONTIGUOUS"] and not array.flags["C_CONTIGUOUS"] else "C"


class DeviceNDArray:
    """An array on the device. `gpupool.asarray` of it gives a gpupool array in the same memory.

    For a dtype that gpupool's arrays lack, `_storage` holds bytes, with one more axis for those of an element.
    """

    __cuda_ndarray__ = True

    def __init__(
        self, shape: _Shape, strides: _Shape, dtype: DTypeLike, stream: object = 0, gpu_data: object = None
    ) -> None:
        if gpu_data is not None:
            raise UnsupportedError("gpu_data: there are no device pointers in this process; use cuda.as_cuda_array")
        shape, strides, dtype = _as_shape(shape), _as_shape(strides), _checked_dtype(dtype)
        if len(shape) != len(strides) or any(each < 0 for each in (*shape, *strides)):
            raise ValueError(f"a new device array cannot have the shape {shape} and the strides {strides}")
        last = sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))
        memory = _core.empty(0 if 0 in shape else last + dtype.itemsize, _BYTE)
        self._adopt(_view(memory, shape, strides, dtype), dtype, stream)

    def _adopt(self, storage: ndarray, dtype: np.dtype[Any], stream: object) -> DeviceNDArray:
        self._storage, self.dtype, self.stream = storage, dtype, stream
        self.ndim = storage.ndim - _is_stored_as_bytes(dtype)
        self.shape, self.strides = storage.shape[: self.ndim], storage.strides[: self.ndim]
        self.size = math.prod(self.shape)
        self.nbytes = self.alloc_size = self.size * dtype.itemsize
        self._type = array_type(self)
        return self

    def _with_layout(self, shape: Sequence[int], strides: Sequence[int], dtype: np.dtype[Any]) -> DeviceNDArray:
        return _wrap(_view(self._storage, shape, strides, dtype), dtype, self.stream)

    def _with_axes(self, axes: Sequence[int]) -> DeviceNDArray:
        return self._with_layout([self.shape[each] for each in axes], [self.strides[each] for each in axes], self.dtype)

    def __gpupool_array__(self) -> ndarray:
        if _is_stored_as_bytes(self.dtype):
            raise TypeError(f"a gpupool array cannot have the dtype {self.dtype}")
        return self._storage[...]

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False:
            raise ValueError("copy=False, but NumPy can have only a copy of a device array")
        return np.asarray(self.copy_to_host(), dtype)

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array with no axes")
        return self.shape[0]

    def __repr__(self) -> str:
        return f"<DeviceNDArray of {self.dtype}, shape {self.shape}>"

    def __getattr__(self, name: str) -> Any:
        has_address = name in ("gpu_data", "device_ctypes_pointer", "get_ipc_handle", "__cuda_array_interface__")
        reason = ": there are no device pointers in this process" if has_address else ""
        raise AttributeError(f"gpupool's DeviceNDArray has no attribute {name!r}{reason}")

    def is_c_contiguous(self) -> bool:
        return _is_packed(self, "C")

    def is_f_contiguous(self) -> bool:
        return _is_packed(self, "F")

    @property
    def flags(self) -> dict[str, bool]:
        return {"C_CONTIGUOUS": self.is_c_contiguous(), "F_CONTIGUOUS": self.is_f_contiguous()}

    def bind(self, stream: object = 0) -> DeviceNDArray:
        """Return the same array, with another default stream."""
        return _wrap(self._storage, self.dtype, stream)

    def _check_matches(self, other: Any) -> None:
        if other.dtype != self.dtype:
            raise TypeError(f"incompatible dtype: the device array has {self.dtype} but the other has {other.dtype}")
        if [length for length in self.shape if length != 1] != [length for length in other.shape if length != 1]:
            raise ValueError(f"incompatible shape: the device array has {self.shape} but the other has {other.shape}")

    def copy_to_device(self, ary: Any, stream: object = 0) -> None:
        """Set the elements from an array of the same dtype and shape, on the host or the device."""
        source = as_cuda_array(ary) if is_cuda_array(ary) else np.asarray(ary)
        self._check_matches(source)
        if isinstance(source, DeviceNDArray):
            self._storage[...] = source._storage.reshape(self._storage.shape)
        elif self._type.layout == "F":
            self.T._storage[...] = _as_stored(source.reshape(self.shape).T)
        else:
            self._storage[...] = _as_stored(source.reshape(self.shape))

    def copy_to_host(self, ary: NDArray[Any] | None = None, stream: object = 0) -> NDArray[Any]:
        """Wait for the elements, and return them in `ary`, or else in a new NumPy array."""
        if ary is not None:
            self._check_matches(ary)
            if ary.shape == self._storage.shape and ary.flags.writeable and type(ary) is np.ndarray:
                return self._storage.get(out=ary)
            ary[...] = self.copy_to_host().reshape(ary.shape)
            return ary
        if self._type.layout == "F":
            return self.T.copy_to_host().T
        values = self._storage.get()
        return values.view(self.dtype).reshape(self.shape) if _is_stored_as_bytes(self.dtype) else values

    def _key_of_storage(self, key: Any) -> tuple[Any, ...]:
        items = key if isinstance(key, tuple) else (key,)
        ellipsis = () if any(item is ... for item in items) else (...,)
        return (*items, *ellipsis, *([slice(None)] if _is_stored_as_bytes(self.dtype) else []))

    def getitem(self, key: Any, stream: object = 0) -> Any:
        """Return a view or, for one element, wait and return its value."""
        part = _wrap(self._storage[self._key_of_storage(key)], self.dtype, stream or self.stream)
        if part.ndim:
            return part
        element = part.copy_to_host()
        element.flags.writeable = False  # a write to a record's field would not reach the device
        return element[()]

    def setitem(self, key: Any, value: Any, stream: object = 0) -> None:
        if is_cuda_array(value):
            source = as_cuda_array(value)
            if source.dtype != self.dtype and (_is_stored_as_bytes(source.dtype) or _is_stored_as_bytes(self.dtype)):
                raise TypeError(f"cannot assign a device array of {source.dtype} to one of {self.dtype}")
            value = source._storage
        elif _is_stored_as_bytes(self.dtype):
            value = _as_stored(np.asarray(value, self.dtype))
        self._storage[self._key_of_storage(key)] = value

    __getitem__, __setitem__ = getitem, setitem

    def transpose(self, axes: Sequence[int] | None = None) -> DeviceNDArray:
        """Return a view with its axes in another order."""
        order = range(self.ndim)[::-1] if axes is None else checked_axes(axes, self.ndim)
        if len(order) != self.ndim:
            raise ValueError(f"axes {axes} do not match an array of shape {self.shape}")
        return self._with_axes(order)

    @property
    def T(self) -> DeviceNDArray:
        return self.transpose()

    def squeeze(self, axis: int | Sequence[int] | None = None, stream: object = 0) -> DeviceNDArray:
        ones = [each for each, length in enumerate(self.shape) if length == 1]
        dropped = ones if axis is None else checked_axes(axis, self.ndim)
        if not set(dropped) <= set(ones):
            raise ValueError(f"cannot squeeze axis {axis} of an array of shape {self.shape}")
        return self._with_axes([each for each in range(self.ndim) if each not in dropped])

    def reshape(self, *newshape: Any, order: str = "C") -> DeviceNDArray:
        """Return a view. The array must be contiguous in that order, unless the shape stays the same."""
        shape = np.broadcast_to(False, self.shape).reshape(*newshape).shape
        if shape == self.shape:
            return self.bind(self.stream)
        order = _order_of(self) if order == "A" else order
        if not _is_packed(self, order):
            raise NotImplementedError(f"reshaping would need a copy: the array is not contiguous in order {order!r}")
        return self._with_layout(shape, _packed_strides(shape, self.dtype.itemsize, order), self.dtype)

    def ravel(self, order: str = "C", stream: object = 0) -> DeviceNDArray:
        return self.reshape(self.size, order=order)

    def view(self, dtype: DTypeLike) -> DeviceNDArray:
        """Return the same bytes as elements of another dtype."""
        dtype = _checked_dtype(dtype)
        if dtype.itemsize == self.dtype.itemsize:
            return self._with_layout(self.shape, self.strides, dtype)
        length, rest = divmod(self.shape[-1] * self.dtype.itemsize, dtype.itemsize) if self.ndim else (0, 1)
        if rest or not self.is_c_contiguous():
            raise ValueError(f"a view as {dtype} needs a contiguous array whose rows hold a whole number of elements")
        shape = (*self.shape[:-1], length)
        return self._with_layout(shape, _packed_strides(shape, dtype.itemsize, "C"), dtype)

    def split(self, section: int, stream: object = 0) -> Iterator[DeviceNDArray]:
        """Yield views of `section` elements each. The last may have fewer."""
        if self.ndim != 1:
            raise ValueError(f"only an array with one axis can be split, but this has shape {self.shape}")
        return (self[start : start + section] for start in range(0, self.size, section))


def _wrap(storage: ndarray, dtype: np.dtype[Any], stream: object) -> DeviceNDArray:
    return object.__new__(DeviceNDArray)._adopt(storage, dtype, stream)


def _view(memory: ndarray, shape: Sequence[int], strides: Sequence[int], dtype: np.dtype[Any]) -> ndarray:
    """Return the storage of a device array that starts at the first element of `memory`."""
    if _is_stored_as_bytes(dtype):
        return _core.view(memory, (*shape, dtype.itemsize), (*strides, 1), 0, _BYTE)
    return _core.view(memory, shape, strides, 0, dtype)


def _as_stored(values: NDArray[Any]) -> NDArray[Any]:
    return np.ascontiguousarray(values[..., None]).view(_BYTE) if _is_stored_as_bytes(values.dtype) else values


def is_cuda_array(obj: object) -> bool:
    """Return whether the object is a device array or a gpupool array."""
    return isinstance(obj, DeviceNDArray | ndarray)


def as_cuda_array(obj: object, sync: bool = True) -> DeviceNDArray:
    """Return a device array in the same memory as a gpupool array."""
    if isinstance(obj, ndarray):
        return _wrap(obj[...], obj.dtype, 0)
    if not isinstance(obj, DeviceNDArray):
        raise TypeError(f"as_cuda_array takes a gpupool array or a device array, not {type(obj).__name__}")
    return obj


def device_array(
    shape: _Shape, dtype: DTypeLike = np.float64, strides: _Shape | None = None, order: str = "C", stream: object = 0
) -> DeviceNDArray:
    """Return a new device array, with unspecified contents."""
    if strides is None:
        strides = _packed_strides(_as_shape(shape), np.dtype(dtype).itemsize, order)
    return DeviceNDArray(shape, strides, dtype, stream)


def device_array_like(ary: Any, stream: object = 0) -> DeviceNDArray:
    """Return a new device array with another array's shape, dtype and order."""
    return device_array(ary.shape, ary.dtype, order=_order_of(ary), stream=stream)


def to_device(obj: Any, stream: object = 0, copy: bool = True, to: DeviceNDArray | None = None) -> DeviceNDArray:
    """Copy an array to the device: into `to`, or else into a new array. One that is there already is not copied."""
    if to is None and is_cuda_array(obj):
        return as_cuda_array(obj)
    if isinstance(obj, np.ma.MaskedArray):
        raise TypeError("a masked array cannot go to the device; pass its data and its mask separately")
    source = obj if is_cuda_array(obj) else np.asarray(obj)
    if to is None:
        to = device_array_like(source, stream)
    if copy:
        to.copy_to_device(source)
    return to


def pinned_array(
    shape: _Shape, dtype: DTypeLike = np.float64, strides: _Shape | None = None, order: Literal["C", "F"] = "C"
) -> NDArray[Any]:
    """Return a NumPy array in pinned memory, with unspecified contents."""
    array = empty_host(shape, dtype, order)
    if strides is not None and _as_shape(strides) != array.strides:
        raise UnsupportedError(f"pinned_array: the strides must be those of order {order!r}, which are {array.strides}")
    return array


def pinned_array_like(ary: Any) -> NDArray[Any]:
    """Return a NumPy array in pinned memory, with another array's shape, dtype and order."""
    return empty_host(ary.shape, ary.dtype, _order_of(ary))
