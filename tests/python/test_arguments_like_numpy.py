"""Seeded comparisons with NumPy for the functions that take different paths for different kinds of argument."""

import numpy as np
import pytest
from twins import FLOATS, INEXACT, ORDERED, REALS, check

import gpupool as gp
from arrays import assert_same


def any_axis(d, a):
    """Return an axis that is now and then out of range."""
    return d.pick(int, np.int8)(d.int(-a.ndim - 1, a.ndim))


def some_axes(d, a, count=None):
    axes = [d.axis(a) for _ in range(d.int(0, 2) if count is None else count)]
    return d.pick(tuple, list)(axes)


def written_through(a, view):
    """Return the view, and the array after a write to the view."""
    before = view.copy()
    view[...] = 0
    return before, a


def positions(d, length):
    several = [d.int(-length, length - 1) for _ in range(d.int(0, 4))]
    ends = (d.pick(None, d.int(-9, 9)) for _ in range(2))
    return d.pick(
        d.int(-length - 1, length), np.int8(d.int(-length, length - 1)), slice(*ends, d.pick(1, -1, 2, -3)), several
    )


def insert(xp, d):
    a = d.filled()
    axis = d.axis(a)
    places = positions(d, a.shape[axis])
    return xp.insert(a, places, d.pick(1, d.array((1,) * d.int(0, a.ndim))), axis)


def insert_several(xp, d):
    places = [d.int(-5, 5) for _ in range(d.int(1, 6))]
    return xp.insert(d.array((5, 2)), places, d.array((len(places), 2)), 0)


def roll(xp, d):
    a = d.array(d.shape(1, 5, shortest=d.int(0, 2)))
    axes = [d.axis(a) for _ in range(d.int(1, 6))]
    return xp.roll(a, d.pick([d.int(-9, 9) for _ in axes], [3], np.int8(-2), np.arange(len(axes))), axes)


def choose(xp, d):
    shape = d.shape(0, 3, shortest=1)
    which = d.of(d.rng.integers(d.pick(-1, 0, 0), 3, shape[d.int(0, len(shape)) :]))
    choices = d.pick(d.array((3, *shape[d.int(0, len(shape)) :])), [d.array(shape), d.array(()), d.array(shape[-1:])])
    return xp.choose(which, choices, mode=d.pick("raise", "wrap", "clip"))


def ravel_multi_index(xp, d):
    shape = d.shape(1, 3, shortest=1)
    coordinates = [d.of(d.rng.integers(d.pick(-1, 0, 0, 0), length + d.pick(0, 0, 1), 4)) for length in shape]
    flat = xp.ravel_multi_index(coordinates, shape, d.pick("raise", "wrap", "clip"), d.pick("C", "F"))
    return written_through(coordinates, flat)


def unravel_index(xp, d):
    shape = d.shape(1, 3, shortest=1)
    flat = d.of(d.rng.integers(d.pick(-1, 0, 0), np.prod(shape) + d.pick(0, 0, 1), 4))
    coordinates = xp.unravel_index(flat, shape, d.pick("C", "F"))
    return coordinates[1:], written_through(flat, coordinates[0])


def quantile(xp, d):
    a = d.filled(["float64", "int16"], special=False)
    fractions = d.pick(0, 1, 0.5, 0.3, 0.9, [0, 0.25, 0.8], [[0.1], [1.0]])
    method = d.pick("linear", "midpoint", "lower", "higher", "nearest")
    return xp.quantile(a, fractions, d.axes(a), method=method, keepdims=d.flag())


def piecewise(xp, d):
    a = d.finite(among=REALS, rank=1)
    return xp.piecewise(a, [a > 2, a < 1], [d.pick(1, 2.5, xp.square), 3, *d.pick([], [4.5], [xp.negative])])


CASES = {
    "swapaxes": lambda xp, d: written_through(a := d.array(rank=3), a.swapaxes(any_axis(d, a), any_axis(d, a))),
    "moveaxis": lambda xp, d: written_through(
        a := d.array(rank=3), xp.moveaxis(a, some_axes(d, a, count := d.int(0, 2)), some_axes(d, a, count))
    ),
    "expand_dims": lambda xp, d: xp.expand_dims(a := d.array(rank=1), d.pick(any_axis(d, a), some_axes(d, a))),
    "squeeze": lambda xp, d: written_through(
        a := d.array([d.pick(1, 1, 1, 2) for _ in range(d.int(1, 4))]), a.squeeze(d.axes(a))
    ),
    "flip": lambda xp, d: written_through(a := d.array(rank=1), xp.flip(a, d.pick(None, any_axis(d, a), d.axes(a)))),
    "diagonal": lambda xp, d: (a := d.array(rank=3)).diagonal(d.int(-8, 8), any_axis(d, a), d.axis(a)),
    "array_split": lambda xp, d: xp.array_split(a := d.array(rank=1), d.pick(int, np.int8)(d.int(0, 9)), d.axis(a)),
    "broadcast_arrays": lambda xp, d: xp.broadcast_arrays(d.beside(a := d.array()), d.pick(a, 1, d.array()), a),
    "delete": lambda xp, d: xp.delete(a := d.filled(), positions(d, a.shape[axis := d.axis(a)]), axis),
    "insert": insert,
    "insert at several places": insert_several,
    "roll": roll,
    "choose": choose,
    "ravel_multi_index": ravel_multi_index,
    "unravel_index": unravel_index,
    "tril_indices": lambda xp, d: xp.tril_indices(d.int(0, 6), d.int(-8, 8), d.pick(None, d.int(0, 6))),
    "triu_indices": lambda xp, d: xp.triu_indices(d.int(0, 6), d.int(-8, 8), d.pick(None, d.int(0, 6))),
    "tril and triu": lambda xp, d: [xp.tril(a := d.array(rank=1), k := d.int(-9, 9)), xp.triu(a, k)],
    "quantile": quantile,
    "piecewise": piecewise,
    "isposinf and isneginf": lambda xp, d: [xp.isposinf(a := d.array(among=REALS)), xp.isneginf(a)],
    "nan_to_num": lambda xp, d: xp.nan_to_num(d.array(among=INEXACT), posinf=d.pick(None, 9), neginf=d.pick(None, -9)),
    "nanvar": lambda xp, d: xp.nanvar(a := d.filled(FLOATS[1:]), d.axes(a), ddof=d.int(0, 3), keepdims=d.flag()),
    "isin": lambda xp, d: xp.isin(d.array(among=ORDERED), d.array(among=REALS), invert=d.flag()),
    "setxor1d": lambda xp, d: xp.setxor1d(d.array(among=FLOATS), d.array(among=FLOATS)),
    # NumPy puts distinct NaNs in a fixed order only if it is asked for the first positions.
    "unique": lambda xp, d: xp.unique(d.array(among=ORDERED), both := d.flag(), both, d.flag(), equal_nan=d.flag()),
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_numpy(name, rng):
    check(CASES[name], rng, 40)


@pytest.mark.parametrize("make", [set, iter, np.array, gp.asarray, lambda axes: np.array(axes[0])])
def test_axes_may_be_any_iterable_of_integers(make):
    values = np.arange(24).reshape(2, 3, 4)
    axes = make([0, 2])
    assert_same(gp.flip(gp.asarray(values), axes), np.flip(values, 0 if getattr(axes, "ndim", 1) == 0 else (0, 2)))


def test_linspace_of_numbers_has_numpys_bits(rng):
    for start, stop in rng.standard_normal((20, 2)).tolist():
        count, endpoint = int(rng.integers(200)), bool(rng.integers(2))
        assert_same(gp.linspace(start, stop, count, endpoint), np.linspace(start, stop, count, endpoint))
