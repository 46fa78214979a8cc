"""Maps the daemon's GPU memory into a process that has loaded CUDA itself. This module never loads CUDA."""

from __future__ import annotations

import contextlib
import ctypes
import os
import weakref
from ctypes import byref, c_int, c_size_t, c_uint64, c_void_p

from gpupool._system import CUDA_HANDLE_TYPE, loaded_driver

_READ_WRITE = 3  # CU_MEM_ACCESS_FLAGS_PROT_READWRITE


class _Location(ctypes.Structure):
    _fields_ = (("type", c_int), ("id", c_int))


class _Properties(ctypes.Structure):  # CUmemAllocationProp
    _fields_ = (("type", c_int), ("handle_types", c_int), ("location", _Location), ("rest", c_uint64 * 2))


class _Access(ctypes.Structure):  # CUmemAccessDesc
    _fields_ = (("location", _Location), ("flags", c_int))


class Mapping:
    """An allocation of the daemon's, mapped for as long as this object exists."""

    def __init__(self, address: int, device: int) -> None:
        self.address, self.device = address, device


class Driver:
    def __init__(self) -> None:
        try:
            self._library = loaded_driver()
        except OSError:
            raise BufferError(
                "this process has not loaded CUDA, so it can have no pointer to the GPU's memory; call .get(), or ask "
                "DLPack for a copy with device='cpu'"
            ) from None

    def _call(self, name: str, *arguments: object) -> None:
        if result := getattr(self._library, name)(*arguments):
            raise BufferError(
                f"cannot share GPU memory with a library in this process: {name} gave CUDA error {result}"
            )

    def map(self, descriptor: int, size: int, keep: object) -> Mapping:
        """Map an exported allocation. `keep` lasts until this process's own kernels can no longer be using it."""
        handle, properties, address, length = c_uint64(), _Properties(), c_uint64(), c_size_t(size)
        zero = c_uint64(0)
        with contextlib.ExitStack() as undo:
            self._call("cuInit", 0)
            self._call("cuMemImportFromShareableHandle", byref(handle), c_void_p(descriptor), CUDA_HANDLE_TYPE)
            undo.callback(self._library.cuMemRelease, handle)
            # This process may number the GPUs differently from the daemon.
            self._call("cuMemGetAllocationPropertiesFromHandle", byref(properties), handle)
            self._call("cuMemAddressReserve", byref(address), length, zero, zero, zero)
            undo.callback(self._library.cuMemAddressFree, address, length)
            self._call("cuMemMap", address, length, zero, handle, zero)
            undo.callback(self._library.cuMemUnmap, address, length)
            self._call("cuMemSetAccess", address, length, byref(_Access(properties.location, _READ_WRITE)), c_size_t(1))
            mapping = Mapping(address.value, properties.location.id)
            weakref.finalize(mapping, self._unmap, os.getpid(), mapping.device, undo.pop_all(), keep).atexit = False
        return mapping

    def _unmap(self, pid: int, ordinal: int, undo: contextlib.ExitStack, keep: object) -> None:
        if os.getpid() != pid:  # CUDA does not survive a fork
            return
        with undo:
            self._finish_kernels(ordinal, undo)  # the consumer lets go of a tensor while its kernels are still queued

    def read(self, ordinal: int, address: int, size: int) -> bytearray:
        """Return bytes of another library's device memory, once its kernels have written them."""
        values = bytearray(size)
        with contextlib.ExitStack() as undo:
            self._finish_kernels(ordinal, undo)
            self._call("cuMemcpyDtoH_v2", (ctypes.c_char * size).from_buffer(values), c_uint64(address), c_size_t(size))
        return values

    def _finish_kernels(self, ordinal: int, undo: contextlib.ExitStack) -> None:
        """Wait for this process's own kernels on a device. Its context stays current until `undo` is closed."""
        device, context = c_int(), c_void_p()
        self._call("cuDeviceGet", byref(device), ordinal)
        self._call("cuDevicePrimaryCtxRetain", byref(context), device)
        undo.callback(self._library.cuDevicePrimaryCtxRelease_v2, device)
        self._call("cuCtxPushCurrent_v2", context)
        undo.callback(self._library.cuCtxPopCurrent_v2, byref(context))
        self._call("cuCtxSynchronize")
