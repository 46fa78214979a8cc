"""Rebuilds a kernel, and all that it refers to, from its recipe."""

from __future__ import annotations

import abc
import builtins
import collections
import enum
import functools
import marshal
import pickle
from collections.abc import Callable
from importlib import import_module
from types import CellType, FunctionType, ModuleType
from typing import Any

from gpupool.numba_cuda import _recipes as recipes
from gpupool.numba_cuda._recipes import Recipe


class Builder(abc.ABC):
    """Builds each function and class only once. Subclasses handle what differs between the compiler and simulator."""

    def __init__(self) -> None:
        self.built: dict[object, Any] = {}

    @abc.abstractmethod
    def jitted(self, recipe: recipes.Jitted) -> object: ...

    @abc.abstractmethod
    def overloaded(self, recipe: recipes.Overloaded) -> object: ...

    @abc.abstractmethod
    def intrinsic(self, recipe: recipes.Intrinsic) -> object: ...

    @abc.abstractmethod
    def unusable(self, description: str) -> object: ...

    def library(self, name: str) -> object:
        return import_module(name)

    def symbol(self, recipe: recipes.Symbol) -> object:
        return functools.reduce(getattr, recipe.path, self.library(recipe.module))

    def build(self, recipe: Recipe) -> Any:
        match recipe:
            case recipes.Pickled(data):
                return pickle.loads(data)
            case recipes.Unusable(description):
                return self.unusable(description)
            case recipes.Symbol():
                return self.symbol(recipe)
            case recipes.Module():
                return self._module(recipe)
            case recipes.Container(kind, items):
                values = [self.build(item) for item in items]
                return kind(values) if isinstance(kind, type) else self.build(kind)(*values)
            case recipes.EnumMember(owner, name):
                return self.build(owner)[name]
        if recipe not in self.built:
            self.built[recipe] = self._shared(recipe)
        return self.built[recipe]

    def _shared(self, recipe: Recipe) -> object:
        match recipe:
            case recipes.TupleClass(name, fields):
                return collections.namedtuple(name, fields, rename=True)
            case recipes.EnumClass(name, is_integer, members):
                make: Any = enum.IntEnum if is_integer else enum.Enum
                return make(name, [(member, self.build(value)) for member, value in members])
            case recipes.ExceptionClass(name, base):
                return type(name, (getattr(builtins, base),), {})
            case recipes.Function():
                return self.function(recipe)
            case recipes.Jitted():
                return self.jitted(recipe)
            case recipes.Overloaded():
                return self.overloaded(recipe)
            case recipes.Intrinsic():
                return self.intrinsic(recipe)
        raise TypeError(f"{type(recipe)} is not a recipe")

    def _module(self, recipe: recipes.Module) -> object:
        # Building a library's attributes imports its submodules, and registers the program's overloads.
        attributes = {name: self.build(each) for name, each in recipe.attributes.items()}
        if recipe.is_library:
            return self.library(recipe.name)
        module = ModuleType(recipe.name)
        vars(module).update(attributes)
        return module

    def function(self, recipe: recipes.Function, on_creation: Callable[[FunctionType], object] | None = None) -> Any:
        """Return the function. `on_creation` gets it before its variables are built, which may lead back to it."""
        if is_new := recipe not in self.built:
            code = marshal.loads(recipe.code)
            cells = tuple(CellType() for _ in code.co_freevars)
            # Numba imports the module that a function names, so that must not be one of the program's.
            self.built[recipe] = FunctionType(code, {"__name__": "__main__"}, None, None, cells)
            self.built[recipe].__qualname__ = recipe.qualified_name
            self.built[recipe].__defaults__ = tuple(map(self.build, recipe.defaults)) or None
        function = self.built[recipe]
        if on_creation is not None:
            on_creation(function)
        if is_new:
            function.__kwdefaults__ = {name: self.build(each) for name, each in recipe.keyword_defaults.items()} or None
            for name, each in recipe.names.items():
                self.assign(function, name, self.build(each))
        return function

    @staticmethod
    def assign(function: FunctionType, name: str, value: object) -> None:
        """Set one of a function's closure variables, or else a global variable."""
        if function.__closure__ and name in function.__code__.co_freevars:
            function.__closure__[function.__code__.co_freevars.index(name)].cell_contents = value
        else:
            function.__globals__[name] = value
