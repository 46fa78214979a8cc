"""The devices and their contexts, under Numba's names. The only real context is the daemon's."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, NoReturn

import gpupool
from gpupool import _core, _device
from gpupool._errors import UnsupportedError
from gpupool.numba_cuda import _simulated
from gpupool.numba_cuda._streams import Event, Stream, default_stream


class MemoryInfo(NamedTuple):
    free: int
    total: int


class Device:
    """One of the GPUs that this process can use. In a `with` block it is the current one."""

    supports_float16 = True

    def __init__(self, number: int) -> None:
        self.id = number
        self._device = _device.Device(number)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Device) and other.id == self.id

    def __hash__(self) -> int:
        return self.id

    def __repr__(self) -> str:
        return f"<gpupool Device {self.id}>"

    def __enter__(self) -> Device:
        self._device.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._device.__exit__()

    @property
    def name(self) -> str:
        return str(_device.figures_of(self.id)["name"])

    @property
    def compute_capability(self) -> tuple[int, int]:
        return divmod(int(self._device.compute_capability), 10)

    def __getattr__(self, name: str) -> int:
        """Return one of the driver's attributes, such as `MAX_THREADS_PER_BLOCK`."""
        if name.isupper():
            for attribute, value in self._device.attributes.items():
                if attribute.upper() == name.replace("_", ""):
                    return value
        raise AttributeError(f"gpupool does not know the device's attribute {name!r}")

    def reset(self) -> None:
        """As `cuda.close()`, for this device."""
        with self:
            close()


class _Deallocations:
    """Numba puts off freeing memory, and programs call `clear()` to hurry it."""

    def __init__(self, device: Device) -> None:
        self.clear = device.reset


class Context:
    """This process's share of a device."""

    def __init__(self, device: Device) -> None:
        self.device = device
        self.deallocations = _Deallocations(device)

    @property
    def memory_manager(self) -> Context:
        return self

    def get_memory_info(self) -> MemoryInfo:
        """Return the bytes that the daemon has not taken, and the device's total."""
        return MemoryInfo(*self.device._device.mem_info)

    def synchronize(self) -> None:
        """Wait for this process's jobs on the device."""
        self.device._device.synchronize()

    def reset(self) -> None:
        """As `cuda.close()`, for this device."""
        self.device.reset()

    def create_stream(self) -> Stream:
        return Stream()

    def get_default_stream(self) -> Stream:
        return default_stream()

    def create_event(self, timing: bool = True) -> Event:
        return Event(timing)

    def memalloc(self, bytesize: int) -> NoReturn:
        raise UnsupportedError("memalloc: there are no device pointers in this process; use cuda.device_array")


class _Devices(Sequence[Device]):
    """`cuda.gpus`. It asks the daemon only when it is used."""

    def __len__(self) -> int:
        return _device.count_devices()

    def __getitem__(self, index: Any) -> Any:
        return [Device(number) for number in range(len(self))][index]

    def __str__(self) -> str:
        return ", ".join(map(repr, self))

    @property
    def current(self) -> Device:
        return get_current_device()

    @property
    def lst(self) -> list[Device]:
        return list(self)


gpus = _Devices()


def list_devices() -> Sequence[Device]:
    return gpus


def get_current_device() -> Device:
    return Device(_core.devices()[0])


def select_device(device_id: int) -> Device:
    """Make a device the calling thread's current one."""
    _device.Device(device_id).use()
    return Device(device_id)


def current_context(devnum: int | None = None) -> Context:
    return Context(get_current_device() if devnum is None else select_device(devnum))


def require_context(function: Callable[..., Any]) -> Callable[..., Any]:
    """Return a function that connects to the daemon first."""

    @functools.wraps(function)
    def connected(*arguments: object, **keywords: object) -> Any:
        _core.devices()
        return function(*arguments, **keywords)

    return connected


def close() -> None:
    """Wait for this process's jobs, and return the memory that it no longer uses. Its arrays stay valid."""
    _core.trim()


def is_available() -> bool:
    """Return whether the daemon has a GPU. As in Numba, the simulator counts only if NUMBA_ENABLE_CUDASIM is set."""
    return _simulated.is_requested() or gpupool.is_available()


def detect() -> bool:
    """Print the devices, and return whether kernels run on a GPU."""
    for device in gpus:
        print(f"id {device.id}: {device.name}, through gpupool")
    return is_available()


@contextlib.contextmanager
def defer_cleanup() -> Iterator[None]:
    """Do nothing: freeing an array never waits for the device."""
    yield


@contextlib.contextmanager
def pinned(*arylist: object) -> Iterator[None]:
    """Leave the arrays as they are. Transfers pass through gpupool's own pinned memory."""
    yield
