"""Compares a function of gpupool.scipy.special with SciPy's, on ranges of its arguments and on their edges."""

import itertools
import warnings

import numpy as np
import scipy.special

import gpupool as gp

COUNT = 400


def between(low, high):
    return lambda rng: rng.uniform(low, high, COUNT)


def decades(low, high, signed=False):
    return lambda rng: 10 ** rng.uniform(low, high, COUNT) * (rng.choice([-1, 1], COUNT) if signed else 1)


def whole(low, high):
    return lambda rng: rng.integers(low, high, COUNT).astype(float)


def compare(name, *arguments, rtol=1e-12, atol=1e-300):
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        want = getattr(scipy.special, name)(*arguments)
    got = getattr(gp.scipy.special, name)(*map(gp.asarray, arguments)).get()
    assert got.dtype == want.dtype
    wrong = ~np.isclose(got, want, rtol, atol, equal_nan=True)
    rows = np.stack([*np.broadcast_arrays(*arguments), got, want], -1)[wrong]
    assert not wrong.any(), f"{name}: the arguments, gpupool's value and SciPy's are {rows[:6].tolist()}"


def check(name, rng, ranges, edges=(), dtype="f8", **tolerances):
    """Each of `ranges` draws the arguments. `edges` lists values for each argument, to try in all combinations."""
    for draws in ranges:
        compare(name, *(draw(rng).astype(dtype) for draw in draws), **tolerances)
    if edges:
        compare(name, *np.array(list(itertools.product(*edges)), dtype).T, **tolerances)
