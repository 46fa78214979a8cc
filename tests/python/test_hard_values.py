"""Awkward input for which NumPy has a value or an error: NaNs, infinities, odd axes and misplaced flags."""

import asyncio
import threading
import warnings
from fractions import Fraction
from unittest.mock import ANY

import numpy as np
import pytest
from numpy import inf, nan
from twins import assert_agrees, mutated

import gpupool as gp
from arrays import BLAS_DTYPES, assert_same, random


def in_numpy(case):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return case(np)


def positive_definite(rng, shape, dtype):
    root = random(rng, shape, dtype)
    return (root @ root.conj().mT / shape[-1] + np.eye(shape[-1])).astype(dtype)


def assert_close(got, want):
    got = got.get()
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_array_equal(np.isnan(got), np.isnan(want))
    np.testing.assert_allclose(got, want, rtol=1e-3, atol=1e-4)


# On a GPU: one small matrix, one large one, and the batched routines.
STACKS = pytest.mark.parametrize("shape", [(1, 3, 3), (1, 40, 40), (3, 3, 3)], ids=str)
PLACES = pytest.mark.parametrize("place", [(0, 0), (1, 0), (0, 2), (2, 1), (-1, -1)], ids=str)


@STACKS
@PLACES
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_det_slogdet_inv_and_solve_of_a_matrix_with_a_nan_are_nan(shape, place, dtype, rng):
    a, b = positive_definite(rng, shape, dtype), random(rng, (shape[-1], 2), dtype)
    a[0][place] = nan
    for call in (
        lambda xp, a: xp.linalg.det(a),
        lambda xp, a: xp.linalg.slogdet(a).logabsdet,
        lambda xp, a: xp.linalg.inv(a),
        lambda xp, a: xp.linalg.solve(a, b),
        lambda xp, a: xp.linalg.cond(a, 1),
    ):
        assert gp.isnan(call(gp, a[0])).all()
        assert gp.isnan(call(gp, a)[0]).all()
        assert_close(call(gp, a)[1:], call(np, a[1:]))


def test_a_matrix_with_a_nan_is_not_taken_for_singular():
    assert gp.isnan(gp.linalg.inv([[0, nan], [0, 1]])).all()
    assert gp.isnan(gp.linalg.solve(gp.eye(2), [[1, nan], [1, 1]])).any(0).tolist() == [False, True]


@STACKS
@PLACES
@pytest.mark.parametrize("dtype", BLAS_DTYPES)
def test_a_nan_spoils_only_what_depends_on_it_in_a_cholesky_factor(shape, place, dtype, rng):
    a = positive_definite(rng, shape, dtype)
    want, (row, column) = np.linalg.cholesky(a), (each % shape[-1] for each in place)
    a[0, row, column] = nan
    if row >= column:  # the other triangle is not read
        want[0, row, column:] = want[0, row:, row:] = nan
    assert_close(gp.linalg.cholesky(a), np.tril(want))
    assert_close(gp.linalg.cholesky(a.mT, upper=True), np.tril(want).mT)


@STACKS
@PLACES
def test_a_nan_shows_in_its_column_of_qr(shape, place, rng):
    a = random(rng, shape, "f4")
    a[0][place] = nan
    column = place[1] % shape[-1]
    r = gp.linalg.qr(a).R.get()
    assert np.isnan(r[0, : column + 1, column]).all()
    assert np.isfinite(r[1:]).all()


@pytest.mark.parametrize("name", ["svd", "svdvals", "eigh", "eig", "pinv", "matrix_rank", "cond", "lstsq"])
def test_iterative_factorisations_refuse_a_nan(name):
    a = np.array([[2, 1, 0], [1, 2, 1], [nan, 1, 2]])
    for xp in (np, gp):
        with pytest.raises(np.linalg.LinAlgError):
            getattr(xp.linalg, name)(*[a, np.ones(3)][: 2 if name == "lstsq" else 1])


@pytest.mark.parametrize("p", [None, 2, -2, 1, -1, inf, "fro"])
@pytest.mark.parametrize("dtype", ["i4", "f4", "c16"])
def test_cond_of_a_singular_matrix_is_infinite(p, dtype):
    assert gp.linalg.cond(gp.zeros((2, 2), dtype), p).item() == inf
    stack = np.array([[[0, 0], [0, 0]], [[2, 1], [1, 3]], [[1, 0], [0, 0]]], dtype)
    assert_close(gp.linalg.cond(stack, p), np.linalg.cond(stack, p))


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8"])
@pytest.mark.parametrize("bounds", [(0, 1), (0.1, 0.7), None])
def test_histogram_edges_are_rounded_only_where_numpy_rounds_them(dtype, bounds):
    x = (np.arange(11) / 10).astype(dtype)
    for call in (
        lambda xp: xp.histogram2d(x, x[::-1], 10, [bounds] * 2),
        lambda xp: xp.histogramdd(x[:, None], 10, [bounds])[:1],
        lambda xp: xp.histogram(x, 10, bounds),
    ):
        for got, want in zip(call(gp), call(np), strict=True):
            assert_same(got, want)


def test_histogram2d_puts_float32_seven_tenths_in_bin_six():
    x = gp.asarray([0.7], "f4")
    assert gp.argwhere(gp.histogram2d(x, x, 10, [(0, 1), (0, 1)])[0]).tolist() == [[6, 6]]


@pytest.mark.parametrize(
    "other", [None, "text", b"bytes", object(), int, {1: 2}, range(3)], ids=lambda x: type(x).__name__
)
def test_equality_with_none_and_other_objects_is_elementwise(other):
    host = np.array([[0, 5, 2], [1, 1, 1]])
    a = gp.asarray(host)
    assert_same(a == other, host == other)
    assert_same(a != other, host != other)
    assert_same(other == a, host == other)


def test_equality_leaves_an_object_its_own_answer_and_refuses_a_number_of_no_dtype():
    assert (gp.ones(2) == ANY, gp.ones(2) != ANY, None in gp.ones(2)) == (True, False, False)
    with pytest.raises(TypeError, match="no arrays of"):
        assert gp.ones(2) == Fraction(1)


@pytest.mark.parametrize("mask", [True, False, np.True_, [True], [[True, False, True]]], ids=repr)
def test_delete_refuses_a_bool_or_a_mask_of_another_shape(mask):
    for xp, given in ((np, mask), (gp, mask), (gp, gp.asarray(mask))):
        with pytest.raises(ValueError, match=r"boolean array argument|a mask for an axis of 3"):
            xp.delete(xp.arange(3), given)


def test_dlpack_without_versions_refuses_a_read_only_array():
    a = gp.broadcast_to(gp.arange(3), (2, 3))
    for version in (None, (0, 8)):
        with pytest.raises(BufferError, match="read-only"):
            a.__dlpack__(max_version=version)
    assert np.from_dlpack(a, device="cpu", copy=True).tolist() == [[0, 1, 2]] * 2


def priority_now():
    gp.zeros(1).wait()
    return next(client["priority"] for client in gp.status()["clients"] if client["you"])


@pytest.mark.parametrize("second", ["batch", "realtime"])
def test_priority_blocks_of_overlapping_tasks_end_at_normal(second):
    seen = []

    async def task(name, turns):
        with gp.priority(name):
            for _ in range(turns):
                await asyncio.sleep(0)
        seen.append(priority_now())

    async def both():
        await asyncio.gather(task("batch", 1), task(second, 3))

    asyncio.run(both())
    assert seen == [second, "normal"]


def test_priority_blocks_of_many_threads_end_at_what_was_set_before():
    def churn():
        for _ in range(200):
            with gp.priority("batch"), gp.priority("normal"):
                pass

    with gp.priority("normal"):
        gp.priority("realtime")
        threads = [threading.Thread(target=churn) for _ in range(4)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        assert priority_now() == "realtime"
    assert priority_now() == "normal"


VALUES = {
    "convolve keeps a NaN from the ends": lambda xp: [
        xp.convolve(xp.arange(1.0, 7), xp.asarray(taps), mode)
        for taps in ([1, nan, 2], [inf, 1, 2, 3], [1, 2, 3, 4, 5, nan])
        for mode in ("full", "same", "valid")
    ],
    "correlate keeps a NaN from the ends": lambda xp: xp.correlate([1, nan], [1.0, 2, 3, 4], "full"),
    "ldexp rounds once": lambda xp: xp.ldexp(
        xp.asarray([3, 5, 7, 1, 1, 0], "f4"), xp.asarray([-150, -151, -151, 2**40, -(2**40), 2**40])
    ),
    "interp beside infinite values": lambda xp: xp.interp([0.5, 1.5, 2.5, nan], [0, 1, 2, 3], [inf, inf, 1, 2]),
    "interp between infinite places": lambda xp: xp.interp([-5, 5], [-inf, 0, inf], [1, 2, 3]),
    "arange steps by its first two elements": lambda xp: xp.arange(1000, 2000, 0.1, "f4"),
    "arange with an endless step": lambda xp: [xp.arange(1, 2.5, inf), xp.arange(1, 2.5, -inf), xp.arange(1, 1, inf)],
    "arange past int64": lambda xp: xp.arange(2**63 - 2, 2**63 + 2),
    "det of singular matrices": lambda xp: xp.linalg.det(xp.asarray([[[0, 0], [0, 0]], [[0, 1], [0, 1]]])),
    "unwrap by a whole period": lambda xp: [xp.unwrap(xp.asarray([1, 3, 7, -1, 12]), period=n) for n in (4, 5)],
    "quantile at a whole q": lambda xp: xp.quantile(xp.asarray([1, 2**62 + 1]), 1),
    "nanvar of integers": lambda xp: xp.nanvar(xp.arange(3), ddof=3),
    "std in integers": lambda xp: xp.std(xp.asarray([0, 10, 20]), dtype="i8"),
    "conj of bools": lambda xp: xp.asarray([True, False]).conj(),
    "insert by a mask": lambda xp: xp.insert(a := xp.arange(3), a != 1, 9),
    "insert by a slice": lambda xp: xp.insert(xp.arange(3), slice(1, None), 9),
    "delete by a mask": lambda xp: xp.delete(xp.arange(3), [True, False, True]),
    "put of nothing": lambda xp: mutated(a := xp.arange(3), xp.put(a, [0], [])),
    "putmask of nothing": lambda xp: mutated(a := xp.arange(3), xp.putmask(a, a > 0, [])),
    "fill_diagonal with nothing": lambda xp: mutated(a := xp.eye(2), xp.fill_diagonal(a, [])),
    "add.at of a whole float": lambda xp: mutated(a := xp.arange(3), xp.add.at(a, [0, 0], 2.0)),
    "assignment of a fraction": lambda xp: mutated(a := xp.ones(2, "u1"), a.__setitem__(0, 255.9)),
    "full casts unsafely": lambda xp: xp.full(2, 300.0, "u1"),
    "unravel_index of no dimensions": lambda xp: xp.unravel_index(0, ()),
    "partition of nothing": lambda xp: xp.partition(xp.zeros(0), 0),
    "pinv keeps a small singular value": lambda xp: xp.linalg.pinv(xp.diag(xp.asarray([1, 1e-9], "f4"))),
    "pinv with the standard's tolerance": lambda xp: xp.linalg.pinv(xp.diag(xp.asarray([1, 1e-9], "f4")), rtol=None),
    "pinv reads one triangle": lambda xp: xp.linalg.pinv(xp.asarray([[1, 9], [3j, 5]]), hermitian=True),
    "matrix_rank reads one triangle": lambda xp: xp.linalg.matrix_rank(xp.tri(2), hermitian=True),
    "lstsq keeps a small singular value": lambda xp: xp.linalg.lstsq(
        xp.diag(xp.asarray([1, 1e-9], "f4")), xp.ones(2, "f4")
    ),
}


@pytest.mark.parametrize("name", VALUES)
def test_has_numpys_value(name):
    assert_agrees(VALUES[name](gp), in_numpy(VALUES[name]), 0)


def test_arange_has_numpys_bits():
    assert_same(gp.arange(-300, 3, 0.1)[:2], np.arange(-300, 3, 0.1)[:2])
    assert abs(gp.arange(-300, 3, 0.1)[-1] - np.arange(-300, 3, 0.1)[-1]) < 1e-13


ERRORS = {
    "a bool as an axis": lambda xp: xp.ones((2, 2)).sum(True),
    "a bool as the axis of argmax": lambda xp: xp.ones((2, 2)).argmax(True),
    "a bool as the axis of cumsum": lambda xp: xp.ones((2, 2)).cumsum(True),
    "a bool as the axis of concatenate": lambda xp: xp.concatenate([xp.eye(2)] * 2, True),
    "a bool as a length": lambda xp: xp.zeros((True, 3)),
    "several axes for argmin": lambda xp: xp.ones((2, 2)).argmin((0, 1)),
    "nanargmax of only NaNs": lambda xp: xp.nanargmax(xp.asarray([[1, 2], [nan, nan]]), 1),
    "nanargmin of only NaNs": lambda xp: xp.nanargmin(xp.full(2, nan)),
    "nanvar in integers": lambda xp: xp.nanvar(xp.ones(2), dtype=int),
    "integers to negative powers": lambda xp: 2 ** xp.asarray([1, -1]),
    "NaN into integers": lambda xp: xp.arange(3).__setitem__(0, nan),
    "NaN into integers by a mask": lambda xp: (a := xp.arange(3)).__setitem__(a > 0, nan),
    "NaN into integers by positions": lambda xp: xp.arange(3).__setitem__([0, 1], nan),
    "infinity into integers": lambda xp: xp.arange(3).fill(inf),
    "a float past an integer's range": lambda xp: xp.ones(3, "u1").__setitem__(0, 256.0),
    "NaN as the padding of integers": lambda xp: xp.pad(xp.arange(3), 1, constant_values=nan),
    "a negative stat_length": lambda xp: xp.pad(xp.arange(3), 1, "maximum", stat_length=-2),
    "fill with a sequence": lambda xp: xp.ones(3).fill(xp.arange(3)),
    "arange past an integer's range": lambda xp: xp.arange(-2, 3, dtype="u1"),
    "an unknown kind of sort": lambda xp: xp.sort(xp.ones(2), kind="bubble"),
    "kind and stable": lambda xp: xp.argsort(xp.ones(2), kind="stable", stable=True),
    "a bool as kth": lambda xp: xp.partition(xp.ones(2), True),
    "a float as kth": lambda xp: xp.argpartition(xp.ones(2), 1.0),
    "a short sorter": lambda xp: xp.searchsorted(xp.arange(3), 1, sorter=xp.arange(2)),
    "quantile between bools": lambda xp: xp.quantile(xp.asarray([True, False]), 0.5),
    "gradient of bools": lambda xp: xp.gradient(xp.asarray([True, False])),
    "histogram weights of another shape": lambda xp: xp.histogram(xp.ones((2, 3)), weights=xp.ones((3, 2))),
    "complex weights for histogramdd": lambda xp: xp.histogramdd(xp.ones((2, 1)), weights=xp.ones(2) * 1j),
    "a fraction as ddof of cov": lambda xp: xp.cov(xp.eye(3), ddof=1.5),
    "delete along an axis of a scalar": lambda xp: xp.delete(xp.asarray(1), 0, 0),
    "vsplit of a vector": lambda xp: xp.vsplit(xp.ones(4), 2),
    "rollaxis before the start": lambda xp: xp.rollaxis(xp.eye(2), 1, -3),
    "putmask of floats into integers": lambda xp: xp.putmask(a := xp.arange(3), a > 0, xp.ones(3) / 2),
    "place of nothing": lambda xp: xp.place(a := xp.arange(3), a > 0, []),
    "copyto where integers": lambda xp: xp.copyto(xp.ones(3), 2, where=xp.arange(3)),
    "select by integers": lambda xp: xp.select([xp.arange(3)], [1]),
    "indices of a negative length": lambda xp: xp.indices((-2,)),
    "fftfreq of a negative length": lambda xp: xp.fft.fftfreq(-1),
    "unravel_index in an unknown order": lambda xp: xp.unravel_index(1, (2, 3), "X"),
    "ravel_multi_index past int64": lambda xp: xp.ravel_multi_index(([1], [1]), (2**40, 2**40)),
    "ravel_multi_index in nothing": lambda xp: xp.ravel_multi_index(([1], [1]), (0, 3), "wrap"),
    "a fraction of a decimal": lambda xp: xp.round(xp.ones(2), 1.5),
    "interp at complex places": lambda xp: xp.interp(xp.ones(2) * 1j, [0, 1], [0, 1]),
    "cond of an empty matrix": lambda xp: xp.linalg.cond(xp.zeros((0, 0)), 1),
    "a Hermitian matrix that is not square": lambda xp: xp.linalg.pinv(xp.ones((2, 3)), hermitian=True),
    "two tolerances for pinv": lambda xp: xp.linalg.pinv(xp.eye(2), 0.1, rtol=0.1),
    "two tolerances for matrix_rank": lambda xp: xp.linalg.matrix_rank(xp.eye(2), 0.1, rtol=0.1),
    "a negative scale in an array": lambda xp: xp.random.exponential(xp.asarray([1, -1])),
    "a negative scale in a NumPy scalar": lambda xp: xp.random.normal(0, np.float32(-1)),
    "an endless uniform range": lambda xp: xp.random.uniform(0, inf),
    "probabilities that nearly sum to 1": lambda xp: xp.random.choice(2, p=[0.5, 0.50001]),
}


@pytest.mark.parametrize("name", ERRORS)
def test_has_numpys_error(name):
    with pytest.raises((ValueError, TypeError, IndexError, OverflowError)) as wanted:
        in_numpy(ERRORS[name])
    with pytest.raises(next(base for base in wanted.type.__mro__ if base.__module__ == "builtins")):
        ERRORS[name](gp)


@pytest.mark.parametrize("function", [gp.add, gp.subtract, gp.multiply], ids=repr)
def test_at_does_not_drop_a_fraction_before_it_combines(function):
    a = gp.asarray([3, 3])
    for values in (2.5, [2.5], gp.asarray([2.5])):
        with pytest.raises(TypeError, match="cannot combine float64 into an array of int64"):
            function.at(a, [0], values)
    assert a.tolist() == [3, 3]
