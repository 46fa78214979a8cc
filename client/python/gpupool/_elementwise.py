"""The elementwise functions of proto/ops/functors.hpp, under NumPy's names."""

from __future__ import annotations

from typing import TYPE_CHECKING

from gpupool._core import binary, ndarray, unary

if TYPE_CHECKING:
    from gpupool._core import _Operand


class _Function:
    def __init__(self, name: str) -> None:
        self.__name__ = name
        self.__doc__ = f"As numpy.{name}, with its broadcasting and promotion."

    def __repr__(self) -> str:
        return f"<gpupool function {self.__name__!r}>"


class _Unary(_Function):
    def __call__(self, x: _Operand, /, out: ndarray | None = None) -> ndarray:
        return unary(self.__name__, x, out)


class _Binary(_Function):
    def __call__(self, x1: _Operand, x2: _Operand, /, out: ndarray | None = None) -> ndarray:
        return binary(self.__name__, x1, x2, out)


add = _Binary("add")
subtract = _Binary("subtract")
multiply = _Binary("multiply")
divide = true_divide = _Binary("divide")
floor_divide = _Binary("floor_divide")
remainder = mod = _Binary("remainder")
power = _Binary("power")
maximum = _Binary("maximum")
minimum = _Binary("minimum")
equal = _Binary("equal")
not_equal = _Binary("not_equal")
less = _Binary("less")
less_equal = _Binary("less_equal")
greater = _Binary("greater")
greater_equal = _Binary("greater_equal")
negative = _Unary("negative")
absolute = abs = _Unary("absolute")
conjugate = conj = _Unary("conjugate")
sqrt = _Unary("sqrt")
exp = _Unary("exp")
log = _Unary("log")
