"""The devices and their memory, under CuPy's names."""

from __future__ import annotations

import functools
import math
import threading
import weakref
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

import gpupool
from gpupool import _core
from gpupool._common import OnDevice
from gpupool._errors import DaemonUnavailable, UnsupportedError
from gpupool._lazy import load
from gpupool._pointer import MemoryPointer, alloc
from gpupool._status import status

if TYPE_CHECKING:
    from collections.abc import Callable

__all__ = [
    "Device", "clear_memo", "fuse", "get_array_module", "get_default_memory_pool", "get_default_pinned_memory_pool",
    "is_available", "memoize", "show_config",
]  # fmt: skip

_Function = TypeVar("_Function", bound="Callable[..., Any]")


class _Entered(threading.local):
    def __init__(self) -> None:
        self.blocks: list[OnDevice] = []


_entered = _Entered()
_memos: weakref.WeakSet[Any] = weakref.WeakSet()


def count_devices() -> int:
    return _core.devices()[1]


def _own_figures() -> tuple[dict[str, Any], dict[str, Any]]:
    """Return this process's entry in the status for the current device, and the device's own entry."""
    daemon = status()
    client = next(client for client in daemon["clients"] if client["you"])
    return client, daemon["devices"][client["device"]]


def figures_of(device: object = None) -> dict[str, Any]:
    with OnDevice(device):
        return _own_figures()[1]


@functools.cache
def attributes_of(device: int) -> dict[str, int]:
    if not (attributes := figures_of(device)["attributes"]):
        raise DaemonUnavailable(f"device {device} has no worker that could give its attributes")
    return dict(attributes)


@functools.total_ordering
class Device:
    """One of the GPUs that this process can use, by default the current one.

    New arrays go to a thread's current device. Until it chooses, that is the one that the daemon found least loaded.
    """

    def __init__(self, device: int | Device | None = None) -> None:
        self.id = _core.devices()[0] if device is None else int(device)

    def __int__(self) -> int:
        return self.id

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other.id == self.id

    def __lt__(self, other: Device) -> bool:
        return self.id < other.id if isinstance(other, Device) else NotImplemented

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return f"<gpupool Device {self.id}>"

    def use(self) -> Device:
        """Make this the calling thread's current device."""
        OnDevice(self).__enter__()
        return self

    def __enter__(self) -> Device:
        block = OnDevice(self)
        block.__enter__()
        _entered.blocks.append(block)
        return self

    def __exit__(self, *_: object) -> None:
        _entered.blocks.pop().__exit__()

    def synchronize(self) -> None:
        """Wait for this process's jobs on this device."""
        with self:
            _core.synchronize()

    @property
    def compute_capability(self) -> str:
        """The device's compute capability, such as "90". The CPU backend gives "75"."""
        return "{ComputeCapabilityMajor}{ComputeCapabilityMinor}".format_map(attributes_of(self.id))

    @property
    def attributes(self) -> dict[str, int]:
        """The device's limits and sizes, each under the name that follows `cudaDevAttr`."""
        return dict(attributes_of(self.id))

    @property
    def pci_bus_id(self) -> str:
        if "PciBusId" not in attributes_of(self.id):
            raise UnsupportedError("pci_bus_id: the CPU backend is not on a PCI bus")
        return "{PciDomainId:04X}:{PciBusId:02X}:{PciDeviceId:02X}.0".format_map(attributes_of(self.id))

    @property
    def mem_info(self) -> tuple[int, int]:
        """The bytes that the daemon has not taken, and the device's total."""
        figures = figures_of(self)
        return max(figures["bytes_total"] - figures["bytes_reserved"], 0), figures["bytes_total"]


def after_earlier_jobs() -> _core.ndarray:
    """Return an array that is ready once this process's jobs so far are, and that has none of their failures."""
    return _core.empty(0, bool)


class MemoryPool:
    """This process's share of the current device's memory. All instances are the same pool."""

    def __init__(self, allocator: object = None) -> None:
        if allocator is not None:
            raise UnsupportedError("a MemoryPool takes no allocator: the daemon owns the device's memory")

    def used_bytes(self) -> int:
        """Wait for this process's jobs, which take and free the memory, and return the bytes in its arrays."""
        after_earlier_jobs().wait()
        return int(_own_figures()[0]["bytes_in_use"])

    def free_bytes(self) -> int:
        """Return the bytes that the daemon has taken from the driver and no client is using, up to the limit."""
        client, device = _own_figures()
        free = device["bytes_reserved"] - device["bytes_in_use"]
        if limit := self.get_limit():
            free = min(free, limit - client["bytes_in_use"])
        return max(int(free), 0)

    def n_free_blocks(self) -> int:
        """Return 1 if there are free bytes, and otherwise 0: a client does not see how the daemon divides them."""
        return int(self.free_bytes() > 0)

    def total_bytes(self) -> int:
        return self.used_bytes() + self.free_bytes()

    def free_all_blocks(self, stream: object = None) -> None:
        """Wait for this process's jobs, and return the memory that it no longer uses to the driver."""
        _core.trim()

    def get_limit(self) -> int:
        """Return the bytes that `set_limit` allows on the current device, or 0 if there is no limit."""
        return _core.get_memory_limit()

    def set_limit(self, size: int | None = None, fraction: float | None = None) -> None:
        """Limit this process's arrays on the current device, to `size` bytes or a fraction of the device. 0 lifts it.

        A call whose result or workspace would exceed the limit raises OutOfMemoryError.
        """
        if fraction is not None:
            if size is not None:
                raise ValueError("set_limit takes size or fraction, but not both")
            if not 0 <= fraction <= 1:
                raise ValueError(f"fraction must be between 0 and 1, not {fraction}")
            size = math.ceil(fraction * figures_of()["bytes_total"])
        if size is not None and not 0 <= size < 2**64:
            raise ValueError(f"a memory limit cannot be {size} bytes")
        _core.set_memory_limit(math.ceil(size or 0))

    def malloc(self, size: int) -> MemoryPointer:
        """Return the start of `size` new bytes on the current device."""
        return alloc(size)


class PinnedMemoryPool:
    """This process's pinned arena. All instances are the same pool."""

    def __init__(self, allocator: object = None) -> None:
        if allocator is not None:
            raise UnsupportedError("a PinnedMemoryPool takes no allocator: the daemon pins the memory")

    def malloc(self, size: int) -> Any:
        """Return `size` new bytes of pinned memory."""
        return load("gpupool.cuda.pinned_memory").alloc_pinned_memory(size)

    def n_free_blocks(self) -> int:
        """Return 0: freed memory goes back to the arena, and the pool keeps no blocks of its own."""
        return 0

    def free_all_blocks(self) -> None:
        """Do nothing: the daemon takes back pinned memory that has been unused for a few seconds."""


_DEFAULT_POOL, _DEFAULT_PINNED_POOL = MemoryPool(), PinnedMemoryPool()


def get_default_memory_pool() -> MemoryPool:
    """Return the pool of device memory."""
    return _DEFAULT_POOL


def get_default_pinned_memory_pool() -> PinnedMemoryPool:
    """Return the pool of pinned memory."""
    return _DEFAULT_PINNED_POOL


def is_available() -> bool:
    """Return whether a daemon can be reached or started, and has a GPU."""
    try:
        return _core.backend() == "cuda"
    except (DaemonUnavailable, UnsupportedError):
        return False


def get_array_module(*args: object) -> Any:
    """Return gpupool if any argument is one of its arrays, and otherwise NumPy."""
    return gpupool if any(isinstance(each, _core.ndarray) for each in args) else np


def fuse(function: Any = None, *, kernel_name: str | None = None) -> Any:
    """Return the function as it is. It gives the results of cupy.fuse, but runs step by step."""
    return fuse if function is None else function


def memoize(for_each_device: bool = False) -> Callable[[_Function], _Function]:
    """Return a decorator that remembers a function's results, until `clear_memo` is called."""

    def decorate(function: Any) -> Any:
        @functools.cache
        def remembered(_device: int | None, /, *args: Any, **kwargs: Any) -> Any:
            return function(*args, **kwargs)

        @functools.wraps(function)
        def call(*args: Any, **kwargs: Any) -> Any:
            return remembered(Device().id if for_each_device else None, *args, **kwargs)

        _memos.add(remembered)
        return call

    return decorate


def clear_memo() -> None:
    """Forget the results of every function that `memoize` has decorated."""
    for memo in list(_memos):
        memo.cache_clear()


def show_config() -> None:
    """Print gpupool's version, and the daemon's devices."""
    print(f"gpupool {gpupool.__version__} on the {_core.backend()} backend, with NumPy {np.__version__}")
    for index in range(count_devices()):
        print(f"Device {index}: {figures_of(index)['name']}")
