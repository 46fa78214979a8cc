"""The less common functions and arguments of the main namespace, against NumPy on random inputs."""

import io
import math
import pickle
import warnings

import numpy as np
import pytest
from twins import COMPLEX, FLOATS, INEXACT, NUMBERS, ORDERED, REALS, check, mutated

import gpupool as gp
from arrays import INTEGERS, assert_same

WIDE = ["float32", "float64"]


def host(value):
    return value.get() if isinstance(value, gp.ndarray) else value


def masked_ufunc(xp, d):
    a = d.array(among=REALS)
    return xp.add(a, d.beside(a, REALS), out=d.array(a.shape, REALS), where=d.mask(a.shape[d.int(0, a.ndim) :]))


def masked_reduction(xp, d):
    a = d.array(among=REALS)
    options = {"initial": d.int(0, 3)} | ({"where": d.mask(a.shape)} if d.flag() else {})
    return getattr(xp, d.pick("sum", "prod", "max", "min"))(a, d.axes(a), keepdims=d.flag(), **options)


def masked_truth(xp, d):
    a = d.array()
    return getattr(xp, d.pick("all", "any"))(a, d.axes(a), where=d.mask(a.shape))


def reduceat(xp, d):
    a = d.filled(ORDERED)
    axis = d.axis(a)
    starts = d.rng.integers(a.shape[axis] + (d.int(0, 9) == 0), size=d.int(1, 5))
    return getattr(xp, d.pick("add", "maximum", "logical_or")).reduceat(a, d.of(starts), axis)


def two_outputs(xp, d):
    a = d.array(among=FLOATS)
    return xp.divmod(a, d.beside(a, FLOATS), *d.pick((), (d.array(a.shape, FLOATS),), (None, d.array(a.shape, FLOATS))))


def gradient(xp, d):
    f = d.finite(d.shape(1, 3, shortest=2), [*INTEGERS[:4], *WIDE, *COMPLEX])
    spacings = [d.of(np.cumsum(d.rng.integers(1, d.pick(2, 4), n))) if d.flag() else 0.5 for n in f.shape]
    return xp.gradient(f, *spacings, edge_order=d.pick(1, 1, 2))


def cov(xp, d):
    m = d.finite((d.int(1, 4), 7), NUMBERS)
    weights = [d.of(d.rng.integers(1, 4, 7)) if d.flag() else None for _ in range(2)]
    return xp.cov(m, None, True, d.flag(), d.pick(None, 0, 2), *weights)


def digitize(xp, d):
    edges = np.sort(host(d.array((d.int(0, 5),), ["float64"])))
    return xp.digitize(d.array(among=REALS), d.of(edges[:: d.pick(1, -1)]), d.flag())


def ravel_in_memory_order(xp, d):
    shape = d.shape(1, 4, shortest=1)
    a = xp.arange(np.prod(shape)).reshape(shape).transpose(d.rng.permutation(len(shape)).tolist())
    return xp.broadcast_to(a, [d.int(1, 3) if length == 1 else length for length in a.shape]).ravel("K")


def shares_memory(xp, d):
    a = xp.zeros((6, 8))
    return xp.shares_memory(*(a[d.int(0, 3) :: d.int(1, 3), d.int(0, 3) :: d.pick(-2, 2, 4)] for _ in range(2)))


def like_with_shape(xp, d):
    model = xp.zeros((2, 3, 4)).transpose(d.rng.permutation(3).tolist())
    return xp.ones_like(model, order=d.pick(*"CFAK"), shape=d.pick(5, (2, 3), (4, 3, 2))).strides


def cross_of_two_elements(xp, d):
    """CuPy takes such vectors to end in a zero. NumPy refuses them since 2.5."""
    a, b = d.finite((4, d.int(2, 3)), NUMBERS), d.finite((d.int(2, 3),), NUMBERS)
    if xp is not np:
        return xp.cross(a, b)
    product = np.cross(np.pad(a, [(0, 0), (0, 3 - a.shape[-1])]), np.pad(b, (0, 3 - b.size)))
    return product[:, 2] if a.shape[-1] == b.size == 2 else product


def pad_by_function(xp, d):
    def fill(line, widths, axis, options):
        line[: widths[0]] = options["by"] + axis

    return xp.pad(d.array(d.shape(1, 2), REALS), (d.int(0, 2), d.int(0, 2)), fill, by=3)


def piecewise(xp, d):
    x = d.finite(among=REALS, rank=1)
    return xp.piecewise(x, [x < 2, x > 0][: d.int(1, 2)], [d.pick(1, lambda v: v * 2), lambda v: v + 1])


def poly1d(xp, d):
    p, q = (xp.poly1d(d.finite((d.int(1, 4),), ["int64", "float64", "complex128"])) for _ in range(2))
    p[d.int(0, 5)] = 2
    made = [p + q, p - 1, 2 - p, p * q, 3 * p, -p, p**2, p / 2, p(q), p.deriv(), p.integ(2, [1, 2])]
    return [*(each.coeffs for each in made), p(d.finite(among=WIDE)), p[1], len(p), p == q, str(p)]


def polyfit(xp, d):
    x, y = d.of(np.arange(9.0) / 4 - 1), d.finite(d.pick((9,), (9, 2)), ["float64"])
    weights = d.of(d.rng.uniform(1, 2, 9)) if d.flag() else None
    return xp.polyfit(x, y, d.int(0, 2), w=weights, **d.pick({}, {"full": True}, {"cov": True}, {"cov": "unscaled"}))


def vectorize(xp, d):
    def steps(x, y):
        count = 0
        while x < y and count != 4:
            x += 2
            count += 1
        return max(x, 1) if not y or xp.sin(x * 1.0) > 0 else -y, count

    a = d.filled(["int64", "float64"], special=False)
    return xp.vectorize(steps, [a.dtype, "i2"])(a, d.finite(a.shape[1:], ["int64", "float64"])), a


CASES = {
    "vectorize": vectorize,
    "a ufunc with where": masked_ufunc,
    "reductions with initial and where": masked_reduction,
    "all and any with where": masked_truth,
    "reduceat": reduceat,
    "divmod with outputs": two_outputs,
    "frexp": lambda xp, d: xp.frexp(d.array(among=FLOATS)),
    "ldexp": lambda xp, d: xp.ldexp(a := d.array(among=FLOATS), d.of(d.rng.integers(-9, 9, a.shape) ** d.pick(1, 15))),
    "bitwise_count": lambda xp, d: xp.bitwise_count(d.array(among=["int8", "uint64"]) * 25),
    "i0": lambda xp, d: xp.log(xp.i0(d.finite((9,), ["float64"]) * d.pick(1, 10, 70))),
    "windows": lambda xp, d: [xp.bartlett(d.int(-1, 9)), xp.kaiser(d.int(1, 9), d.int(0, 14))],
    "packbits": lambda xp, d: xp.packbits(
        a := d.array(among=INTEGERS, rank=1), d.axis(a, True), d.pick("big", "little")
    ),
    "unpackbits": lambda xp, d: xp.unpackbits(a := d.array(among=["uint8"], rank=1) * 41, d.axis(a, True)),
    "byteswap": lambda xp, d: d.array().byteswap(d.flag()).tobytes(),
    "nan_to_num with arrays": lambda xp, d: xp.nan_to_num(a := d.array((3, 4), INEXACT), nan=xp.ones(4, a.real.dtype)),
    "real_if_close": lambda xp, d: xp.real_if_close(d.finite(among=COMPLEX), d.pick(100, 1e20, 0.9)),
    "array_equiv": lambda xp, d: xp.array_equiv(xp.ones(d.shape(0, 2)), xp.ones(d.shape(0, 2)) * d.pick(1, 1, 2)),
    "ediff1d": lambda xp, d: xp.ediff1d(d.array(among=NUMBERS), *(d.pick(None, d.array(among=NUMBERS)) for _ in "ab")),
    "gradient": gradient,
    "interp with a period": lambda xp, d: xp.interp(
        d.array(among=REALS), d.of(d.rng.uniform(-9, 9, 4)), d.array((4,), INEXACT), period=d.pick(2.5, -7)
    ),
    "unwrap of unsigned integers": lambda xp, d: xp.unwrap(d.filled(["uint8", "uint16", "bool"]) * d.pick(True, 9)),
    "cov with weights": cov,
    "digitize with NaNs": digitize,
    "searchsorted of complex numbers": lambda xp, d: xp.searchsorted(
        xp.sort(d.array((9,), ["complex64"]).round()), d.array((4, 5), ["complex64"]).round(), d.pick("left", "right")
    ),
    "sort_complex": lambda xp, d: xp.sort_complex(d.array(rank=1)),
    "setxor1d": lambda xp, d: xp.setxor1d(d.finite(), d.finite()),
    "intersect1d with indices": lambda xp, d: xp.intersect1d(d.finite(), d.finite(), return_indices=True),
    "fill_diagonal with wrap": lambda xp, d: mutated(
        a := d.array((d.int(1, 9), d.int(1, 3))), xp.fill_diagonal(a, d.array((d.int(1, 3),)), True)
    ),
    "indices from arrays": lambda xp, d: [
        *xp.tril_indices_from(d.array(d.shape(2, 2)), d.int(-2, 2)),
        *xp.triu_indices_from(d.array(d.shape(2, 2)), d.int(-2, 2)),
        *xp.diag_indices_from(d.array((3,) * d.int(2, 3))),
        *xp.mask_indices(d.int(0, 4), xp.triu, d.int(-2, 2)),
    ],
    "trim_zeros": lambda xp, d: xp.trim_zeros(d.mask((d.int(0, 6),)) * 2, d.pick("f", "b", "fb")),
    "ravel in memory order": ravel_in_memory_order,
    "shares_memory": shares_memory,
    "the order of a like with a shape": like_with_shape,
    "require": lambda xp, d: [
        xp.require(xp.ones((2, 3)).T, d.dtype(), d.pick("C", "F", "OW", ["c_contiguous", "A"])).flags[name]
        for name in "CF"
    ],
    "asarray_chkfinite": lambda xp, d: xp.asarray_chkfinite(d.array()),
    "flat": lambda xp, d: [next(flat := d.filled().flat), flat.index, *flat],
    "pad with odd reflection": lambda xp, d: xp.pad(
        d.finite(d.shape(1, 2, 1), NUMBERS),
        (d.int(0, 12), d.int(0, 12)),
        d.pick("reflect", "symmetric"),
        reflect_type="odd",
    ),
    "pad by a function": pad_by_function,
    "matmul with axes": lambda xp, d: xp.matmul(
        d.finite((2, 5, 3), NUMBERS), d.finite((4, 3, 5), NUMBERS), axes=[(0, 2), (1, 0), d.pick((0, 1), (2, 0))]
    ),
    "cross of two elements": cross_of_two_elements,
    "tensorsolve": lambda xp, d: xp.linalg.tensorsolve(
        (d.finite((6, 6), WIDE) + 20 * xp.eye(6, dtype="f4")).reshape(2, 3, 3, 2), d.finite((2, 3), WIDE)
    ),
    "tensorinv": lambda xp, d: xp.linalg.tensorinv((d.finite((6, 6), WIDE) + 20 * xp.eye(6)).reshape(6, 3, 2), 1),
    "apply_along_axis": lambda xp, d: xp.apply_along_axis(
        d.pick(xp.sum, xp.sort, xp.diag), d.int(-2, 1), d.array(d.shape(2, 3, 1), REALS)
    ),
    "apply_over_axes": lambda xp, d: xp.apply_over_axes(d.pick(xp.sum, xp.cumsum), d.filled(INTEGERS, 2), [0, -1]),
    "piecewise": piecewise,
    "polynomial arithmetic": lambda xp, d: d.pick(xp.polyadd, xp.polysub, xp.polymul)(
        d.finite((d.int(1, 5),), NUMBERS), d.finite((d.int(1, 5),), NUMBERS)
    ),
    "poly": lambda xp, d: xp.poly(d.finite((d.int(1, 4),), [*WIDE, *COMPLEX])),
    "polyder and polyint": lambda xp, d: d.pick(xp.polyder, xp.polyint)(d.finite((d.int(1, 5),), REALS), d.int(0, 3)),
    "common_type": lambda xp, d: np.dtype(xp.common_type(d.array(among=NUMBERS), d.array(among=INEXACT))).name,
    "isfortran": lambda xp, d: xp.isfortran(xp.zeros(d.shape(shortest=1), order=d.pick("C", "F"))),
    "broadcast": lambda xp, d: [(both := xp.broadcast(a := d.array(), d.beside(a))).shape, both.size, both.nd],
    "poly1d": poly1d,
    "polyfit": polyfit,
    "power series": lambda xp, d: [
        xp.polynomial.polynomial.polyval(d.finite(d.shape(0, 2), WIDE), d.finite((3, 2), NUMBERS)),
        xp.polynomial.polynomial.polyvalfromroots(d.finite(d.shape(0, 2), WIDE), d.finite((3,), NUMBERS)),
        xp.polynomial.polynomial.polyvander(d.finite(among=NUMBERS), d.int(0, 3)),
        xp.polynomial.polynomial.polycompanion(d.finite((4,), NUMBERS)),
        xp.polynomial.polyutils.trimcoef(d.finite((4,), NUMBERS), d.int(0, 2)),
    ],
}


@pytest.mark.parametrize("name", CASES)
def test_agrees_with_numpy(name, rng):
    check(CASES[name], rng)


def test_roots_and_the_phase_of_eigenvectors(rng):
    for coefficients in ([0, 2, -3, 1, 0], [1, 0, 4], rng.standard_normal(5) + 1j):
        got, want = gp.roots(coefficients).get(), np.roots(coefficients)
        assert got.dtype == want.dtype
        np.testing.assert_allclose(np.sort(got.round(9)), np.sort(want.round(9)), atol=1e-8)
    matrix = rng.standard_normal((5, 5)) + 1j * rng.standard_normal((5, 5))
    got, want = [each.get() for each in gp.linalg.eig(matrix)], np.linalg.eig(matrix)
    np.testing.assert_allclose(got[1][:, np.argsort(got[0])], want[1][:, np.argsort(want[0])], atol=1e-9)


def test_linspace_rounds_as_numpy_does():
    assert_same(gp.linspace(0, 5e-324, 10), np.linspace(0, 5e-324, 10))
    ends = np.array([[0, 120], [100, 0]], "f2")
    assert_same(gp.linspace(*gp.asarray(ends), dtype="u1"), np.linspace(*ends, dtype="u1"))


def test_files_and_text(tmp_path):
    values = np.arange(6.0).reshape(2, 3) / 4
    a = gp.asarray(values)
    for save in (gp.savez, gp.savez_compressed):
        save(tmp_path / "a.npz", a, other=a.T)
        with gp.load(tmp_path / "a.npz") as archive:
            assert sorted(archive) == ["arr_0", "other"]
            assert_same(archive["other"], values.T)
    gp.savetxt(tmp_path / "a.txt", a, delimiter=",")
    for load in (gp.loadtxt, gp.genfromtxt):
        assert_same(load(tmp_path / "a.txt", delimiter=","), values)
    a.tofile(tmp_path / "a.bin")
    assert_same(gp.fromfile(tmp_path / "a.bin"), values.ravel())
    assert_same(gp.fromiter(range(3), "i2") + gp.fromstring("1 1 1", "i2", sep=" "), np.array([1, 2, 3], "i2"))
    a.dump(stored := io.BytesIO())
    assert stored.getvalue() == a.dumps()
    assert_same(pickle.loads(a.dumps()), values)
    assert (bytes(a), gp.array_repr(a), gp.array2string(a, precision=1)) == (
        bytes(values),
        np.array_repr(values),
        np.array2string(values, precision=1),
    )
    assert (gp.array_str(a), gp.format_float_positional(a[0, 1])) == (np.array_str(values), "0.25")
    assert gp.format_float_scientific(a[0, 1]) == "2.5e-01"


LOSSES = {
    "asarray": lambda xp, z: xp.asarray(z, "f4"),
    "astype": lambda xp, z: z.astype("f4"),
    "fill": lambda xp, z: xp.zeros(3).fill(z[1]),
    "real": lambda xp, z: setattr(xp.zeros(3), "real", z),
    "astype of a view": lambda xp, z: z[::2].astype("i4"),
    "assignment": lambda xp, z: xp.zeros(3).__setitem__(..., z),
    "assignment by index": lambda xp, z: xp.zeros(3).__setitem__([0, 2], z[1:]),
    "full": lambda xp, z: xp.full(3, z[0], "f8"),
    "out": lambda xp, z: xp.add(z, 1, xp.zeros(3), casting="unsafe"),
    "stack": lambda xp, z: xp.stack([z], dtype="f4", casting="unsafe"),
    "sum": lambda xp, z: z.sum(dtype="f4"),
    "cumsum": lambda xp, z: z.cumsum(dtype="f4"),
}


@pytest.mark.parametrize("xp", [np, gp])
@pytest.mark.parametrize("name", LOSSES)
def test_a_cast_that_drops_imaginary_parts_warns(name, xp):
    with pytest.warns(np.exceptions.ComplexWarning) as caught:
        LOSSES[name](xp, xp.arange(3) * 1j)
    assert xp is np or [warning.filename for warning in caught] == [__file__]


def test_other_casts_do_not_warn():
    z = gp.arange(3) * 1j
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert [z.astype(bool).tolist(), z.astype("c8")[1].item(), z.any().item()] == [[False, True, True], 1j, True]


def test_what_vectorize_cannot_do():
    def count_down(x):
        while x > 0:
            x -= 1
        return x

    with pytest.raises(gp.UnsupportedError, match="Python number"):
        gp.vectorize(math.sin)(gp.ones(3))
    with pytest.raises(gp.UnsupportedError, match="over 256 paths"):
        gp.vectorize(lambda x: sum(1 for bit in range(9) if x >> bit & 1))(gp.arange(512))
    assert gp.vectorize(count_down)(gp.arange(-1, 3)).tolist() == [-1, 0, 0, 0]


def test_older_names():
    values = np.array([[3, 1], [0, 2]])
    a = gp.asarray(values)
    assert_same(gp.msort(a), np.sort(values, 0))
    assert_same(gp.in1d(a, [1, 2]), np.isin(values, [1, 2]).ravel())
    assert_same(gp.asfarray(a, "i4"), values.astype(float))
    with pytest.warns(DeprecationWarning, match="use vstack"):
        assert_same(gp.row_stack([a, a]), np.vstack([values, values]))
    assert isinstance(a.flat, gp.flatiter)


def test_an_object_that_wraps_an_array_stands_for_it():
    p = gp.poly1d([2, 0, 1])
    assert (gp.add(p, 1).tolist(), gp.arange(5, 8)[p].tolist()) == ([3, 1, 2], [7, 5, 6])


def test_the_attributes_of_ufuncs():
    for name in ("add", "sin", "divmod", "frexp", "ldexp"):
        ours, theirs = getattr(gp, name), getattr(np, name)
        assert pickle.loads(pickle.dumps(ours)) is ours
        assert (ours.nin, ours.nout, ours.nargs, ours.identity) == (
            theirs.nin,
            theirs.nout,
            theirs.nargs,
            theirs.identity,
        )
        assert set() < set(ours.types) < set(theirs.types)
    assert [part.dtype for part in gp.modf(gp.ones(3), dtype="f4")] == ["f4", "f4"]


def test_whole_floats_combine_into_integers():
    a = gp.zeros(3, "i4")
    gp.add.at(a, [0, 0], gp.asarray([2.0, 3.0]))
    gp.maximum.at(a, [1, 2], gp.asarray([2.7, -1.5]))
    assert a.tolist() == [5, 2, 0]


def test_an_object_that_defines_only_equality():
    class Even:
        __hash__ = None

        def __eq__(self, other):
            return other % 2 == 0

    assert_same(gp.arange(4) != Even(), np.arange(4) != Even())
