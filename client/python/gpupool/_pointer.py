"""Places in device memory. They have no address in this process, but arrays can be laid over them."""

from __future__ import annotations

import ctypes
import operator
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import byte_bounds
from gpupool._errors import UnsupportedError

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpupool._core import _DType, _Shape, ndarray
    from gpupool._device import Device


class NoAddress(UnsupportedError, AttributeError):
    """A `ptr` was asked for. It is an AttributeError too, so that `hasattr` gives False."""


def _no_pointer() -> NoAddress:
    return NoAddress(
        ".data.ptr: a gpupool array has no device pointer in this process, since the daemon owns the CUDA context; "
        "pass the array itself to a RawKernel, or call .get() for its values"
    )


# For each library whose arrays are in gpupool's memory and have stand-in addresses, such as the PyTorch device: a
# function that does what `bytes_from` does, for that library's addresses.
address_owners: list[Callable[[int], ndarray | None]] = []


def bytes_from(address: object) -> ndarray | None:
    """Return the bytes from a stand-in address to the end of its allocation, or None if `address` is not one."""
    if not isinstance(address, int | np.integer) or not 0 < address < 2**63:
        return None
    return next((found for owner in address_owners if (found := owner(int(address))) is not None), None)


def _span(a: ndarray) -> tuple[int, int]:
    """Return where in its buffer the array's bytes start and end."""
    low, high = byte_bounds(a)
    return a._offset + low, a._offset + high


class Memory:
    """One allocation of device memory."""

    __module__ = "gpupool.cuda"

    def __init__(self, size: int) -> None:
        self._owner = _core.empty(size, np.uint8)

    @property
    def size(self) -> int:
        return self._owner.nbytes

    @property
    def device(self) -> Device:
        return self._owner.device

    @property
    def device_id(self) -> int:
        return _core.device_of(self._owner)

    @property
    def ptr(self) -> NoReturn:
        raise _no_pointer()


class MemoryPointer:
    """A place in device memory, `offset` bytes past the start of an allocation or the first element of an array.

    A kernel takes it for any pointer, and ``ndarray(shape, dtype, pointer)`` is an array that lies there.
    """

    __module__ = "gpupool.cuda"

    def __init__(self, mem: Memory | ndarray, offset: int = 0) -> None:
        self._array = mem._owner if isinstance(mem, Memory) else mem
        self._offset = operator.index(offset)

    @property
    def mem(self) -> Memory:
        memory = Memory.__new__(Memory)
        memory._owner = self._array if self._array.base is None else self._array.base
        return memory

    @property
    def device(self) -> Device:
        return self._array.device

    @property
    def device_id(self) -> int:
        return _core.device_of(self._array)

    @property
    def ptr(self) -> NoReturn:
        raise _no_pointer()

    def __add__(self, offset: int) -> MemoryPointer:
        return MemoryPointer(self._array, self._offset + offset)

    __radd__ = __add__

    def __sub__(self, offset: int) -> MemoryPointer:
        return self + -offset

    def _view(self, shape: _Shape, strides: _Shape, dtype: _DType) -> ndarray:
        view = _core.view(self._array, shape, strides, self._offset, dtype)
        # A module's variable takes only the start of its buffer, so the buffer's own bounds are not enough.
        (low, high), (first, end) = _span(view), _span(self.mem._owner)
        if view.size and not first <= low <= high <= end:
            raise ValueError(f"{high - low} bytes from byte {low - first} do not fit an allocation of {end - first}")
        return view

    def _first(self, size: int) -> ndarray:
        return self._view([size], [1], np.uint8)

    def _rest(self) -> ndarray:
        """Return the bytes from here to the end of the allocation."""
        return self._first(_span(self.mem._owner)[1] - self._array._offset - self._offset)

    def copy_from_host(self, mem: int | ctypes.c_void_p, size: int, stream: object = None) -> None:
        """Copy from an address in this process."""
        self._first(size).set(np.frombuffer(ctypes.string_at(mem, size), np.uint8))

    def copy_to_host(self, mem: int | ctypes.c_void_p, size: int, stream: object = None) -> None:
        """Copy to an address in this process."""
        ctypes.memmove(mem, self._first(size).get().tobytes(), size)

    def copy_from_device(self, src: MemoryPointer, size: int, stream: object = None) -> None:
        self._first(size)[...] = src._first(size).to_device(self.device)

    def copy_from(self, mem: MemoryPointer | int | ctypes.c_void_p, size: int, stream: object = None) -> None:
        """Copy from the device or from the host."""
        if isinstance(mem, MemoryPointer):
            self.copy_from_device(mem, size)
        else:
            self.copy_from_host(mem, size)

    def memset(self, value: int, size: int, stream: object = None) -> None:
        self._first(size).fill(value & 0xFF)

    copy_from_host_async, copy_to_host_async = copy_from_host, copy_to_host
    copy_from_device_async, copy_from_async, memset_async = copy_from_device, copy_from, memset


def alloc(size: int) -> MemoryPointer:
    """Return the start of `size` new bytes on the current device."""
    return MemoryPointer(Memory(size))


def construct(
    shape: _Shape, dtype: _DType = None, memptr: object = None, strides: _Shape | None = None, order: Any = "C"
) -> ndarray:
    """Return the array that ``ndarray(...)`` stands for."""
    if memptr is None:
        if strides is not None:
            raise ValueError("strides can be given only with memptr")
        return gpupool.empty(shape, dtype, order)
    if not isinstance(memptr, MemoryPointer):
        raise UnsupportedError(f"memptr must be a gpupool.cuda.MemoryPointer, and cannot be a {type(memptr).__name__}")
    lengths, dtype = np.broadcast_shapes(shape), np.dtype(dtype)
    if strides is None:
        if order not in ("C", "F", "c", "f", None):
            raise ValueError(f"order must be 'C' or 'F', not {order!r}")
        packed, step = [0] * len(lengths), dtype.itemsize
        for axis in range(len(lengths))[:: 1 if order in ("F", "f") else -1]:
            packed[axis], step = step, step * max(lengths[axis], 1)
        strides = packed
    return memptr._view(lengths, strides, dtype)
