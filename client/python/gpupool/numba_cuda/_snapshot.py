"""Describes a function, and everything that it calls or reads, as they are at this moment."""

from __future__ import annotations

import contextlib
import dis
import enum
import functools
import marshal
import sys
from collections import defaultdict
from types import CodeType, FunctionType, ModuleType
from typing import Any, TypeAlias

from gpupool._core import ndarray
from gpupool.numba_cuda import _recipes as recipes
from gpupool.numba_cuda._libraries import STAND_IN, is_library, is_of_library, pickle_plain
from gpupool.numba_cuda._recipes import Recipe

# What code does with a value: the attributes that it reads, each with its own uses. The key None means that it also
# passes the value on, and so may read any attribute that it names anywhere.
_Uses: TypeAlias = "dict[str | None, _Uses]"


def _read_uses(code: CodeType, uses: _Uses, attributes: set[str]) -> None:
    """Add the uses of global and closure variables, and all attributes' names, in the code and its inner functions."""
    loaded: _Uses | None = None  # the uses of the value that the last instruction loaded
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_ATTR", "LOAD_METHOD"):
            attributes.add(instruction.argval)
            loaded = None if loaded is None else loaded.setdefault(instruction.argval, {})
        elif instruction.opname != "EXTENDED_ARG":
            if loaded is not None:
                loaded[None] = {}
            is_variable = instruction.opname in ("LOAD_GLOBAL", "LOAD_DEREF", "LOAD_NAME")
            loaded = uses.setdefault(instruction.argval, {}) if is_variable else None
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            _read_uses(constant, uses, attributes)


def _is_instance(value: object, module: str, name: str) -> bool:
    """As `isinstance`, for a class whose module need not have been imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _overload_templates() -> dict[int, list[Any]]:
    """Return Numba's records of `overload` and `register_jitable` outside the libraries, by the function's id."""
    found = defaultdict(list)
    registry = getattr(sys.modules.get("numba.core.typing.templates"), "builtin_registry", None)
    for template in getattr(registry, "functions", ()):
        involved = (getattr(template, "key", None), getattr(template, "_overload_func", None))
        is_own = any(isinstance(each, FunctionType) and not is_of_library(each) for each in involved)
        if is_own and callable(involved[0]) and involved[1] is not None:
            found[id(template.key)].append(template)
    return found


def tuple_class(kind: type) -> recipes.TupleClass | None:
    fields = getattr(kind, "_fields", None)
    return None if fields is None else recipes.TupleClass(kind.__name__, tuple(fields))


@functools.lru_cache(maxsize=256)
def enum_class(kind: type[enum.Enum]) -> recipes.EnumClass:
    members = tuple((name, Snapshot().take(member.value)) for name, member in kind.__members__.items())
    return recipes.EnumClass(kind.__name__, issubclass(kind, int), members)


class Snapshot:
    """Makes recipes. It makes each function's only once, so functions may call each other.

    An object can supply its own recipe, with the method `_recipe_in(snapshot)`.
    """

    def __init__(self) -> None:
        self.known: dict[int, Any] = {}  # recipes that may be part of a cycle, by the id of their object
        self._functions: dict[FunctionType, recipes.Function] = {}
        self._overloads = _overload_templates()
        self._open_containers: set[int] = set()

    def function(self, function: FunctionType) -> recipes.Function:
        if function in self._functions:
            return self._functions[function]
        code = function.__code__
        # Later versions of the format record which objects are shared, and that varies from run to run.
        recipe = self._functions[function] = recipes.Function(marshal.dumps(code, 2), function.__qualname__)
        recipe.defaults = tuple(map(self.take, function.__defaults__ or ()))
        recipe.keyword_defaults = {name: self.take(each) for name, each in (function.__kwdefaults__ or {}).items()}
        uses: _Uses = {}
        attributes: set[str] = set()
        _read_uses(code, uses, attributes)
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        for name in filter(None, uses):
            try:
                value = cells[name].cell_contents if name in cells else function.__globals__[name]
            except (KeyError, ValueError):  # a built-in, or not defined yet
                continue
            recipe.names[name] = self._used(value, uses[name], attributes, ())
        return recipe

    def _used(self, value: object, uses: _Uses, attributes: set[str], parents: tuple[ModuleType, ...]) -> Recipe:
        """As `take`, but a module gets only those of its attributes that the code may read."""
        if not isinstance(value, ModuleType):
            return self.take(value)
        name = value.__name__
        if f"{name}.".startswith(f"{STAND_IN}."):
            name = "numba.cuda" + name.removeprefix(STAND_IN)
        recipe = recipes.Module(name, is_library(name), {})
        may_read_any = None in uses and value not in parents
        for attribute in sorted({*filter(None, uses), *(attributes if may_read_any else ())}):
            with contextlib.suppress(AttributeError, ImportError):
                member = getattr(value, attribute) if attribute in uses else vars(value).get(attribute)
                if attribute not in uses and attribute not in vars(value):
                    continue
                if not recipe.is_library or isinstance(member, ModuleType) or id(member) in self._overloads:
                    inner: _Uses = {**uses.get(attribute, {}), **({None: {}} if may_read_any else {})}
                    recipe.attributes[attribute] = self._used(member, inner, attributes, (*parents, value))
        return recipe

    def take(self, value: Any) -> Recipe:
        if id(value) in self.known:
            return self.known[id(value)]  # type: ignore[no-any-return]
        if id(value) in self._overloads:
            return self._overloaded(value)
        return self._without_overloads(value)

    def _without_overloads(self, value: Any) -> Recipe:
        kind = type(value)
        if hasattr(kind, "_recipe_in"):
            return value._recipe_in(self)  # type: ignore[no-any-return]
        if kind is FunctionType and not is_of_library(value):
            return self.function(value)
        if isinstance(value, ModuleType):
            return self._used(value, {}, set(), ())
        if isinstance(value, type) and not is_of_library(value):
            return self._class(value)
        if isinstance(value, enum.Enum) and not is_of_library(kind):
            return recipes.EnumMember(enum_class(type(value)), value.name)
        if isinstance(value, tuple) or kind in (list, set, frozenset, dict):
            return self._container(value)
        if isinstance(value, ndarray) or hasattr(kind, "__gpupool_array__"):
            return recipes.Unusable("a device array, which a kernel can take only as an argument")
        if _is_instance(value, "numba.core.dispatcher", "Dispatcher"):
            options = {name: each for name, each in value.targetoptions.items() if name in ("fastmath", "inline")}
            return self.jitted(value, value.py_func, options)
        if _is_instance(value, "numba.core.extending", "_Intrinsic") and not is_of_library(value._defn):
            return recipes.Intrinsic(self.function(value._defn), value._ctor_kwargs)
        data = pickle_plain(value)
        return recipes.Unusable(f"an object of type {kind.__qualname__}") if data is None else recipes.Pickled(data)

    def jitted(self, owner: object, function: FunctionType, options: dict[str, Any]) -> recipes.Jitted:
        recipe = self.known[id(owner)] = recipes.Jitted(recipes.Function(b"", ""), options)
        recipe.function = self.function(function)
        return recipe

    def _overloaded(self, function: object) -> recipes.Overloaded:
        recipe = self.known[id(function)] = recipes.Overloaded(recipes.Unusable(""), [])
        recipe.function = self._without_overloads(function)
        for template in self._overloads[id(function)]:
            options = {"jit_options": dict(template._jit_options), "strict": template._strict, **template.metadata}
            options["prefer_literal"] = template.prefer_literal
            options["inline"] = "always" if template._inline.is_always_inline else "never"
            is_its_own_implementation = "register_jitable" in template._overload_func.__qualname__
            recipe.overloads.append(
                (None if is_its_own_implementation else self.take(template._overload_func), options)
            )
        return recipe

    def _class(self, kind: type) -> Recipe:
        if issubclass(kind, enum.Enum):
            return enum_class(kind)
        if issubclass(kind, BaseException):
            base = next(each for each in kind.__mro__ if each.__module__ == "builtins")
            return recipes.ExceptionClass(kind.__name__, base.__name__)
        return tuple_class(kind) or recipes.Unusable(f"the class {kind.__qualname__}")

    def _container(self, value: Any) -> Recipe:
        if id(value) in self._open_containers:
            return recipes.Unusable("a container that holds itself")
        self._open_containers.add(id(value))
        items = tuple(map(self.take, value.items() if isinstance(value, dict) else value))
        self._open_containers.remove(id(value))
        return recipes.Container(
            (tuple_class(type(value)) or tuple) if isinstance(value, tuple) else type(value), items
        )
