"""Streams and events.

A process's jobs run in the order submitted, whatever their stream. That is one of the orders that CUDA allows, so a
program written for streams gets the right results.
"""

from __future__ import annotations

import threading
from typing import ClassVar, NoReturn

from gpupool import _core
from gpupool._device import after_earlier_jobs
from gpupool._errors import UnsupportedError
from gpupool._pointer import NoAddress

__all__ = ["Event", "Stream", "get_current_stream", "get_elapsed_time"]


class Event:
    """A point in this process's jobs."""

    def __init__(self, block: bool = False, disable_timing: bool = False, interprocess: bool = False) -> None:
        if interprocess:
            raise UnsupportedError("an Event cannot pass between processes")
        self._timed = not disable_timing
        self._time: _core.ndarray | None = None
        self._reached: _core.Future | None = None

    def record(self, stream: Stream | None = None) -> None:
        """Place the event after all the jobs that have been submitted."""
        self._time = _core.clock() if self._timed else None
        self._reached = _core.Future(after_earlier_jobs())

    def synchronize(self) -> None:
        """Wait for the jobs before the event."""
        if self._reached is not None:
            self._reached.wait(-1)

    @property
    def done(self) -> bool:
        """Whether the jobs before the event have finished."""
        return self._reached is None or self._reached.wait(0)


def get_elapsed_time(start_event: Event, end_event: Event) -> float:
    """Return the milliseconds between two events, by the device's clock."""
    if start_event._time is None or end_event._time is None:
        raise ValueError("both events must have been recorded, with timing")
    return (int(end_event._time) - int(start_event._time)) / 1e6


class _Entered(threading.local):
    def __init__(self) -> None:
        self.streams: list[Stream | None] = [None]


_entered = _Entered()


class Stream:
    """A name for this process's one queue of jobs on the current device."""

    null: ClassVar[Stream]
    ptds: ClassVar[Stream]
    device_id = -1  # as for CuPy's null stream: it stands for whichever device is current

    def __init__(
        self, null: bool = False, non_blocking: bool = False, ptds: bool = False, priority: int | None = None
    ) -> None:
        self.is_non_blocking = non_blocking

    def __enter__(self) -> Stream:
        _entered.streams.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _entered.streams.pop()

    def use(self) -> Stream:
        """Make this the calling thread's current stream."""
        _entered.streams[-1] = self
        return self

    def synchronize(self) -> None:
        """Wait for this process's jobs."""
        _core.synchronize()

    @property
    def done(self) -> bool:
        """Whether this process's jobs have finished. The daemon gets 10 ms to say so."""
        return _core.Future(after_earlier_jobs()).wait(0.01)

    def record(self, event: Event | None = None) -> Event:
        """Record an event, by default a new one without timing, and return it."""
        event = event or Event(disable_timing=True)
        event.record(self)
        return event

    def wait_event(self, event: Event) -> None:
        """Do nothing: later jobs follow the event anyway."""

    def is_capturing(self) -> bool:
        """Return False: a program cannot capture a CUDA graph, although the daemon makes its own."""
        return False

    @property
    def ptr(self) -> NoReturn:
        raise NoAddress("Stream.ptr: there is no CUDA stream in this process; synchronize() before other libraries")


Stream.null, Stream.ptds = Stream(null=True), Stream(ptds=True)


def get_current_stream(device_id: int = -1) -> Stream:
    """Return this thread's current stream."""
    return _entered.streams[-1] or Stream.null
