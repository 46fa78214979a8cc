"""`torch.gpupool`: the commonly used part of `torch.cuda`, for gpupool's devices.

Under `gpupool run`, these names take the place of those in `torch.cuda`.
"""

from __future__ import annotations

import contextlib
import dataclasses
import warnings
from typing import TYPE_CHECKING, Any, TypeAlias

import torch

import gpupool
from gpupool import _core
from gpupool._device import figures_of
from gpupool_torch._extension import device_type, native

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    _Device: TypeAlias = torch.device | str | int | None

__all__ = [
    "Event", "Stream", "can_device_access_peer", "current_device", "current_stream", "default_generators",
    "default_stream", "device", "device_count", "device_of", "empty_cache", "get_amp_supported_dtype",
    "get_device_capability", "get_device_name", "get_device_properties", "get_rng_state", "get_rng_state_all", "init",
    "initial_seed", "ipc_collect", "is_available", "is_bf16_supported", "is_current_stream_capturing", "is_initialized",
    "is_tf32_supported", "manual_seed", "manual_seed_all", "max_memory_allocated", "max_memory_reserved",
    "mem_get_info", "memory_allocated", "memory_reserved", "memory_stats", "memory_summary",
    "reset_accumulated_memory_stats", "reset_max_memory_allocated", "reset_peak_memory_stats", "seed", "seed_all",
    "set_device", "set_per_process_memory_fraction", "set_rng_state", "set_rng_state_all", "set_stream", "stream",
    "synchronize",
]  # fmt: skip


def _index(device: _Device) -> int:
    """The number of a device. Without one, it is that of the current device."""
    if isinstance(device, int):
        return device
    parsed = torch.device(device_type() if device is None else device)
    if parsed.type != device_type():
        raise ValueError(f"Expected a {device_type()} device, but got: {device}")
    return current_device() if parsed.index is None else int(parsed.index)


def _named(device: _Device) -> torch.device:
    return torch.device(device_type(), _index(device))


# ---- Devices.


def is_available() -> bool:
    """Whether a daemon answers, or can be started. If not, a warning says why."""
    return device_count() > 0


def device_count() -> int:
    try:
        return _core.devices()[1]
    except gpupool.DaemonUnavailable as error:
        warnings.warn(f"PyTorch has no gpupool device: {error}", RuntimeWarning, stacklevel=2)
        return 0


def init() -> None:
    current_device()


def is_initialized() -> bool:
    """True: a client has no context to make, and connects when it must."""
    return True


# PyTorch reads this, for example to learn whether checkpointing must restore the device's generator.
_initialized = True


def _lazy_init() -> None:
    """PyTorch calls this before the device's first use."""


def _is_in_bad_fork() -> bool:
    return False


def current_device() -> int:
    return _core.devices()[0]


def set_device(device: _Device) -> None:
    """Make a device the calling thread's current one. A negative number changes nothing."""
    if (index := _index(device)) >= 0:
        torch.accelerator.set_device_index(index)


class device:
    """Makes a device the current one within a `with` block. A negative number changes nothing."""

    def __init__(self, device: _Device) -> None:
        self.idx = _index(device)

    def __enter__(self) -> None:
        self.prev_idx = current_device()
        set_device(self.idx)

    def __exit__(self, *_: object) -> None:
        set_device(self.prev_idx)


class device_of(device):
    def __init__(self, obj: Any) -> None:
        super().__init__(obj.device if obj.device.type == device_type() else -1)


def synchronize(device: _Device = None) -> None:
    torch.accelerator.synchronize(_index(device))


@dataclasses.dataclass(frozen=True)
class DeviceProperties:
    name: str
    major: int
    minor: int
    total_memory: int
    multi_processor_count: int
    max_threads_per_multi_processor: int
    warp_size: int
    is_integrated: int
    is_multi_gpu_board: int = 0


def get_device_properties(device: _Device = None) -> DeviceProperties:
    figures = figures_of(_index(device))
    attributes = figures["attributes"]
    return DeviceProperties(
        name=figures["name"],
        major=attributes["ComputeCapabilityMajor"],
        minor=attributes["ComputeCapabilityMinor"],
        total_memory=figures["bytes_total"],
        multi_processor_count=attributes["MultiProcessorCount"],
        max_threads_per_multi_processor=attributes["MaxThreadsPerMultiProcessor"],
        warp_size=attributes["WarpSize"],
        is_integrated=attributes.get("Integrated", 0),
    )


def get_device_name(device: _Device = None) -> str:
    return get_device_properties(device).name


def get_device_capability(device: _Device = None) -> tuple[int, int]:
    major, minor = divmod(int(gpupool.Device(_index(device)).compute_capability), 10)
    return major, minor


def is_tf32_supported() -> bool:
    return get_device_capability() >= (8, 0)


def is_bf16_supported(including_emulation: bool = True) -> bool:
    return including_emulation or get_device_capability() >= (8, 0)


def get_amp_supported_dtype() -> list[torch.dtype]:
    return [torch.float16, torch.bfloat16]


def can_device_access_peer(device: _Device, peer_device: _Device) -> bool:
    """False: a copy between devices passes through the host."""
    return False


# ---- Streams and events. A process's jobs on one device run in order, so all its streams there are the same one.


class Stream(torch.Stream):  # type: ignore[misc]
    def __new__(cls, device: _Device = None, priority: int = 0) -> Any:
        return super().__new__(cls, _named(device), priority=priority)


class Event(torch.Event):  # type: ignore[misc]
    def __new__(cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> Any:
        if interprocess:
            raise NotImplementedError("gpupool has no events between processes; whoever receives a tensor waits for it")
        # PyTorch's methods refuse a subclass's instance as their argument.
        return torch.Event(device_type(), enable_timing=enable_timing)


def current_stream(device: _Device = None) -> torch.Stream:
    return Stream(device)


default_stream = current_stream


def set_stream(stream: torch.Stream | None) -> None:
    if stream is not None:
        set_device(stream.device)


@contextlib.contextmanager
def stream(stream: torch.Stream | None) -> Iterator[None]:
    with device(-1 if stream is None else stream.device):
        yield


def is_current_stream_capturing() -> bool:
    return False


# ---- Memory. The figures count this process's tensors. Spare memory is the daemon's, so none counts as reserved.


def memory_stats(device: _Device = None) -> dict[str, Any]:
    return dict(torch.accelerator.memory_stats(_index(device)))


def memory_allocated(device: _Device = None) -> int:
    return int(memory_stats(device)["allocated_bytes.all.current"])


def max_memory_allocated(device: _Device = None) -> int:
    return int(memory_stats(device)["allocated_bytes.all.peak"])


memory_reserved = memory_allocated
max_memory_reserved = max_memory_allocated


def memory_summary(device: _Device = None, abbreviated: bool = False) -> str:
    now, peak = memory_allocated(device) / 2**20, max_memory_allocated(device) / 2**20
    return f"Tensors on gpupool's device {_index(device)}: {now:.1f} MiB now, {peak:.1f} MiB at the peak"


def reset_peak_memory_stats(device: _Device = None) -> None:
    torch.accelerator.reset_peak_memory_stats(_index(device))


reset_max_memory_allocated = reset_peak_memory_stats


def reset_accumulated_memory_stats(device: _Device = None) -> None:
    torch.accelerator.reset_accumulated_memory_stats(_index(device))


def mem_get_info(device: _Device = None) -> tuple[int, int]:
    """Return the bytes that the daemon has not taken, and the device's total."""
    return gpupool.Device(_index(device)).mem_info


def set_per_process_memory_fraction(fraction: float, device: _Device = None) -> None:
    with gpupool.Device(_index(device)):
        gpupool.get_default_memory_pool().set_limit(fraction=fraction)


def empty_cache() -> None:
    _core.trim()


def ipc_collect() -> None:
    """Do nothing: the daemon frees shared memory when its last holder lets go."""


# ---- Random numbers.


class _DefaultGenerators:
    """A sequence that asks the daemon for its length only when that is needed."""

    def __len__(self) -> int:
        return device_count()

    def __getitem__(self, index: int) -> torch.Generator:
        return native.default_generator(range(len(self))[index])


default_generators = _DefaultGenerators()


def manual_seed(seed: int) -> None:
    default_generators[current_device()].manual_seed(int(seed))


def manual_seed_all(seed: int) -> None:
    native.seed_default_generators(int(seed) % 2**64)


def seed() -> None:
    default_generators[current_device()].seed()


def seed_all() -> None:
    manual_seed_all(torch.Generator().seed())


def initial_seed() -> int:
    return int(default_generators[current_device()].initial_seed())


def get_rng_state(device: _Device = None) -> torch.Tensor:
    return default_generators[_index(device)].get_state()


def get_rng_state_all() -> list[torch.Tensor]:
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state(new_state: torch.Tensor, device: _Device = None) -> None:
    default_generators[_index(device)].set_state(new_state.cpu().contiguous())


def set_rng_state_all(new_states: Iterable[torch.Tensor]) -> None:
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
