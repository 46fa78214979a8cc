"""Order statistics, weighted means and covariance."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import all_axes, into, on_host, warn
from gpupool._core import WRAP, apply, asarray, ndarray
from gpupool._errors import UnsupportedError
from gpupool._manipulation import atleast_2d, expand_dims, moveaxis
from gpupool._numpy_versions import result_type

if TYPE_CHECKING:
    from gpupool._core import _Axes, _DType, _Operand


__all__ = ["average", "corrcoef", "cov", "median", "nanmedian", "percentile", "quantile"]

_OTHER_METHODS = (
    "inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf", "hazen", "weibull",
    "median_unbiased", "normal_unbiased",
)  # fmt: skip


def _sorted_rows(a: ndarray, axes: tuple[int, ...]) -> ndarray:
    """Return the array with `axes` joined into one at the end, and sorted along it."""
    moved = moveaxis(a, axes, range(a.ndim - len(axes), a.ndim))
    kept = moved.shape[: a.ndim - len(axes)]
    return _core.sort(moved.reshape(*kept, math.prod(moved.shape[len(kept) :])), -1, False)


def _poisoned(result: ndarray, rows: ndarray) -> ndarray:
    """Return the result, with NaN for each sorted row that has one."""
    return apply("where", (apply("isnan", (rows[..., -1],)), math.nan, result)) if rows.dtype.kind in "fc" else result


def median(
    a: _Operand, axis: _Axes = None, out: ndarray | None = None, overwrite_input: bool = False, keepdims: bool = False
) -> ndarray:
    """Return the median."""
    a = asarray(a)
    return into(out, _core.median(a, all_axes(axis, a.ndim), None, keepdims))


def nanmedian(
    a: _Operand, axis: _Axes = None, out: ndarray | None = None, overwrite_input: bool = False, keepdims: bool = False
) -> ndarray:
    """Return the median of the numbers."""
    a = asarray(a)
    if a.size == 0:
        return median(a, axis, out, keepdims=keepdims)
    axes = all_axes(axis, a.ndim)
    rows = _sorted_rows(a, axes)
    count = (~apply("isnan", (rows,))).sum(-1, keepdims=True)
    result = _core.take_along_axis(rows, (count - asarray([1, 0])) // 2, -1, WRAP).mean(-1)
    return into(out, expand_dims(result, axes) if keepdims else result)


def quantile(
    a: _Operand,
    q: _Operand,
    axis: _Axes = None,
    out: ndarray | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    interpolation: str | None = None,
) -> ndarray:
    """Return the values below which these fractions of the elements lie. `interpolation` is `method`'s old name."""
    a, fractions, method = asarray(a), np.asarray(on_host(q)), interpolation or method
    roundings: dict[str, Any] = {"lower": np.floor, "higher": np.ceil, "nearest": np.rint}
    if method not in ("linear", "midpoint", *roundings):
        error = UnsupportedError if method in _OTHER_METHODS else ValueError
        raise error(f"the methods are linear, lower, higher, midpoint and nearest, not {method!r}")
    if a.dtype.kind == "c":
        raise TypeError("a must be an array of real numbers")
    if a.dtype.kind == "b" and method not in roundings and fractions.dtype.kind == "f":
        raise TypeError(f"the method {method!r} cannot interpolate between bools")
    if fractions.ndim > 2:
        raise ValueError(f"q has {fractions.ndim} dimensions, but may have at most 2")
    if not np.all((fractions >= 0) & (fractions <= 1)):
        raise ValueError("Quantiles must be in the range [0, 1], and percentiles in [0, 100]")
    axes = all_axes(axis, a.ndim)
    rows = moveaxis(_sorted_rows(a, axes), -1, 0)
    if len(rows) == 0:
        raise IndexError("an empty array has no quantiles")
    places = fractions.astype(np.float64) * (len(rows) - 1)

    def at(positions: Any) -> ndarray:
        return rows[int(positions)] if places.ndim == 0 else _core.take(rows, asarray(positions, np.int64), 0, WRAP)

    if method in roundings or (method == "linear" and fractions.dtype.kind in "biu"):  # for 0 or 1 the dtype stays
        result = at(roundings.get(method, np.floor)(places)).copy()
    else:
        dtype = result_type(a.dtype, 1.0 if type(q) in (int, float) else result_type(fractions, 1.0))
        share = np.asarray(places % 1 if method == "linear" else (places % 1 > 0) / 2, dtype)
        # The step is from the nearer end, so that the result stays between the two.
        from_low = share < 0.5
        ends = np.floor(places), np.ceil(places)
        low, high, nearer = (
            asarray(at(end), a.dtype if a.dtype.kind == "f" else dtype) for end in (*ends, np.where(from_low, *ends))
        )
        weight = np.where(from_low, share, share - dtype.type(1))
        weight = weight.reshape(*weight.shape, *[1] * (rows.ndim - 1)) if weight.ndim else weight[()]
        # An element itself is exact, even if infinite.
        result = apply("where", (low == high, low, nearer + (high - low) * weight))
    result = _poisoned(result, moveaxis(rows, 0, -1))
    return into(out, expand_dims(result, [fractions.ndim + each for each in axes]) if keepdims else result)


def percentile(
    a: _Operand,
    q: _Operand,
    axis: _Axes = None,
    out: ndarray | None = None,
    overwrite_input: bool = False,
    method: str = "linear",
    keepdims: bool = False,
    *,
    interpolation: str | None = None,
) -> ndarray:
    """Return the values below which these percentages of the elements lie."""
    fractions = q / 100 if isinstance(q, int | float) else np.true_divide(on_host(q), 100)
    return quantile(a, fractions, axis, out, overwrite_input, interpolation or method, keepdims)


def average(
    a: _Operand, axis: _Axes = None, weights: _Operand | None = None, returned: bool = False, *, keepdims: bool = False
) -> Any:
    """Return the weighted mean, and if `returned` the sum of the weights too."""
    a = asarray(a)
    axes = all_axes(axis, a.ndim)
    if weights is None:
        mean = a.mean(axes, keepdims=keepdims)
        total = asarray(math.prod(a.shape[each] for each in axes), mean.dtype) if returned else mean
    else:
        w = asarray(weights)
        if w.shape != a.shape:
            if axis is None or w.shape != tuple(a.shape[each] for each in axes):
                raise ValueError(f"weights of shape {w.shape} do not fit axes {axis} of shape {a.shape}")
            w = moveaxis(w.reshape(*w.shape, *[1] * (a.ndim - w.ndim)), range(w.ndim), axes)
        w = asarray(w, np.result_type(a.dtype, w.dtype, np.float64 if a.dtype.kind in "biu" else bool))
        total = w.sum(axes, keepdims=keepdims)
        if not total.all():
            raise ZeroDivisionError("Weights sum to zero, can't be normalized")
        mean = (a * w).sum(axes, keepdims=keepdims) / total
    return (mean, _core.broadcast(total, mean.shape).copy()) if returned else mean


def _sample_weights(name: str, weights: _Operand, count: int) -> ndarray:
    w = asarray(weights, float)
    if w.shape != (count,):
        raise RuntimeError(f"{name} must be a vector of {count}, one for each observation, but has shape {w.shape}")
    if name == "fweights" and (w != w.round()).any():
        raise TypeError("fweights must be integer")
    if (w < 0).any():
        raise ValueError(f"{name} cannot be negative")
    return w


def cov(
    m: _Operand,
    y: _Operand | None = None,
    rowvar: bool = True,
    bias: bool = False,
    ddof: int | None = None,
    fweights: _Operand | None = None,
    aweights: _Operand | None = None,
    *,
    dtype: _DType = None,
) -> ndarray:
    """Return the covariance matrix. Checking weights means a wait."""
    parts = [asarray(part) for part in (m, y) if part is not None]
    if any(part.ndim > 2 for part in parts):
        raise ValueError("the data has more than 2 dimensions")
    if ddof is not None and ddof != int(ddof):
        raise ValueError(f"ddof must be an integer, not {ddof}")
    ddof = int(not bias) if ddof is None else ddof
    dtype = dtype or np.result_type(*(part.dtype for part in parts), np.float64)
    blocks = [atleast_2d(part if rowvar else part.T) for part in parts]
    if len(blocks[0]) == 0:
        return _core.empty((0, 0), float)
    if y is not None and not rowvar and len(atleast_2d(parts[1])) == 1:  # NumPy leaves a single row of y as it is
        blocks[1] = atleast_2d(parts[1])
    rows = _core.concatenate(blocks, 0, dtype)
    count = rows.shape[1]
    if fweights is None and aweights is None:
        rows -= rows.mean(1, keepdims=True)
        weighted, freedom = rows, count - ddof
    else:
        repeats = 1 if fweights is None else _sample_weights("fweights", fweights, count)
        trust = 1 if aweights is None else _sample_weights("aweights", aweights, count)
        w = asarray(repeats * trust)
        rows -= average(rows, 1, w, keepdims=True)
        weighted, freedom = rows * w, (w.sum() - ddof * (w * trust).sum() / w.sum()).item()
    if freedom <= 0:
        warn("Degrees of freedom <= 0 for slice", RuntimeWarning)
    return (rows @ weighted.T.conj() / max(freedom, 0)).squeeze()


def corrcoef(
    x: _Operand,
    y: _Operand | None = None,
    rowvar: bool = True,
    bias: object = None,
    ddof: object = None,
    *,
    dtype: _DType = None,
) -> ndarray:
    """Return the matrix of correlation coefficients, in which `bias` and `ddof` cancel."""
    result = cov(x, y, rowvar, dtype=dtype)
    if result.ndim == 0:
        return result / result
    spread = apply("sqrt", (result.diagonal().real,))
    result = result / spread[:, None] / spread
    for part in (result.real, result.imag):
        part.clip(-1, 1, out=part)
    return result
