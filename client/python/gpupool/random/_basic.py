"""Uniform and normal numbers, integers, permutations and choices: the base of both kinds of generator."""

from __future__ import annotations

import math
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import into, normalize_axis_index
from gpupool._core import CLIP, WRAP, apply, asarray, ndarray
from gpupool._lazy import load
from gpupool.random._bits import shape_for

if TYPE_CHECKING:
    from gpupool._core import _DType, _Operand
    from gpupool.random._bits import BitGenerator, Size

_MOST_TO_SHUFFLE = 2**20  # a small sample of more items than this is drawn without shuffling them all


def as_parameter(value: Any) -> Any:
    """Return a Python number, or an array. Values that are on the host stay there, so that checking needs no wait."""
    if type(value) in (int, float):
        return value
    try:
        values = value if isinstance(value, ndarray) else np.asarray(value)
    except TypeError:  # a list of gpupool arrays
        values = asarray(value)
    if values.dtype.kind not in "biuf":
        raise TypeError(f"a distribution's parameter must be real, not {values.dtype}")
    return values.item() if isinstance(values, np.ndarray) and values.ndim == 0 else values


def refuse(wrong: Any, message: str) -> None:
    """Raise ValueError if any of the truth values is set. If they are on the device, this waits."""
    if wrong if isinstance(wrong, bool) else wrong.any():
        raise ValueError(message)


def real_dtype(dtype: _DType) -> np.dtype[Any]:
    if (found := np.dtype(float if dtype is None else dtype)).kind != "f":
        raise TypeError(f"random real numbers are float16, float32 or float64, not {found}")
    return found


def size_of(size: Size, dtype: _DType, out: ndarray | None) -> Size:
    """Return the size to draw, having checked that `out` suits it."""
    if out is None:
        return size
    if out.dtype != real_dtype(dtype):
        raise TypeError(f"out is an array of {out.dtype}, but dtype is {real_dtype(dtype)}")
    return out.shape if size is None else size


def _stretched(values: ndarray, scale: Any, shift: Any) -> ndarray:
    """Return `values * scale + shift`, computed in place. The usual numbers, 1 and 0, take no job."""
    if not isinstance(scale, int | float) or scale != 1:
        values *= scale
    if not isinstance(shift, int | float) or shift != 0:
        values += shift
    return values


class Basic:
    bit_generator: BitGenerator

    def random(self, size: Size = None, dtype: _DType = float, out: ndarray | None = None) -> ndarray:
        """Return numbers from 0 up to but not including 1."""
        size = size_of(size, dtype, out)
        return into(out, self.bit_generator._uniform(() if size is None else size, real_dtype(dtype)))

    def standard_normal(self, size: Size = None, dtype: _DType = float, out: ndarray | None = None) -> ndarray:
        """Return normal numbers with mean 0 and variance 1."""
        size = size_of(size, dtype, out)
        return into(out, self.bit_generator._normal(() if size is None else size, real_dtype(dtype)))

    def standard_exponential(
        self, size: Size = None, dtype: _DType = float, method: str = "inv", out: ndarray | None = None
    ) -> ndarray:
        """Return exponential numbers with mean 1. Either `method` inverts the distribution function."""
        if method not in ("inv", "zig"):
            raise ValueError(f"method must be 'inv' or 'zig', not {method!r}")
        return into(out, -apply("log1p", (-self.random(size_of(size, dtype, out), dtype),)))

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Size = None, dtype: _DType = float) -> ndarray:
        """Return numbers spread evenly from `low` to `high`."""
        low, high = (each if isinstance(each, int | float) else asarray(each, float) for each in (low, high))
        width = high - low
        if not (apply("isfinite", (width,)).all() if isinstance(width, ndarray) else math.isfinite(width)):
            raise OverflowError(f"the range from {low} to {high} is not finite")
        values = self.random(shape_for(None, low, high) if size is None else size, dtype)
        return _stretched(values, width, low)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Size = None, dtype: _DType = float) -> ndarray:
        """Return normal numbers with mean `loc` and standard deviation `scale`."""
        refuse((scale := as_parameter(scale)) < 0, "scale < 0")
        return _stretched(
            self.standard_normal(shape_for(None, loc, scale) if size is None else size, dtype), scale, loc
        )

    def lognormal(self, mean: Any = 0.0, sigma: Any = 1.0, size: Size = None, dtype: _DType = float) -> ndarray:
        """Return numbers whose logarithms are normal."""
        return apply("exp", (self.normal(mean, sigma, size, dtype),))

    def exponential(self, scale: Any = 1.0, size: Size = None, dtype: _DType = float) -> ndarray:
        """Return exponential numbers with mean `scale`."""
        refuse((scale := as_parameter(scale)) < 0, "scale < 0")
        return _stretched(self.standard_exponential(np.shape(scale) if size is None else size, dtype), scale, 0)

    def bytes(self, length: int) -> Any:
        """Return random bytes, on the host."""
        return self._integers(256, None, length, np.uint8, False).tobytes()

    def _integers(self, low: Any, high: Any, size: Size, dtype: _DType, endpoint: bool) -> ndarray:
        low, high = map(as_parameter, (0, low) if high is None else (low, high))
        dtype = np.dtype(int if dtype is None else dtype)
        if isinstance(low, int | float) and isinstance(high, int | float):
            shape = () if size is None else size
            return self.bit_generator._integers(int(low), int(high) - (not endpoint), shape, dtype)
        least, most = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype.name).min, np.iinfo(dtype.name).max)
        low, high = map(_whole, (low, high))
        refuse(low > high if endpoint else low >= high, "there is no integer between the bounds")
        refuse((low < least) | ((high if endpoint else high - 1) > most), f"a bound is out of range for {dtype}")
        last = (high if isinstance(high, int) else high.astype(np.uint64)) - (not endpoint)
        return self.bit_generator._draw("integer", [low, last], shape_for(size, low, high), dtype)

    def _order(self, count: int) -> ndarray:
        return _core.argsort(self.bit_generator._integers(0, 2**64 - 1, count, np.uint64), 0, False)

    def permutation(self, x: _Operand, axis: int = 0) -> ndarray:
        """Return an array shuffled along an axis, or the integers below `x` in a random order."""
        if isinstance(x, int | np.integer):
            return self._order(int(x))
        x = asarray(x)
        return _core.take(x, self._order(x.shape[normalize_axis_index(axis, x.ndim)]), axis, WRAP)

    def shuffle(self, x: ndarray, axis: int = 0) -> None:
        """Shuffle an array along an axis, in place."""
        if not isinstance(x, ndarray):
            raise TypeError(f"shuffle takes a gpupool array, not {type(x).__name__}")
        if x.ndim == 0:
            raise TypeError("shuffle takes an array that has an axis")
        x[...] = self.permutation(x, axis)

    def _distinct(self, count: int, wanted: int) -> ndarray:
        """Return distinct integers below `count`, in a random order."""
        if count <= max(_MOST_TO_SHUFFLE, 8 * wanted):
            return self._order(count)[:wanted]
        while True:
            draws = self._integers(count, None, wanted + wanted // 4 + 32, int, False)
            firsts = load("gpupool._sorting").unique(draws, return_index=True)[1]
            if firsts.size >= wanted:
                return _core.take(draws, _core.sort(firsts, 0, False)[:wanted], 0, WRAP)

    def _weighted(self, count: int, shape: tuple[int, ...], replace: bool, p: ndarray) -> ndarray:
        tolerance = math.sqrt(np.finfo(p.dtype if p.dtype.kind == "f" else float).eps)
        p = asarray(p, float)
        if p.shape != (count,) or not ((p >= 0).all() & (abs(p.sum() - 1) <= tolerance)):
            raise ValueError(f"p must be {count} probabilities that sum to 1")
        if replace:
            totals = p.cumsum()
            return _core.searchsorted(totals / totals[-1], self.random(shape), True)
        if int((p > 0).sum()) < math.prod(shape):
            raise ValueError("Fewer non-zero entries in p than size")
        # In a race of exponential waiting times, each item is next in proportion to its probability.
        return _core.argsort(self.standard_exponential(count) / p, 0, False)[: math.prod(shape)]

    def choice(
        self,
        a: _Operand,
        size: Size = None,
        replace: bool = True,
        p: _Operand | None = None,
        axis: int = 0,
        shuffle: bool = True,
    ) -> ndarray:
        """Return elements of an array, or integers below `a`, drawn evenly or with probabilities `p`."""
        items = asarray(a) if np.ndim(a) else None  # type: ignore[arg-type]
        try:
            count = operator.index(a) if items is None else items.shape[normalize_axis_index(axis, items.ndim)]  # type: ignore[arg-type]
        except TypeError:
            raise ValueError(f"choice takes an array or an integer, not {a!r}") from None
        shape = shape_for(size)
        wanted = math.prod(shape)
        if count < (min(wanted, 1) if replace else wanted):
            raise ValueError(f"cannot draw {wanted} from {count}{'' if replace else ' without replacement'}")
        if p is not None:
            places = self._weighted(count, shape, replace, asarray(p))
        else:
            places = (
                self._integers(max(count, 1), None, shape, int, False) if replace else self._distinct(count, wanted)
            )
        return places.reshape(shape) if items is None else _core.take(items, places.reshape(shape), axis, CLIP)


def _whole(bound: Any) -> Any:
    if isinstance(bound, int | float):
        return int(bound)
    return bound if bound.dtype.kind in "iu" else bound.astype(np.int64)
