"""Making ranges, grids, special matrices and windows."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any, Literal, overload

import numpy as np

import gpupool
from gpupool._common import OnDevice, on_host
from gpupool._core import apply, asarray, broadcast, concatenate, ndarray, sequence, triangle
from gpupool._creation import ones, zeros
from gpupool._dtypes import result_type
from gpupool._manipulation import moveaxis

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from gpupool._core import _DType, _Operand

__all__ = [
    "arange", "bartlett", "blackman", "diag", "diagflat", "eye", "fromfunction", "hamming", "hanning", "identity",
    "indices", "kaiser", "linspace", "logspace", "meshgrid", "mgrid", "ogrid", "tri", "tril", "triu", "vander",
]  # fmt: skip


def arange(start: Any, stop: Any = None, step: Any = 1, dtype: _DType = None, *, device: object = None) -> ndarray:
    """Return the values from `start` up to but not including `stop`, `step` apart."""
    if device is not None:
        with OnDevice(device):
            return arange(start, stop, step, dtype)
    given = (*((0, start) if stop is None else (start, stop)), 1 if step is None else step)
    start, stop, step = (each if type(each) in (int, float) else np.asarray(on_host(each)).item() for each in given)
    if step == 0:
        raise ZeroDivisionError("arange: the step is zero")
    whole = isinstance(start, int) and isinstance(stop, int) and isinstance(step, int)
    span = -((start - stop) // step) if whole else (stop - start) / step
    if not math.isfinite(span):
        raise ValueError(f"arange: cannot count from {start} to {stop} in steps of {step}")
    # A step so long that the quotient vanishes still leaves the first element.
    count = max(math.ceil(span), int(start < stop if step > 0 else start > stop))
    if dtype is None:
        if whole and min(start, stop, step) >= -(2**63) and max(start, stop, step) < 2**63:
            return sequence(np.int64, count, start, step)
        dtype = np.float64
    dtype = np.dtype(dtype)
    if dtype.kind == "b" and count > 2:
        raise TypeError("arange: a range of bools has at most two elements")
    # NumPy casts the first two elements, and takes the step from those.
    leading = np.array([start, start + step if count > 1 else start] if count else [0, 0], dtype)
    first, second = leading.real.tolist()
    if dtype.kind in "iu":
        return sequence(dtype, count, first % 2**64, (second - first) % 2**64)
    return sequence(dtype, count, float(first), float(second - first))


@overload
def linspace(
    start: _Operand,
    stop: _Operand,
    num: int = ...,
    endpoint: bool = ...,
    retstep: Literal[False] = ...,
    dtype: _DType = ...,
    axis: int = ...,
    *,
    device: object = ...,
) -> ndarray: ...
@overload
def linspace(
    start: _Operand,
    stop: _Operand,
    num: int = ...,
    endpoint: bool = ...,
    *,
    retstep: Literal[True],
    dtype: _DType = ...,
    axis: int = ...,
    device: object = ...,
) -> tuple[ndarray, ndarray]: ...
def linspace(
    start: _Operand,
    stop: _Operand,
    num: int = 50,
    endpoint: bool = True,
    retstep: bool = False,
    dtype: _DType = None,
    axis: int = 0,
    *,
    device: object = None,
) -> ndarray | tuple[ndarray, ndarray]:
    """Return `num` evenly spaced values from `start` to `stop`."""
    with OnDevice(device):
        return _linspace(start, stop, num, endpoint, retstep, dtype, axis)


def _linspace(
    start: _Operand, stop: _Operand, num: int, endpoint: bool, retstep: bool, dtype: _DType, axis: int
) -> ndarray | tuple[ndarray, ndarray]:
    if (num := operator.index(num)) < 0:
        raise ValueError(f"Number of samples, {num}, must be non-negative.")
    ends = [value if isinstance(value, int | float | complex) else asarray(value) for value in (start, stop)]
    natural = result_type(*ends, 1.0)
    # Numbers stay on the host, as NumPy's scalars, which saves their uploads.
    first, last = (asarray(end, natural) if isinstance(end, ndarray) else natural.type(end) for end in ends)
    intervals = num - 1 if endpoint else num
    with np.errstate(all="ignore"):
        span = last - first
        step = span / intervals if intervals > 0 else span * math.nan
    if isinstance(step, np.float64) and 0 < abs(step) < math.inf:
        values = sequence(natural, num, float(first), step)
    else:
        counts = arange(num, dtype=natural).reshape(-1, *[1] * step.ndim)
        if isinstance(vanishes := (step == 0).any(), ndarray):  # the step may underflow where the span does not
            values = apply("where", (vanishes, counts / intervals * span, counts * step)) + first
        else:
            values = (counts / intervals * span if vanishes else counts * step) + first
        values[:1] = first
    if endpoint and num > 1:
        values[-1] = last
    if dtype is not None and np.dtype(dtype).kind in "iu":
        values = apply("floor", (values,))
    values = asarray(moveaxis(values, 0, axis), natural if dtype is None else dtype)
    return (values, asarray(step, natural)) if retstep else values


def logspace(
    start: _Operand,
    stop: _Operand,
    num: int = 50,
    endpoint: bool = True,
    base: float = 10.0,
    dtype: _DType = None,
    axis: int = 0,
) -> ndarray:
    """Return `base` to the powers that linspace gives."""
    return asarray(base ** linspace(start, stop, num, endpoint, axis=axis), dtype)


def meshgrid(*xi: _Operand, copy: bool = True, sparse: bool = False, indexing: str = "xy") -> tuple[ndarray, ...]:
    """Return each vector, spread along the others' axes."""
    if indexing not in ("xy", "ij"):
        raise ValueError("Valid values for `indexing` are 'xy' and 'ij'.")
    axes = list(range(len(xi)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    grids = [
        asarray(x).reshape([-1 if axis == own else 1 for axis in sorted(axes)]) for x, own in zip(xi, axes, strict=True)
    ]
    if not sparse:
        grids = [broadcast(grid, [grids[axis].size for axis in axes]) for grid in grids]
    return tuple(grid.copy() if copy else grid for grid in grids)


def indices(dimensions: Sequence[int], dtype: _DType = int) -> ndarray:
    """Return the coordinates of each element of an array of this shape."""
    lengths = [*map(operator.index, dimensions)]
    if min(lengths, default=0) < 0:
        raise ValueError(f"negative dimensions are not allowed: {tuple(lengths)}")
    grids = meshgrid(*(arange(length, dtype=dtype) for length in lengths), copy=False, indexing="ij")
    return concatenate([grid[None] for grid in grids], 0) if grids else zeros(0, dtype)


class _Grid:
    """Indexed with slices, it gives a mesh. An imaginary step counts the points."""

    def __init__(self, sparse: bool) -> None:
        self._sparse = sparse

    def __getitem__(self, key: slice | tuple[slice, ...]) -> Any:
        if isinstance(key, slice):
            start = 0 if key.start is None else key.start
            if np.ndim(start) or np.ndim(key.stop):
                raise TypeError("the ends of a grid's slice must be numbers, not arrays")
            if np.iscomplexobj(key.step):
                return linspace(start, key.stop, int(abs(key.step)))
            return arange(start, key.stop, key.step)
        lines = [self[item] for item in key]
        dtype = np.result_type(*(line.dtype for line in lines))
        grids = meshgrid(*(asarray(line, dtype) for line in lines), copy=False, sparse=self._sparse, indexing="ij")
        return grids if self._sparse else concatenate([grid[None] for grid in grids], 0)


mgrid, ogrid = _Grid(sparse=False), _Grid(sparse=True)


def eye(
    N: int, M: int | None = None, k: int = 0, dtype: _DType = None, order: str = "C", *, device: object = None
) -> ndarray:
    """Return a matrix with ones on diagonal `k`."""
    result = zeros((N, N if M is None else M), dtype, order, device=device)
    result.diagonal(k).fill(1)
    return result


def identity(n: int, dtype: _DType = None) -> ndarray:
    """Return the identity matrix."""
    return eye(n, dtype=dtype)


def diag(v: _Operand, k: int = 0) -> ndarray:
    """Return a matrix's diagonal `k`, or the matrix that has a vector there."""
    v = asarray(v)
    if v.ndim not in (1, 2):
        raise ValueError("Input must be 1- or 2-d.")
    return v.diagonal(k) if v.ndim == 2 else diagflat(v, k)


def diagflat(v: _Operand, k: int = 0) -> ndarray:
    """Return the matrix that has the flattened `v` on diagonal `k`."""
    v = asarray(v).reshape(-1)
    result = zeros((v.size + abs(k),) * 2, v.dtype)
    result.diagonal(k)[...] = v
    return result


def tril(m: _Operand, k: int = 0) -> ndarray:
    """Return a copy with zeros above diagonal `k`."""
    return triangle(asarray(m), False, k)


def triu(m: _Operand, k: int = 0) -> ndarray:
    """Return a copy with zeros below diagonal `k`."""
    return triangle(asarray(m), True, k)


def tri(N: int, M: int | None = None, k: int = 0, dtype: _DType = None) -> ndarray:
    """Return a matrix with ones at and below diagonal `k`."""
    return tril(broadcast(ones((), dtype), (N, N if M is None else M)), k)


def _steps_from_middle(length: int) -> ndarray:
    """Return twice each position's distance from the middle. These are exact, so a window of them is symmetric."""
    return sequence(np.float64, length, 1 - length, 2)


def _window(length: int, constant: float, first: float, second: float = 0) -> ndarray:
    """Return a sum of a constant and two harmonics."""
    if length <= 1:
        return ones(max(length, 0))
    cosines = apply("cos", (_steps_from_middle(length) * (math.pi / (length - 1)),))
    if not second:
        return constant + first * cosines
    return constant - second + cosines * (first + 2 * second * cosines)  # since cos(2x) is 2 cos(x)**2 - 1


def hanning(M: int) -> ndarray:
    """Return the Hann window."""
    return _window(M, 0.5, 0.5)


def hamming(M: int) -> ndarray:
    """Return the Hamming window."""
    return _window(M, 0.54, 0.46)


def blackman(M: int) -> ndarray:
    """Return the Blackman window."""
    return _window(M, 0.42, 0.5, 0.08)


def bartlett(M: int) -> ndarray:
    """Return the triangular window that is zero at both ends."""
    return ones(max(M, 0)) if M <= 1 else 1 - abs(_steps_from_middle(M)) / (M - 1)


def kaiser(M: int, beta: float) -> ndarray:
    """Return the Kaiser window."""
    if M <= 1:
        return ones(max(M, 0))
    places = _steps_from_middle(M) / (M - 1)
    return gpupool.i0(beta * apply("sqrt", (1 - places * places,))) / gpupool.i0(asarray(beta, float))


def vander(x: _Operand, N: int | None = None, increasing: bool = False) -> ndarray:
    """Return the powers of a vector's elements, as columns."""
    x = asarray(x)
    if x.ndim != 1:
        raise ValueError("x must be a one-dimensional array or sequence.")
    factors = broadcast(x[:, None], (x.size, x.size if N is None else N)).astype(
        np.promote_types(x.dtype, int), order="C"
    )
    factors[:, :1] = 1
    return factors.cumprod(1) if increasing else factors.cumprod(1)[:, ::-1].copy()


def fromfunction(
    function: Callable[..., ndarray], shape: Sequence[int], *, dtype: _DType = float, **kwargs: Any
) -> ndarray:
    """Return what a function makes of the arrays of every element's coordinates."""
    return function(*indices(shape, dtype), **kwargs)
