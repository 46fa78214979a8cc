"""The Fourier transforms, with SciPy's arguments and CuPy's plans."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Protocol

import gpupool.fft as _fft
from gpupool._core import asarray, ndarray
from gpupool._errors import UnsupportedError
from gpupool._lazy import load
from gpupool.scipy._arrays import floating

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from gpupool._core import _Operand
    from gpupool.cuda.cufft import Plan
    from gpupool.fft import _Ints, _Norm

    _Lengths = int | Sequence[int] | None


class _AlongAxis(Protocol):
    def __call__(
        self,
        x: _Operand,
        n: int | None = ...,
        axis: int = ...,
        norm: _Norm = ...,
        overwrite_x: bool = ...,
        workers: object = ...,
        *,
        plan: Plan | None = ...,
    ) -> ndarray: ...


class _OverAxes(Protocol):
    def __call__(
        self,
        x: _Operand,
        s: _Lengths = ...,
        axes: _Lengths = ...,
        norm: _Norm = ...,
        overwrite_x: bool = ...,
        workers: object = ...,
        *,
        plan: Plan | None = ...,
    ) -> ndarray: ...


def get_fft_plan(a: ndarray, shape: _Lengths = None, axes: _Lengths = None, value_type: str = "C2C") -> Plan:
    """Return a plan for transforming `a` along one axis, or along its first or last two or three.

    `shape` has the lengths of the signal along `axes`. `value_type` is "C2C", "R2C" or "C2R".
    """
    plan: Plan = load("gpupool.fft._planning").plan_for(a, shape, axes, value_type)
    return plan


def _planned(transform: Callable[..., ndarray], plan: Plan, *args: Any) -> ndarray:
    cufft = load("gpupool.cuda.cufft")
    if "hfft" in transform.__name__:
        raise UnsupportedError(f"{transform.__name__}: plans are not yet supported for the Hermitian transforms")
    if not isinstance(plan, cufft.Plan):
        raise ValueError(f"plan must come from get_fft_plan, and cannot be a {type(plan).__name__}")
    if cufft.get_current_plan() is not None:
        raise RuntimeError("a transform in a plan's `with` block cannot also take plan=")
    with plan:
        return transform(*args)


def _run(transform: Callable[..., ndarray], overwrite_x: bool, plan: Plan | None, x: _Operand, *args: Any) -> ndarray:
    if not isinstance(x, ndarray) or x.dtype.char == "e":
        x, overwrite_x = floating(x), False
    result = transform(x, *args) if plan is None else _planned(transform, plan, x, *args)
    # Programs count on SciPy and CuPy doing a complex transform in place when they may.
    if overwrite_x and (x.dtype, x.shape) == (result.dtype, result.shape) and x.dtype.kind == "c" and x.flags.writeable:
        x[...] = result
        return x
    return result


def _named_as(transform: Callable[..., ndarray], call: Any, name: str | None = None) -> Any:
    call.__name__ = call.__qualname__ = name or transform.__name__
    call.__doc__, call.__module__ = transform.__doc__, "gpupool.scipy.fft"
    return call


def _along_axis(transform: Callable[..., ndarray]) -> _AlongAxis:
    def call(
        x: _Operand,
        n: int | None = None,
        axis: int = -1,
        norm: _Norm = None,
        overwrite_x: bool = False,
        workers: object = None,
        *,
        plan: Plan | None = None,
    ) -> ndarray:
        return _run(transform, overwrite_x, plan, x, n, axis, norm)

    named: _AlongAxis = _named_as(transform, call)
    return named


def _over_axes(transform: Callable[..., ndarray], name: str, default_axes: _Ints) -> _OverAxes:
    def call(
        x: _Operand,
        s: _Lengths = None,
        axes: _Lengths = default_axes,
        norm: _Norm = None,
        overwrite_x: bool = False,
        workers: object = None,
        *,
        plan: Plan | None = None,
    ) -> ndarray:
        return _run(transform, overwrite_x, plan, x, s, axes, norm)

    named: _OverAxes = _named_as(transform, call, name)
    return named


def _hfftn(x: _Operand, s: _Ints, axes: _Ints, norm: _Norm) -> ndarray:
    """Return the real spectrum of a signal with Hermitian symmetry, given the first half of its last axis."""
    x = asarray(x)
    return _fft.irfftn(x.conj() if x.dtype.kind == "c" else x, s, axes, _fft._opposite(norm))


def _ihfftn(x: _Operand, s: _Ints, axes: _Ints, norm: _Norm) -> ndarray:
    """Return half of the signal that has this real spectrum."""
    return _fft.rfftn(x, s, axes, _fft._opposite(norm)).conj()


def _in_two_and_n_dimensions(transform: Callable[..., ndarray], stem: str) -> tuple[_OverAxes, _OverAxes]:
    return _over_axes(transform, f"{stem}2", (-2, -1)), _over_axes(transform, f"{stem}n", None)


fft, ifft = _along_axis(_fft.fft), _along_axis(_fft.ifft)
rfft, irfft = _along_axis(_fft.rfft), _along_axis(_fft.irfft)
hfft, ihfft = _along_axis(_fft.hfft), _along_axis(_fft.ihfft)
fft2, fftn = _in_two_and_n_dimensions(_fft.fftn, "fft")
ifft2, ifftn = _in_two_and_n_dimensions(_fft.ifftn, "ifft")
rfft2, rfftn = _in_two_and_n_dimensions(_fft.rfftn, "rfft")
irfft2, irfftn = _in_two_and_n_dimensions(_fft.irfftn, "irfft")
hfft2, hfftn = _in_two_and_n_dimensions(_hfftn, "hfft")
ihfft2, ihfftn = _in_two_and_n_dimensions(_ihfftn, "ihfft")
