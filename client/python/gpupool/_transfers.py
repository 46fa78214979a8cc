"""Transfers that name the host's memory, or do not wait."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from gpupool import _core

if TYPE_CHECKING:
    from numpy.typing import DTypeLike, NDArray

    from gpupool._core import _Shape, ndarray

__all__ = ["PendingArray", "empty_host"]


def empty_host(shape: _Shape, dtype: DTypeLike = float, order: Literal["C", "F"] = "C") -> NDArray[Any]:
    """Return a NumPy array in pinned memory, with unspecified contents. The device reads and writes it directly."""
    lengths = [operator.index(length) for length in np.atleast_1d(np.asarray(shape, object))]
    kind = np.dtype(dtype)
    if kind.hasobject:
        raise TypeError(f"pinned memory cannot hold {kind!r}")
    if any(length < 0 for length in lengths):
        raise ValueError("negative dimensions are not allowed")
    if (size := math.prod(lengths) * kind.itemsize) >= 2**63:
        raise ValueError(f"an array of shape {tuple(lengths)} is too big")
    return np.ndarray(lengths, kind, _core.pin(size), order=order)


def _finish(future: _core.Future, timeout: float | None) -> None:
    if not future.wait(-1 if timeout is None else max(timeout, 0)):
        raise TimeoutError(f"the jobs did not finish in {timeout} seconds; they go on")


class PendingArray(np.ndarray[Any, Any]):
    """What `get(blocking=False)` gives: a NumPy array that has its values after `wait()` or `synchronize()`."""

    _future: _core.Future | None

    def __array_finalize__(self, source: object) -> None:
        self._future = getattr(source, "_future", None)

    def __array_wrap__(self, array: NDArray[Any], context: object = None, return_scalar: bool = True, /) -> Any:
        """Make results that are computed from this array plain NumPy arrays."""
        # NumPy 1.26 passes no `return_scalar`, and has already given the result this class.
        plain = array if array is self else np.asarray(array)
        return plain[()] if return_scalar and plain.ndim == 0 else plain

    @property
    def done(self) -> bool:
        """Whether the values have come. Raises what `wait` would."""
        return self._future is None or self._future.wait(0)

    def wait(self, timeout: float | None = None) -> NDArray[Any]:
        """Wait for the values, and return them as a plain array in the same memory."""
        if self._future is not None:
            _finish(self._future, timeout)
        return self.view(np.ndarray)


def wait(a: ndarray, timeout: float | None = None) -> ndarray:
    """Wait for all that this process has submitted, raise this array's failure if it has one, and return it."""
    _finish(_core.Future(a), timeout)
    return a


def get(a: ndarray, order: str, out: NDArray[Any] | None, blocking: bool) -> NDArray[Any]:
    if out is None:
        if order not in ("C", "F", "A", "K"):
            raise ValueError(f"order must be 'C', 'F' or 'A', not {order!r}")
        if order == "F" or (order != "C" and a.flags.fnc):
            return a.T.get(blocking=blocking).T
        if blocking:
            return a.get()
        out = _core.empty_result(a)
    _check_twin(a, out)
    future = None
    source, target = (a.T, out.T) if out.flags.fnc else (a, out)
    if not out.flags.forc:
        out[...] = a.get()
    elif blocking:
        _core.download_into(source, target)
    else:
        future = _core.start_download(source, target)
    if blocking:
        return out
    pending = out.view(PendingArray)
    pending._future = future
    return pending


def set(a: ndarray, arr: NDArray[Any], stream: object = None) -> None:
    """Upload a NumPy array of the same shape and dtype into this one."""
    _check_twin(a, arr)
    a[...] = arr


def _check_twin(a: ndarray, host: object) -> None:
    if not isinstance(host, np.ndarray) or host.dtype != a.dtype:
        raise TypeError(f"a NumPy array of {a.dtype} is needed, not {getattr(host, 'dtype', type(host).__name__)}")
    if host.shape != a.shape:
        raise ValueError(f"the NumPy array has shape {host.shape} but this one has {a.shape}")
