"""Finds the plan that describes a transform of an array, and checks a transform against the plan that was given."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpupool import _core
from gpupool._common import normalize_axis_index
from gpupool._core import ndarray
from gpupool.cuda import cufft
from gpupool.fft._cache import cache_of

if TYPE_CHECKING:
    from collections.abc import Sequence


# cuFFT's types in single and in double precision.
_FFT_TYPES = {
    "C2C": (cufft.CUFFT_C2C, cufft.CUFFT_Z2Z),
    "R2C": (cufft.CUFFT_R2C, cufft.CUFFT_D2Z),
    "C2R": (cufft.CUFFT_C2R, cufft.CUFFT_Z2D),
}
_VALUE_TYPES = {_core.FFT: "C2C", _core.IFFT: "C2C", _core.RFFT: "R2C", _core.IRFFT: "C2R"}


class _Transform(NamedTuple):
    value_type: str
    is_double: bool
    shape: tuple[int, ...]  # of the whole array of signals, after padding or cropping
    axes: tuple[int, ...]  # in rising order, except that a real transform's real axis comes last
    order: str = "C"

    @property
    def fft_type(self) -> int:
        return _FFT_TYPES[self.value_type][self.is_double]

    @property
    def lengths(self) -> tuple[int, ...]:
        return tuple(self.shape[axis] for axis in self.axes)

    def fits_one_plan(self) -> bool:
        """Whether cuFFT can do it in one call."""
        first, count = self.axes[0], len(self.axes)
        adjacent = self.axes == tuple(range(first, first + count))
        return count == 1 or (count <= 3 and adjacent and first in (0, len(self.shape) - count))

    def by_axis(self) -> list[_Transform]:
        """Return the transforms along single axes that make up this one."""
        *others, last = self.axes
        spectrum = list(self.shape)
        if self.value_type != "C2C":
            spectrum[last] = spectrum[last] // 2 + 1
        complex_steps = [_Transform("C2C", self.is_double, tuple(spectrum), (axis,)) for axis in others]
        return [*complex_steps, self._replace(axes=(last,))]

    def plan(self) -> cufft.Plan:
        batch = math.prod(self.shape) // math.prod(self.lengths)
        if len(self.axes) == 1:
            return cufft.Plan1d(self.lengths[0], self.fft_type, batch)
        lengths = self.lengths[:: -1 if self.order == "F" else 1]
        half = (*lengths[:-1], lengths[-1] // 2 + 1)
        source, target = {"C2C": (lengths, lengths), "R2C": (lengths, half), "C2R": (half, lengths)}[self.value_type]
        interleaved = (self.axes[0] == 0) == (self.order == "C")  # the batch is the fastest axis
        (istride, idist), (ostride, odist) = [
            (batch, 1) if interleaved else (1, math.prod(each)) for each in (source, target)
        ]
        return cufft.PlanNd(
            lengths, source, istride, idist, target, ostride, odist, self.fft_type, batch, self.order, self.axes[-1],
            None if self.value_type == "C2C" else target[-1],
        )  # fmt: skip


def _as_list(values: Any) -> list[Any]:
    return list(values) if np.iterable(values) else [values]


def _describe(value_type: str, dtype: np.dtype[Any], shape: Sequence[int], lengths: Any, axes: Any) -> _Transform:
    """Return the transform of an input that has this dtype and shape, given the arguments `s` and `axes`."""
    asked = None if lengths is None else _as_list(lengths)
    axes = range(-len(shape if asked is None else asked), 0) if axes is None else _as_list(axes)
    axes = [normalize_axis_index(operator.index(axis), len(shape)) for axis in axes]
    if asked is not None and len(asked) != len(axes):
        raise ValueError(f"the shape has {len(asked)} lengths but there are {len(axes)} axes")
    signals = list(shape)
    if value_type == "C2R" and axes and (asked is None or asked[-1] is None):
        signals[axes[-1]] = 2 * (signals[axes[-1]] - 1)
    for axis, length in zip(axes, asked or (), strict=False):
        if length not in (None, -1):
            signals[axis] = operator.index(length)
    ordered = sorted(axes) if value_type == "C2C" else sorted(axes[:-1]) + axes[-1:]
    return _Transform(value_type, dtype.char not in "efF", tuple(signals), tuple(ordered))


def plan_for(a: ndarray, shape: Any, axes: Any, value_type: str) -> cufft.Plan:
    """Return the plan for the arguments of `get_fft_plan`."""
    if value_type not in _FFT_TYPES:
        raise ValueError(f"value_type must be 'C2C', 'R2C' or 'C2R', not {value_type!r}")
    transform = _describe(value_type, a.dtype, a.shape, shape, axes)
    if not transform.axes or not transform.fits_one_plan():
        raise ValueError(
            f"a plan covers one axis, or the first or last two or three in order, not {transform.axes} of {a.ndim}"
        )
    if min(transform.lengths) < 1:
        raise ValueError(f"invalid number of FFT data points in the shape {transform.lengths}")
    if value_type == "C2C" and a.flags.f_contiguous and not a.flags.c_contiguous:
        transform = transform._replace(order="F")
    return transform.plan()


def _check(plan: cufft.Plan, transform: _Transform) -> None:
    """Raise unless the plan's type and lengths are the transform's. The daemon sees to the batch and the layout."""
    if isinstance(plan, cufft.PlanNd):
        matches = (plan.fft_type, plan.shape[:: -1 if plan.order == "F" else 1]) == (
            transform.fft_type,
            transform.lengths,
        )
    else:
        matches = all((plan.fft_type, plan.shape) == (step.fft_type, step.lengths) for step in transform.by_axis())
    if not matches:
        source, target = cufft.DTYPES[transform.fft_type]
        raise ValueError(f"{plan} does not match a transform of shape {transform.lengths}, {source} to {target}")


def note_transform(kind: int, a: Any, result: ndarray, lengths: Any, axes: Any) -> None:
    """Check a transform against the current plan. If there is none, enter the transform's plans in the cache."""
    shape = a.shape if isinstance(a, ndarray) else np.shape(a)
    transform = _describe(_VALUE_TYPES[kind], result.dtype, shape, lengths, axes)
    if not transform.axes:
        return
    if (plan := cufft.get_current_plan()) is not None:
        _check(plan, transform)
        return
    cache = cache_of(_core.device_of(result))
    for step in [transform] if transform.fits_one_plan() else transform.by_axis():
        if cache.get(step) is None:
            cache[step] = step.plan()
