"""Reads other libraries' arrays through DLPack, which NumPy cannot do when the array is on a GPU."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int32, c_int64, c_uint8, c_uint16, c_uint64, c_void_p, py_object
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._lazy import load

if TYPE_CHECKING:
    from numpy.typing import NDArray

_CPU, _CUDA, _PINNED, _MANAGED = 1, 2, 3, 13  # DLPack's kinds of device
_KINDS = {0: "i", 1: "u", 2: "f", 5: "c", 6: "b"}  # NumPy's, by DLPack's code
_TENSOR_OFFSETS = {b"dltensor": 0, b"dltensor_versioned": 32}  # in bytes, by the capsule's name

_is_named = ctypes.PYFUNCTYPE(ctypes.c_int, py_object, c_char_p)(("PyCapsule_IsValid", ctypes.pythonapi))
_contents = ctypes.PYFUNCTYPE(c_void_p, py_object, c_char_p)(("PyCapsule_GetPointer", ctypes.pythonapi))


class _Tensor(ctypes.Structure):  # DLTensor
    _fields_ = (
        ("data", c_uint64), ("device_type", c_int32), ("device_id", c_int32), ("rank", c_int32), ("code", c_uint8),
        ("bits", c_uint8), ("lanes", c_uint16), ("shape", POINTER(c_int64)), ("strides", POINTER(c_int64)),
        ("offset_bytes", c_uint64),
    )  # fmt: skip


def _tensor_in(capsule: object) -> _Tensor:
    for name, offset in _TENSOR_OFFSETS.items():
        if _is_named(capsule, name):
            return _Tensor.from_address(_contents(capsule, name) + offset)
    raise ValueError(f"fromDlpack takes an unused DLPack capsule, not {capsule!r}; for an array, use from_dlpack")


def values_of(capsule: object) -> NDArray[Any]:
    """Return a copy on the host. The capsule keeps its tensor, and frees that when it is dropped."""
    tensor = _tensor_in(capsule)
    if tensor.code not in _KINDS or tensor.lanes != 1 or tensor.bits % 8:
        raise TypeError(f"gpupool has no arrays of DLPack's type {tensor.code}, {tensor.lanes} x {tensor.bits} bits")
    if tensor.device_type not in (_CPU, _CUDA, _PINNED, _MANAGED):
        raise BufferError(f"gpupool cannot read an array on DLPack's kind of device {tensor.device_type}")
    dtype = np.dtype(f"{_KINDS[tensor.code]}{tensor.bits // 8}")
    shape = tensor.shape[: tensor.rank]
    if 0 in shape:
        return np.empty(shape, dtype)
    if tensor.strides:
        strides = [stride * dtype.itemsize for stride in tensor.strides[: tensor.rank]]
    else:
        strides = [int(np.prod(shape[axis + 1 :])) * dtype.itemsize for axis in range(tensor.rank)]
    reaches = [stride * (length - 1) for length, stride in zip(shape, strides, strict=True)]
    bytes_before = -sum(reach for reach in reaches if reach < 0)
    start, size = tensor.data + tensor.offset_bytes - bytes_before, sum(map(abs, reaches)) + dtype.itemsize
    if tensor.device_type in (_CUDA, _MANAGED):
        span = load("gpupool._driver").Driver().read(tensor.device_id, start, size)
    else:
        span = bytearray((ctypes.c_char * size).from_address(start))
    return np.ndarray(shape, dtype, span, bytes_before, strides)


def values_from(producer: Any) -> NDArray[Any]:
    """Return the values of an array that has `__dlpack__`, on the host."""
    if isinstance(producer, np.ndarray):  # NumPy before 2.1 exports no read-only array
        return producer
    if producer.__dlpack_device__()[0] == _CPU:
        return np.from_dlpack(producer)
    try:
        capsule = producer.__dlpack__(max_version=(1, 0), dl_device=(_CPU, 0))
    except TypeError:  # it is older than these keywords, as PyTorch is before 2.9
        capsule = producer.__dlpack__()
    return values_of(capsule)
