"""The distributions of gpupool.random, against SciPy's, and its bit generators."""

import multiprocessing
import pickle

import numpy as np
import pytest
from scipy import stats

import gpupool as gp

COUNT = 40_000
UNLIKELY = 1e-6
ENGINES = ["Philox4x3210", "XORWOW", "MRG32k3a"]

# For each method, SciPy's distribution from the same parameters, and parameters that reach each branch of its sampler.
CONTINUOUS = {
    "beta": (stats.beta, [(2, 3), (0.5, 0.5), (0.05, 4), (1, 1), (300, 2)]),
    "chisquare": (stats.chi2, [(0.3,), (2,), (50,)]),
    "f": (stats.f, [(1, 1), (5, 9)]),
    "gamma": (lambda k, scale: stats.gamma(k, scale=scale), [(0.1, 2), (1, 3), (1.01, 1), (7, 0.5), (1e9, 1)]),
    "gumbel": (stats.gumbel_r, [(1, 2)]),
    "laplace": (stats.laplace, [(1, 2)]),
    "logistic": (stats.logistic, [(1, 2)]),
    "noncentral_chisquare": (stats.ncx2, [(0.5, 3), (1, 40), (4, 2)]),
    "noncentral_f": (stats.ncf, [(0.7, 3, 2), (4, 6, 1)]),
    "pareto": (stats.lomax, [(0.5,), (3,)]),
    "power": (stats.powerlaw, [(0.3,), (4,)]),
    "rayleigh": (lambda scale: stats.rayleigh(scale=scale), [(2,)]),
    "standard_cauchy": (stats.cauchy, [()]),
    "standard_gamma": (stats.gamma, [(2.5,)]),
    "standard_t": (stats.t, [(0.5,), (8,)]),
    "triangular": (lambda a, b, c: stats.triang((b - a) / (c - a), a, c - a), [(-1, 0, 3), (0, 0, 1), (0, 2, 2)]),
    "vonmises": (lambda mu, kappa: stats.vonmises(kappa, mu), [(0, 1e-9), (0, 1e-6), (0, 0.5), (0, 30), (1, 1e7)]),
    "wald": (lambda mean, scale: stats.invgauss(mean / scale, scale=scale), [(1, 3), (5, 0.1), (1e4, 1e-4)]),
    "weibull": (stats.weibull_min, [(0.5,), (3,)]),
}
DISCRETE = {
    "binomial": (stats.binom, [(5, 0.5), (19, 0.5), (20, 0.5), (1000, 0.003), (400, 0.9), (10**14, 0.3)]),
    "geometric": (stats.geom, [(0.7,), (1e-4,)]),
    "hypergeometric": (
        lambda good, bad, sample: stats.hypergeom(good + bad, good, sample),
        [(5, 9, 4), (9, 5, 11), (30, 4, 17), (11, 11, 11), (15, 900, 40), (300, 200, 380), (4000, 9000, 700)],
    ),
    "logseries": (stats.logser, [(0.2,), (0.99,)]),
    "negative_binomial": (stats.nbinom, [(0.5, 0.3), (40, 0.6)]),
    "poisson": (stats.poisson, [(0.1,), (9.9,), (10,), (300,), (1e9,)]),
    "zipf": (stats.zipf, [(1.8,), (4,)]),
}


@pytest.fixture
def generator(rng):
    return gp.random.default_rng(int(rng.integers(2**63)))


def assert_counts_follow(values, law):
    cuts = np.unique(np.quantile(values, np.linspace(0.001, 0.995, 40), method="lower"))
    cuts = cuts[cuts < values.max()]
    expected = np.diff([0, *(law.cdf(cut) for cut in cuts), 1]) * values.size
    assert stats.chisquare(np.bincount(np.searchsorted(cuts, values)), expected).pvalue > UNLIKELY


@pytest.mark.parametrize("name", CONTINUOUS)
def test_continuous_distributions(name, generator):
    law, cases = CONTINUOUS[name]
    for parameters in cases:
        values = getattr(generator, name)(*parameters, size=COUNT).get()
        assert values.dtype == "f8"
        assert stats.kstest(values, law(*parameters).cdf).pvalue > UNLIKELY, parameters
        for lag in (1, 256):  # the next thread's number, and the same thread's next
            assert abs(stats.spearmanr(values[lag:], values[:-lag]).statistic) < 0.03


@pytest.mark.parametrize("name", DISCRETE)
def test_discrete_distributions(name, generator):
    law, cases = DISCRETE[name]
    for parameters in cases:
        print(parameters)
        values = getattr(generator, name)(*parameters, size=COUNT).get()
        assert values.dtype == "i8"
        assert_counts_follow(values, law(*parameters))


def test_parameters_broadcast_from_the_host_or_the_device(generator):
    shapes, scales = np.array([[0.5], [4]], "f4"), [1, 2, 3]
    for values in (generator.gamma(put(shapes), put(scales), (5000, 2, 3), "f4") for put in (gp.asarray, np.asarray)):
        assert values.dtype == "f4"
        np.testing.assert_allclose(values.mean(0).get(), shapes * scales, rtol=0.12)
    assert generator.poisson(gp.ones((2, 0))).shape == (2, 0)
    assert generator.poisson(gp.asarray(0.0), dtype="u1").get() == np.uint8(0)
    with pytest.raises(ValueError, match="broadcast"):
        generator.poisson([1, 2], 3)


def test_degenerate_parameters_give_what_numpy_gives(generator):
    nan = np.nan
    for name, *parameters in [
        ("binomial", [0, 7, 7], [0.5, 0, 1]),
        ("geometric", [1, 1e-300]),
        ("hypergeometric", [0, 5, 5, 5, 0], [9, 0, 9, 9, 0], [5, 5, 14, 0, 0]),
        ("logseries", [0.0]),
        ("negative_binomial", [3], [1]),
        ("zipf", [2000, np.inf]),
        ("gamma", [0, 2, nan, np.inf], [1, 0, 1, 1]),
        ("weibull", [0, nan]),
        ("beta", [nan, 1], [1, nan]),
        ("vonmises", [nan, 0], [1, nan]),
        ("noncentral_chisquare", [0.5, 3, nan], [nan, nan, 1]),
        ("dirichlet", [0, 0, 0]),
        ("multinomial", 5, [0, 1, 0]),
    ]:
        want = getattr(np.random.default_rng(0), name)(*parameters)
        np.testing.assert_array_equal(getattr(generator, name)(*parameters).get(), want, name)


def test_extreme_parameters(generator):
    assert abs(float(generator.beta(1e-200, 3e-200, COUNT).mean()) - 0.25) < 0.015
    assert abs(float(generator.beta(1e-5, 3e-5, COUNT).mean()) - 0.25) < 0.015
    assert stats.kstest((generator.poisson(1e17, COUNT).get() - 10**17) / 1e17**0.5, "norm").pvalue > UNLIKELY
    assert int(generator.zipf(1 + 1e-12, 100).min()) >= 1
    assert float(abs(generator.vonmises(3, 1, 1000)).max()) <= np.pi


def test_distributions_of_vectors(generator):
    alpha = np.array([0.2, 1, 5])
    shares = generator.dirichlet(alpha, COUNT).get()
    np.testing.assert_allclose(shares.sum(1), 1)
    for column, own in zip(shares.T, alpha, strict=True):
        assert stats.kstest(column, stats.beta(own, alpha.sum() - own).cdf).pvalue > UNLIKELY

    chances = np.array([0.1, 0.25, 0.05, 0.4, 0.2])
    counts = generator.multinomial(60, chances, (COUNT // 2, 2)).get().reshape(-1, 5)
    assert set(counts.sum(1)) == {60}
    for column, chance in zip(counts.T, chances, strict=True):
        assert_counts_follow(column, stats.binom(60, chance))
    assert generator.multinomial([[3], [8]], [[0.5, 0.5]] * 3).sum(-1).tolist() == [[3] * 3, [8] * 3]

    mean, cov = [1, -2], [[2, -1], [-1, 3]]
    for method in ("svd", "eigh", "cholesky"):
        points = generator.multivariate_normal(mean, cov, COUNT, method=method).get()
        np.testing.assert_allclose(points.mean(0), mean, atol=0.05)
        np.testing.assert_allclose(np.cov(points.T), cov, atol=0.12)
    with pytest.warns(RuntimeWarning, match="positive-semidefinite"):
        generator.multivariate_normal(mean, [[1, 2], [2, 1]])


def test_integers_between_arrays(generator):
    values = generator.integers(gp.asarray([-3, 0, 120]), [3, 1, 128], (COUNT, 3), "i1").get()
    for column, wanted in zip(values.T, (range(-3, 3), [0], range(120, 128)), strict=True):
        found, counts = np.unique(column, return_counts=True)
        assert (found.dtype, found.tolist()) == ("i1", list(wanted))
        assert len(counts) == 1 or stats.chisquare(counts).pvalue > UNLIKELY
    assert int(generator.integers([2**64 - 2], 2**64, 100, "u8").min()) == 2**64 - 2


def test_a_few_of_very_many_and_shuffles_along_an_axis(generator):
    chosen = generator.choice(2**40, 5000, replace=False).get()
    assert len(set(chosen)) == 5000
    assert stats.kstest(chosen[:2500] / 2**40, "uniform").pvalue > UNLIKELY
    assert gp.unique(generator.choice(2**21, 2**17, replace=False)).size == 2**17
    rows = generator.permuted(gp.tile(gp.arange(30), (4, 1)), axis=1)
    assert (gp.sort(rows).tolist(), len(gp.unique(rows, axis=0))) == ([list(range(30))] * 4, 4)
    assert generator.choice(rows, 7, axis=1).shape == (4, 7)


@pytest.mark.parametrize("engine", ENGINES)
def test_bit_generators(engine, rng):
    seed = int(rng.integers(2**63))
    bits = getattr(gp.random, engine)(seed)
    first = bits.random_raw(COUNT).get()
    assert (
        first.tolist() == getattr(gp.random, engine)(seed).random_raw(COUNT).tolist() != bits.random_raw(COUNT).tolist()
    )
    assert stats.chisquare(np.bincount(first.view("u1"))).pvalue > UNLIKELY
    generator = gp.random.Generator(bits)
    assert stats.kstest(generator.random(COUNT).get(), "uniform").pvalue > UNLIKELY
    assert stats.kstest(generator.standard_normal(COUNT).get(), "norm").pvalue > UNLIKELY
    assert pickle.loads(pickle.dumps(generator)).random(3).tolist() == generator.random(3).tolist()
    with pytest.raises(ValueError, match="out of range for uint8"):
        generator.integers(300, dtype="u1")


def test_the_kernels_have_the_philox_of_the_daemon():
    bits = gp.random.Philox4x3210()
    bits.__setstate__((0, 0))
    assert int(bits._draw("integer", [0, 2**64 - 1], (), "u8")) == 0xE169C58D_6627E8D5


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="there is no fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_forked_children_draw_their_own_numbers_and_the_same_each_time():
    def family():
        generator, context = gp.random.Generator(gp.random.XORWOW(5)), multiprocessing.get_context("fork")
        queue, draws = context.SimpleQueue(), []
        for _ in range(2):
            child = context.Process(target=lambda: queue.put(tuple(generator.random(3).tolist())))
            child.start()
            child.join()
            assert child.exitcode == 0
            draws.append(queue.get())
        return [*draws, tuple(generator.random(3).tolist())]

    first = family()
    assert (len(set(first)), family()) == (3, first)


def test_the_functions_follow_the_random_state(monkeypatch):
    gp.random.set_random_state(state := gp.random.RandomState(3))
    assert gp.random.get_random_state() is state
    assert gp.random.poisson(50, 5).tolist() == gp.random.RandomState(3).poisson(50, 5).tolist()
    monkeypatch.setenv("CUPY_SEED", "4")
    gp.random.reset_states()
    assert pickle.loads(pickle.dumps(gp.random.bytes))(9) == gp.random.RandomState(4).bytes(9)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [
        ("beta", (0, 1)),
        ("binomial", (-1, 0.5)),
        ("binomial", (3, [0.5, np.nan])),
        ("dirichlet", ([1, -1],)),
        ("gamma", ([1, -1],)),
        ("geometric", (0,)),
        ("hypergeometric", (5, 5, 11)),
        ("integers", ([0, 5], [3, 5])),
        ("logseries", (1,)),
        ("multinomial", (3, [0.8, 0.8, 0.1])),
        ("negative_binomial", (0, 0.5)),
        ("poisson", (1e19,)),
        ("triangular", (1, 0, 2)),
        ("wald", (1, 0)),
        ("zipf", (1,)),
    ],
)
def test_parameters_that_numpy_refuses(name, parameters, generator):
    on_device = [gp.asarray(parameter) for parameter in parameters]
    for source, given in ((np.random.default_rng(), parameters), (generator, parameters), (generator, on_device)):
        with pytest.raises(ValueError, match=r"."):
            getattr(source, name)(*given)
