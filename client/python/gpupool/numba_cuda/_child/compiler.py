"""Compiles a kernel to a cubin with numba-cuda, NVVM and nvJitLink. It needs neither a GPU nor the driver."""

from __future__ import annotations

import re
from types import SimpleNamespace
from typing import Any

import numba_cuda  # noqa: F401 - without it, `numba.cuda` would be the older target that is built into Numba
from numba import cuda, extending
from numba.cuda import (
    api,
    dispatcher,
    fp16,  # noqa: F401 - `cuda.fp16` exists only once it has been imported
    types,
)
from numba.cuda.cudadrv import devices
from numba.np.numpy_support import from_dtype

from gpupool._errors import UnsupportedError
from gpupool.numba_cuda import _recipes as recipes
from gpupool.numba_cuda._child import ptx
from gpupool.numba_cuda._child.builder import Builder
from gpupool.numba_cuda._child.main import builtin_base

_MAX_NAME_LENGTH = 200


class _CompilerBuilder(Builder):
    def __init__(self) -> None:
        super().__init__()
        # An overload or intrinsic runs as Python while the kernel compiles, and so can read things that no recipe has.
        self.may_be_cached = True

    def jitted(self, recipe: recipes.Jitted) -> object:
        if recipe.signatures is not None:  # this compiles at once, so the function must be complete first
            function = self.function(recipe.function)
            return cuda.jit(self.build(recipe.signatures), device=True, **recipe.options)(function)
        decorate = cuda.jit(device=True, **recipe.options)
        self.function(recipe.function, lambda function: self.built.setdefault(recipe, decorate(function)))
        return self.built[recipe]

    def overloaded(self, recipe: recipes.Overloaded) -> object:
        if isinstance(recipe.function, recipes.Function):
            function = self.function(recipe.function, lambda function: self.built.setdefault(recipe, function))
        else:
            function = self.built[recipe] = self.build(recipe.function)
        for implementation, options in recipe.overloads:
            register = extending.overload(function, **options)
            if implementation is None:
                register(lambda *arguments, **keywords: function)
            else:
                register(self.build(implementation))
                self.may_be_cached = False
        return function

    def intrinsic(self, recipe: recipes.Intrinsic) -> object:
        self.may_be_cached = False
        return extending.intrinsic(self.function(recipe.definition), **recipe.options)

    def unusable(self, description: str) -> object:
        """Return an object of a class that Numba cannot type. Its error message quotes the class's name."""
        return type(description, (), {"__module__": "builtins"})()

    def numba_type(self, kind: recipes.Type) -> Any:
        if isinstance(kind, recipes.TupleType):
            items = [self.numba_type(item) for item in kind.items]
            return types.BaseTuple.from_types(items, kind.kind and self.build(kind.kind))
        element = types.float16 if kind.dtype == "float16" else from_dtype(kind.dtype)
        if isinstance(kind, recipes.ArrayType):
            return types.Array(element, kind.ndim, kind.layout)
        if isinstance(kind, recipes.ScalarType) and kind.enum is not None:
            return (types.IntEnumMember if kind.enum.is_integer else types.EnumMember)(self.build(kind.enum), element)
        return element


def _do_without_driver(architecture: str) -> None:
    """Answer Numba's one question about the device, and keep it from loading what it compiles."""
    capability = divmod(int(architecture.removeprefix("sm_")), 10)
    context = SimpleNamespace(device=SimpleNamespace(compute_capability=capability))
    api.current_context = devices.get_context = lambda *_: context
    dispatcher._Kernel.bind = lambda self: None


def _rename_entry(kernel: Any, entry: str) -> str:
    """Give the kernel a name fit for errors and the timeline, and return its PTX. Numba's can run to kilobytes."""
    library = kernel.library
    text: str = library.get_asm_str().replace(kernel.entry_name, entry)
    library._llvm_strs = [module.replace(kernel.entry_name, entry) for module in library.llvm_strs]
    library._ptx_cache.clear()
    return text


def _exceptions_of(kernel: Any) -> dict[int, tuple[str, str]]:
    exceptions = {}
    for code, (kind, arguments, place) in kernel.call_helper.exceptions.items():
        message = " ".join([kind.__name__, *map(str, arguments or ())]) if kind else "an exception"
        where = f", in {place[0]} at {place[1]}:{place[2]}" if place else ""
        exceptions[code] = builtin_base(kind or Exception), message + where
    return exceptions


def compile_kernel(
    recipe: recipes.Jitted, argument_types: tuple[recipes.Type, ...], architecture: str
) -> tuple[recipes.Binary, bool]:
    """Return the compiled kernel, and whether it may be cached."""
    _do_without_driver(architecture)
    builder = _CompilerBuilder()
    function = builder.function(recipe.function)
    kernel = cuda.jit(function, **recipe.options).compile(tuple(map(builder.numba_type, argument_types)))
    if kernel.cooperative:
        raise UnsupportedError("cuda.cg: there are no cooperative launches; use a kernel for each phase")
    entry = "numba_" + re.sub(r"\W", "_", function.__name__, flags=re.ASCII)[:_MAX_NAME_LENGTH]
    text = _rename_entry(kernel, entry)
    cubin = bytes(kernel.library.get_cubin().code)
    exceptions = _exceptions_of(kernel) if kernel.debug else None
    return recipes.Binary(cubin, entry, ptx.read_only_parameters(text, entry), exceptions, text), builder.may_be_cached
