"""Runs a kernel in Numba's simulator, on copies of its arrays.

The simulator is the real `numba.cuda`, so it needs a process of its own. That child lasts as long as this process.
"""

from __future__ import annotations

import atexit
import os
import pickle
import sys
import threading
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import byte_bounds
from gpupool._core import ndarray
from gpupool.numba_cuda._arguments import converted, storage_of
from gpupool.numba_cuda._process import Child
from gpupool.numba_cuda._recipes import Jitted, Placement, ScalarType, TupleType, Type

if TYPE_CHECKING:
    from gpupool.numba_cuda.dispatcher import LaunchShape


def is_requested() -> bool:
    """Return whether the user has asked for the simulator, by Numba's own setting."""
    return os.environ.get("NUMBA_ENABLE_CUDASIM", "0") not in ("", "0")


class _Simulator:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._child: Child | None = None

    def ask(self, request: bytes) -> Any:
        with self._lock:
            if self._child is None or self._child.is_stopped:
                self._child = Child(simulates=True)
            return self._child.ask(request)

    def stop(self) -> None:
        if self._child is not None:
            self._child.stop()

    def leave_to_parent(self) -> None:
        if self._child is not None:
            self._child.disown()
        self._lock, self._child = threading.Lock(), None


_simulator = _Simulator()
atexit.register(_simulator.stop)
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_simulator.leave_to_parent)


class _Span:
    """The bytes that some views of one buffer cover. Views that overlap on the device then do so in the simulator."""

    def __init__(self, first: ndarray) -> None:
        self.arrays = [first]

    def bounds(self) -> tuple[int, int]:
        ends = [each._offset + bound for each in self.arrays for bound in byte_bounds(each)]
        return min(ends), max(ends)

    def view(self) -> ndarray:
        begin, end = self.bounds()
        return _core.view(self.arrays[0], (end - begin,), (1,), begin - self.arrays[0]._offset, np.uint8)


def _arrays_among(values: tuple[Any, ...], types: tuple[Type, ...]) -> list[ndarray]:
    arrays = []
    for value, kind in zip(values, types, strict=True):
        if isinstance(kind, TupleType):
            arrays += _arrays_among(value, kind.items)
        elif not isinstance(kind, ScalarType):
            arrays.append(storage_of(value))
    return arrays


class SimulatedKernel:
    """A kernel for one set of argument types. A launch waits until it has finished."""

    def __init__(self, recipe: Jitted, types: tuple[Type, ...]) -> None:
        self._recipe, self._types = recipe, types

    def launch(self, shape: LaunchShape, values: tuple[Any, ...]) -> list[ndarray]:
        """Run the kernel, and return the arrays that it may have written."""
        spans: list[_Span] = []

        def span_of(array: ndarray) -> int | None:
            return next((i for i, span in enumerate(spans) if _core.same_buffer(span.arrays[0], array)), None)

        def describe(value: Any, kind: Type) -> Any:
            if isinstance(kind, ScalarType):
                return converted(value, kind)
            if isinstance(kind, TupleType):
                return tuple(map(describe, value, kind.items))
            index = span_of(storage_of(value)) or 0
            return Placement(index, storage_of(value)._offset - spans[index].bounds()[0], value.shape, value.strides)

        for array in _arrays_among(values, self._types):
            if (index := span_of(array)) is None:
                spans.append(_Span(array))
            else:
                spans[index].arrays.append(array)
        arguments = tuple(map(describe, values, self._types))
        contents = [span.view().tobytes() for span in spans]
        request = ("simulate", self._recipe, self._types, tuple(shape), arguments, contents)
        changes, printed = _simulator.ask(pickle.dumps(request))
        print(printed, end="")
        for index, changed in changes.items():
            spans[index].view()[...] = np.frombuffer(changed, np.uint8)
        return [array for index in changes for array in spans[index].arrays]
