import itertools
import operator
import os

import numpy as np
import pytest

import gpupool as gp
from arrays import DTYPES, INTEGERS, Scattered, assert_same, random, scatter, wide

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# One row per function: its arity, and how many epsilons an inexact result may be off, for real and for complex.
FUNCTIONS = {
    "add": (2, 0, 0),
    "subtract": (2, 0, 0),
    "multiply": (2, 0, 2),
    "divide": (2, 0, 4),
    "floor_divide": (2, 0, 0),
    "remainder": (2, 0, 0),
    "power": (2, 4, 64),
    "maximum": (2, 0, 0),
    "minimum": (2, 0, 0),
    "equal": (2, 0, 0),
    "not_equal": (2, 0, 0),
    "less": (2, 0, 0),
    "less_equal": (2, 0, 0),
    "greater": (2, 0, 0),
    "greater_equal": (2, 0, 0),
    "negative": (1, 0, 0),
    "absolute": (1, 0, 4),
    "conjugate": (1, 0, 0),
    "sqrt": (1, 0, 4),
    "exp": (1, 4, 8),
    "log": (1, 4, 8),
    "positive": (1, 0, 0),
    "square": (1, 0, 2),
    "reciprocal": (1, 0, 4),
    "sign": (1, 0, 4),
    "fmod": (2, 0, 0),
    "gcd": (2, 0, 0),
    "lcm": (2, 0, 0),
    "fmax": (2, 0, 0),
    "fmin": (2, 0, 0),
    "clip": (3, 0, 0),
    "where": (3, 0, 0),
    **dict.fromkeys(
        ["isnan", "isinf", "isfinite", "signbit", "logical_not", "invert", "fabs", "rint", "floor", "ceil", "trunc"],
        (1, 0, 0),
    ),
    **dict.fromkeys(
        [
            "logical_and",
            "logical_or",
            "logical_xor",
            "bitwise_and",
            "bitwise_or",
            "bitwise_xor",
            "left_shift",
            "right_shift",
            "copysign",
            "nextafter",
            "heaviside",
        ],
        (2, 0, 0),
    ),
    **dict.fromkeys(
        [
            "cbrt",
            "deg2rad",
            "rad2deg",
            "exp2",
            "expm1",
            "log2",
            "log10",
            "log1p",
            "sin",
            "cos",
            "tan",
            "sinh",
            "cosh",
            "tanh",
        ],
        (1, 4, 8),
    ),
    **dict.fromkeys(["arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"], (1, 4, 8)),
    **dict.fromkeys(["arctan2", "hypot", "logaddexp", "logaddexp2"], (2, 4, 0)),
}


def edge_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        return np.array([0, 1, 2, 7, limits.max, limits.min, *([-1, -7] if limits.min else [])], dtype)
    if dtype.kind == "f":
        return np.array([0.0, -0.0, 1, -1, 2, 0.5, -7.5, np.inf, -np.inf, np.nan], dtype)
    return np.array([1, -1, 2, 1j, -2 - 1j] if dtype.kind == "c" else [False, True], dtype)


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", FUNCTIONS)
def test_function_matches_numpy(name, dtype, rng):
    arity, real_error, complex_error = FUNCTIONS[name]
    edges = np.array(list(itertools.product(edge_values(dtype), repeat=arity))).T
    inputs = [np.concatenate([edge, random(rng, 1500, dtype)]) for edge in edges]
    if name == "power" and dtype in INTEGERS:
        inputs[1] &= 15
    if "shift" in name and dtype in INTEGERS:
        inputs[1][-1400:] &= 63
    if (
        name == "reciprocal" and np.dtype(dtype).kind in "biu"
    ):  # NumPy's 1 // 0 is whatever the processor casts infinity to
        inputs[0] = inputs[0][inputs[0] != 0]
    try:
        want = getattr(np, name)(*inputs)
    except TypeError:
        with pytest.raises(TypeError, match=f"{name}: not defined for {dtype}"):
            getattr(gp, name)(*map(gp.asarray, inputs))
        return

    got = getattr(gp, name)(*map(gp.asarray, inputs)).get()
    epsilons = complex_error if "complex" in dtype else real_error
    if epsilons == 0 or want.dtype.kind not in "fc":
        assert_same(got, want)
        return
    assert got.dtype == want.dtype
    limits = np.finfo(want.dtype)
    reference = getattr(np, name)(*map(wide, inputs)).astype(want.dtype)
    # Near a zero of these the error, or the reference's, is absolute.
    floor = (
        limits.eps
        if name.startswith("logadd") or (name.startswith(("log", "expm1")) and "complex" in dtype)
        else limits.tiny
    )
    np.testing.assert_allclose(wide(got), wide(reference), rtol=epsilons * limits.eps, atol=epsilons * floor)


@pytest.mark.parametrize("dtype", ["complex64", "complex128"])
@pytest.mark.parametrize(
    "name",
    ["sqrt", "exp", "log", *(f"{arc}{f}{h}" for arc in ("", "arc") for f in ("sin", "cos", "tan") for h in ("", "h"))],
)
def test_complex_functions_at_cuts_extremes_and_infinities(name, dtype):
    limits = np.finfo(dtype)
    parts = np.array(
        [0, limits.tiny, 1e-9, 0.5, 1, 2, 30, np.log(limits.max) + 0.25, 1e19, limits.max, np.inf, np.nan], limits.dtype
    )
    z = np.array(list(itertools.product(np.concatenate([parts, -parts]), repeat=2))).view(dtype).ravel()
    got, want = getattr(gp, name)(z).get(), getattr(np, name)(wide(z)).astype(dtype)
    finite = np.isfinite(want)
    np.testing.assert_allclose(wide(got[finite]) / 4, wide(want[finite]) / 4, rtol=8 * limits.eps, atol=limits.tiny)
    for part in (np.real, np.imag):  # beside a NaN, C leaves an infinity's sign open
        signless = np.isnan(z) | np.isnan(want)
        ours, theirs = (np.where(signless, abs(part(each)), part(each))[~finite] for each in (got, want))
        np.testing.assert_allclose(ours, theirs, rtol=8 * limits.eps, atol=limits.tiny)


@pytest.mark.parametrize("source", DTYPES)
def test_casts_match_numpy(source, rng):
    values = random(rng, 700, source)
    if values.dtype.kind in "fc":  # in range for every integer dtype
        values = (np.abs(values.real) * 20).astype(source) + (1j * values.imag if values.dtype.kind == "c" else 0)
    on_device = gp.asarray(values)
    for target in DTYPES:
        assert_same(on_device.astype(target), values.astype(target))


def test_every_float16_converts_both_ways_with_correct_rounding():
    halves = np.arange(2**16, dtype="u2").view("f2")
    assert_same(gp.asarray(halves).astype("f8"), halves.astype("f8"))
    finite = np.sort(halves[np.isfinite(halves)].astype("f8"))
    ties = np.concatenate([(finite[1:] + finite[:-1]) / 2, [65520, -65520]])
    for values in (ties, np.nextafter(ties, np.inf), np.nextafter(ties, -np.inf), ties.astype("f4")):
        assert_same(gp.asarray(values).astype("f2"), values.astype("f2"))


def test_casts_out_of_range_are_defined():
    values = gp.asarray([np.nan, np.inf, -np.inf, 300.7, -1.5])
    assert values.astype("i8").tolist() == [0, -1, -(2**63), 300, -1]
    assert values.astype("u1").tolist() == [0, 255, 0, 44, 255]


def test_promotion_matches_numpy():
    for left, right in itertools.product(DTYPES, repeat=2):
        assert (gp.empty(0, left) + gp.empty(0, right)).dtype == np.result_type(left, right), (left, right)
    for dtype, scalar in itertools.product(DTYPES, [True, 2, 2.5, 2j, np.int8(2), np.float64(2), np.complex64(2)]):
        assert (gp.empty(0, dtype) * scalar).dtype == (np.empty(0, dtype) * scalar).dtype, (dtype, scalar)
        assert (scalar / gp.empty(0, dtype)).dtype == (scalar / np.empty(0, dtype)).dtype, (dtype, scalar)


@pytest.mark.parametrize(("left", "right"), [("u1", "f4"), ("i4", "u4"), ("f2", "i2"), ("f8", "c8"), ("?", "i1")])
def test_broadcasting_on_strided_views(left, right, rng):
    for _ in range(12):
        shape = tuple(rng.integers(1, 6, rng.integers(0, 7)))
        shapes = [tuple(n if rng.random() < 0.7 else 1 for n in shape[rng.integers(len(shape) + 1) :]) for _ in "ab"]
        a, b = random(rng, shapes[0], left), random(rng, shapes[1], right)
        want = np.asarray(a - b)
        assert_same(scatter(rng, a) - scatter(rng, b), want)
        out = Scattered(rng, np.zeros(shape, want.dtype))
        assert gp.subtract(scatter(rng, a), scatter(rng, b), out=out.view) is out.view
        assert_same(out.written(), np.broadcast_to(want, shape))


@pytest.mark.parametrize("count", [1, 255, 256, 257, 1023, 1024, 1025, 5000])
def test_nothing_is_written_past_the_end(count):
    padded = gp.full(count + 2048, 7, "f4")
    padded[1024:-1024] += 1
    assert_same(padded, np.array([7] * 1024 + [8] * count + [7] * 1024, "f4"))


@pytest.mark.parametrize("name", ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow", "lt", "ge", "eq"])
def test_operators_with_scalars_and_numpy_arrays_on_either_side(name, rng):
    function = getattr(operator, name)
    a, b = rng.integers(1, 5, (2, 9)).astype("f8")
    for other in (3, np.float32(2), b, b.tolist()):
        np.testing.assert_allclose(function(gp.asarray(a), other).get(), function(a, other), rtol=1e-15)
        np.testing.assert_allclose(function(other, gp.asarray(a)).get(), function(other, a), rtol=1e-15)


def test_in_place_operators_change_the_same_memory():
    base = gp.asarray(np.arange(6.0))
    view = same = base[::2]
    view += 1
    view *= gp.asarray([2, 3, 4])
    view /= 2
    assert view is same
    assert base.tolist() == [1, 1, 4.5, 3, 10, 5]


def test_overlapping_operands_read_the_old_values(rng):
    want = random(rng, (300, 300), "i4")
    got = gp.asarray(want)
    for a in (got, want):
        a[1:] += a[:-1]
        a[...] -= a.T
        a[...] *= a[0]
        a[...] = a[::-1]
    assert_same(got, want)


@pytest.mark.parametrize("dtype", DTYPES)
def test_fill(dtype, rng):
    assert_same(gp.zeros((3, 5), dtype), np.zeros((3, 5), dtype))
    assert_same(gp.ones(1100, dtype), np.ones(1100, dtype))
    target = Scattered(rng, random(rng, (4, 3), dtype))
    target.view.fill(5)
    assert_same(target.written(), np.full((4, 3), 5, dtype))


def test_python_integers_at_the_limits():
    small = gp.asarray(np.array([0, 255], "u1"))
    with pytest.raises(OverflowError, match="256 is out of bounds for uint8"):
        small + 256
    with pytest.raises(OverflowError, match="-1 is out of bounds for uint8"):
        small.fill(-1)
    assert (small > -1).tolist() == [True, True]
    assert (small / 510).tolist() == [0, 0.5]
    assert (gp.zeros(1, "u8") + (2**64 - 1)).item() == 2**64 - 1
    assert (gp.ones(1) * 10**30).item() == 1e30
    with pytest.raises(OverflowError):
        small * 10**30
    with pytest.raises(ValueError, match="negative integer powers"):
        gp.ones(1, "i4") ** -1


def test_results_that_nothing_reads_are_not_computed():
    def counts():
        (mine,) = (client for client in gp.status()["clients"] if client["pid"] == os.getpid())
        return np.array([mine["jobs_run"], mine["jobs_skipped"]])

    a = gp.asarray(np.arange(4.0))
    before = counts()
    for _ in range(200):
        (a + 1) * 2
    kept = (a + 1) * 2
    assert kept.tolist() == [2, 4, 6, 8]
    run, skipped = counts() - before
    assert run + skipped == 403
    assert skipped > 0


@pytest.mark.gpu
def test_more_than_four_billion_elements():
    a = gp.zeros(2**32 + 8, "u1")
    a[-1] = 5
    a += 1
    assert a[-3:].tolist() == [1, 1, 6]
    assert (a[::-1] * 2)[:2].tolist() == [12, 2]
