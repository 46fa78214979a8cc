"""The class of the elementwise special functions."""

from __future__ import annotations

import string
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool._common import into
from gpupool._core import apply, asarray, empty, is_contiguous, ndarray
from gpupool._errors import UnsupportedError
from gpupool._kernel import RawKernel, read_template
from gpupool._parameters import C_TYPES
from gpupool._user_kernels import ElementwiseKernel

if TYPE_CHECKING:
    from gpupool._core import _DType, _Operand

_NUMBERS = (bool, int, float, complex)
_THREADS = 256


def _source(parts: list[str]) -> str:
    return "".join(read_template(f"special_{part}.cuh") for part in ["common", *parts])


def _kind(value: Any) -> str:
    return "c" if type(value) is complex else "f" if type(value) in _NUMBERS else value.dtype.kind


class SpecialFunction:
    """An elementwise function that broadcasts its inputs, and takes `out` and `dtype`, as a ufunc does.

    `sources` names the files `_templates/special_*.cuh` that define it. With none, it is the daemon's function of the
    same name. Its result is in single precision if its arrays are, and otherwise in double. `narrow` has the codes
    of other dtypes that give single precision, which in SciPy depend on the function.
    """

    nout = 1

    def __init__(self, name: str, nin: int, sources: str = "", *, narrow: str = "", takes_complex: bool = False):
        self.__name__ = self.name = name
        self.__doc__ = f"As scipy.special.{name}."
        self.nin = nin
        self._sources, self._narrow, self._takes_complex = sources.split(), narrow, takes_complex
        self._kernels: dict[np.dtype[Any], ElementwiseKernel] = {}
        self._contiguous_kernels: dict[np.dtype[Any], RawKernel] = {}

    def __repr__(self) -> str:
        return f"<ufunc {self.name!r}>"

    def __reduce__(self) -> str:
        return self.name

    def _result_dtype(self, values: list[Any], dtype: _DType) -> np.dtype[Any]:
        is_complex = any(_kind(value) == "c" for value in values)
        if dtype is None:
            codes = [value.dtype.char for value in values if type(value) not in _NUMBERS]
            real = np.float32 if codes and all(code in "fF" + self._narrow for code in codes) else np.float64
            dtype = np.promote_types(real, np.complex64) if is_complex else real
        dtype = np.dtype(dtype)
        if dtype.char not in ("FD" if is_complex else "fdFD"):
            raise TypeError(f"{self.name} cannot give {dtype} for these inputs")
        if dtype.kind == "c" and not self._takes_complex:
            raise _NoComplexLoop(f"scipy.special.{self.name} takes no complex numbers in gpupool")
        return dtype

    def _kernel(self, dtype: np.dtype[Any]) -> ElementwiseKernel:
        if dtype not in self._kernels:
            names = [f"x{i}" for i in range(self.nin)]
            arguments = ", ".join(f"special::Complex({name})" if dtype.kind == "c" else name for name in names)
            self._kernels[dtype] = ElementwiseKernel(
                ", ".join(f"{dtype} {name}" for name in names),
                "T y",
                f"y = T(special::{self.name}({arguments}))",
                f"special_{self.name}",
                preamble=_source(["gamma", "complex"] if dtype.kind == "c" else self._sources),
            )
        return self._kernels[dtype]

    def _contiguous_kernel(self, dtype: np.dtype[Any]) -> RawKernel:
        if dtype not in self._contiguous_kernels:
            code = string.Template(read_template("special_map.cu.in")).substitute(
                name=self.name,
                type=C_TYPES[dtype],
                parameters=", ".join(f"const {C_TYPES[dtype]}* x{i}" for i in range(self.nin)),
                arguments=", ".join(f"x{i}[i]" for i in range(self.nin)),
            )
            self._contiguous_kernels[dtype] = RawKernel(_source(self._sources) + code, f"special_{self.name}")
        return self._contiguous_kernels[dtype]

    def _of_contiguous(self, arrays: list[ndarray]) -> ndarray:
        """Apply the function to real arrays of one shape. The host takes a fraction of an ElementwiseKernel's time."""
        out = empty(arrays[0].shape, arrays[0].dtype, arrays[0])
        if out.size:
            self._contiguous_kernel(out.dtype)(-(-out.size // _THREADS), _THREADS, (out, out.size, *arrays))
        return out

    def __call__(self, *args: _Operand, out: ndarray | tuple[ndarray] | None = None, dtype: _DType = None) -> ndarray:
        target: Any = out[0] if isinstance(out, tuple) else out
        if len(args) == self.nin + 1 and out is None:
            target = args[-1]
        elif len(args) != self.nin:
            raise TypeError(f"{self.name} takes {self.nin} inputs, but got {len(args)}")
        if not isinstance(target, ndarray | None):
            raise TypeError(f"out must be a gpupool array, not {type(target).__name__}")
        values: list[Any] = [
            arg if isinstance(arg, (*_NUMBERS, np.generic)) else asarray(arg) for arg in args[: self.nin]
        ]
        dtype = self._result_dtype(values, dtype)
        values = [asarray(value, dtype) if isinstance(value, ndarray) else dtype.type(value) for value in values]
        if not self._sources:
            return apply("rint" if self.name == "round" else self.name, tuple(values), target)
        arrays = [value for value in (*values, target) if isinstance(value, ndarray)]
        shapes = {each.shape for each in arrays}
        is_simple = target is None and dtype.kind == "f" and len(arrays) == self.nin and len(shapes) == 1
        if is_simple and all(map(is_contiguous, arrays)):
            return self._of_contiguous(arrays)
        shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
        direct = target is not None and target.dtype == dtype
        result: ndarray = self._kernel(dtype)(*values, target if direct else empty(shape, dtype, *arrays[:1]))
        return result if direct else into(target, result, "same_kind")


class _NoComplexLoop(UnsupportedError, TypeError):
    """SciPy raises TypeError where it has no complex form of a function."""


SpecialFunction.__module__ = "gpupool.scipy.special"
