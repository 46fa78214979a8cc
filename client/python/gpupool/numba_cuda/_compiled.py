"""Launches a compiled kernel in the daemon."""

from __future__ import annotations

import builtins
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import OnDevice
from gpupool.numba_cuda._arguments import converted, storage_of
from gpupool.numba_cuda._recipes import ArrayType, Binary, RecordType, TupleType, Type

if TYPE_CHECKING:
    from gpupool.numba_cuda.dispatcher import LaunchShape


def add_parameters(parameters: list[Any], values: tuple[Any, ...], types: tuple[Type, ...]) -> None:
    """Add the kernel's parameters for these arguments, as Numba lays them out. An `int` takes 8 bytes."""
    for value, kind in zip(values, types, strict=True):
        if isinstance(kind, ArrayType):
            # The zeros are for a reference count and a Python object. The daemon turns the array into its address.
            parameters += (0, 0, value.size, kind.dtype.itemsize, storage_of(value), *value.shape, *value.strides)
        elif isinstance(kind, TupleType):
            add_parameters(parameters, value, kind.items)
        elif isinstance(kind, RecordType):
            parameters.append(storage_of(value))
        elif kind.dtype.kind == "c":
            number = converted(value, kind)
            parameters += (number.real.tobytes(), number.imag.tobytes())
        else:
            parameters.append(converted(value, kind).tobytes())


class CompiledKernel:
    """A kernel for one set of argument types, loaded on the current device."""

    def __init__(self, binary: Binary, types: tuple[Type, ...], code_format: int = _core.CUBIN) -> None:
        self.binary, self._types = binary, types
        self._read_only = frozenset(binary.read_only)
        self._written: list[int] | None = None  # the parameters that are arrays, and not read-only
        self._device = _core.devices()[0]
        self._kernel = _core.Kernel(code_format, binary.cubin, binary.entry, ())
        for parameter in binary.read_only:
            self._kernel.mark_read_only(parameter)

    def launch(self, shape: LaunchShape, values: tuple[Any, ...]) -> list[_core.ndarray]:
        """Submit a launch, and return the arrays that it may write."""
        parameters: list[Any] = []
        add_parameters(parameters, values, self._types)
        self._kernel.launch(shape.grid, shape.block, tuple(parameters), shape.shared_bytes)
        if self.binary.exceptions is not None:
            with OnDevice(self._device):
                self._raise_if_thrown(self.binary.exceptions)
        if self._written is None:
            arrays = {index for index, each in enumerate(parameters) if isinstance(each, _core.ndarray)}
            self._written = sorted(arrays - self._read_only)
        return [parameters[index] for index in self._written]

    def attribute(self, name: str) -> int:
        """Return one of the figures that `gpupool_kernel_attribute` gives."""
        with OnDevice(self._device):
            return self._kernel.attribute(name)

    def _variable(self, name: str) -> _core.ndarray:
        return self._kernel.variable(f"{self.binary.entry}__{name}__").view(np.int32)

    def _raise_if_thrown(self, exceptions: dict[int, tuple[str, str]]) -> None:
        """Wait for a kernel that has `debug=True`. The first of its threads to raise has left a code in a variable."""
        code = self._variable("errcode").item()
        if code == 0:
            return
        self._variable("errcode").fill(0)
        thread, block = ([self._variable(name + axis).item() for axis in "xyz"] for name in ("tid", "ctaid"))
        kind, message = exceptions.get(code, ("SystemError", f"error {code}, from a device function"))
        raise getattr(builtins, kind)(f"thread {thread} of block {block}: {message}")
