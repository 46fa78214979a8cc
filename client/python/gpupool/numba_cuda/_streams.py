"""Numba's streams and events. A process's jobs run in the order submitted, whatever their stream."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from gpupool import _core
from gpupool._lazy import load
from gpupool.cuda import stream as _gpupool

if TYPE_CHECKING:
    import asyncio


class Stream:
    """A name for this process's one queue of jobs on the current device."""

    def synchronize(self) -> None:
        """Wait for this process's jobs."""
        _core.synchronize()

    @contextlib.contextmanager
    def auto_synchronize(self) -> Iterator[Stream]:
        """Wait for this process's jobs at the end of a `with` block."""
        yield self
        self.synchronize()

    def add_callback(self, callback: Callable[[Stream, int, Any], object], arg: object = None) -> None:
        """Wait for the jobs so far, and then call `callback(stream, 0, arg)`. So, as in CUDA, later jobs follow it."""
        self.synchronize()
        callback(self, 0, arg)

    def async_done(self) -> asyncio.Future[Stream]:
        """Return a future of the running event loop, which gives this stream once the jobs so far have finished."""
        reached = _gpupool.Stream.null.record()

        def wait() -> Stream:
            reached.synchronize()
            return self

        future: asyncio.Future[Stream] = load("asyncio").get_running_loop().run_in_executor(None, wait)
        return future


class Event:
    """A point in this process's jobs."""

    def __init__(self, timing: bool = True) -> None:
        self._event = _gpupool.Event(disable_timing=not timing)

    def record(self, stream: object = 0) -> None:
        """Place the event after all the jobs that have been submitted."""
        self._event.record()

    def query(self) -> bool:
        """Return whether the jobs before the event have finished."""
        return self._event.done

    def synchronize(self) -> None:
        """Wait for the jobs before the event."""
        self._event.synchronize()

    def wait(self, stream: object = 0) -> None:
        """Do nothing: later jobs follow the event anyway."""

    def elapsed_time(self, evtend: Event) -> float:
        """Return the milliseconds from this event to a later one, by the device's clock."""
        return _gpupool.get_elapsed_time(self._event, evtend._event)


_default = Stream()


def default_stream() -> Stream:
    return _default
