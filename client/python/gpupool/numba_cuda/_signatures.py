"""The signatures that `jit` is given, and the choice among them for a launch."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpupool._errors import UnsupportedError
from gpupool._lazy import load
from gpupool.numba_cuda._recipes import ArrayType, RecordType, ScalarType, TupleType, Type
from gpupool.numba_cuda._snapshot import enum_class, tuple_class

# How far an argument is from its parameter. A launch takes the signature that has the fewest of the worst conversions.
_EXACT, _WIDENED, _SAFE, _UNSAFE, _REFUSED = range(5)


def parse(signature: object) -> tuple[Type, ...]:
    """Return the types of a kernel's parameters, from a string, a signature or a tuple of Numba's types."""
    parameters, result = load("numba.core.sigutils").normalize_signature(signature)
    if result is not None and result != load("numba.core.types").void:
        raise TypeError(f"a kernel returns nothing, but its signature gives {result}")
    return tuple(map(_from_numba, parameters))


def _from_numba(declared: Any) -> Type:
    types, as_dtype = load("numba.core.types"), load("numba.np.numpy_support").as_dtype
    if isinstance(declared, types.Array):
        return ArrayType(as_dtype(declared.dtype), declared.ndim, declared.layout)
    if isinstance(declared, types.Record):
        return RecordType(as_dtype(declared))
    if isinstance(declared, types.BaseTuple):
        return TupleType(tuple(map(_from_numba, declared)), tuple_class(getattr(declared, "instance_class", tuple)))
    if isinstance(declared, types.EnumMember):
        return ScalarType(as_dtype(declared.dtype), enum_class(declared.instance_class))
    try:
        dtype = as_dtype(declared)
    except Exception:  # Numba's versions differ in what they raise
        dtype = np.dtype(object)
    if dtype.kind not in "biufcmM":
        raise UnsupportedError(f"a kernel takes arrays, numbers, records and tuples, but this signature has {declared}")
    return ScalarType(dtype)


def _scalar_distance(given: np.dtype[Any], declared: np.dtype[Any]) -> int:
    if np.can_cast(given, declared):
        return _WIDENED if given.kind == declared.kind else _SAFE
    takes = {"b": "iuf", "i": "iu", "u": "iu", "f": "iuf", "c": "iufc"}.get(declared.kind, "")
    return _UNSAFE if given.kind in takes else _REFUSED


def _distance(given: Type, declared: Type) -> int:
    if type(given) is not type(declared):
        return _REFUSED
    if given == declared:
        return _EXACT
    if isinstance(given, ArrayType) and given._replace(layout="A") == declared:
        return _SAFE
    if isinstance(given, ScalarType) and isinstance(declared, ScalarType) and declared.enum is None:
        return _scalar_distance(given.dtype, declared.dtype)
    if isinstance(given, TupleType) and isinstance(declared, TupleType) and len(given.items) == len(declared.items):
        return max(map(_distance, given.items, declared.items), default=_EXACT)
    return _REFUSED


def choose(name: str, given: tuple[Type, ...], signatures: list[tuple[Type, ...]]) -> tuple[Type, ...]:
    def distances(declared: tuple[Type, ...]) -> list[int]:
        return sorted(map(_distance, given, declared), reverse=True) if len(declared) == len(given) else [_REFUSED]

    best = min(signatures, key=distances)
    if _REFUSED in distances(best):
        offered = " or ".join(map(describe, signatures))
        raise TypeError(f"{name}: no signature matches the arguments {describe(given)}; it takes {offered}")
    return best


def describe(types: tuple[Type, ...]) -> str:
    def one(each: Type) -> str:
        if isinstance(each, ArrayType):
            return f"array({each.dtype}, {each.ndim}d, {each.layout})"
        return describe(each.items) if isinstance(each, TupleType) else str(each.dtype)

    return f"({', '.join(map(one, types))})"
