"""Runs one piece of code on NumPy and on gpupool, with the same random inputs, and compares the results."""

import warnings

import numpy as np
import pytest

import gpupool as gp
from arrays import DTYPES, INTEGERS, scatter

FLOATS = ["float16", "float32", "float64"]
COMPLEX = ["complex64", "complex128"]
INEXACT = FLOATS + COMPLEX
REALS = INTEGERS + FLOATS
NUMBERS = INTEGERS + INEXACT
ORDERED = ["bool", *REALS]
ROUNDS = 12


class Draw:
    """Random arguments. Arrays from one list of dtypes share one, and may have any strides, NaNs and infinities."""

    def __init__(self, seed, on_device):
        self.rng, self._layouts = np.random.default_rng(seed), np.random.default_rng(seed + 1)
        self._on_device, self._dtypes = on_device, {}
        self.coarsest = np.finfo("f8").eps  # of the inputs

    def pick(self, *options):
        return options[self.rng.integers(len(options))]

    def flag(self):
        return self.pick(False, True)

    def int(self, least, greatest):
        return int(self.rng.integers(least, greatest + 1))

    def shape(self, least_rank=0, greatest_rank=4, shortest=0):
        lengths = [length for length in (0, 1, 1, 2, 2, 3, 3, 4, 5, 5, 7) if length >= shortest]
        return tuple(self.pick(*lengths) for _ in range(self.int(least_rank, greatest_rank)))

    def dtype(self, among=DTYPES):
        return self.pick(*among)

    def axis(self, a, or_none=False):
        return None if or_none and (a.ndim == 0 or self.int(0, 3) == 0) else self.int(-a.ndim, a.ndim - 1)

    def axes(self, a):
        if a.ndim == 0 or self.flag():
            return self.axis(a, or_none=True)
        return tuple(int(axis) for axis in self.rng.permutation(a.ndim)[: self.int(0, a.ndim)])

    def of(self, values):
        values = np.asarray(values)
        if values.dtype.kind in "fc":
            self.coarsest = max(self.coarsest, np.finfo(values.dtype).eps)
        if not self._on_device:
            return values.copy()
        return scatter(self._layouts, values) if self._layouts.random() < 0.6 else gp.asarray(values)

    def array(self, shape=None, among=DTYPES, special=True, rank=0):
        shape = self.shape(rank) if shape is None else shape
        dtype = np.dtype(self._dtypes.setdefault(tuple(among), self.dtype(among)))
        if dtype.kind in "biu":
            return self.of(
                self.rng.integers(-5 if dtype.kind == "i" else 0, 2 if dtype.kind == "b" else 6, shape).astype(dtype)
            )
        parts = np.round(self.rng.standard_normal((2, *shape)) * 8) / 4  # with ties and zeros
        if special and self.int(0, 2) == 0:
            chosen = self.rng.random(shape) < 0.15
            parts[0, ...][chosen] = self.rng.choice([np.nan, np.inf, -np.inf, -0.0], np.count_nonzero(chosen))
        values = np.empty(shape, dtype)
        values.real = parts[0]
        if dtype.kind == "c":
            values.imag = parts[1]
        return self.of(values)

    def finite(self, shape=None, among=DTYPES, rank=0):
        return self.array(shape, among, special=False, rank=rank)

    def filled(self, among=DTYPES, rank=1, special=True):
        """Return an array that has axes and elements."""
        return self.array(self.shape(rank, shortest=1), among, special)

    def beside(self, a, among=DTYPES):
        """Return an array that broadcasts to the shape of `a`."""
        return self.array([self.pick(1, length, length) for length in a.shape[self.int(0, a.ndim) :]], among)

    def mask(self, shape):
        return self.of(self.rng.random(shape) < 0.5)

    def positions(self, length, shape=None):
        shape = self.shape(0, 2) if shape is None else shape
        return self.of(self.rng.integers(-length, length, shape).astype(self.pick("i1", "i4", "i8")))


def assert_agrees(got, want, epsilon):
    if isinstance(want, tuple | list):
        assert isinstance(got, tuple | list)
        for pair in zip(got, want, strict=True):
            assert_agrees(*pair, epsilon)
        return
    if not isinstance(got, gp.ndarray):
        assert type(got) is type(want) or np.ndim(want) == 0
        np.testing.assert_equal(got, want)
        return
    got, want = got.get(), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind not in "fc":
        np.testing.assert_array_equal(got, want)
        return
    finite = np.isfinite(want)
    if want.dtype.kind == "c":  # which of its parts is NaN depends on the order of the arithmetic
        np.testing.assert_array_equal(np.isfinite(got), finite)
        got, want = got[finite], want[finite]
    tolerance = 16 * float(max(epsilon, np.finfo(want.dtype).eps))
    scale = float(np.abs(want[np.isfinite(want)]).max(initial=1))
    wide = np.promote_types(want.dtype, "f8")
    np.testing.assert_allclose(got.astype(wide), want.astype(wide), rtol=0, atol=tolerance * scale)


def check(case, rng, rounds=ROUNDS):
    """Where NumPy refuses its arguments, gpupool must too. That must not be most of the time."""
    refusals = []
    for seed in rng.integers(2**32, size=rounds).tolist():
        print(f"round {seed}")
        host = Draw(seed, on_device=False)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                want = case(np, host)
        except (ValueError, TypeError, IndexError, ZeroDivisionError) as error:
            refusals.append(error)
            with pytest.raises(next(base for base in type(error).__mro__ if base.__module__ == "builtins")):
                case(gp, Draw(seed, on_device=True))
        else:
            assert_agrees(case(gp, Draw(seed, on_device=True)), want, host.coarsest)
    assert len(refusals) <= rounds * 3 // 4, refusals


def mutated(a, _returned):
    """For a call that changes `a` in place."""
    return a
