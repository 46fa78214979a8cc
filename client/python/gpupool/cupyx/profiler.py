"""Timing, as in cupyx.profiler."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import time
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._device import Device
from gpupool.cuda.stream import Event, get_elapsed_time

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator, Mapping, Sequence

    from numpy.typing import NDArray

__all__ = ["benchmark", "time_range"]


@dataclasses.dataclass(eq=False, repr=False)
class Timings:
    """The seconds that each call took: on the host, and in one row for each device."""

    name: str
    cpu_times: NDArray[np.float64]
    gpu_times: NDArray[np.float64]
    devices: Sequence[int]

    def to_str(self, show_gpu: bool = False) -> str:
        rows = {"CPU": self.cpu_times}
        if show_gpu:
            rows |= {f"GPU-{device}": times for device, times in zip(self.devices, self.gpu_times, strict=True)}
        figures = (f"{label}: {times.mean() * 1e6:.3f} us +/- {times.std() * 1e6:.3f}" for label, times in rows.items())
        return f"{self.name}: {'   '.join(figures)}"

    def __repr__(self) -> str:
        return self.to_str(show_gpu=True)


def benchmark(
    func: Callable[..., object],
    args: Sequence[Any] = (),
    kwargs: Mapping[str, Any] | None = None,
    n_repeat: int = 10000,
    *,
    name: str | None = None,
    n_warmup: int = 10,
    max_duration: float = math.inf,
    devices: Sequence[int] | None = None,
) -> Timings:
    """Time `n_repeat` calls, or as many as start within `max_duration` seconds."""
    devices = (Device().id,) if devices is None else devices

    def mark() -> list[Event]:
        events = [Event() for _ in devices]
        for device, event in zip(devices, events, strict=True):
            with Device(device):
                event.record()
        return events

    def time_once() -> list[float]:
        starts = mark()
        began = time.perf_counter()
        result = func(*args, **kwargs or {})  # kept, since the daemon may skip a result that is dropped
        on_host = time.perf_counter() - began
        on_devices = [get_elapsed_time(start, end) / 1e3 for start, end in zip(starts, mark(), strict=True)]
        del result
        return [on_host, *on_devices]

    for _ in range(n_warmup):
        time_once()
    deadline = time.perf_counter() + max_duration
    rows = [time_once()]
    while len(rows) < n_repeat and time.perf_counter() < deadline:
        rows.append(time_once())
    times = np.array(rows).T
    return Timings(name or getattr(func, "__name__", repr(func)), times[0], times[1:], devices)


@contextlib.contextmanager
def time_range(
    message: str | None = None, color_id: int | None = None, argb_color: int | None = None, sync: bool = False
) -> Iterator[None]:
    """Wait before and after a block or a function, if `sync`. The range itself has no effect, as in `cuda.nvtx`."""
    if sync:
        Device().synchronize()
    yield
    if sync:
        Device().synchronize()
