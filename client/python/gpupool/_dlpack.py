"""Arrays for and from other libraries in this process, through DLPack."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gpupool import _core, _system
from gpupool._lazy import load
from gpupool._numpy_versions import HAS_DLPACK_1

if TYPE_CHECKING:
    from gpupool._core import ndarray

__all__ = ["fromDlpack"]

_CPU, _CUDA = 1, 2  # DLPack's kinds of device


class _HostMapping:
    """Some of the CPU backend's memory, mapped for as long as this object exists."""

    device = 0

    def __init__(self, descriptor: int, size: int) -> None:
        self.address = _system.map_memory(descriptor, size, self)


def __dlpack_device__(a: ndarray) -> tuple[int, int]:
    return (_CUDA, _core.device_of(a)) if _core.backend() == "cuda" else (_CPU, 0)


def __dlpack__(
    a: ndarray,
    /,
    *,
    stream: object = None,
    max_version: tuple[int, int] | None = None,
    dl_device: tuple[int, int] | None = None,
    copy: bool | None = None,
) -> object:
    """Wait for the array, and return a capsule for its memory. The array is then ready on every stream."""
    kind, number = __dlpack_device__(a)
    if dl_device is not None and tuple(dl_device) != (kind, number):
        if dl_device[0] != _CPU or copy is False:
            raise BufferError(f"DLPack's device {tuple(dl_device)} cannot have this array, or only a copy of it")
        return a.get().__dlpack__(max_version=max_version) if max_version and HAS_DLPACK_1 else a.get().__dlpack__()
    # DLPack counts strides in elements, and PyTorch ends the process at a negative one.
    if any(stride < 0 or stride % a.itemsize for stride in a.strides):
        if copy is False:
            raise BufferError(f"copy=False, but an array with strides {a.strides} must be copied for DLPack")
        copy = True
    if copy:
        a = a.copy()
    versioned = max_version is not None and max_version[0] >= 1
    read_only = not a.flags.writeable
    if read_only and not versioned:
        raise BufferError("DLPack before version 1.0 cannot mark this array as read-only; export a copy of it")
    driver = load("gpupool._driver").Driver() if kind == _CUDA else None
    if a.size == 0:
        return _core.capsule(a, 0, kind, number, a.wait(), versioned, False, bool(copy))
    descriptor, size, offset = _core.export_memory(a)
    try:
        mapping = _HostMapping(descriptor, size) if driver is None else driver.map(descriptor, size, a)
    finally:
        _system.close(descriptor)
    owner = (a, mapping)
    return _core.capsule(a, mapping.address + offset, kind, mapping.device, owner, versioned, read_only, bool(copy))


def toDlpack(a: ndarray) -> object:
    """Wait for the array, and return a capsule for its memory, as `__dlpack__` does."""
    return __dlpack__(a)


def fromDlpack(dltensor: object) -> ndarray:
    """Return a copy of the array in a DLPack capsule. One on another library's GPU comes by way of the host."""
    return _core.asarray(load("gpupool._capsules").values_of(dltensor))
