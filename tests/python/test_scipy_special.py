"""The special functions of one argument, and what all of them share."""

import pickle

import numpy as np
import pytest
import scipy.special

import gpupool as gp
from arrays import random, scatter
from gpupool.scipy import special
from special_functions import between, check, compare, decades

FINITE = [0, -0.0, 0.5, 1, 2, -0.5, -1, -2, 1e-30, 1e4, -1e4, np.nan]
EDGES = [*FINITE, np.inf, -np.inf]
REALS = [between(-3, 3), between(-30, 30), decades(-20, 2.8, signed=True)]
PROBABILITIES = [between(0, 1), decades(-300, 0), lambda rng: 1 - decades(-15, 0)(rng)]

# Each function's ranges and edges, and the absolute error that is allowed near its zeros.
FUNCTIONS = {
    **dict.fromkeys(["erf", "erfc", "erfcx", "ndtr", "log_ndtr", "gamma", "rgamma", "gammasgn"], (REALS, EDGES, 0)),
    **dict.fromkeys(["i0", "i0e", "i1", "i1e", "k0", "k0e", "k1", "k1e", "exp1", "exprel"], (REALS, EDGES, 0)),
    **dict.fromkeys(["expit", "log_expit", "entr", "exp10", "exp2", "cbrt", "log1p", "expm1"], (REALS, EDGES, 0)),
    **dict.fromkeys(["ellipk", "ellipkm1", "ellipe", "round"], (REALS, EDGES, 0)),
    **dict.fromkeys(["gammaln", "loggamma", "psi", "expi", "zeta", "zetac", "cosm1"], (REALS, EDGES, 1e-14)),
    **dict.fromkeys(["erfinv", "erfcinv", "ndtri", "logit"], ([*PROBABILITIES, between(-2, 2)], EDGES, 0)),
    **dict.fromkeys(["j0", "j1", "y0", "y1", "sinc"], (REALS, FINITE, 1e-11)),
    **dict.fromkeys(["sindg", "cosdg", "tandg", "cotdg"], ([between(-800, 800)], range(-360, 720, 15), 1e-15)),
}


@pytest.mark.parametrize("name", FUNCTIONS)
def test_in_double_precision(name, rng):
    ranges, edges, atol = FUNCTIONS[name]
    check(name, rng, [[each] for each in ranges], [edges], atol=max(atol, 1e-300))


@pytest.mark.parametrize("name", ["erfcx", "ndtri", "log_ndtr", "gamma", "i0", "i1e", "k1", "j0", "logit", "log_expit"])
def test_in_single_precision(name, rng):
    ranges, edges, atol = FUNCTIONS[name]
    check(name, rng, [[each] for each in ranges], [edges], "f4", rtol=2e-5, atol=1e-5 if atol else 1e-36)


@pytest.mark.parametrize("name", ["gamma", "loggamma", "psi", "xlog1py"])
def test_complex_arguments(name, rng):
    z = np.concatenate([random(rng, 300, "c16") * scale for scale in (1e-3, 1, 5, 30)] + [[-2.5, 3, -7.25 - 1e-9j]])
    compare(name, *[z] * getattr(special, name).nin, atol=1e-14 if name != "gamma" else 1e-300)


def test_dtypes_broadcasting_and_out(rng):
    x, y = abs(random(rng, (3, 1), "f8")), abs(random(rng, 4, "f4"))
    want = scipy.special.xlogy(x, y)
    np.testing.assert_allclose(special.xlogy(scatter(rng, x), scatter(rng, y)).get(), want)
    for dtype in ("f8", "f4"):
        out = scatter(rng, np.zeros((2, 3, 4), dtype))
        assert special.xlogy(x, y, out) is out
        np.testing.assert_allclose(out.get()[1], want, rtol=1e-6)
    assert special.xlogy(2, y).dtype == np.float32
    assert float(special.erf(1)) == pytest.approx(scipy.special.erf(1))
    for dtype in ("?", "i1", "i4", "f2"):
        # erf gives float64, as in CuPy. Since 1.18, SciPy's gives float32 for the narrow dtypes.
        got = special.erf(gp.asarray(np.arange(2).astype(dtype))).get()
        assert got.dtype == np.float64
        np.testing.assert_allclose(got, scipy.special.erf(np.arange(2.0)), rtol=1e-12)
        compare("ndtri", np.arange(2).astype(dtype))
        compare("expn", *[np.arange(2).astype(dtype)] * 2, rtol=1e-6)
    assert pickle.loads(pickle.dumps(special.erf)) is special.erf


def test_scipys_own_ufuncs_take_device_arrays():
    x = np.linspace(-2, 2, 9)
    np.testing.assert_allclose(scipy.special.erf(gp.asarray(x)).get(), scipy.special.erf(x), rtol=1e-14)
    with pytest.raises(TypeError, match="gpupool has no struve"):
        scipy.special.struve(1, gp.asarray(x))


def test_mistakes():
    with pytest.raises(gp.UnsupportedError, match="erf takes no complex"):
        special.erf(gp.ones(2, "c8"))
    with pytest.raises(TypeError, match="takes 2 inputs, but got 1"):
        special.xlogy(1)
    with pytest.raises(TypeError, match="cannot cast from float64 to int32"):
        special.erf(gp.ones(2), out=gp.ones(2, "i4"))
    with pytest.raises(ValueError, match="shape"):
        special.erf(gp.ones((2, 2)), out=gp.ones(2))


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 2)], ids=str)
@pytest.mark.parametrize("dtype", ["f4", "f8", "i4"])
def test_sums_of_exponentials(dtype, axis, rng):
    x = (rng.standard_normal((3, 4, 5)) * 30).astype(dtype)
    weights = rng.integers(-1, 3, (4, 5)).astype(dtype)
    calls = [("softmax", {}), ("log_softmax", {}), ("logsumexp", {"keepdims": True})]
    for name, options in [*calls, ("logsumexp", {"b": weights, "return_sign": True})]:
        want = np.asarray(getattr(scipy.special, name)(x, axis=axis, **options))
        got = gp.asarray(getattr(special, name)(scatter(rng, x), axis=axis, **options)).get()
        np.testing.assert_allclose(got, want, 1e-4, 1e-5, strict=True)


def test_logsumexp_at_the_edges():
    for x in ([0, -40.0], [-np.inf] * 2, [np.inf, 1], [np.inf, -np.inf], [np.nan, 1], [], 3.0, [1j, 2]):
        np.testing.assert_allclose(special.logsumexp(x).get(), scipy.special.logsumexp(x), 1e-14)
