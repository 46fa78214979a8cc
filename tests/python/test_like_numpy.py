"""Seeded comparisons of the composed functions with NumPy's, over dtypes, shapes and strides."""

import itertools
import operator
import re
from pathlib import Path

import numpy as np
import pytest
from test_elementwise import FUNCTIONS
from twins import COMPLEX, FLOATS, INEXACT, NUMBERS, ORDERED, REALS, check, mutated

import gpupool as gp
from arrays import DTYPES, INTEGERS

# NumPy's own float16 totals are the less exact, and its products overflow in the middle.
WIDE = [name for name in DTYPES if name != "float16"]
WIDE_REALS = [name for name in REALS if name != "float16"]


def each(names, case):
    """Return a row for each function that `case(function, draw)` suits."""
    return {name: lambda xp, d, name=name: case(operator.attrgetter(name)(xp), d) for name in names.split()}


def layout_of(a):
    return a.shape, a.dtype, a.flags.c_contiguous, a.flags.f_contiguous


def arrays_along(d, axis, rank):
    shape = list(d.shape(rank, rank))
    return [d.array([d.int(0, 3) if i == axis else n for i, n in enumerate(shape)], [d.dtype()]) for _ in range(3)]


def vector(d, among=DTYPES, least=0, special=True):
    return d.array((d.int(least, 12),), among, special)


CREATION = {
    **each("array asarray asanyarray copy ascontiguousarray asfortranarray", lambda f, d: f(d.array())),
    "asarray with order": lambda xp, d: [
        a := xp.asarray(d.finite(among=ORDERED), "f4", d.pick("C", "F")),
        layout_of(a),
    ],
    "array with ndmin": lambda xp, d: xp.array([d.array((2,)), d.array((2,))], ndmin=d.int(0, 4)),
    **each("zeros ones", lambda f, d: [a := f(d.shape(), d.dtype(), d.pick("C", "F")), layout_of(a)]),
    "empty": lambda xp, d: layout_of(xp.empty(d.shape(), d.dtype(), d.pick("C", "F"))),
    "empty_like": lambda xp, d: layout_of(xp.empty_like(xp.asfortranarray(d.array()), order=d.pick(*"CFAK"))),
    "full": lambda xp, d: xp.full(d.shape(), d.pick(True, 3, 2.5, 1j, np.float32(1), np.nan)),
    **each("zeros_like ones_like", lambda f, d: f(d.array(), d.pick(None, "i2"), shape=d.pick(None, (2, 3)))),
    "full_like": lambda xp, d: xp.full_like(d.array(), 3),
    "frombuffer": lambda xp, d: xp.frombuffer(bytes(range(32)), d.dtype(INTEGERS)),
    "from_dlpack": lambda xp, d: xp.from_dlpack(np.arange(6, dtype=d.dtype(NUMBERS)).reshape(2, 3).T),
    "astype": lambda xp, d: xp.astype(d.array(among=INEXACT), d.dtype(["bool", *COMPLEX])),
    "arange": lambda xp, d: xp.arange(
        d.pick(0, -3, 0.5), d.pick(9, -7, 4.25), d.pick(1, 2, -1, 0.75), d.pick(None, "i4", "f4")
    ),
    "linspace": lambda xp, d: xp.linspace(
        d.pick(0, -1.5, 1j), d.finite(d.shape(0, 2), ["f4", "f8"]), d.int(0, 6), d.flag(), axis=d.pick(0, -1)
    ),
    "logspace": lambda xp, d: xp.logspace(-1, d.int(0, 3), d.int(0, 6), base=2.0),
    "meshgrid": lambda xp, d: xp.meshgrid(
        *(vector(d) for _ in range(d.int(0, 3))), indexing=d.pick("xy", "ij"), sparse=d.flag()
    ),
    "indices": lambda xp, d: xp.indices(d.shape(1)),
    "mgrid": lambda xp, d: xp.mgrid[: d.int(0, 4), 1 : 3 : d.pick(1, 0.5, 4j)],
    "ogrid": lambda xp, d: xp.ogrid[: d.int(0, 4), 1 : 3 : d.pick(1, 0.5, 4j)],
    **each("eye tri", lambda f, d: f(d.int(0, 5), d.pick(None, 3), d.int(-6, 6), d.dtype())),
    "vander": lambda xp, d: xp.vander(d.finite((3,), WIDE), d.pick(None, 0, 5), d.flag()),
    "fromfunction": lambda xp, d: xp.fromfunction(lambda i, j: i * 10 + j, d.shape(2, 2), dtype=d.dtype(REALS)),
    "identity": lambda xp, d: xp.identity(d.int(0, 5), d.dtype()),
    **each("diag diagflat", lambda f, d: f(d.array(d.shape(1, 2)), d.int(-3, 3))),
    **each("tril triu", lambda f, d: f(d.array(rank=1), d.int(-4, 4))),
    **each("hanning hamming blackman", lambda f, d: f(d.int(0, 9))),
}

MATH = {
    "where": lambda xp, d: xp.where(a := d.array(among=[d.dtype()]), d.beside(a), d.pick(2, 0.5, d.beside(a, NUMBERS))),
    "where, alone": lambda xp, d: xp.where(d.array(rank=1)),
    "select": lambda xp, d: xp.select([d.mask(s := d.shape()), d.mask(s)], [d.array(s), d.array(s)], 1),
    "clip": lambda xp, d: xp.clip(
        a := d.array(among=REALS), d.pick(None, 1, -300, -0.5, d.beside(a, REALS)), d.pick(2, 300)
    ),
    **each(
        "round around", lambda f, d: f(d.array(among=[name for name in NUMBERS if name != "float16"]), d.int(-1, 2))
    ),
    **each("real imag iscomplex isreal iscomplexobj isrealobj", lambda f, d: f(d.array())),
    **each("fix isposinf isneginf modf", lambda f, d: f(d.array(among=FLOATS))),
    "angle": lambda xp, d: xp.angle(d.array(among=INEXACT), d.flag()),
    "sinc": lambda xp, d: xp.sinc(d.array(among=WIDE_REALS)),
    "divmod": lambda xp, d: [xp.divmod(a := d.array(among=REALS), d.beside(a, REALS)), divmod(a, 2), divmod(3, a)],
    "float_power": lambda xp, d: xp.float_power(d.array(among=REALS), d.pick(2, 0.5, -1)),
    "nan_to_num": lambda xp, d: xp.nan_to_num(d.array(), nan=2, posinf=d.pick(None, 9)),
    **each(
        "isclose allclose",
        lambda f, d: f(a := d.array(), d.pick(a, 1, d.beside(a)), atol=d.pick(0, 0.6), equal_nan=d.flag()),
    ),
    "array_equal": lambda xp, d: xp.array_equal(a := d.array(), d.pick(a.copy(), d.beside(a)), d.flag()),
    "unwrap": lambda xp, d: xp.unwrap(
        a := d.array(among=["f4", "f8"], rank=1), axis=d.axis(a), period=d.pick(2.0, 1.3)
    ),
    "packbits": lambda xp, d: xp.packbits(d.array(among=ORDERED), bitorder=d.pick("big", "little")),
    "unpackbits": lambda xp, d: xp.unpackbits(d.array(among=["u1"]) * 41, bitorder=d.pick("big", "little")),
    "polyval": lambda xp, d: xp.polyval(d.finite((d.int(1, 3),), WIDE_REALS), d.finite(among=WIDE_REALS)),
    "interp": lambda xp, d: xp.interp(
        d.array(among=REALS), d.of([-2, -0.5, 0, 3]), d.finite((4,), NUMBERS), d.pick(None, 7)
    ),
    "ufunc with dtype": lambda xp, d: xp.multiply(a := d.array(), d.pick(2, d.beside(a)), dtype=d.dtype(["f8", "c16"])),
    "ufunc with out": lambda xp, d: xp.add(
        a := d.finite(among=INTEGERS), 1.5, d.array(a.shape, ["i2"]), casting="unsafe"
    ),
    "ufunc on mixed integers": lambda xp, d: xp.hypot(
        d.array((3,), [d.dtype(INTEGERS)]), d.array((3,), [d.dtype(INTEGERS)])
    ),
    **each("add.outer less.outer", lambda f, d: f(d.array(d.shape(0, 2), REALS), d.array(d.shape(0, 2), REALS))),
}

REDUCTIONS = {
    **each(
        "sum nansum mean nanmean all any count_nonzero",
        lambda f, d: f(a := d.array(among=WIDE), d.axes(a), keepdims=d.flag()),
    ),
    **each("prod nanprod", lambda f, d: f(a := d.array(d.shape(0, 2), WIDE_REALS), d.axes(a), keepdims=d.flag())),
    **each("max min amax amin nanmax nanmin", lambda f, d: f(a := d.array(), d.axes(a), keepdims=d.flag())),
    "sum with dtype and out": lambda xp, d: xp.sum(
        a := d.array(among=INTEGERS, rank=1), 0, d.dtype(WIDE), d.array(a.shape[1:], COMPLEX)
    ),
    "ptp": lambda xp, d: xp.ptp(a := d.array(among=REALS), d.axes(a)),
    **each(
        "var std nanvar nanstd",
        lambda f, d: f(a := d.array(among=WIDE), d.axes(a), ddof=d.int(0, 1), keepdims=d.flag()),
    ),
    **each("argmax argmin", lambda f, d: f(a := d.array(), d.axis(a, True), keepdims=d.flag())),
    **each("nanargmax nanargmin", lambda f, d: f(d.array((d.int(1, 4), 30), REALS), d.pick(None, 1))),
    **each("cumsum nancumsum", lambda f, d: f(a := d.array(among=WIDE), d.axis(a, True))),
    **each("cumprod nancumprod", lambda f, d: f(a := d.array(among=WIDE_REALS, rank=1), d.axis(a))),
    **each(
        "cumulative_sum cumulative_prod",
        lambda f, d: f(a := d.finite(among=WIDE, rank=1), axis=d.axis(a), include_initial=d.flag()),
    ),
    "diff": lambda xp, d: xp.diff(
        a := d.array(rank=1), d.int(0, 3), d.axis(a), **d.pick({}, {"prepend": 1}, {"append": a})
    ),
    **each("logical_xor.reduce fmax.reduce", lambda f, d: f(a := d.array(rank=1), d.axes(a))),
    **each(
        "bitwise_and.reduce bitwise_or.reduce bitwise_xor.accumulate",
        lambda f, d: f(a := d.array(among=INTEGERS, rank=1), d.axis(a)),
    ),
    **each("logaddexp.reduce maximum.accumulate", lambda f, d: f(a := d.array(among=FLOATS, rank=1), d.axis(a))),
}

MANIPULATION = {
    **each("shape ndim size transpose squeeze atleast_1d atleast_2d atleast_3d", lambda f, d: f(d.array())),
    "reshape": lambda xp, d: xp.reshape(a := d.array(), d.pick(-1, a.shape[::-1], (1, a.size)), order=d.pick("C", "F")),
    "ravel": lambda xp, d: xp.ravel(d.array(), d.pick("C", "F")),
    "permute_dims": lambda xp, d: xp.permute_dims(a := d.array(), d.rng.permutation(a.ndim).tolist()),
    **each("swapaxes moveaxis rollaxis", lambda f, d: f(a := d.array(rank=1), d.axis(a), d.axis(a))),
    **each("matrix_transpose fliplr flipud", lambda f, d: f(d.array(rank=2))),
    "expand_dims": lambda xp, d: xp.expand_dims(d.array(), d.pick(0, -1, 2, (0, -1))),
    "broadcast_to": lambda xp, d: xp.broadcast_to(d.beside(a := d.array()), a.shape),
    "broadcast_arrays": lambda xp, d: xp.broadcast_arrays(d.beside(a := d.array()), d.beside(a)),
    "flip": lambda xp, d: xp.flip(a := d.array(), d.axes(a)),
    "rot90": lambda xp, d: xp.rot90(d.array(rank=2), d.int(-4, 4), d.pick((0, 1), (-1, 0))),
    "copyto": lambda xp, d: mutated(
        a := d.array(), xp.copyto(a, d.pick(1, d.beside(a), d.beside(a, REALS)), where=d.mask(a.shape))
    ),
    "may_share_memory": lambda xp, d: xp.may_share_memory((a := xp.arange(9))[: d.int(0, 9)], a[d.int(0, 9) :]),
    **each(
        "concatenate concat", lambda f, d: f(arrays_along(d, axis := d.int(0, 2), 3), axis=d.pick(axis, axis, None))
    ),
    "stack": lambda xp, d: xp.stack([a := d.array(), d.array(a.shape, REALS)], d.int(-a.ndim - 1, a.ndim)),
    **each("vstack hstack dstack column_stack", lambda f, d: f([a := d.array(), d.array(a.shape, REALS)])),
    "insert": lambda xp, d: xp.insert(
        d.array((3, 4)), d.pick(1, -1, [2], [3, 0, 3, 1], 9), d.pick(1, d.array((4,))), d.pick(None, 0)
    ),
    "resize": lambda xp, d: xp.resize(d.array(), d.shape()),
    "r_": lambda xp, d: xp.r_[vector(d), 1, vector(d, REALS)],
    "c_": lambda xp, d: xp.c_[d.array((3,)), d.array((3, 2), REALS)],
    "append": lambda xp, d: xp.append(d.array(), d.array(among=REALS)),
    "delete": lambda xp, d: xp.delete(d.array((3, 4, 5)), d.pick(1, [0, -1], slice(1, None, 2)), d.pick(None, 0, 2)),
    "unstack": lambda xp, d: xp.unstack(a := d.array(rank=1), axis=d.axis(a)),
    **each("split array_split", lambda f, d: f(a := d.array(rank=1), d.pick(1, 2, [1, 3], [4, 2]), d.axis(a))),
    **each("vsplit hsplit dsplit", lambda f, d: f(d.array((2, 4, 6)), d.pick(2, [1]))),
    "tile": lambda xp, d: xp.tile(d.array(d.shape(0, 3)), d.pick(2, (), (0,), (2, 1, 3))),
    "repeat": lambda xp, d: xp.repeat(
        a := d.array(rank=1), d.pick(0, 2, d.of(d.rng.integers(0, 3, a.shape[0]))), d.pick(0, 0, None)
    ),
    "roll": lambda xp, d: xp.roll(a := d.array(), d.int(-9, 9), d.axes(a)),
    **{
        f"pad, {mode}": lambda xp, d, mode=mode: xp.pad(
            d.array(d.shape(1, 3, 1), WIDE_REALS), d.pick(1, (0, 2), (9, 4)), mode
        )
        for mode in ("constant", "edge", "wrap", "reflect", "symmetric", "maximum", "minimum", "mean", "median")
    },
    "pad with values": lambda xp, d: xp.pad(
        d.array((2, 3)), ((1, 2), (0, 3)), constant_values=d.pick(1, (1, 2), ((1, 2), (3, 4)))
    ),
    "pad with a ramp": lambda xp, d: xp.pad(d.finite((2, 3), FLOATS), (1, 4), "linear_ramp", end_values=(1, -2)),
    "pad with a length": lambda xp, d: xp.pad(d.finite((4, 3), REALS), 2, "maximum", stat_length=(1, 2)),
    "lib.stride_tricks.sliding_window_view": lambda xp, d: xp.lib.stride_tricks.sliding_window_view(
        d.array((4, 5)), (d.int(1, 5), 2)
    ),
    "lib.stride_tricks.as_strided": lambda xp, d: xp.lib.stride_tricks.as_strided(
        xp.arange(9), (3, 4), (d.pick(0, 16), 8)
    ),
}

INDEXING = {
    "take": lambda xp, d: xp.take(
        a := d.filled(),
        d.positions(a.shape[0] + d.pick(0, 0, 3)),
        d.pick(0, None),
        mode=d.pick("raise", "wrap", "clip"),
    ),
    "take_along_axis": lambda xp, d: xp.take_along_axis(
        a := d.filled(), d.positions(a.shape[-1], (*a.shape[:-1], 3)), -1
    ),
    "put_along_axis": lambda xp, d: mutated(
        a := d.filled(), xp.put_along_axis(a, d.positions(len(a), s := (1, *a.shape[1:])), d.array(s), 0)
    ),
    "put": lambda xp, d: mutated(a := d.array((3, 4)), xp.put(a, d.of(d.rng.permutation(12)[:5]), vector(d, least=1))),
    "place": lambda xp, d: mutated(a := d.array(), xp.place(a, d.mask(a.shape), vector(d, least=1))),
    "putmask": lambda xp, d: mutated(a := d.array(), xp.putmask(a, d.mask(a.shape), vector(d, least=1))),
    "choose": lambda xp, d: xp.choose(
        d.positions(3, (4,)) % d.pick(3, 3, 5),
        [d.array((4,)), d.array((2, 1)), d.array(())],
        mode=d.pick("raise", "wrap", "clip"),
    ),
    **each("nonzero flatnonzero argwhere", lambda f, d: f(d.array())),
    "compress": lambda xp, d: xp.compress(d.mask(d.int(0, 3)), a := d.array((3, 4)), d.axis(a, True)),
    "extract": lambda xp, d: xp.extract(d.mask(s := d.shape()), d.array(s)),
    "unravel_index": lambda xp, d: xp.unravel_index(
        d.positions(60, (5,)) % d.pick(60, 60, 99), (3, 4, 5), d.pick("C", "F")
    ),
    "ravel_multi_index": lambda xp, d: xp.ravel_multi_index(
        [d.positions(4, (3,)), d.positions(4, (3,))], (3, 5), d.pick("wrap", "clip", "raise"), d.pick("C", "F")
    ),
    "ix_": lambda xp, d: d.array((3, 4))[xp.ix_([0, 2], d.pick([], d.mask(4), d.positions(4, (3,))))],
    **each("diagonal trace", lambda f, d: f(a := d.array(among=WIDE, rank=2), d.int(-3, 3), d.axis(a), d.pick(0, 1))),
    "fill_diagonal": lambda xp, d: mutated(
        a := d.array(d.pick((3, 5), (5, 3), (2, 2, 2))), xp.fill_diagonal(a, vector(d, least=1))
    ),
    "diag_indices": lambda xp, d: xp.diag_indices(d.int(0, 4), d.int(1, 3)),
    **each("tril_indices triu_indices", lambda f, d: f(d.int(0, 4), d.int(-3, 3), d.pick(None, 3))),
    **each(
        "add.at subtract.at",
        lambda f, d: mutated(a := d.array((4, 2), NUMBERS), f(a, d.positions(4, (9,)), d.array((9, 2), NUMBERS))),
    ),
    **each(
        "maximum.at minimum.at",
        lambda f, d: mutated(a := d.array((5,), ORDERED), f(a, d.positions(5, (9,)), d.array((9,), ORDERED))),
    ),
}

SORTING = {
    **each("sort argsort", lambda f, d: f(a := d.array(rank=1), d.axis(a, True), "stable")),
    "lexsort": lambda xp, d: xp.lexsort(d.array((d.int(1, 3), 20), ORDERED)),
    "partition": lambda xp, d: xp.partition(d.array((3, 6), REALS), k := d.int(-7, 6))[:, k],
    "argpartition": lambda xp, d: (a := d.array((9,), REALS))[xp.argpartition(a, 4)[4]],
    "searchsorted": lambda xp, d: xp.searchsorted(
        a := vector(d, ORDERED), d.array(among=REALS), d.pick("left", "right"), xp.argsort(a)
    ),
    "digitize": lambda xp, d: xp.digitize(
        d.array(among=REALS), d.of(d.pick([-1, 0, 2.5], [3, 1, 1, -2], [0, 2, 1])), d.flag()
    ),
    "unique": lambda xp, d: xp.unique(d.array(among=ORDERED), d.flag(), d.flag(), d.flag()),
    "unique along an axis": lambda xp, d: xp.unique(
        d.array(d.pick((9, 2, 2), (2, 9)), ["bool"]), True, True, True, d.int(0, 1)
    ),
    **each("unique_all unique_counts unique_inverse", lambda f, d: f(d.finite(among=ORDERED))),
    "unique_values": lambda xp, d: xp.sort(xp.unique_values(d.array(among=ORDERED))),
    "isin": lambda xp, d: xp.isin(d.array(), d.array(among=NUMBERS), invert=d.flag()),
    **each("union1d intersect1d setdiff1d", lambda f, d: f(d.finite(), d.finite())),
}

STATISTICS = {
    **each("median nanmedian", lambda f, d: f(a := d.filled(REALS), d.pick(None, d.axis(a), (0,)), keepdims=d.flag())),
    **each(
        "quantile percentile",
        lambda f, d: f(
            a := d.filled(["uint8", "int64", "float64"], special=False),
            d.pick(0.0, 0.3, 1.0, [0.5, 0.75]),
            d.axis(a, True),
            method=d.pick("linear", "lower", "higher", "midpoint", "nearest"),
            keepdims=d.flag(),
        ),
    ),
    "percentile with NaN": lambda xp, d: xp.percentile(
        d.of(np.array([[1, np.nan, 3], [4, 0, 6]], "f4")), d.pick(10, 50.0), d.int(0, 1)
    ),
    "bincount": lambda xp, d: xp.bincount(
        abs(a := vector(d, ["u1", "i2", "i8"], 1)), d.pick(None, d.array(a.shape, REALS)), d.int(0, 9)
    ),
    "histogram": lambda xp, d: xp.histogram(
        a := d.array(among=WIDE_REALS),
        d.pick(1, 7, d.of([-2, 0, 0.5, 3])),
        d.pick(None, (-1, 2)),
        weights=d.pick(None, d.finite(a.shape, ["f8"])),
    ),
    "histogram as a density": lambda xp, d: xp.histogram(d.finite((40,), WIDE_REALS), 5, density=True),
    "histogram2d": lambda xp, d: xp.histogram2d(
        d.finite((30,), ["f8"]), d.finite((30,), ["f8"]), d.pick(3, [2, 4], [-1, 0, 2]), density=d.flag()
    ),
    "histogramdd": lambda xp, d: xp.histogramdd(d.finite((30, d.int(1, 3)), ["f8", "i4"]), 3),
    "average": lambda xp, d: xp.average(
        a := d.filled(WIDE), 0, d.pick(None, abs(d.finite(d.pick(a.shape, a.shape[:1]), ["f8"])) + 1), d.flag()
    ),
    **each(
        "cov corrcoef", lambda f, d: f(d.finite((3, 9), INEXACT), d.pick(None, d.finite((3, 9), INEXACT)), d.flag())
    ),
    "trapezoid": lambda xp, d: xp.trapezoid(
        a := d.filled(["i4", "f4", "c16"]), d.pick(None, d.finite(a.shape[:1], ["f8"])), axis=0
    ),
    "gradient": lambda xp, d: xp.gradient(
        a := d.array(d.shape(1, 3, 2), WIDE_REALS), d.pick(1.0, 0.5), axis=d.axis(a, True)
    ),
}

EINSUMS = [
    "ij,jk",
    "ij,jk->ki",
    "ii",
    "ii->i",
    "ij->",
    "...j,j",
    "i...,i...->...",
    "bij,bjk->bik",
    "i,j",
    "ij,ij,ij->j",
    "ij,jk,kl",
    "iij,kj->ik",
    "ij,kl->il",
]


def einsum(xp, d):
    subscripts = d.pick(*EINSUMS)
    lengths = {letter: d.int(0, 4) for letter in "bijkl."}
    terms = subscripts.split("->")[0].replace("...", "..").split(",")
    return xp.einsum(subscripts, *(d.finite([lengths[letter] for letter in term], WIDE) for term in terms))


PRODUCTS = {
    **each(
        "matmul dot",
        lambda f, d: f(d.finite((*d.shape(0, 2), k := d.int(0, 20))), d.finite(d.pick((k,), (k, 3), (1, k, 17)))),
    ),
    **each(
        "inner vecdot linalg.vecdot",
        lambda f, d: f(d.finite((*d.shape(0, 2), k := d.int(0, 5)), WIDE), d.finite((k,), WIDE)),
    ),
    "vdot": lambda xp, d: xp.vdot(a := d.finite(), d.finite(a.shape)),
    **each("outer kron", lambda f, d: f(d.array(d.shape(0, 2)), d.array(d.shape(0, 3)))),
    "tensordot": lambda xp, d: xp.tensordot(
        d.finite((2, 3, 4)), d.finite((3, 4, 2)), d.pick(0, 2, 1, ([1, 0], [0, 2]), (0, -1))
    ),
    **each("cross linalg.cross", lambda f, d: f(d.finite((*d.shape(0, 2), 3), NUMBERS), d.finite((3,), NUMBERS))),
    **each(
        "convolve correlate",
        lambda f, d: f(vector(d, WIDE, 1, False), vector(d, WIDE, 1, False), d.pick("full", "same", "valid")),
    ),
    **{f"einsum, {turn}": einsum for turn in range(3)},
    "einsum with lists": lambda xp, d: xp.einsum(d.finite((2, 1, 3)), [..., 0, 1], d.finite((4, 3)), [0, 1], [1, ...]),
    **each("linalg.diagonal linalg.trace", lambda f, d: f(d.array(among=WIDE, rank=2), offset=d.int(-2, 2))),
    "linalg.outer": lambda xp, d: xp.linalg.outer(vector(d), vector(d)),
    "linalg.matrix_power": lambda xp, d: xp.linalg.matrix_power(d.finite((*d.shape(0, 1), 3, 3), WIDE), d.int(0, 5)),
    "linalg.vector_norm": lambda xp, d: xp.linalg.vector_norm(
        a := d.filled(WIDE), axis=d.axes(a), keepdims=d.flag(), ord=d.pick(0, 1, 2, 3, -1, np.inf, -np.inf)
    ),
    "linalg.matrix_norm": lambda xp, d: xp.linalg.matrix_norm(
        d.filled(WIDE, 2, False), keepdims=d.flag(), ord=d.pick("fro", "nuc", 1, -1, 2, np.inf)
    ),
    "linalg.norm": lambda xp, d: xp.linalg.norm(
        d.filled(WIDE, 2, False), d.pick(None, 1, np.inf), d.pick(None, 0, (1, 0)), d.flag()
    ),
    **each(
        "fft.hfft fft.ihfft",
        lambda f, d: f(d.finite((3, d.int(2, 9)), ["f4", "f8"]), d.pick(None, 5), -1, d.pick(None, "ortho", "forward")),
    ),
    **each("fft.fftfreq fft.rfftfreq", lambda f, d: f(d.int(1, 9), d.pick(1.0, 0.25))),
    **each("fft.fftshift fft.ifftshift", lambda f, d: f(a := d.array(rank=1), d.axis(a, True))),
}

METHODS = {
    **{
        f".{name}": lambda xp, d, name=name: getattr(a := d.filled(WIDE_REALS), name)(axis=d.axis(a))
        for name in ("all", "any", "argmax", "argmin", "cumsum", "max", "mean", "min", "std", "sum", "var")
    },
    ".flatten": lambda xp, d: d.array().flatten(d.pick("C", "F")),
    ".view": lambda xp, d: d.finite(rank=1).copy().view(d.dtype(INTEGERS)),
    ".sort": lambda xp, d: mutated(a := d.array(among=ORDERED, rank=1), a.sort(d.axis(a))),
    ".compress": lambda xp, d: d.array((3, 4)).compress(d.mask(3), 0),
    ".flat": lambda xp, d: [
        (a := d.array((3, 4))).flat[2:9:3],
        a.flat[5],
        mutated(a, a.flat.__setitem__(slice(1, 8), d.array((2,)))),
    ],
    ".mT": lambda xp, d: d.array().mT,
    ".tobytes": lambda xp, d: d.finite().tobytes(d.pick("C", "F")),
    ".tolist": lambda xp, d: d.finite().tolist(),
    "in": lambda xp, d: 1 in d.array(),
    **{
        operation.__name__: lambda xp, d, operation=operation: operation(
            a := d.array(among=["bool", *INTEGERS]), d.pick(1, d.beside(a, INTEGERS))
        )
        for operation in (operator.and_, operator.or_, operator.xor, operator.lshift, operator.rshift)
    },
    "in place": lambda xp, d: d.pick(operator.iand, operator.ixor, operator.ilshift)(
        a := d.array(among=INTEGERS), d.beside(a, INTEGERS)
    ),
}

CASES = CREATION | MATH | REDUCTIONS | MANIPULATION | INDEXING | SORTING | STATISTICS | PRODUCTS | METHODS


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_numpy(name, rng):
    check(CASES[name], rng)


@pytest.mark.parametrize("dtypes", [("i1", "u1", "f2"), ("i2", "u2", "f4"), ("i1", "u2", "c8"), ("i8", "u8", "f2")])
def test_promotion_does_not_depend_on_the_order(dtypes):
    for order in itertools.permutations(dtypes):
        a, b, c = arrays = [gp.ones(2, dtype) for dtype in order]
        results = gp.concatenate(arrays), gp.clip(a, b, c), gp.select([a == 0, b == 0], [a, b], c)
        assert {result.dtype for result in results} == {np.result_type(*dtypes)}


def test_python_numbers_do_not_widen_a_selection():
    got, want = (xp.select([(a := xp.arange(3, dtype="f4")) > 1, a > 0], [a, 2.5], -1) for xp in (gp, np))
    assert (got.dtype, got.tolist()) == (want.dtype, want.tolist())


def test_an_empty_array_can_be_viewed_as_a_wider_dtype():
    got, want = (xp.empty((2, 3, 0), "u4").view("i8") for xp in (gp, np))
    assert (got.shape, got.dtype) == (want.shape, want.dtype)


def test_every_function_that_numpy_has_is_compared_with_it():
    compared = {getattr(gp, name.split()[0].strip(","), None) for name in (*CASES, *FUNCTIONS) if "." not in name}
    elsewhere = {"can_cast", "finfo", "iinfo", "load", "ndarray", "result_type", "save", "ufunc"}  # in test_porting.py
    elsewhere.add("show_config")  # which describes gpupool
    elsewhere.update(re.findall(r"[gx]p\.(\w+)", Path(__file__).with_name("test_more_like_numpy.py").read_text()))
    ours = [
        name
        for name in gp.__all__
        if callable(getattr(gp, name)) and getattr(np, name, None) not in (None, getattr(gp, name))
    ]
    assert [
        name for name in ours if getattr(gp, name) not in compared and name not in elsewhere and name[0] != "_"
    ] == []
