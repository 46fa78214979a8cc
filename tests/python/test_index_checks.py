"""Indices are always checked, but without a wait where the client knows their range."""

import operator
import threading

import numpy as np
import pytest
from costs import cost_of

import gpupool as gp
from arrays import assert_same

LENGTH = 50
TABLE = np.arange(LENGTH) * 1.5
SCORES = np.cos(np.arange(LENGTH * LENGTH)).reshape(LENGTH, LENGTH)


def from_floats(xp, values):
    """Return integers whose range the client cannot know."""
    return xp.asarray(np.asarray(values, float)).astype(int)


KNOWN = {
    "an upload": lambda xp: xp.asarray([3, -LENGTH, LENGTH - 1], "i4"),
    "arange": lambda xp: xp.arange(LENGTH - 1, -1, -7),
    "zeros": lambda xp: xp.zeros(3, int),
    "argsort": lambda xp: xp.asarray(SCORES).argsort(0),
    "argmax": lambda xp: xp.asarray(SCORES).argmax(1),
    "searchsorted": lambda xp: xp.searchsorted(xp.asarray(TABLE[1:]), xp.asarray(SCORES * 99)),
    "flatnonzero": lambda xp: xp.flatnonzero(xp.asarray(SCORES[0] > 0)),
    "the rows of nonzero": lambda xp: xp.nonzero(xp.asarray(SCORES > 0))[0],
    "the columns of nonzero": lambda xp: xp.nonzero(xp.asarray(SCORES > 0))[1],
    "a view": lambda xp: xp.arange(LENGTH).reshape(5, -1).T[::-2, 1],
    "a cast": lambda xp: xp.arange(LENGTH).astype("i4"),
    "arithmetic": lambda xp: xp.arange(7)[:, None] * 7 + xp.arange(7) - 1,
    "a remainder": lambda xp: from_floats(xp, [999, -999]) % LENGTH,
    "clip": lambda xp: from_floats(xp, [999, -999]).clip(0, LENGTH - 1),
    "where": lambda xp: xp.where(xp.asarray(TABLE > 9), xp.arange(LENGTH), -1),
}


@pytest.mark.parametrize("name", KNOWN)
def test_indices_of_a_known_range_take_one_job(name):
    table, indices = gp.asarray(TABLE), KNOWN[name](gp)
    picked, cost = cost_of(lambda: table[indices])
    assert_same(picked, TABLE[KNOWN[name](np)])
    assert cost == (1, 0)


def test_random_indices_take_one_job():
    table, generator = gp.asarray(TABLE), gp.random.default_rng(1)
    for indices in (generator.integers(LENGTH, size=999), generator.permutation(LENGTH)):
        picked, cost = cost_of(lambda indices=indices: table[indices])
        assert_same(picked, TABLE[indices.get()])
        assert cost == (1, 0)


def test_other_indices_are_read_from_the_device_only_once():
    table, pairs = gp.asarray(TABLE), from_floats(gp, [[1, 2], [3, 4]])
    for indices in (pairs[:, 0], pairs[:, 1], pairs):
        assert cost_of(lambda indices=indices: table[indices])[1].downloads > 0
    for indices in (pairs[:, 0], pairs[:, 1], pairs, pairs[1], pairs.T):
        assert cost_of(lambda indices=indices: table[indices])[1] == (1, 0)


def test_a_range_that_is_too_wide_does_not_refuse_good_indices():
    indices = gp.asarray([1, 2, 999])
    assert_same(gp.asarray(TABLE)[indices[:2]], TABLE[1:3])
    with pytest.raises(IndexError, match="index 999 "):
        gp.asarray(TABLE)[indices]


def test_a_range_holds_only_for_its_own_elements_and_dtype():
    table, pairs = gp.asarray(TABLE), from_floats(gp, [[1, 999], [3, 4]])
    assert_same(table[pairs[:, 0]], TABLE[[1, 3]])
    assert_same(table[pairs[1]], TABLE[[3, 4]])
    for indices in (pairs[:, 1], pairs[0], pairs, gp.asarray([1, 1], "i4").view("i8")):
        with pytest.raises(IndexError):
            table[indices]


def with_a_kernel(a):
    gp.RawKernel('extern "C" __global__ void spoil(long long* a) { a[1] = 999; }', "spoil")((1,), (1,), (a,))


WRITES = {
    "an element": lambda a: a.__setitem__(1, 999),
    "in place": lambda a: operator.iadd(a, 999),
    "out": lambda a: gp.left_shift(a, 9, out=a),
    "fill": lambda a: a.fill(999),
    "an upload": lambda a: a.set(np.full(4, 999)),
    "a scatter": lambda a: gp.add.at(a, gp.asarray([1]), 999),
    "another dtype": lambda a: a.view("u1")[9:10].fill(1),
    "a matmul": lambda a: gp.blas.gemm(gp.eye(2), gp.eye(2), out=a.view("f8").reshape(2, 2)),
    "a kernel": with_a_kernel,
    "an elementwise kernel": gp.ElementwiseKernel("", "int64 a", "a = 999", "spoil"),
    "a token": lambda a: a.share().open().fill(999),
}


@pytest.mark.parametrize("name", WRITES)
def test_indices_are_checked_again_after_a_write(name):
    table, indices = gp.asarray(TABLE), gp.arange(4)
    assert_same(table[indices], TABLE[:4])
    WRITES[name](indices)
    with pytest.raises(IndexError):
        table[indices]


def test_a_new_array_does_not_get_the_range_of_a_freed_one():
    table, floats = gp.asarray(TABLE), gp.full(4, 999.0)
    for _ in range(3):
        gp.arange(4)
        with pytest.raises(IndexError):
            table[floats.astype(int)]


def test_a_write_during_a_check_is_not_missed():
    table, good, bad = gp.asarray(TABLE), gp.zeros(2**18), gp.full(2**18, 999.0)
    indices = gp.empty(2**18, int)

    def check():
        try:
            table[indices]
        except IndexError:
            return False
        return True

    for _ in range(30):
        indices[...] = good
        checker = threading.Thread(target=check)
        checker.start()
        indices[...] = bad
        checker.join()
        assert not check()


EDGES = [0, 1, -1, 2, 7, -7, LENGTH, 2**16, 2**31 - 1, -(2**31), 2**32, 2**62, 2**63 - 1, -(2**63)]
BINARY = ["add", "subtract", "multiply", "floor_divide", "remainder", "maximum", "minimum"]


def random_step(rng, count):
    """Return a function that makes an array from `count` earlier ones, with NumPy or with gpupool."""
    i, j, k = rng.integers(count, size=3).tolist()
    x, y = (np.int64(EDGES[each]) for each in rng.integers(len(EDGES), size=2))
    name, dtype = rng.choice(BINARY), rng.choice(["i4", "i8", "i8", "u1", "u4", "u8"])
    first, step = rng.integers(-9, 9).item(), rng.choice([1, -3, 2**28, 2**33]).item()
    steps = [
        lambda xp, a: getattr(xp, name)(a[i].astype("i8"), a[j].astype("i8")),
        lambda xp, a: getattr(xp, name)(a[i].astype("i4"), a[j].astype("i4")),
        lambda xp, a: getattr(xp, name)(a[i].astype("i8"), x),
        lambda xp, a: getattr(xp, name)(x.astype("i4"), a[i].astype("i4")),
        lambda xp, a: getattr(xp, name)(a[i].astype("i8"), x, out=a[j], casting="unsafe"),
        lambda xp, a: xp.clip(a[i].astype("i8"), x, y),
        lambda xp, a: xp.where(a[i] > a[j], a[k].astype("i8"), x),
        lambda xp, a: a[i].astype(dtype),
        lambda xp, a: a[i][::-1],
        lambda xp, a: xp.arange(first, first + 6 * step, step),
        lambda xp, a: xp.asarray([x, y, 0, 1, 2, 3]),
    ]
    return steps[rng.integers(len(steps))]


@pytest.mark.parametrize("turn", range(4))
def test_the_extremes_of_random_integer_programs_are_found(turn, rng):
    host, device = [np.arange(6)], [gp.arange(6)]
    for _ in range(500):
        step = random_step(rng, len(host))
        with np.errstate(all="ignore"):
            host = [*host[-7:], step(np, host)]
        device = [*device[-7:], step(gp, device)]
        assert_same(device[-1], host[-1])
        least, greatest = (int(extreme(host[-1].astype("i8"))) for extreme in (np.min, np.max))
        # Only the first check is of the range that was worked out. It replaces that range with the true one.
        if rng.random() < 0.5 and least < greatest:
            bounds = (least + 1, 2**63 - 1) if rng.random() < 0.5 else (-(2**63), greatest - 1)
            assert not gp._core.is_within(device[-1], *bounds)
            assert gp._core.is_within(device[-1], least, greatest)
