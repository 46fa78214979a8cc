"""numpy.vectorize, without a loop over the elements.

The function gets whole arrays. Where it asks for the truth of one, as `if` does, the elements may disagree. The call
then goes on for those that are true, and a later call takes the other branch. Each call's results are kept for the
elements that followed its path.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from gpupool._core import apply, asarray, broadcast, ndarray, stack
from gpupool._dtypes import result_type
from gpupool._errors import UnsupportedError
from gpupool._manipulation import broadcast_arrays

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from gpupool._core import _Operand

__all__ = ["vectorize"]

_MOST_PATHS = 256


class _Path:
    """One call of the function: the branches that it takes, and the mask of the elements that take them too."""

    def __init__(self, planned: list[bool], pending: list[list[bool]], shape: tuple[int, ...]) -> None:
        self._planned, self._pending = planned, pending
        self._taken: list[bool] = []
        self.mask = broadcast(asarray(True), shape)

    def decide(self, condition: ndarray) -> bool:
        masks = [self.mask & (condition == 0), self.mask & (condition != 0)]
        if len(self._taken) < len(self._planned):
            branch = self._planned[len(self._taken)]
        else:
            some_false, branch = stack([mask.any() for mask in masks], 0).tolist()
            if some_false and branch:
                self._pending.append([*self._taken, False])
        self._taken.append(branch)
        self.mask = masks[branch]
        return branch


class _Elements(ndarray):
    """An array that the function takes for a number. What is computed from it is of this class too."""

    path: _Path

    def __array_finalize__(self, source: Any) -> None:
        self.path = getattr(source, "path", None)  # type: ignore[assignment]

    def __bool__(self) -> bool:
        return self.path.decide(self.view(type=ndarray))

    def _refuse(self) -> NoReturn:
        raise UnsupportedError(
            "a vectorized function cannot turn an element into a Python number, as math's functions and range do; "
            "use gpupool's ufuncs and astype, or an ElementwiseKernel"
        )

    __int__ = __float__ = __complex__ = __index__ = _refuse


# As with a number, `x += 1` must leave the old value as it is.
for _name in ("add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "and", "or", "xor", "lshift", "rshift"):
    setattr(_Elements, f"__i{_name}__", getattr(ndarray, f"__{_name}__"))


def _as_elements(a: ndarray, path: _Path) -> ndarray:
    elements: Any = a.view(type=_Elements)
    elements.path = path
    return elements  # type: ignore[no-any-return]


def _merged(masks: list[ndarray], values: Iterable[Any], dtype: Any) -> ndarray:
    values = [value.view(type=ndarray) if isinstance(value, ndarray) else value for value in values]
    dtype = result_type(*values) if dtype is None else dtype
    result = broadcast(asarray(0, dtype), masks[0].shape)
    for mask, value in zip(masks, values, strict=True):
        result = apply("where", (mask, asarray(value, dtype), result))
    return result


class vectorize:
    """Applies a function of numbers to arrays, calling it once for each path that some element takes through it."""

    def __init__(
        self,
        pyfunc: Callable[..., Any],
        otypes: Iterable[Any] | None = None,
        doc: str | None = None,
        excluded: object = None,
        cache: bool = False,
        signature: str | None = None,
    ) -> None:
        if excluded is not None or signature is not None:
            raise UnsupportedError("vectorize takes neither `excluded` nor `signature`")
        self.pyfunc, self.__doc__ = pyfunc, doc or pyfunc.__doc__
        self.otypes = None if otypes is None else [np.dtype(each) for each in otypes]

    def __call__(self, *args: _Operand) -> Any:
        arrays = broadcast_arrays(*args)
        pending: list[list[bool]] = [[]]
        masks: list[ndarray] = []
        results: list[Any] = []
        while pending:
            if len(results) == _MOST_PATHS:
                raise UnsupportedError(
                    f"elements take over {_MOST_PATHS} paths through a vectorized function; use an ElementwiseKernel"
                )
            path = _Path(pending.pop(), pending, arrays[0].shape if arrays else ())
            results.append(self.pyfunc(*(_as_elements(a, path) for a in arrays)))
            masks.append(path.mask)
        if not isinstance(results[0], tuple):
            return _merged(masks, results, self.otypes[0] if self.otypes else None)
        outputs = zip(zip(*results, strict=True), self.otypes or [None] * len(results[0]), strict=True)
        return tuple(_merged(masks, *output) for output in outputs)
