"""OrtValue and OrtDevice."""

from __future__ import annotations

import itertools
import weakref
from collections.abc import Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import NDArray

import gpupool
from gpupool import _core
from gpupool._common import OnDevice
from gpupool._errors import UnsupportedError
from gpupool._pointer import bytes_from
from gpupool.onnxruntime._tensors import (
    STRING,
    TENSOR_CLASSES,
    Element,
    RawTensor,
    bytes_of,
    element_named_by,
    element_of,
    host_bytes,
    tensor_over,
    to_device,
    to_host,
    to_python,
)

__all__ = ["OrtDevice", "OrtValue"]

_NVIDIA_PCI_ID = 0x10DE

# What `data_ptr` gives for values on a device. No process has such addresses, and they lie far enough apart that one
# plus an offset is never another.
_opaque_pointers = itertools.count(2**62, 2**38)
_by_opaque_pointer: weakref.WeakValueDictionary[int, OrtValue] = weakref.WeakValueDictionary()


class OrtDevice(NamedTuple):
    """The host ("cpu"), or one of gpupool's devices ("cuda")."""

    name: str
    number: int

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        if ort_device_name == "cpu":
            return HOST
        if ort_device_name not in ("cuda", "gpu"):
            raise UnsupportedError(f"gpupool has no device of type {ort_device_name!r}, only 'cpu' and 'cuda'")
        return OrtDevice("cuda", device_id)

    def device_id(self) -> int:
        return self.number

    def device_type(self) -> int:
        return 0 if self == HOST else 1

    def device_vendor_id(self) -> int:
        return 0 if self == HOST else _NVIDIA_PCI_ID


HOST = OrtDevice("cpu", 0)


def move(content: Any, device: OrtDevice) -> Any:
    return to_host(content) if device == HOST else to_device(content, device.number)


def _numbers(array: object) -> Any:
    if not isinstance(array, np.ndarray | _core.ndarray) or element_of(array) is STRING:
        raise RuntimeError(f"an OrtValue is made from an array of numbers, not from this {type(array).__name__}")
    if isinstance(array, np.ndarray):
        return np.asarray(array, element_of(array).dtype, order="C")
    return array if _core.is_contiguous(array) else array.copy()


class OrtValue:
    """A tensor or another value of a model. Make one with the class's methods.

    On the device "cuda", an array of numbers is a gpupool array. Any other value is kept on the host, whatever its
    `device_name`, and is sent with each run.
    """

    def __init__(self, content: Any, device: OrtDevice = HOST, declared_type: str = "") -> None:
        self._content, self._device, self._declared_type = content, device, declared_type
        self._opaque_pointer: int | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return OrtValue, (self._content, self._device, self._declared_type)  # a copy needs a pointer of its own

    @classmethod
    def ortvalue_from_numpy(
        cls, numpy_obj: Any, /, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """Share the memory of a contiguous NumPy or gpupool array that is on that device, and copy any other."""
        device = OrtDevice.make(device_type, device_id)
        return cls(move(_numbers(numpy_obj), device), device)

    @classmethod
    def ortvalue_from_numpy_with_onnx_type(cls, data: NDArray[Any], /, onnx_element_type: int) -> OrtValue:
        """Take the array's bits as elements of another type. Those under 8 bits are packed in its first bytes."""
        element = element_named_by(onnx_element_type)
        if data.itemsize != (element.bits + 7) // 8:
            raise RuntimeError(f"{element.name} has {element.bits} bits, but {data.dtype} has {8 * data.itemsize}")
        return cls(tensor_over(bytes_of(to_host(data)), element, data.shape))

    @classmethod
    def ortvalue_from_shape_and_type(
        cls, shape: Sequence[int], element_type: Any, device_type: str = "cpu", device_id: int = 0, vendor_id: int = -1
    ) -> OrtValue:
        """Return a tensor with unspecified contents. `element_type` is a dtype, or a number from onnx.TensorProto."""
        element, device = element_named_by(element_type), OrtDevice.make(device_type, device_id)
        if element is STRING:
            raise RuntimeError("an OrtValue of strings cannot be made from a shape; pass a NumPy array to `run`")
        if device == HOST or element.dtype is None:
            return cls(tensor_over(np.zeros(element.count_bytes(shape), np.uint8), element, shape), device)
        with OnDevice(device.number):
            return cls(_core.empty(tuple(shape), element.dtype), device)

    @classmethod
    def from_dlpack(cls, data: Any, /) -> OrtValue:
        """Share the memory of a gpupool array or of an array on the host. Another library's GPU array is copied."""
        if data.__dlpack_device__()[0] == 1 and not isinstance(data, _core.ndarray):  # kDLCPU
            return cls.ortvalue_from_numpy(np.from_dlpack(data))
        array = gpupool.from_dlpack(data)
        return cls.ortvalue_from_numpy(array, "cuda", _core.device_of(array))

    @classmethod
    def ort_value_from_sparse_tensor(cls, sparse_tensor: object) -> NoReturn:
        raise UnsupportedError("ort_value_from_sparse_tensor: gpupool has no sparse values")

    def as_sparse_tensor(self) -> NoReturn:
        raise UnsupportedError("as_sparse_tensor: gpupool has no sparse values")

    def _tensor(self) -> Any:
        if not self.is_tensor():
            raise RuntimeError(
                f"this OrtValue holds {self._declared_type if self.has_value() else 'nothing'}, not a tensor"
            )
        return self._content

    def has_value(self) -> bool:
        return self._content is not None

    def is_tensor(self) -> bool:
        return isinstance(self._content, TENSOR_CLASSES)

    def is_sparse_tensor(self) -> bool:
        return False

    def is_tensor_sequence(self) -> bool:
        return isinstance(self._content, list) and "map(" not in self._declared_type

    def device_name(self) -> str:
        return self._device.name

    def shape(self) -> list[int]:
        return list(self._tensor().shape)

    def data_type(self) -> str:
        return f"tensor({element_of(self._content).name})" if self.is_tensor() else self._declared_type

    def element_type(self) -> int:
        return element_of(self._tensor()).onnx_number

    def tensor_size_in_bytes(self) -> int:
        return element_of(self._tensor()).count_bytes(self.shape())

    def numpy(self) -> NDArray[Any]:
        """Return a view of a tensor on the host, or a copy of one on a device."""
        array: NDArray[Any] = to_python(to_host(self._tensor()))
        return array

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        if copy is False and self._device != HOST:
            raise ValueError("copy=False, but an OrtValue on a device must be copied to the host")
        return np.asarray(self.numpy(), dtype) if copy is None else np.array(self.numpy(), dtype, copy=copy)

    def __dlpack__(self, **options: Any) -> Any:
        return to_python(self._tensor()).__dlpack__(**options)

    def __dlpack_device__(self) -> Any:
        return to_python(self._tensor()).__dlpack_device__()

    def data_ptr(self) -> int:
        """Return the address of a tensor on the host. On a device, return a number that only IOBinding knows."""
        tensor = self._tensor()
        if element_of(tensor) is STRING:
            raise UnsupportedError("data_ptr: a tensor of strings has no buffer; use numpy()")
        if self._device == HOST:
            return int(bytes_of(tensor).ctypes.data)
        if self._opaque_pointer is None:
            self._opaque_pointer = next(_opaque_pointers)
            _by_opaque_pointer[self._opaque_pointer] = self
        return self._opaque_pointer

    def update_inplace(self, data: Any) -> None:
        """Overwrite the tensor with an OrtValue, a NumPy array or a gpupool array of the same type and size."""
        target, source = self._tensor(), data._tensor() if isinstance(data, OrtValue) else data
        element = element_of(target)
        if isinstance(target, RawTensor) and isinstance(source, np.ndarray):
            source = OrtValue.ortvalue_from_numpy_with_onnx_type(source, element.onnx_number)._content
        if not isinstance(source, RawTensor):
            source = _numbers(source)
        if element_of(source) is not element or bytes_of(source).size != self.tensor_size_in_bytes():
            raise RuntimeError(
                f"a tensor({element_of(source).name}) of shape {list(source.shape)} cannot be written to a "
                f"{self.data_type()} of shape {self.shape()}"
            )
        if isinstance(target, RawTensor):
            target.data[...] = source.data
        else:
            source = move(source, self._device) if isinstance(target, _core.ndarray) else to_host(source)
            target[...] = source.reshape(target.shape)


def value_at(pointer: int, device: OrtDevice, element: Element, shape: Sequence[int]) -> OrtValue:
    """Return a view of the memory at an address on the host, or at the `data_ptr` of a value on a device."""
    if element is STRING:
        raise RuntimeError("a tensor of strings cannot be bound by its address")
    if (owner := _by_opaque_pointer.get(pointer)) is not None:
        data = bytes_of(owner._content)
        if element.dtype is None and isinstance(data, _core.ndarray):
            raise UnsupportedError(f"buffer_ptr: a {owner.data_type()} on a device cannot be viewed as {element.name}")
        return OrtValue(tensor_over(data, element, shape), owner._device)
    if element.dtype is not None and (found := bytes_from(pointer)) is not None:  # such as a tensor's
        return OrtValue(tensor_over(found, element, shape), OrtDevice.make("cuda", _core.device_of(found)))
    size = element.count_bytes(shape)
    if size == 0:
        return OrtValue.ortvalue_from_shape_and_type(shape, element.onnx_number, *device)
    if device != HOST or pointer >= 2**61:
        raise UnsupportedError(
            f"buffer_ptr {pointer:#x} is not the data_ptr() of a live OrtValue, and the daemon cannot reach this "
            "process's own device memory; bind a gpupool array, or OrtValue.from_dlpack(tensor), which copies"
        )
    if pointer <= 0:
        raise RuntimeError(f"buffer_ptr {pointer} is not an address")
    return OrtValue(tensor_over(host_bytes(pointer, size), element, shape))
