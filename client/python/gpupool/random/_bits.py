"""The bit generators. One holds a key, and gives each array a stream of its own, so threads may share it."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import os
from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import on_host
from gpupool._core import asarray, ndarray
from gpupool._lazy import load

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from gpupool._core import _DType, _Shape
    from gpupool._kernel import RawKernel

    Seed = int | np.integer[Any] | Sequence[int] | np.random.SeedSequence | None
    Size = _Shape | None

_THREADS = 256
_WANTED_THREADS = 2**17  # a smaller array has a thread for each number, since a thread's draws wait for each other
_MOST_PER_THREAD = 8
_C_TYPES = {"float32": "float", "float64": "double", "int64": "long long", "uint64": "Bits"}
_WORD = 2**64 - 1


class _Lineage:
    """Which of its parent's forks made this process, and likewise for each of its ancestors."""

    def __init__(self) -> None:
        self.ancestry: list[int] = []
        self.forks = 0

    def before_fork(self) -> None:
        self.forks += 1

    def in_child(self) -> None:
        self.ancestry.append(self.forks)


_lineage = _Lineage()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_lineage.before_fork, after_in_child=_lineage.in_child)


def _mixed(key: int, numbers: Iterable[int]) -> int:
    """Return a key that depends on every bit of the numbers, by SplitMix64's finaliser."""
    for number in numbers:
        for shift in range(0, max(number.bit_length(), 1), 64):
            key = (key + (number >> shift) + 0x9E3779B97F4A7C15) & _WORD
            key = (key ^ key >> 30) * 0xBF58476D1CE4E5B9 & _WORD
            key = (key ^ key >> 27) * 0x94D049BB133111EB & _WORD
            key ^= key >> 31
    return key


def _seed_numbers(seed: Any) -> list[int]:
    if seed is None:
        return [int.from_bytes(os.urandom(8), "little")]
    given = seed.generate_state(4) if hasattr(seed, "generate_state") else on_host(seed)  # a SeedSequence has that
    numbers = [operator.index(number) for number in np.ravel(np.asarray(given, object))]
    if any(number < 0 for number in numbers):
        raise ValueError("a seed cannot be negative")
    return numbers


def shape_for(size: Size, *parameters: Any) -> tuple[int, ...]:
    """Return the shape that was asked for, or else the parameters'."""
    lengths = size if type(size) is tuple else (size,)
    if all(type(length) is int and length >= 0 for length in lengths):
        return lengths
    return np.broadcast_shapes(*(map(np.shape, parameters) if size is None else [on_host(size)]))


@functools.cache
def _kernel(engine: str, sampler: str, arity: int, arrays: int, parameter: str, result: np.dtype[Any]) -> RawKernel:
    kernels = load("gpupool._kernel")
    choices = (
        f"typedef {engine} Engine; typedef {_C_TYPES[parameter]} Parameter; typedef {_C_TYPES[result.name]} Result;\n"
        f"#define DRAW {sampler}({', '.join('abc'[:arity])})\n"
        f"#define ARRAYS {arrays}\n"
    )
    source = kernels.read_template("random_engines.cuh") + choices + kernels.read_template("random_samplers.cu")
    return kernels.RawKernel(source, "draw")  # type: ignore[no-any-return]


class BitGenerator:
    """The base of the bit generators. `size`, which is CuPy's number of states, has no effect on them."""

    _engine: str  # a struct of random_engines.cuh

    def __init__(self, seed: Seed = None, *, size: int = -1) -> None:
        if not hasattr(self, "_engine"):
            raise TypeError("BitGenerator is a base class; use Philox4x3210, XORWOW or MRG32k3a")
        self.__setstate__((_mixed(0, _seed_numbers(seed)), 0))

    def _own_key(self) -> int:
        # Forks are counted from the seeding, so that those before it make no difference.
        return _mixed(self._key, [fork - self._forks for fork in _lineage.ancestry[self._generation :]])

    def __getstate__(self) -> tuple[int, int]:
        stream = next(self._streams)
        self._streams: itertools.count[int] = itertools.count(stream)
        return self._own_key(), stream

    def __setstate__(self, state: tuple[int, int]) -> None:
        self._key, self._streams = state[0], itertools.count(state[1])
        self._generation, self._forks = len(_lineage.ancestry), _lineage.forks

    def random_raw(self, size: Size = None, output: bool = True) -> ndarray | None:
        """Return int32 numbers whose bits are all random."""
        values = self._integers(-(2**31), 2**31 - 1, shape_for(size), np.int32)
        return values if output else None

    def _draw(self, sampler: str, parameters: Sequence[Any], shape: tuple[int, ...], dtype: _DType) -> ndarray:
        """Return what a member of the Sampler in random_samplers.cu draws, for parameters that have been checked."""
        dtype = np.dtype(dtype)
        given = "uint64" if sampler == "integer" else "float64"
        drawn = given if sampler == "integer" else "int64" if dtype.kind in "biu" else "float64"
        out = _core.empty(shape, dtype if dtype == np.float32 else drawn)
        arrays, arguments, no_values = 0, [], _core.empty(0, given)
        for place, value in enumerate([*parameters, 0, 0, 0][:3]):
            if not isinstance(value, int | float) and (isinstance(value, ndarray) or np.ndim(value)):
                values = _core.broadcast(asarray(value, given), shape)
                arrays |= 1 << place
                arguments += [values if _core.is_contiguous(values) else values.copy(), 0]
            else:
                arguments += [no_values, int(value) % 2**64 if sampler == "integer" else float(value)]
        if out.size:
            kernel = _kernel(self._engine, sampler, len(parameters), arrays, given, out.dtype)
            per_thread = min(math.ceil(out.size / _WANTED_THREADS), _MOST_PER_THREAD)
            head = (out, out.size, per_thread, self._own_key(), next(self._streams))
            kernel(math.ceil(out.size / (_THREADS * per_thread)), _THREADS, (*head, *arguments))
        return asarray(out, dtype)

    def _uniform(self, shape: _Shape, dtype: np.dtype[Any]) -> ndarray:
        return self._draw("fraction", [2.0 ** min(np.finfo(dtype).nmant + 1, 52)], shape_for(shape), dtype)

    def _normal(self, shape: _Shape, dtype: np.dtype[Any]) -> ndarray:
        return self._draw("normal", [], shape_for(shape), dtype)

    def _integers(self, least: int, greatest: int, shape: _Shape, dtype: _DType) -> ndarray:
        _core.random(_core.INTEGERS, 0, 0, dtype, 0, least, greatest)  # an empty draw checks the bounds
        return self._draw("integer", [least, greatest], shape_for(shape), dtype)


class Philox4x3210(BitGenerator):
    """Philox4x32-10, the default. The daemon has its uniform, normal and integer numbers built in."""

    _engine = "Philox4x3210"

    def _uniform(self, shape: _Shape, dtype: np.dtype[Any]) -> ndarray:
        return _core.random(_core.UNIFORM, self._own_key(), next(self._streams), dtype, shape, 0, 0)

    def _normal(self, shape: _Shape, dtype: np.dtype[Any]) -> ndarray:
        return _core.random(_core.NORMAL, self._own_key(), next(self._streams), dtype, shape, 0, 0)

    def _integers(self, least: int, greatest: int, shape: _Shape, dtype: _DType) -> ndarray:
        return _core.random(_core.INTEGERS, self._own_key(), next(self._streams), dtype, shape, least, greatest)


class XORWOW(BitGenerator):
    """Marsaglia's XORWOW."""

    _engine = "XORWOW"


class MRG32k3a(BitGenerator):
    """L'Ecuyer's MRG32k3a."""

    _engine = "MRG32k3a"
