"""A launch's arguments: their types, and the copies of those that are NumPy arrays."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any

import numpy as np

from gpupool import _core
from gpupool._common import OnDevice
from gpupool._core import ndarray
from gpupool.numba_cuda._arrays import DeviceNDArray, array_type, to_device
from gpupool.numba_cuda._recipes import RecordType, ScalarType, TupleType, Type
from gpupool.numba_cuda._snapshot import enum_class, tuple_class

_PYTHON_TYPES = {kind: ScalarType(np.dtype(kind)) for kind in (bool, float, complex)}
_INT64, _UINT64 = ScalarType(np.dtype(np.int64)), ScalarType(np.dtype(np.uint64))


class InOut:
    """A NumPy argument that is copied to the device, and back if the kernel may have written it, as by default."""

    def __init__(self, value: Any) -> None:
        self.value = value


class In(InOut):
    """A NumPy argument that is never copied back."""


class Out(InOut):
    """A NumPy argument whose old values are not copied to the device."""


def storage_of(array: ndarray | DeviceNDArray) -> ndarray:
    return array._storage if isinstance(array, DeviceNDArray) else array


def device_of(values: Sequence[object]) -> int | None:
    """Return the device of the first of the values that is on one."""
    for value in values:
        if isinstance(value, ndarray | DeviceNDArray):
            return _core.device_of(storage_of(value))
        if isinstance(value, tuple) and (device := device_of(value)) is not None:
            return device
    return None


def converted(value: Any, wanted: ScalarType) -> Any:
    """Return a number as a NumPy scalar. As in Numba, an integer that is too large for its parameter wraps."""
    return np.asarray(value.value if isinstance(value, enum.Enum) else value).astype(wanted.dtype)[()]


class Arguments:
    """Sorts out what a launch was given. In `values`, every array and record is on the launch's device."""

    def __init__(self, given: Sequence[object]) -> None:
        device = device_of(given)
        self.device = _core.devices()[0] if device is None else device
        self._uploads: dict[int, DeviceNDArray] = {}  # by the id of the NumPy array, which may be passed twice
        self._downloads: dict[int, tuple[DeviceNDArray, Any]] = {}
        self.values, self.types = self._take_all(given)

    def _take_all(self, given: Sequence[object]) -> tuple[tuple[Any, ...], tuple[Type, ...]]:
        return tuple(zip(*map(self._take, given), strict=True)) or ((), ())

    def _take(self, value: Any) -> tuple[Any, Type]:
        if isinstance(value, DeviceNDArray):
            return value, value._type
        if isinstance(value, ndarray):
            return value, array_type(value)
        if known := _PYTHON_TYPES.get(type(value)):
            return value, known
        if isinstance(value, enum.Enum):
            return value, ScalarType(np.asarray(value.value).dtype, enum_class(type(value)))
        if isinstance(value, int):
            if not -(2**63) <= value < 2**64:
                raise OverflowError(f"the argument {value} does not fit in 64 bits")
            return value, _INT64 if value < 2**63 else _UINT64
        if isinstance(value, np.ndarray | np.void):
            return self._take_from_host(InOut(value))
        if isinstance(value, np.generic) and value.dtype.kind in "biufcmM":
            return value, ScalarType(value.dtype)
        if isinstance(value, tuple):
            values, types = self._take_all(value)
            return values, TupleType(types, tuple_class(type(value)))
        if isinstance(value, InOut):
            is_on_host = isinstance(value.value, np.ndarray | np.void)
            return self._take_from_host(value) if is_on_host else self._take(value.value)
        raise TypeError(
            "a kernel takes gpupool's and NumPy's arrays, device arrays, numbers, records and tuples, but not "
            f"{type(value).__module__}.{type(value).__qualname__}"
        )

    def _take_from_host(self, hint: InOut) -> tuple[Any, Type]:
        host = hint.value
        copy = self._uploads.get(id(host))
        if copy is None:
            with OnDevice(self.device):
                copy = to_device(host, copy=not isinstance(hint, Out))
            if not isinstance(hint, Out):
                self._uploads[id(host)] = copy
        if not isinstance(hint, In):
            self._downloads[id(copy)] = copy, host
        return copy, RecordType(host.dtype) if isinstance(host, np.void) else copy._type

    def copy_back(self, written: Sequence[ndarray]) -> None:
        """Wait for the NumPy arguments whose copies the kernel may have written, and update them."""
        for copy, host in self._downloads.values():
            if not any(each is copy._storage for each in written):
                continue
            if not host.flags.writeable:
                if copy.copy_to_host().tobytes() != host.tobytes():
                    raise ValueError("the kernel wrote to a read-only NumPy array")
            else:
                copy.copy_to_host(np.asarray(host))
