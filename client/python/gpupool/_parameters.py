"""The parameters of an ElementwiseKernel or ReductionKernel: their types, and how their arguments reach the device."""

from __future__ import annotations

import math
import struct
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from gpupool._core import asarray, is_contiguous, ndarray

if TYPE_CHECKING:
    from collections.abc import Sequence

C_TYPES = {
    np.dtype(name): c_type
    for name, c_type in {
        "bool": "bool", "int8": "signed char", "int16": "short", "int32": "int", "int64": "long long",
        "uint8": "unsigned char", "uint16": "unsigned short", "uint32": "unsigned", "uint64": "unsigned long long",
        "float16": "float16", "float32": "float", "float64": "double", "complex64": "complex<float>",
        "complex128": "complex<double>",
    }.items()
}  # fmt: skip
_RANK_OF_KIND = {"b": 0, "u": 1, "i": 1, "f": 2, "c": 3}


class Parameter(NamedTuple):
    name: str
    type: np.dtype[Any] | str  # a letter is a placeholder
    raw: bool
    is_output: bool


def parse(text: str, is_output: bool) -> list[Parameter]:
    """Read a list such as "raw T x, float32 y"."""
    parameters = []
    for declaration in text.split(",") if text.strip() else ():
        words = declaration.split()
        if len(words) < 2 or not words[-1].isidentifier() or not set(words[:-2]) <= {"raw", "const"}:
            raise ValueError(f"{declaration.strip()!r} is not a parameter such as 'float32 x' or 'raw T y'")
        *qualifiers, kind, name = words
        if len(kind) > 1 and np.dtype(kind) not in C_TYPES:
            raise TypeError(f"gpupool has no arrays of {kind}")
        parameters.append(Parameter(name, kind if len(kind) == 1 else np.dtype(kind), "raw" in qualifiers, is_output))
    return parameters


def as_argument(parameter: Parameter, value: Any) -> Any:
    if isinstance(value, ndarray) or (
        not parameter.is_output and isinstance(value, int | float | complex | np.generic)
    ):
        return value
    if parameter.is_output:
        raise TypeError(f"the output {parameter.name} must be a gpupool array, not {type(value).__name__}")
    return asarray(value)


def resolve(parameters: Sequence[Parameter], values: Sequence[Any]) -> tuple[np.dtype[Any], ...]:
    """Return each parameter's dtype. Arrays decide the placeholders, and failing those, numbers do."""
    decided: dict[str, np.dtype[Any]] = {}
    for parameter, value in zip(parameters, values, strict=False):
        if isinstance(value, ndarray):
            wanted = (
                decided.setdefault(parameter.type, value.dtype) if isinstance(parameter.type, str) else parameter.type
            )
            if value.dtype != wanted:
                raise TypeError(f"{parameter.name} is an array of {value.dtype}, but its type is {wanted}")
    for parameter, value in zip(parameters, values, strict=False):
        if not isinstance(value, ndarray):
            given = np.asarray(value).dtype
            wanted = decided.setdefault(parameter.type, given) if isinstance(parameter.type, str) else parameter.type
            if _RANK_OF_KIND.get(given.kind, 4) > _RANK_OF_KIND[wanted.kind]:
                raise TypeError(f"{parameter.name} is a number of {given}, but its type is {wanted}")
    if unknown := [each.name for each in parameters if isinstance(each.type, str) and each.type not in decided]:
        raise TypeError(f"no argument decides the type of {unknown[0]}")
    return tuple(decided[each.type] if isinstance(each.type, str) else each.type for each in parameters)


def prelude(parameters: Sequence[Parameter], dtypes: Sequence[np.dtype[Any]], preamble: str, code: str) -> str:
    """Return what comes before the kernel."""
    typedefs = {
        f"typedef {C_TYPES[dtype]} {each.type};"
        for each, dtype in zip(parameters, dtypes, strict=True)
        if isinstance(each.type, str)
    }
    # These headers take many times as long to compile as the rest, so they are left out unless something needs them.
    text = " ".join([preamble, code, *(C_TYPES[dtype] for dtype in dtypes)])
    headers = [
        "cupy/arrays.cuh",
        *["cupy/carray.cuh"] * ("float16" in text or "half" in text),
        *["cupy/complex.cuh"] * ("complex" in text),
    ]
    return "\n".join([*(f"#include <{header}>" for header in headers), *sorted(typedefs), preamble])


def merged(shape: Sequence[int], arrays: Sequence[ndarray]) -> tuple[list[int], list[list[int]]]:
    """Return the fewest axes that go through arrays of one shape in the same order, and each array's strides."""
    if all(map(is_contiguous, arrays)):
        return [math.prod(shape)], [[a.itemsize] for a in arrays]
    lengths: list[int] = []
    columns: list[tuple[int, ...]] = []
    for length, column in zip(shape, zip(*(a.strides for a in arrays), strict=True), strict=True):
        if columns and columns[-1] == tuple(stride * length for stride in column):
            lengths[-1], columns[-1] = lengths[-1] * length, column
        elif length != 1:
            lengths.append(length)
            columns.append(column)
    return lengths, [list(strides) for strides in zip(*columns, strict=True)]


def layout(shape: Sequence[int], strides: Sequence[int] = ()) -> bytes:
    """Return a CLayout."""
    lengths = shape or [1]
    return struct.pack(f"{1 + 2 * len(lengths)}q", math.prod(shape), *lengths, *(strides or [0] * len(lengths)))


def declare(parameter: Parameter, dtype: np.dtype[Any], rank: int | None, number: str) -> tuple[str, str, str]:
    """Return a parameter's code: in the kernel's signature, before its loop, and for the element with this number."""
    name, c_type = parameter.name, C_TYPES[dtype]
    if rank is None:
        return f"const {c_type} {name}, ", "", ""
    const = "" if parameter.is_output or parameter.raw else "const "
    signature = f"{const}char* _data_{name}, const CLayout<{rank}> _layout_{name}, "
    array = name if parameter.raw else f"_raw_{name}"
    is_packed = f"_layout_{name}.is_packed(sizeof({c_type}))" if parameter.raw and rank > 1 else "false"
    whole = f"const CArray<{const}{c_type}, {rank}> {array} = {{_data_{name}, _layout_{name}, {is_packed}}};\n"
    return signature, whole, "" if parameter.raw else f"{const}{c_type}& {name} = _raw_{name}[{number}];\n"
