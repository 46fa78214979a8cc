"""Plain descriptions of a kernel, of all that it refers to, and of its arguments' types.

The client writes them, and a child process rebuilds the objects from them. The child learns nothing else about the
program, so their pickle can be the key of the disk cache.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np


class Pickled(NamedTuple):
    """A value that needs nothing of the program's own: a number, an array, or an object of a library's."""

    data: bytes


class Unusable(NamedTuple):
    """A value that cannot be sent. That is an error only if the compiled code uses it."""

    description: str


class Symbol(NamedTuple):
    """A name in one of the real `numba.cuda`'s modules, such as `atomic.add`."""

    module: str
    path: tuple[str, ...]


class Module(NamedTuple):
    """A module, with the attributes that the code reads. The child imports a library's, and imitates any other."""

    name: str
    is_library: bool
    attributes: dict[str, Recipe]


class TupleClass(NamedTuple):
    """A class of named tuples."""

    name: str
    fields: tuple[str, ...]


class EnumClass(NamedTuple):
    name: str
    is_integer: bool
    members: tuple[tuple[str, Recipe], ...]


class EnumMember(NamedTuple):
    owner: EnumClass
    name: str


class ExceptionClass(NamedTuple):
    name: str
    builtin_base: str


class Container(NamedTuple):
    """A tuple, list or set. A dict has pairs as its items."""

    kind: type | TupleClass
    items: tuple[Recipe, ...]


@dataclass(eq=False)
class Function:
    """A Python function. `names` has the values of its global and closure variables, and may lead back to it."""

    code: bytes
    qualified_name: str
    defaults: tuple[Recipe, ...] = ()
    keyword_defaults: dict[str, Recipe] = field(default_factory=dict)
    names: dict[str, Recipe] = field(default_factory=dict)


@dataclass(eq=False)
class Jitted:
    """A function under `cuda.jit` or `numba.njit`."""

    function: Function
    options: dict[str, Any]
    signatures: Recipe | None = None


@dataclass(eq=False)
class Overloaded:
    """A function with implementations from `overload`, and each one's options. None stands for `register_jitable`."""

    function: Recipe
    overloads: list[tuple[Recipe | None, dict[str, Any]]]


@dataclass(eq=False)
class Intrinsic:
    definition: Function
    options: dict[str, Any]


Recipe: TypeAlias = (
    Pickled | Unusable | Symbol | Module | TupleClass | EnumClass | EnumMember | ExceptionClass | Container | Function
    | Jitted | Overloaded | Intrinsic
)  # fmt: skip


class ScalarType(NamedTuple):
    dtype: np.dtype[Any]
    enum: EnumClass | None = None


class RecordType(NamedTuple):
    dtype: np.dtype[Any]


class ArrayType(NamedTuple):
    dtype: np.dtype[Any]
    ndim: int
    layout: str  # "C", "F", or "A" for any strides


class TupleType(NamedTuple):
    items: tuple[Type, ...]
    kind: TupleClass | None = None


Type: TypeAlias = ScalarType | RecordType | ArrayType | TupleType


class Binary(NamedTuple):
    """A compiled kernel.

    `read_only` lists the parameters through which it never writes. `exceptions` is None unless it was compiled with
    `debug=True`. Otherwise it gives the built-in class's name and the message for each error code.
    """

    cubin: bytes
    entry: str
    read_only: tuple[int, ...]
    exceptions: dict[int, tuple[str, str]] | None
    ptx: str


class Placement(NamedTuple):
    """Where an array argument lies in one of the spans of bytes that the simulator is given."""

    span: int
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]
