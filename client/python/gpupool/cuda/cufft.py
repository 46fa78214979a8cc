"""The plans and constants of cupy.cuda.cufft.

A plan here describes a batch of transforms and holds no memory. The daemon makes the library's plan when the transform
first runs, and shares it among its clients.
"""

from __future__ import annotations

import math
import operator
import threading
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, NoReturn, TypeVar

import numpy as np

from gpupool import _core
from gpupool._core import ndarray
from gpupool._errors import Error, UnsupportedError
from gpupool._lazy import load

if TYPE_CHECKING:
    from collections.abc import Sequence

__all__ = [
    "CUFFT_C2C", "CUFFT_C2R", "CUFFT_D2Z", "CUFFT_FORWARD", "CUFFT_INVERSE", "CUFFT_R2C", "CUFFT_Z2D", "CUFFT_Z2Z",
    "CuFFTError", "Plan1d", "PlanNd", "get_current_plan",
]  # fmt: skip

CUFFT_C2C, CUFFT_R2C, CUFFT_C2R, CUFFT_Z2Z, CUFFT_D2Z, CUFFT_Z2D = 0x29, 0x2A, 0x2C, 0x69, 0x6A, 0x6C
CUFFT_FORWARD, CUFFT_INVERSE = -1, 1

# The dtypes of each type's input and output.
DTYPES: dict[int, tuple[np.dtype[Any], np.dtype[Any]]] = {
    fft_type: (np.dtype(codes[0]), np.dtype(codes[1]))
    for fft_type, codes in {
        CUFFT_C2C: "FF", CUFFT_R2C: "fF", CUFFT_C2R: "Ff", CUFFT_Z2Z: "DD", CUFFT_D2Z: "dD", CUFFT_Z2D: "Dd",
    }.items()
}  # fmt: skip

_SomePlan = TypeVar("_SomePlan", bound="Plan")


class CuFFTError(Error, RuntimeError):
    """A plan's parameters are not valid."""


class _OpenPlans(threading.local):
    """The plans of the `with` blocks that this thread is in, innermost last."""

    def __init__(self) -> None:
        self.stack: list[Plan] = []


_open = _OpenPlans()


def get_current_plan() -> Plan | None:
    """Return the plan of the innermost `with` block, or None."""
    return _open.stack[-1] if _open.stack else None


class _Layout(NamedTuple):
    """Where a batch lies in memory, in cuFFT's terms. Steps count elements."""

    embedding: Sequence[int] | None = None  # the lengths of the storage around one signal; None means packed
    stride: int = 1
    distance: int = 0

    def view(self, a: ndarray, batch: int, shape: Sequence[int], name: str) -> ndarray:
        """Return the batch that lies in `a`, with the batch as the first axis."""
        if not (a.flags.c_contiguous or a.flags.f_contiguous):
            raise ValueError(f"a plan's {name} must be contiguous")
        embedding, stride, distance = (shape, 1, math.prod(shape)) if self.embedding is None else self
        assert embedding is not None
        steps = [distance, *(stride * math.prod(embedding[axis + 1 :]) for axis in range(len(shape)))]
        needed = 1 + sum((length - 1) * step for length, step in zip([batch, *shape], steps, strict=True))
        if needed > a.size:
            raise ValueError(f"the plan needs an {name} of {needed} elements, not {a.size}")
        return _core.view(a, [batch, *shape], [step * a.itemsize for step in steps])


class _Allocation(NamedTuple):
    size: int


class _WorkArea(NamedTuple):
    """What CuPy's `plan.work_area` says of a plan's memory."""

    mem: _Allocation


class Plan:
    """What the two kinds of plan share. In a `with` block, each transform must be the one that the plan describes."""

    gpus = None
    work_area = _WorkArea(_Allocation(0))  # each run borrows its workspace, and gives it back

    def __init__(self, shape: Sequence[int], fft_type: int, batch: int, source: _Layout, target: _Layout) -> None:
        self.shape, self.fft_type, self.batch = tuple(map(operator.index, shape)), fft_type, operator.index(batch)
        if fft_type not in DTYPES:
            raise CuFFTError(f"{fft_type!r} is not a type of transform, such as CUFFT_C2C")
        if not 1 <= len(self.shape) <= 3 or min(self.shape) < 1 or batch < 0:
            raise CuFFTError(f"there can be no plan for {batch} transforms of shape {self.shape}")
        for layout in (source, target):
            if layout.embedding is not None and (
                len(layout.embedding) != len(self.shape) or min(layout.stride, layout.distance, *layout.embedding) < 0
            ):
                raise CuFFTError(f"transforms of shape {self.shape} cannot lie in memory as {tuple(layout)}")
        self._source, self._target = source, target
        load("gpupool.fft._planning")  # from now on, transforms look for the current plan

    def __enter__(self: _SomePlan) -> _SomePlan:
        _open.stack.append(self)
        return self

    def __exit__(self, *_: object) -> None:
        _open.stack.pop()

    def __repr__(self) -> str:
        source, target = DTYPES[self.fft_type]
        return f"<{type(self).__name__} for {self.batch} transforms of shape {self.shape}, {source} to {target}>"

    def _half_shape(self) -> tuple[int, ...]:
        return (*self.shape[:-1], self.shape[-1] // 2 + 1)

    def fft(self, a: ndarray, out: ndarray, direction: int) -> None:
        """Transform `a` into `out`, without scaling. Only a complex-to-complex transform heeds `direction`."""
        source, target = DTYPES[self.fft_type]
        if (a.dtype, out.dtype) != (source, target):
            raise ValueError(f"{self} cannot transform {a.dtype} to {out.dtype}")
        if source == target and direction not in (CUFFT_FORWARD, CUFFT_INVERSE):
            raise ValueError(f"direction must be CUFFT_FORWARD or CUFFT_INVERSE, not {direction!r}")
        if self.batch == 0:
            return
        if source.kind == "f":
            kind, shapes = _core.RFFT, (self.shape, self._half_shape())
        elif target.kind == "f":
            kind, shapes = _core.IRFFT, (self._half_shape(), self.shape)
        else:
            kind, shapes = _core.FFT if direction == CUFFT_FORWARD else _core.IFFT, (self.shape, self.shape)
        signals = self._source.view(a, self.batch, shapes[0], "input")
        results = self._target.view(out, self.batch, shapes[1], "output")
        unscaled = "backward" if kind in (_core.FFT, _core.RFFT) else "forward"
        results[...] = _core.fftn(kind, signals, self.shape, None, unscaled)

    def _output_shape(self, a: ndarray) -> tuple[int, ...]:
        raise NotImplementedError

    def get_output_array(self, a: ndarray, order: Literal["C", "F"] = "C") -> ndarray:
        """Return an empty array for the transform of `a`."""
        shape, dtype = self._output_shape(a), DTYPES[self.fft_type][1]
        return _core.empty(shape[::-1], dtype, a).T if order == "F" else _core.empty(shape, dtype, a)

    def check_output_array(self, a: ndarray, out: ndarray) -> None:
        """Raise ValueError unless `out` has the shape and dtype of the transform of `a`."""
        shape, dtype = self._output_shape(a), DTYPES[self.fft_type][1]
        if (out.shape, out.dtype) != (shape, dtype):
            raise ValueError(f"out must be {dtype} of shape {shape}, not {out.dtype} of shape {out.shape}")


class Plan1d(Plan):
    """A plan for `batch` transforms of length `nx`, which follow each other in memory."""

    def __init__(self, nx: int, fft_type: int, batch: int, *, devices: object = None, out: object = None) -> None:
        if devices is not None:
            raise UnsupportedError("Plan1d(devices=): a transform runs on one device")
        super().__init__([nx], fft_type, batch, _Layout(), _Layout())
        self.nx = self.shape[0]

    def _output_shape(self, a: ndarray) -> tuple[int, ...]:
        return (*a.shape[:-1], *(self._half_shape() if DTYPES[self.fft_type][0].kind == "f" else self.shape))


class PlanNd(Plan):
    """A plan with the arguments of cufftPlanMany. A real transform's output has `last_size` along `last_axis`."""

    def __init__(
        self,
        shape: Sequence[int],
        inembed: Sequence[int] | None,
        istride: int,
        idist: int,
        onembed: Sequence[int] | None,
        ostride: int,
        odist: int,
        fft_type: int,
        batch: int,
        order: str,
        last_axis: int,
        last_size: int | None,
    ) -> None:
        super().__init__(shape, fft_type, batch, _Layout(inembed, istride, idist), _Layout(onembed, ostride, odist))
        self.order, self.last_axis, self.last_size = order, last_axis, last_size

    def _output_shape(self, a: ndarray) -> tuple[int, ...]:
        shape = list(a.shape)
        if self.last_size is not None and self.fft_type not in (CUFFT_C2C, CUFFT_Z2Z):
            shape[self.last_axis] = self.last_size
        return tuple(shape)


class XtPlanNd:
    """CuPy's plan for half precision, which gpupool lacks."""

    def __new__(cls, *args: object, **kwargs: object) -> NoReturn:
        raise UnsupportedError("XtPlanNd: there are no half-precision transforms; use PlanNd")
