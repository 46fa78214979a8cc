"""The classes of the elementwise functions, with the arguments, methods and attributes of NumPy's ufuncs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import along, cast_safely, check_cast, fold, into, normalize_axis_index, one_axis
from gpupool._core import WRAP, apply, asarray, broadcast, ndarray
from gpupool._numpy_versions import result_type, ufunc_named

if TYPE_CHECKING:
    from collections.abc import Callable

    from gpupool._core import _Axes, _DType, _Key, _Operand

    _Out = ndarray | tuple[ndarray] | None


def _store(out: ndarray | None, result: ndarray, casting: str, where: _Operand) -> ndarray:
    """Return the result, or else `out` with the result written to it where a mask is true."""
    mask = None if where is True else cast_safely(where, np.dtype(bool))
    if out is None:
        return result if mask is None else apply("where", (mask, result, result))
    if not isinstance(out, ndarray):
        raise TypeError(f"out must be a gpupool array, not {type(out).__name__}")
    if mask is None:
        return into(out, broadcast(result, out.shape), casting)
    check_cast(result.dtype, out.dtype, casting)
    return apply("where", (mask, asarray(result, out.dtype), out), out)


def _whole(values: _Operand, dtype: np.dtype[Any], function: str) -> _Operand:
    """Return `at`'s values for an integer array. Refuse fractions, which NumPy drops only after combining."""
    if isinstance(values, int):
        return values
    if isinstance(values, float | np.floating) and values.is_integer():
        return int(values)
    array = asarray(values)
    if array.size == 0 or array.dtype.kind not in "fc":
        return array
    if array.dtype.kind == "f" and not function.startswith("bitwise"):
        converted = array.astype(dtype)
        wanted = apply("trunc", (array,)) if function in ("maximum", "minimum", "fmax", "fmin") else array
        if (converted == wanted).all():
            return converted
    raise TypeError(f"at cannot combine {array.dtype} into an array of {dtype}; cast one of them first")


class ufunc:
    """An elementwise function, with NumPy's broadcasting and promotion."""

    nin: int
    nout = 1
    signature = None

    def __init__(self, name: str) -> None:
        self.__name__ = self.name = name
        self.__doc__ = f"As numpy.{name}."
        self.__module__ = "gpupool"  # where pickle looks for it

    def __repr__(self) -> str:
        return f"<ufunc {self.name!r}>"

    def __reduce__(self) -> str:
        return self.name

    @property
    def nargs(self) -> int:
        return self.nin + self.nout

    @property
    def identity(self) -> Any:
        return ufunc_named(self.name).identity

    @property
    def types(self) -> list[str]:
        """The loops, as NumPy spells them."""
        return [loop for loop in dict.fromkeys(ufunc_named(self.name).types) if set(loop) <= set("?bBhHiIlLqQefdFD->")]

    @property
    def ntypes(self) -> int:
        return len(self.types)


class _Functor(ufunc):
    """A function that the daemon has."""

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._gives = _core.gives(name)

    def _call(self, inputs: tuple[_Operand, ...], out: _Out, where: _Operand, dtype: _DType, casting: str) -> ndarray:
        if isinstance(out, tuple):
            (out,) = out
        if dtype is not None:
            inputs = tuple(self._cast(value, np.dtype(dtype), casting) for value in inputs)
        if where is True and (out is None or casting == "same_kind"):
            return apply(self.name, inputs, out)
        return _store(out, apply(self.name, inputs), casting, where)

    def _cast(self, value: _Operand, dtype: np.dtype[Any], casting: str) -> _Operand:
        if dtype.kind == "b" and self._gives == _core.GIVES_BOOL:
            return value  # the dtype is the result's, which says nothing of the inputs'
        if type(value) in (bool, int, float, complex):
            check_cast(result_type(value, dtype), dtype, casting)  # type: ignore[arg-type]
            return dtype.type(value)  # type: ignore[no-any-return]
        value = asarray(value)
        if self._gives == _core.GIVES_REAL and value.dtype.kind == "c":
            dtype = np.promote_types(dtype, np.complex64)
        check_cast(value.dtype, dtype, casting)
        return asarray(value, dtype)


class Unary(_Functor):
    nin = 1

    def __call__(
        self,
        x: _Operand,
        /,
        out: _Out = None,
        *,
        where: _Operand = True,
        dtype: _DType = None,
        casting: str = "same_kind",
    ) -> ndarray:
        if out is None and dtype is None and where is True:
            return apply(self.name, (x,))
        return self._call((x,), out, where, dtype, casting)


class Binary(_Functor):
    nin = 2

    def __call__(
        self,
        x1: _Operand,
        x2: _Operand,
        /,
        out: _Out = None,
        *,
        where: _Operand = True,
        dtype: _DType = None,
        casting: str = "same_kind",
    ) -> ndarray:
        if out is None and dtype is None and where is True:
            return apply(self.name, (x1, x2))
        return self._call((x1, x2), out, where, dtype, casting)

    def reduce(
        self,
        array: _Operand,
        axis: _Axes = 0,
        dtype: _DType = None,
        out: ndarray | None = None,
        keepdims: bool = False,
        initial: Any = None,
        where: _Operand = True,
    ) -> ndarray:
        """Combine the elements along some axes."""
        return into(out, fold(self.name, array, axis, dtype, keepdims, initial, where))

    def accumulate(self, array: _Operand, axis: int = 0, dtype: _DType = None, out: ndarray | None = None) -> ndarray:
        """Return the running totals along an axis."""
        return into(out, _core.accumulate(self.name, asarray(array), one_axis(axis), dtype))

    def reduceat(
        self, array: _Operand, indices: _Operand, axis: int = 0, dtype: _DType = None, out: ndarray | None = None
    ) -> ndarray:
        """Combine the elements from each index up to the next. It waits, to learn how many there are."""
        a, starts = asarray(array), cast_safely(indices, np.dtype(np.int64))
        axis = normalize_axis_index(axis, a.ndim)
        if starts.ndim != 1:
            raise ValueError(f"the indices must be a vector, but have shape {starts.shape}")
        if not _core.is_within(starts, 0, a.shape[axis] - 1):
            raise IndexError(f"reduceat: an index is out of bounds for axis {axis} with size {a.shape[axis]}")
        totals = _core.reduce(self.name, _core.take(a, starts, axis, WRAP)[None], 0, dtype, False)
        ends = _core.concatenate([starts, asarray([a.shape[axis]])], 0)[1:]
        # The elements after each segment's first are numbered, and each is combined into its segment's total.
        counts = apply("maximum", (ends - starts - 1, 0))
        passed = counts.cumsum()
        numbers = _core.sequence(np.int64, int(counts.sum()), 0, 1)
        segments = _core.searchsorted(passed, numbers, True)
        places = numbers + _core.take(ends - passed, segments, 0, WRAP)
        wide = asarray(totals, np.float32 if totals.dtype == np.float16 else None)
        _core.update(wide, along(axis, segments), asarray(_core.take(a, places, axis, WRAP), wide.dtype), self.name)
        return into(out, asarray(wide, totals.dtype))

    def outer(self, A: _Operand, B: _Operand, /, **kwargs: Any) -> ndarray:
        """Apply the function to every pair of elements."""
        a, b = asarray(A), asarray(B)
        return self(a.reshape(*a.shape, *[1] * b.ndim) if a.ndim + b.ndim else a, b, **kwargs)

    def at(self, a: ndarray, indices: _Key, b: _Operand, /) -> None:
        """Combine `b` into `a[indices]`, once for each time that an element is named."""
        if a.dtype.kind in "biu" and not self.name.startswith("logical"):
            b = _whole(b, a.dtype, self.name)
        if self.name == "subtract":
            _core.update(a, indices, -asarray(b, a.dtype), "add")
        else:
            _core.update(a, indices, b, self.name)


class Composed(ufunc):
    """A ufunc of NumPy's that a Python function computes. It decorates that function, which returns its outputs."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function.__name__)
        model = ufunc_named(self.name)
        self.nin, self.nout, self.__doc__, self._function = model.nin, model.nout, function.__doc__, function

    def __call__(
        self, *args: Any, out: Any = None, where: _Operand = True, dtype: _DType = None, casting: str = "same_kind"
    ) -> Any:
        if not self.nin <= len(args) <= (self.nargs if out is None else self.nin):
            raise TypeError(f"{self.name} takes {self.nin} inputs and at most {self.nout} outputs")
        outs = (*args[self.nin :], *[None] * (self.nargs - len(args))) if out is None else out
        outs = outs if isinstance(outs, tuple) else (outs,)
        if len(outs) != self.nout:
            raise ValueError(f"out must be a tuple with an entry for each of {self.name}'s {self.nout} outputs")
        inputs = args[: self.nin]
        if dtype is not None:
            given = [asarray(value) for value in inputs]
            wanted = (*[None] * self.nin, *[np.dtype(dtype)] * self.nout)
            kinds = [
                type(x) if type(x) in (int, float, complex) else a.dtype for x, a in zip(inputs, given, strict=True)
            ]
            loop = ufunc_named(self.name).resolve_dtypes(
                (*kinds, *[None] * self.nout), signature=wanted, casting=casting
            )
            inputs = tuple(map(asarray, given, loop))
        results = self._function(*inputs)
        if self.nout == 1:
            return _store(outs[0], results, casting, where)
        return tuple(_store(*pair, casting, where) for pair in zip(outs, results, strict=True))
