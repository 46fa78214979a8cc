"""Runs a kernel in Numba's simulator."""

from __future__ import annotations

import contextlib
import functools
import inspect
import io
import sys
from importlib import import_module
from typing import Any, NoReturn

import numba
import numpy as np
from numba import cuda
from numba.cuda.simulator import kernel as simulator
from numba.cuda.simulator import kernelapi
from numba.cuda.simulator.cudadrv.devicearray import FakeCUDAArray, FakeWithinKernelCUDAArray
from numba.np.numpy_support import as_dtype

from gpupool._errors import CompileError, UnsupportedError
from gpupool.numba_cuda import _recipes as recipes
from gpupool.numba_cuda._child.builder import Builder


class _Refused:
    """Raises an error at any use."""

    def __init__(self, error: Exception) -> None:
        self._error = error

    def __getattr__(self, *_: object) -> NoReturn:
        raise self._error

    __call__ = __getitem__ = __setitem__ = __len__ = __bool__ = __eq__ = __hash__ = __getattr__


# The simulator would run these, but wrongly.
_REFUSED = {
    "cg": _Refused(UnsupportedError("cuda.cg: there are no cooperative launches; use a kernel for each phase")),
    "libdevice": _Refused(UnsupportedError("cuda.libdevice needs a GPU: Numba's simulator lacks it")),
}


class _Cuda:
    """`numba.cuda` as a running kernel sees it. The simulator itself provides that only for global variables."""

    def __getattr__(self, name: str) -> Any:
        if name in _REFUSED:
            return _REFUSED[name]
        for owner in (simulator._get_kernel_context(), cuda):
            if (value := getattr(owner, name, None)) is not None:
                return value
        if name.startswith("_"):
            raise AttributeError(name)
        raise UnsupportedError(f"cuda.{name} needs a GPU, if it exists: Numba's simulator lacks it")


class _SharedMemory(kernelapi.FakeCUDAShared):  # type: ignore[misc]
    """Gives one array for each call in the source, as a GPU does.

    In the simulator's own class, two calls on one line share an array, and two threads can get different ones.
    """

    def array(self, shape: int | tuple[int, ...], dtype: Any) -> Any:
        if shape == 0:  # dynamic shared memory
            return super().array(shape, dtype)
        caller = sys._getframe(1)
        fresh = np.empty(shape, as_dtype(dtype) if isinstance(dtype, numba.types.Type) else dtype)
        # From Python 3.11, a call's instruction may change as the code warms up, but its position does not.
        call = getattr(inspect.getframeinfo(caller, context=0), "positions", None) or caller.f_lasti
        return self._allocations.setdefault((caller.f_code, call), fresh)


class _LateName:
    """Something like `grid` or `threadIdx`, which can be looked up only while the kernel runs."""

    def __init__(self, path: tuple[str, ...]) -> None:
        self._path = path

    def _value(self) -> Any:
        return functools.reduce(getattr, self._path, _Cuda())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._value(), name)

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        return self._value()(*arguments, **keywords)


class _SimulatorBuilder(Builder):
    def library(self, name: str) -> object:
        if name == "numba.cuda":
            return _Cuda()
        return _REFUSED.get(name.removeprefix("numba.cuda.")) if name.endswith(".libdevice") else import_module(name)

    def symbol(self, recipe: recipes.Symbol) -> object:
        if recipe.module == "numba.cuda.random":
            return super().symbol(recipe)
        return _LateName((*recipe.module.split(".")[2:], *recipe.path))

    def jitted(self, recipe: recipes.Jitted) -> object:
        function = self.function(recipe.function, lambda function: self.built.setdefault(recipe, function))
        if function.__name__ not in recipe.function.names:  # with a signature, its name was not yet bound
            self.assign(function, function.__name__, function)
        return function

    def overloaded(self, recipe: recipes.Overloaded) -> object:
        if not isinstance(recipe.function, recipes.Function):
            return self.build(recipe.function)
        if any(implementation is not None for implementation, _ in recipe.overloads):
            name = recipe.function.qualified_name
            return _Refused(UnsupportedError(f"the overload of {name} needs a GPU: Numba's simulator cannot run it"))
        return self.function(recipe.function, lambda function: self.built.setdefault(recipe, function))

    def intrinsic(self, recipe: recipes.Intrinsic) -> object:
        name = recipe.definition.qualified_name
        return _Refused(UnsupportedError(f"the intrinsic {name} needs a GPU: Numba's simulator cannot run it"))

    def unusable(self, description: str) -> object:
        return _Refused(CompileError(f"the kernel uses a global or closure variable that is {description}"))

    def argument(self, value: Any, kind: recipes.Type, spans: list[bytearray]) -> object:
        if isinstance(kind, recipes.TupleType):
            items = [self.argument(*pair, spans) for pair in zip(value, kind.items, strict=True)]
            return tuple(items) if kind.kind is None else self.build(kind.kind)(*items)
        if isinstance(kind, recipes.ScalarType):
            return value if kind.enum is None else self.build(kind.enum)(value.item())
        if 0 in value.shape:
            array = np.empty(value.shape, kind.dtype)
        else:
            array = np.ndarray(value.shape, kind.dtype, spans[value.span], value.offset, value.strides)
        return FakeWithinKernelCUDAArray(FakeCUDAArray(array[()] if isinstance(kind, recipes.RecordType) else array))


def simulate(
    recipe: recipes.Jitted,
    types: tuple[recipes.Type, ...],
    shape: tuple[tuple[int, ...], tuple[int, ...], int],
    values: tuple[Any, ...],
    contents: list[bytes],
) -> tuple[dict[int, bytearray], str]:
    """Run a kernel on spans of bytes. Return those that it has changed, by their index, and what it has printed."""
    numba.cuda = _Cuda()
    kernelapi.FakeCUDAShared = _SharedMemory
    sys.setswitchinterval(1e-5)  # the simulator's main thread spins while it waits for the kernel's threads
    builder = _SimulatorBuilder()
    function = builder.function(recipe.function)
    spans = [bytearray(each) for each in contents]
    arguments = [builder.argument(value, kind, spans) for value, kind in zip(values, types, strict=True)]
    if len(arguments) > function.__code__.co_argcount:  # the last is the tuple for `*rest`
        arguments += arguments.pop()  # type: ignore[arg-type]
    grid, block, shared_bytes = shape
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        cuda.jit(function)[grid, block, 0, shared_bytes](*arguments)
    return {index: span for index, span in enumerate(spans) if span != contents[index]}, printed.getvalue()
