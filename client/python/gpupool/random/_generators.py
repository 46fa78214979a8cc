"""The two kinds of generator."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from gpupool import _core
from gpupool._common import into
from gpupool._core import WRAP, asarray, ndarray
from gpupool._errors import UnsupportedError
from gpupool.random._basic import Basic
from gpupool.random._bits import BitGenerator, Philox4x3210
from gpupool.random._distributions import Distributions

if TYPE_CHECKING:
    from gpupool._core import _DType, _Operand
    from gpupool.random._bits import Seed, Size


def _bits_from(source: BitGenerator | Seed) -> BitGenerator:
    return source if isinstance(source, BitGenerator) else Philox4x3210(source)


class Generator(Distributions):
    """What default_rng returns. It draws from a bit generator, or from Philox with a seed."""

    def __init__(self, bit_generator: BitGenerator | Seed = None) -> None:
        self.bit_generator = _bits_from(bit_generator)

    def integers(
        self, low: Any, high: Any = None, size: Size = None, dtype: _DType = np.int64, endpoint: bool = False
    ) -> ndarray:
        """Return integers from `low` up to `high`, or from 0 up to `low`."""
        return self._integers(low, high, size, dtype, endpoint)

    def permuted(self, x: _Operand, *, axis: int | None = None, out: ndarray | None = None) -> ndarray:
        """Return an array in which each line along an axis, or else the whole, is shuffled on its own."""
        x = asarray(x)
        if axis is None:
            return into(out, self.permutation(x.reshape(-1)).reshape(x.shape), "safe")
        order = _core.argsort(self._integers(2**64, None, x.shape, np.uint64, False), axis, False)
        return into(out, _core.take_along_axis(x, order, axis, WRAP), "safe")


class RandomState(Distributions):
    """A generator with the methods of this module's functions."""

    def __init__(self, seed: BitGenerator | Seed = None, method: object = None) -> None:
        if method is not None:
            raise UnsupportedError("RandomState has no cuRAND `method`; pass a bit generator as its seed")
        self.bit_generator = _bits_from(seed)

    def seed(self, seed: Seed = None) -> None:
        """Start again from a seed, or from the system's entropy."""
        self.bit_generator = type(self.bit_generator)(seed)

    def rand(self, *size: int, dtype: _DType = float) -> ndarray:
        """Return numbers from 0 up to but not including 1."""
        return self.random(size, dtype)

    def randn(self, *size: int, dtype: _DType = float) -> ndarray:
        """Return normal numbers with mean 0 and variance 1."""
        return self.standard_normal(size, dtype)

    def randint(self, low: Any, high: Any = None, size: Size = None, dtype: _DType = int) -> ndarray:
        """Return integers from `low` up to but not including `high`, or from 0 up to `low`."""
        return self._integers(low, high, size, dtype, False)

    def random_integers(self, low: Any, high: Any = None, size: Size = None) -> ndarray:
        """Return integers from `low` to `high` inclusive, or from 1 to `low`."""
        low, high = (1, low) if high is None else (low, high)
        return self._integers(low, high, size, int, True)

    def tomaxint(self, size: Size = None) -> ndarray:
        """Return integers from 0 to the largest int64."""
        return self._integers(2**63, None, size, np.int64, False)

    random_sample = Basic.random


def default_rng(seed: Seed | BitGenerator | Generator = None) -> Generator:
    """Return a new generator."""
    return seed if isinstance(seed, Generator) else Generator(seed)
