"""Derivatives, integrals, interpolation and unwrapping of sampled functions."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import all_axes, inexact, one_axis
from gpupool._core import WRAP, apply, asarray, ndarray
from gpupool._manipulation import moveaxis
from gpupool._math import where
from gpupool._numpy_versions import result_type
from gpupool._reductions import diff

if TYPE_CHECKING:
    from gpupool._core import _Axes, _Operand

__all__ = ["gradient", "interp", "trapezoid", "unwrap"]


def trapezoid(y: _Operand, x: _Operand | None = None, dx: float = 1.0, axis: int = -1) -> ndarray:
    """Return the integral, by the trapezoidal rule."""
    y = moveaxis(y, one_axis(axis), -1)
    steps = dx if x is None else diff(x if asarray(x).ndim == 1 else moveaxis(x, axis, -1))
    return (steps * (y[..., 1:] + y[..., :-1]) / 2.0).sum(-1)


def _spacing(given: Any, length: int) -> Any:
    """Return the distance between samples: a number or an array of no dimensions, or else each gap."""
    if np.ndim(given) == 0:
        return given
    places = asarray(given)
    if places.shape != (length,):
        raise ValueError(f"the coordinates along an axis of {length} must be a vector as long, not {places.shape}")
    gaps = diff(inexact(places))
    return gaps[0] if gaps.size and (gaps == gaps[0]).all() else gaps


def _parabola_slope(f: ndarray, first: Any, second: Any, at: int) -> ndarray:
    """Return the slope at point 0, 1 or 2 of the parabola through each three samples, which have these two gaps."""
    both = first + second
    weights = (
        (-(first + both) / (first * both), both / (first * second), -first / (second * both)) if at == 0
        else (-second / (first * both), (second - first) / (first * second), first / (second * both)) if at == 1
        else (second / (first * both), -both / (first * second), (second + both) / (second * both))
    )  # fmt: skip
    return asarray(weights[0] * f[..., :-2] + weights[1] * f[..., 1:-1] + weights[2] * f[..., 2:])


def _divide_into(out: ndarray, rise: ndarray, run: Any) -> None:
    if np.iscomplexobj(run):  # an assignment may drop an imaginary part, whereas `out=` may not
        out[...] = rise / run
    else:
        apply("divide", (rise, run), out)


def _derivative(f: ndarray, slope: ndarray, gaps: Any, edge_order: int) -> None:
    """Write the derivative along the last axis into `slope`."""
    if np.ndim(gaps) == 0:
        _divide_into(slope[..., 1:-1], f[..., 2:] - f[..., :-2], 2.0 * gaps)
        head = tail = [gaps, gaps]
    else:
        slope[..., 1:-1] = _parabola_slope(f, gaps[:-1], gaps[1:], 1)
        head, tail = [*gaps[:2]], [*gaps[-2:]]
    if edge_order == 1:
        _divide_into(slope[..., 0], f[..., 1] - f[..., 0], head[0])
        _divide_into(slope[..., -1], f[..., -1] - f[..., -2], tail[-1])
    else:
        slope[..., :1] = _parabola_slope(f[..., :3], head[0], head[1], 0)
        slope[..., -1:] = _parabola_slope(f[..., -3:], tail[0], tail[1], 2)


def gradient(f: _Operand, *varargs: _Operand, axis: _Axes = None, edge_order: int = 1) -> Any:
    """Return the derivatives along some axes, given a spacing or coordinates for each. Coordinates mean a wait."""
    if (f := asarray(f)).dtype.kind == "b":
        raise TypeError("bools cannot be subtracted, and so have no gradient")
    f = inexact(f)
    axes = all_axes(axis, f.ndim)
    if not varargs or (len(varargs) == 1 and np.ndim(varargs[0]) == 0):  # type: ignore[arg-type]
        varargs = (varargs or (1.0,)) * len(axes)
    if len(varargs) != len(axes):
        raise TypeError("invalid number of arguments")
    if edge_order not in (1, 2):
        raise ValueError(f"edge_order must be 1 or 2, not {edge_order}")
    results = []
    for which, given in zip(axes, varargs, strict=True):
        if f.shape[which] <= edge_order:
            raise ValueError(f"this gradient needs at least {edge_order + 1} elements along each axis")
        results.append(slope := _core.empty(f.shape, f.dtype, f))
        _derivative(f.swapaxes(which, -1), slope.swapaxes(which, -1), _spacing(given, f.shape[which]), edge_order)
    return results[0] if len(results) == 1 else tuple(results)


def _single_value(value: _Operand, like: ndarray) -> ndarray:
    """Return the value as an array of no dimensions, with the dtype and the device of `like`."""
    single = _core.empty((), like.dtype, like)
    single[...] = value
    return single


def interp(
    x: _Operand,
    xp: _Operand,
    fp: _Operand,
    left: _Operand | None = None,
    right: _Operand | None = None,
    period: float | None = None,
) -> ndarray:
    """Interpolate linearly between points whose `xp` increase, or with a period, lie in any order."""
    x, xp, fp = asarray(x), asarray(xp).astype(np.float64, casting="safe", copy=False), asarray(fp)
    fp = asarray(fp, np.promote_types(fp.dtype, np.float64))
    if period is not None:
        if (period := abs(period)) == 0:
            raise ValueError("period must be a non-zero value")
        if xp.ndim != 1 or xp.shape != fp.shape:
            raise ValueError(f"xp and fp must be vectors of one length, but have shapes {xp.shape} and {fp.shape}")
        x, xp, left, right = x.astype(np.float64, casting="safe", copy=False) % period, xp % period, None, None
        order = _core.argsort(xp, 0, False)
        xp, fp = (_core.take(points, order, 0, WRAP) for points in (xp, fp))
        xp = _core.concatenate([xp[-1:] - period, xp, xp[:1] + period], 0)
        fp = _core.concatenate([fp[-1:], fp, fp[:1]], 0)
    beyond = [None if value is None else _single_value(value, fp) for value in (left, right)]
    if fp.dtype.kind != "c":
        return _core.interp(x, xp, fp, *beyond)
    result = _core.empty(x.shape, fp.dtype, x)
    for part in ("real", "imag"):  # an infinity in one part must not spoil the other
        ends = [None if value is None else getattr(value, part) for value in beyond]
        setattr(result, part, _core.interp(x, xp, getattr(fp, part), *ends))
    return result


def unwrap(p: _Operand, discont: float | None = None, axis: int = -1, *, period: float = 2 * np.pi) -> ndarray:
    """Return phases with whole periods added, so that no step is more than half of one."""
    p = asarray(p)
    result = p.astype(result_type(p.dtype, period))
    whole = result.dtype.kind in "iu"
    half = period // 2 if whole else period / 2
    steps = diff(p.swapaxes(one_axis(axis), -1))  # as in NumPy, those of unsigned integers wrap around
    least = (steps + half) % period - half
    if not whole or period % 2 == 0:  # a step of half a period keeps its direction
        least = where((least == -half) & (steps > 0), half, least)
    turns = where(abs(steps) < (period / 2 if discont is None else discont), 0, least - steps).cumsum(-1)
    result.swapaxes(axis, -1)[..., 1:] += turns
    return result
